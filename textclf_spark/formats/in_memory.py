"""A pandas or Polars DataFrame, or an Arrow table, as input.

It is encoded as Parquet files that stay in memory. So every setting, check and command treats it
exactly as it would the same rows on disk.
"""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from textclf_spark.core.arrays import as_array
from textclf_spark.core.values import to_text
from textclf_spark.formats.files import File
from textclf_spark.storage.location import Location

_FILE_BYTES = 8_000_000
_KINDS = {
    ("pandas", "DataFrame"): "pandas DataFrame",
    ("polars", "DataFrame"): "Polars DataFrame",
    ("polars", "LazyFrame"): "Polars LazyFrame",
    ("pyarrow", "Table"): "Arrow table",
    ("pyarrow", "RecordBatch"): "Arrow table",
}
_LISTS = list, tuple, set, frozenset, np.ndarray
_NOT_CONVERTIBLE = pa.ArrowException, ValueError, TypeError, OverflowError


@dataclass(frozen=True)
class MemoryLocation(Location):
    """A file that carries its own content, and so is its own file system."""

    description: str
    content: bytes = field(compare=False, repr=False)

    def __str__(self) -> str:
        return self.description

    def resolve(self) -> tuple[Any, str]:
        return self, self.path

    def open_input_file(self, path: str) -> pa.NativeFile:
        return pa.BufferReader(self.content)


def kind_of(source: object) -> str | None:
    """Return what to call a table that is in memory, or None if `source` is not one."""
    # By name, since importing pandas or Polars to ask would slow every command down.
    names = ((cls.__module__.partition(".")[0], cls.__name__) for cls in type(source).__mro__)
    return next((_KINDS[name] for name in names if name in _KINDS), None)


def as_files(source: object) -> list[File]:
    """Cut a table into files of a few MB, in order. An empty table gives one empty file."""
    table, kind = to_arrow(source), kind_of(source)
    step = max(1, math.ceil(len(table) / max(1, table.nbytes / _FILE_BYTES)))
    files: list[File] = []
    for number, start in enumerate(range(0, max(len(table), 1), step)):
        content, name = _encode(table.slice(start, step)), f"part-{number:05}.parquet"
        # Messages number the rows of each file from 1.
        description = f"The {kind} (after its first {start:,} rows)" if start else f"The {kind}"
        location = MemoryLocation("memory", f"/{name}", description, content)
        files.append(File(location, name, len(content), depth=0, format="parquet"))
    return files


def to_arrow(source: Any) -> pa.Table:
    """Convert a table to Arrow. No column makes this fail, since the job may not even read it."""
    named = [(str(name), _storable(column)) for name, column in _columns(source)]
    table = pa.table([column for _, column in named], names=[name for name, _ in named])
    if isinstance(source, pa.Table | pa.RecordBatch):  # Hugging Face names its classes there.
        metadata = {k: v for k, v in (source.schema.metadata or {}).items() if k != b"pandas"}
        return table.replace_schema_metadata(metadata)
    return table


def _columns(source: Any) -> Iterator[tuple[object, pa.Array]]:
    kind = kind_of(source)
    if kind == "Arrow table":
        yield from zip(source.schema.names, source.columns, strict=True)
    elif kind == "pandas DataFrame":
        for level, name in enumerate(source.index.names):
            if name is not None and name not in source.columns:  # As after set_index("id").
                yield name, to_array(source.index.get_level_values(level).to_series())
        yield from ((name, to_array(series)) for name, series in source.items())
    else:
        for series in (source.collect() if kind == "Polars LazyFrame" else source).get_columns():
            # Polars exports an Object as its address, and these integers as a type of its own.
            is_foreign = str(series.dtype) in ("Object", "Int128", "UInt128")
            yield series.name, to_array(series.to_list()) if is_foreign else series.to_arrow()


def to_array(cells: Any) -> pa.Array:
    """Convert a pandas Series or a list. Cells of mixed types become text, as in a CSV file."""
    with suppress(*_NOT_CONVERTIBLE):
        array = pa.array(cells, from_pandas=True)
        # After a list, Arrow takes a string for a list of its characters.
        if not (pa.types.is_list(array.type) and any(isinstance(c, str | bytes) for c in cells)):
            return array
    return _as_text(list(cells))


def _as_text(cells: list[Any]) -> pa.Array:
    """Convert any cells to text, or to lists of texts if some are lists."""
    if not any(isinstance(cell, _LISTS) for cell in cells):
        return _strings(cells)
    rows = [[*c] if isinstance(c, _LISTS) else [] if _is_null(c) else [c] for c in cells]
    offsets = pa.array(np.cumsum([0, *map(len, rows)]), pa.int64())
    lists = pa.LargeListArray.from_arrays(offsets, _strings([c for row in rows for c in row]))
    return lists.take(pa.array(np.arange(len(cells)), mask=np.array([*map(_is_null, cells)])))


def _strings(cells: list[Any]) -> pa.Array:
    encoded = pa.array([None if _is_null(c) else _to_bytes(c) for c in cells], pa.large_binary())
    with suppress(pa.ArrowInvalid):
        return encoded.cast(pa.large_string())
    return encoded  # If the job reads this column, it will name the row that is not UTF-8.


def _is_null(cell: object) -> bool:
    import pandas as pd

    return pd.isna(cell) is True


def _to_bytes(cell: object) -> bytes:
    if isinstance(cell, np.bool_):
        cell = bool(cell)
    elif isinstance(cell, Mapping):
        cell = json.dumps({str(k): v for k, v in cell.items()}, ensure_ascii=False, default=str)
    return cell if isinstance(cell, bytes) else (to_text(cell) or "").encode(errors="surrogatepass")


def _storable(column: pa.Array) -> pa.Array:
    """Return a column in a type that Parquet has."""
    if pa.types.is_dictionary(column.type):  # Or else each file would hold every category.
        column = as_array(column).dictionary_decode()
    if getattr(column.type, "extension_name", "").startswith("pandas."):  # Periods and intervals.
        return _as_text(list(column.to_pandas()))
    try:
        _encode(pa.table({"column": column[:1]}))
    except pa.ArrowException:
        return _as_text(column.to_pylist())
    return column


def _encode(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, use_dictionary=False, write_statistics=False)
    return bytes(sink.getvalue())
