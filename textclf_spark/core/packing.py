"""Convert dataclasses of arrays to and from Arrow tables, so that no model needs pickle."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from textclf_spark.core.arrays import flat_values
from textclf_spark.core.stored import stored_names

_CSR_DTYPES = {"data": None, "indices": np.int32, "indptr": np.int32}


def ragged(arrays: Sequence[NDArray[Any]]) -> pa.Array:
    """Return an Arrow array that holds each of `arrays`, flattened, as one list."""
    offsets = np.cumsum([0, *(array.size for array in arrays)])
    return pa.LargeListArray.from_arrays(offsets, np.concatenate([a.ravel() for a in arrays]))


def pack(*groups: Sequence[Any]) -> pa.Table:
    """Return one row per dataclass instance. Several groups' columns are placed side by side.

    Every field is a dense array or a CSR matrix, and has a stored name. Empty groups are skipped.
    """
    columns = {}
    for group in filter(len, groups):
        for field, name in stored_names(group[0].__class__).items():
            arrays = [getattr(instance, field) for instance in group]
            columns[f"{name}_shape"] = ragged([np.array(a.shape, np.int64) for a in arrays])
            if not sparse.issparse(arrays[0]):
                columns[name] = ragged(arrays)
                continue
            for part, dtype in _CSR_DTYPES.items():
                parts = [np.asarray(getattr(matrix, part), dtype) for matrix in arrays]
                columns[f"{name}_{part}"] = ragged(parts)
    return pa.table(columns)


def unpack(cls: type, table: pa.Table) -> list[Any]:
    """Return an instance of `cls` for each row that `pack` wrote."""
    rows = (table.slice(i, 1) for i in range(len(table)))
    return [cls(*(_read_array(row, name) for name in stored_names(cls).values())) for row in rows]


def _read_array(row: pa.Table, name: str) -> Any:
    shape = tuple(flat_values(row[f"{name}_shape"]))
    if name in row.column_names:
        return flat_values(row[name]).reshape(shape)
    return sparse.csr_array(
        tuple(flat_values(row[f"{name}_{part}"]) for part in _CSR_DTYPES), shape=shape
    )
