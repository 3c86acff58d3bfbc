"""Dataclasses of arrays as Arrow tables, so that saving a model never needs pickle."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from textclf_spark.core.arrays import flat

_SPARSE = {"data": None, "indices": np.int32, "indptr": np.int32}


def ragged(parts: Sequence[NDArray[Any]]) -> pa.Array:
    """One list for each array."""
    offsets = np.cumsum([0, *(part.size for part in parts)])
    return pa.LargeListArray.from_arrays(offsets, np.concatenate([p.ravel() for p in parts]))


def pack(*lists: Sequence[Any]) -> pa.Table:
    """One row for each value, whose fields are dense arrays or CSR matrices.

    Several lists stand side by side, apart from empty ones.
    """
    columns = {}
    for values in filter(len, lists):
        for name in (part.name for part in fields(values[0])):
            arrays = [getattr(value, name) for value in values]
            columns[f"{name}_shape"] = ragged([np.array(own.shape, np.int64) for own in arrays])
            if not sparse.issparse(arrays[0]):
                columns[name] = ragged(arrays)
                continue
            for part, kind in _SPARSE.items():
                columns[f"{name}_{part}"] = ragged(
                    [np.asarray(getattr(own, part), kind) for own in arrays]
                )
    return pa.table(columns)


def unpack(kind: type[Any], table: pa.Table) -> list[Any]:
    def array(row: pa.Table, name: str) -> Any:
        shape = tuple(flat(row[f"{name}_shape"]))
        if name in row.column_names:
            return flat(row[name]).reshape(shape)
        return sparse.csr_array(tuple(flat(row[f"{name}_{p}"]) for p in _SPARSE), shape=shape)

    rows = (table.slice(i, 1) for i in range(len(table)))
    return [kind(*(array(row, part.name) for part in fields(kind))) for row in rows]
