"""Checkpoints through Spark's own I/O: Parquet files in which each row holds a whole Arrow table.

Spark commits one attempt of each task. The last row of that attempt's file holds its index.
"""

from __future__ import annotations

import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from textclf_spark.engine import ipc
from textclf_spark.engine.checkpoint_files import (
    CheckpointReader,
    OutputFile,
    Span,
    join_columns,
    split_columns,
)
from textclf_spark.engine.dataset import Dataset, Items
from textclf_spark.engine.partitioning import Tables
from textclf_spark.engine.spark import uris
from textclf_spark.engine.spark.partitions import Batches, Order, Parts, SparkPartitions, padded
from textclf_spark.kernel.library import kernel_name
from textclf_spark.storage.location import Location

_ROWS = pa.schema(
    {
        "attempt": pa.string(),
        "start": pa.int64(),  # As if the tables lay end to end.
        "content": pa.binary(),
        "bulky": pa.binary(),
        "index": pa.binary(),
    }
)
_WRITE_OPTIONS = {
    "compression": "none",
    "maxRecordsPerFile": "0",
    # A row is large. In small row groups, few are in memory at once, and Spark can split the file.
    "parquet.block.size": str(2 << 20),
    "parquet.page.size.row.check.min": "1",
    "parquet.page.size.row.check.max": "1",
    "parquet.enable.dictionary": "false",
    "parquet.column.statistics.enabled": "false",
    "parquet.page.write-checksum.enabled": "false",
    "mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
}
_DRIVER_THREADS = 8


@dataclass
class _Index:
    """What one attempt wrote."""

    attempt: str
    kernel: str
    starts: list[int] = field(default_factory=list)  # Of every row.
    parts: dict[Order, list[tuple[int, ...]]] = field(default_factory=dict)
    output_files: list[tuple[Location, int]] = field(default_factory=list)


@dataclass(frozen=True)
class SparkFile:
    """One task's file. The driver reads it directly, and tasks through `read`."""

    folder: Location
    name: str
    attempt: str
    starts: list[int]

    def read(self, spans: Iterable[Span]) -> Tables:
        return (join_columns(*cells) for cells in self.cells(spans))

    def cells(self, spans: Iterable[Span]) -> Iterator[tuple[pa.Buffer, pa.Buffer | None]]:
        system, path = (self.folder / self.name).resolve()
        with system.open_input_file(path) as source:
            file = pq.ParquetFile(source, pre_buffer=False)
            sizes = [file.metadata.row_group(n).num_rows for n in range(file.num_row_groups)]
            first_rows, loaded = np.cumsum([0, *sizes]), None
            row_at = {start: row for row, start in enumerate(self.starts)}
            for start, bulky_start, end in spans:
                group = int(np.searchsorted(first_rows, row_at[start], "right")) - 1
                columns = ["content", "bulky"] if end > bulky_start else ["content"]
                if loaded != (group, columns):
                    loaded = group, columns
                    rows = file.read_row_group(group, columns, use_threads=False)
                yield _cells_of(rows, row_at[start] - int(first_rows[group]))


def write(
    tables: Dataset, partitions: SparkPartitions, folder: Location, bulky: tuple[str, ...]
) -> CheckpointReader:
    """Compute the tables into `folder`. The driver then copies any output files into place."""
    rows = partitions.transform(partial(_to_rows, tables.compute, bulky), from_arrow_schema(_ROWS))
    with partitions.running():
        rows.write.options(**_WRITE_OPTIONS).mode("append").parquet(uris.of(folder))
    with ThreadPoolExecutor(_DRIVER_THREADS) as threads:
        open_file = partial(_open_file, folder, tables.engine.kernels)
        by_file = list(threads.map(open_file, folder.parquet_files()))
    readers = {order: reader for parts in by_file for order, reader in parts.items()}
    return CheckpointReader.concat([readers[order] for order in sorted(readers)])


def read(spark: SparkSession, reader: CheckpointReader) -> SparkPartitions:
    """Return the partitions of a checkpoint that `write` wrote. Their items are its tables."""
    starts = [(file, start) for file, start in reader.starts if isinstance(file, SparkFile)]
    positions = {(file.attempt, start): number for number, (file, start) in enumerate(starts)}
    folders = sorted({file.folder for file, _ in starts})
    columns = ["attempt", "start", "content", *(["bulky"] if reader.read_bulky else [])]
    schema = from_arrow_schema(pa.schema(map(_ROWS.field, columns)))
    rows = uris.reader(spark).schema(schema).parquet(*map(uris.literal_pattern, folders))
    rows = padded(rows.where("content is not null"), columns[2:])
    return SparkPartitions(rows, iter, divide=partial(_consecutive_tables, positions))


def _to_rows(compute: Callable[[Items], Tables], bulky: tuple[str, ...], parts: Parts) -> Batches:
    index, start = _Index(uuid.uuid4().hex, kernel_name()), 0
    for order, items in parts:
        entries = index.parts.setdefault(order, [])
        for table in compute(items):
            if isinstance(table, OutputFile):
                content, bulky_content = table.content, None
                index.output_files.append((table.location, start))
                end = start + len(content)
            else:
                others, bulky_columns = split_columns(table, bulky)
                content = ipc.encode(others)
                bulky_content = None if bulky_columns is None else ipc.encode(bulky_columns)
                end = start + len(content) + len(bulky_content or b"")
                entries.append((start, start + len(content), end, len(table)))
            yield _row(index.attempt, start, content, bulky_content, None)
            index.starts.append(start)
            start = end
    if index.starts:
        yield _row(index.attempt, start, None, None, pa.py_buffer(pickle.dumps(index)))


def _row(attempt: str, start: int, *cells: pa.Buffer | None) -> pa.RecordBatch:
    def column(cell: pa.Buffer | None) -> pa.Array:  # Without a copy.
        if cell is None:
            return pa.nulls(1, pa.binary())
        offsets = pa.py_buffer(np.array([0, len(cell)], np.int32))
        return pa.Array.from_buffers(pa.binary(), 1, [None, offsets, cell])

    return pa.record_batch([[attempt], [start], *map(column, cells)], schema=_ROWS)


def _open_file(
    folder: Location, kernels: set[str], location: Location
) -> dict[Order, CheckpointReader]:
    """Read a file's index, write its output files, and return a reader for each of its parts."""
    system, path = location.resolve()
    with system.open_input_file(path) as source:
        parquet = pq.ParquetFile(source, pre_buffer=False)
        if not parquet.metadata.num_rows:
            return {}
        last = parquet.read_row_group(parquet.num_row_groups - 1, ["index"], use_threads=False)
    index: _Index = pickle.loads(last["index"][-1].as_py())
    kernels.add(index.kernel)
    file = SparkFile(folder, location.name, index.attempt, index.starts)
    if index.output_files:
        cells = file.cells((start, 0, 0) for _, start in index.output_files)
        for (content, _), (target, _) in zip(cells, index.output_files, strict=True):
            target.write_bytes(content)
    return {order: CheckpointReader.of(file, entries) for order, entries in index.parts.items()}


def _cells_of(rows: pa.Table | pa.RecordBatch, row: int) -> tuple[pa.Buffer, pa.Buffer | None]:
    bulky = rows["bulky"][row].as_buffer() if "bulky" in rows.schema.names else None
    return rows["content"][row].as_buffer(), bulky


def _consecutive_tables(positions: Mapping[tuple[str, int], int], batches: Batches) -> Parts:
    """Divide a task's tables into runs that were neighbours, as Spark packs files in any order."""

    def numbered() -> Iterator[tuple[int, pa.Table]]:
        for batch in batches:
            for row in pc.indices_nonzero(batch["content"].is_valid()).to_pylist():
                key = batch["attempt"][row].as_py(), batch["start"][row].as_py()
                if key in positions:
                    yield positions[key], join_columns(*_cells_of(batch, row))

    for _, run in groupby(enumerate(numbered()), lambda pair: pair[1][0] - pair[0]):
        _, (position, first) = next(run)
        yield (position,), _starting_with(first, run)  # noqa: B031


def _starting_with(first: pa.Table, run: Iterator[tuple[int, tuple[int, pa.Table]]]) -> Tables:
    yield first
    yield from (table for _, (_, table) in run)
