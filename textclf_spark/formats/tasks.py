"""Share the files among tasks, and what one task does to read its share."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa

from textclf_spark.errors import InputError, listed
from textclf_spark.formats.clean import as_strings, clean_tables
from textclf_spark.formats.files import File
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import BATCH_BYTES, Raw
from textclf_spark.formats.registry import FORMATS, ColumnFormat, read_files

_TASK_BYTES = (8_000_000, 128_000_000)  # least and most
_OPENING_BYTES = 10_000  # opening a file takes as long as reading this much


def plan_tasks(files: Iterable[File]) -> list[list[File]]:
    """Deal the files, in order, to tasks of about equal size. Large columnar files are shared."""
    files = list(files)
    total = sum(file.size + _OPENING_BYTES for file in files)
    target = min(max(total / 256, _TASK_BYTES[0]), _TASK_BYTES[1])
    tasks: list[list[File]] = [[]]
    load = 0.0
    for file in files:
        splits = isinstance(FORMATS[file.format], ColumnFormat)
        # A power of two, since cores mostly come so.
        parts = 2 ** math.ceil(math.log2(max(file.size / target, 1))) if splits else 1
        cost = file.size * (3 if file.compression else 1) / parts + _OPENING_BYTES
        for part in range(parts):
            if tasks[-1] and load + cost > target:
                tasks.append([])
                load = 0
            tasks[-1].append(replace(file, part=part, parts=parts))
            load += cost
    return tasks


def read_planned(
    tasks: list[list[File]],
    options: Options,
    kept: list[pa.DataType],
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.Table]:
    """The clean tables of the tasks whose numbers are in `batches`."""
    numbers = (number for batch in batches for number in batch.column(0).to_pylist())
    return read_task((file for number in numbers for file in tasks[number]), options, kept)


def read_batches(
    name: str, options: Options, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.Table]:
    """The clean tables of a DataFrame's batches, whose columns are named by role."""
    return clean_tables((_raw(batch, name) for batch in _merged(batches)), options)


def _merged(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Cleaning costs as much for a few rows as for hundreds."""
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in filter(len, batches):
        held.append(batch)
        if (size := size + batch.nbytes) >= BATCH_BYTES // 8:
            yield from pa.Table.from_batches(held).combine_chunks().to_batches()
            held, size = [], 0
    if held:
        yield from pa.Table.from_batches(held).combine_chunks().to_batches()


def _raw(batch: pa.RecordBatch, name: str) -> Raw:
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))

    def where(row: int) -> str:
        # A DataFrame's rows have no numbers.
        if "id" not in columns:
            return f"{name}, in one row,"
        return f"{name}, in the row with id {listed([columns['id'][row]])},"

    return Raw(columns, where)


def read_task(
    files: Iterable[File], options: Options, kept: Iterable[pa.DataType]
) -> Iterator[pa.Table]:
    """The clean tables of these files, with the input.keep columns of the types in `kept`."""
    types = list(kept)
    return clean_tables(
        (_typed(raw, options, types) for raw in read_files(files, options)), options
    )


def _typed(raw: Raw, options: Options, kept: list[pa.DataType]) -> Raw:
    columns = dict(raw.columns)
    for column, kind in zip(options.named("keep"), kept, strict=True):
        if column.message:
            continue
        array = columns[column.role]
        try:
            if kind == pa.string():
                columns[column.role] = as_strings(array, column, raw.where, options)
            else:
                # Spark has no nanoseconds, so those alone may be dropped.
                columns[column.role] = array.cast(kind, safe=not pa.types.is_timestamp(kind))
        except pa.ArrowException as error:
            raise InputError(
                f"{raw.where(0)} has {array.type} in the column {listed([column.name])} "
                f"(input.keep), which cannot be written as {kind}: {error}"
            ) from error
    return replace(raw, columns=columns)
