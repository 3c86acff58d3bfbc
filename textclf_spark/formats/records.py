"""What parsers produce: single records, or raw batches of columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from textclf_spark.errors import InputError
from textclf_spark.formats.files import File
from textclf_spark.formats.options import Column, Options

BATCH_BYTES = 8_000_000
BATCH_ROWS = 30_000
RowSelector = Callable[[Sequence[Any]], list[Any]]


class Record(NamedTuple):
    """One parsed row. `str(record)` locates it for an error message."""

    file: File
    position: object  # prints as "line 7"; empty if the file is one record
    values: Sequence[Any] | None  # for each of Options.columns, text or None; None if malformed

    def __str__(self) -> str:
        return f"{self.file}, {self.position}," if self.position else str(self.file)


class Original(NamedTuple):
    """A record's position, with its text as the file has it. It prints as the position."""

    position: object
    text: str

    def __str__(self) -> str:
        return str(self.position)


def with_original(position: object, text: str, options: Options) -> object:
    return Original(position, text) if options.originals else position


@dataclass(frozen=True)
class RawBatch:
    """A batch of rows as they were read, before cleaning."""

    # By role, of any type; `id` may be absent. Labels of mixed forms are a Python list.
    columns: dict[str, pa.Array]
    where: Callable[[int], str]  # locates a row, by its index, for an error message
    malformed: pa.Array | None = None
    class_names: tuple[str, ...] = ()  # if the labels are a Hugging Face ClassLabel column
    originals: pa.Array | None = None  # with `Options.originals`: UTF-8 bytes, or a struct


class MalformedRecord(InputError):
    """A record that cannot be parsed. The message lacks its remedy, which advice.py adds."""


def malformed_record(file: File, position: object, problem: str, options: Options) -> Record:
    """Return a placeholder for a malformed record, or raise unless input.on_error is "skip"."""
    record = Record(file, position, None)
    if not options.skip_malformed:
        raise MalformedRecord(f"{record} {problem.removesuffix('.')}")
    return record


def with_path_columns(names: Sequence[str], file: File) -> list[str]:
    """Return the file's column names, followed by those that only its path supplies."""
    return [*names, *(name for name, _ in file.path_columns if name not in names)]


def row_selector(names: Sequence[str], file: File, options: Options) -> RowSelector:
    """Return a function that turns a row with these column `names` into a Record's values."""
    # The final None, at index -1, stands for every column that is absent.
    extra_cells = [value for name, value in file.path_columns if name not in names] + [None]
    positions = options.positions(with_path_columns(names, file), file)
    indices = [-1 if position is None else position for position in positions]

    def select(row: Sequence[Any]) -> list[Any]:
        cells = [*row, *extra_cells]
        return [cells[index] for index in indices]

    return select


def batch_records(records: Iterable[Record | RawBatch], options: Options) -> Iterator[RawBatch]:
    """Group records into batches. These span files, since Arrow's cost per batch is high."""
    pending: list[Record] = []
    size = 0
    for record in records:
        if isinstance(record, RawBatch):
            yield from [_to_raw_batch(pending, options), record] if pending else [record]
            pending, size = [], 0
            continue
        pending.append(record)
        size += sum(map(len, filter(None, record.values or ())))
        if size >= BATCH_BYTES or len(pending) >= BATCH_ROWS:
            yield _to_raw_batch(pending, options)
            pending, size = [], 0
    if pending:
        yield _to_raw_batch(pending, options)


def _to_raw_batch(records: list[Record], options: Options) -> RawBatch:
    nulls = [None] * len(options.columns)
    cells = zip(*(record.values or nulls for record in records), strict=True)
    columns = {
        column.role: _to_array(values, column, options)
        for column, values in zip(options.columns, cells, strict=True)
    }
    is_malformed = pa.array([record.values is None for record in records])
    return RawBatch(columns, lambda row: str(records[row]), is_malformed)


def _to_array(values: Sequence[Any], column: Column, options: Options) -> Any:
    if column.source_name == options.email:
        return pa.array(values)
    may_be_nested = column.role == "label" or column.setting == "input.where"
    if not (may_be_nested and {list, dict} & set(map(type, values))):
        return pa.array(values, pa.string())
    if column.role == "label":
        return list(values)
    return pa.array([[v] if isinstance(v, str) else v for v in values], pa.list_(pa.string()))
