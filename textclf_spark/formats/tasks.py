"""Divide the input files among tasks, and read one task's files or DataFrame batches."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

import pyarrow as pa

from textclf_spark.errors import listed
from textclf_spark.formats import kept_values, originals, paths
from textclf_spark.formats.clean import clean_tables
from textclf_spark.formats.files import File
from textclf_spark.formats.kept_columns import is_json
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import BATCH_BYTES, RawBatch
from textclf_spark.formats.registry import is_splittable, read_files

_MIN_TASK_BYTES, _MAX_TASK_BYTES = 8_000_000, 128_000_000
_OPENING_BYTES = 10_000  # opening a file takes as long as reading this much


def plan_tasks(files: Iterable[File]) -> list[list[File]]:
    """Assign the files, in order, to tasks of about equal size. Split large ones if possible."""
    files = list(files)
    total = sum(file.size + _OPENING_BYTES for file in files)
    target = min(max(total / 256, _MIN_TASK_BYTES), _MAX_TASK_BYTES)
    tasks: list[list[File]] = [[]]
    load = 0.0
    for file in files:
        splittable = is_splittable(file)
        # A power of two, as the number of cores usually is.
        parts = 2 ** math.ceil(math.log2(max(file.size / target, 1))) if splittable else 1
        cost = file.size * (3 if file.compression else 1) / parts + _OPENING_BYTES
        for part in range(parts):
            if tasks[-1] and load + cost > target:
                tasks.append([])
                load = 0
            tasks[-1].append(replace(file, part=part, parts=parts))
            load += cost
    return tasks


def read_batches(
    name: str, options: Options, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.Table]:
    """Yield clean tables from a DataFrame's batches, whose columns are named by role."""
    merged = _merge_small_batches(batches)
    raw = (_to_raw_batch(batch, name, options) for batch in merged)
    return originals.read_frame(raw, options) if options.originals else clean_tables(raw, options)


def _merge_small_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Concatenate small batches, since cleaning a few rows costs as much as hundreds."""
    pending: list[pa.RecordBatch] = []
    size = 0
    for batch in filter(len, batches):
        pending.append(batch)
        if (size := size + batch.nbytes) >= BATCH_BYTES // 8:
            yield from pa.Table.from_batches(pending).combine_chunks().to_batches()
            pending, size = [], 0
    if pending:
        yield from pa.Table.from_batches(pending).combine_chunks().to_batches()


def _to_raw_batch(batch: pa.RecordBatch, name: str, options: Options) -> RawBatch:
    """Return a DataFrame's batch as raw columns, following the paths into nested ones."""
    columns = {
        column.role: paths.follow_array(batch[column.role], column.path)
        for column in options.columns
        if column.role in batch.schema.names
    }

    def where(row: int) -> str:
        # A DataFrame's rows have no numbers.
        if "id" not in columns:
            return f"{name}, in one row,"
        return f"{name}, in the row with id {listed([columns['id'][row]])},"

    return RawBatch(columns, where, originals=batch["original"] if options.originals else None)


def read_task(
    files: Iterable[File], options: Options, passthrough_types: Iterable[pa.DataType]
) -> Iterator[pa.Table]:
    """Yield clean tables from the files, with the input.keep columns cast to the given types."""
    if options.originals:
        return originals.read_files(list(files), options)
    return clean_tables(_read_with_kept_columns(files, options, list(passthrough_types)), options)


def _read_with_kept_columns(
    files: Iterable[File], options: Options, types: list[pa.DataType]
) -> Iterator[RawBatch]:
    for are_json, group in groupby(files, is_json):
        for raw in read_files(group, options):
            yield kept_values.convert(raw, options, types, are_json)
