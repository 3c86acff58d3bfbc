"""What parsers hand over: records one at a time, or columns a batch at a time."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from textclf_spark.errors import InputError, listed
from textclf_spark.formats.files import File
from textclf_spark.formats.options import Options

BATCH_BYTES = 8_000_000
BATCH_ROWS = 30_000
_SEVERAL = re.compile(r"[,;|]|^\s*\[")


class Record(NamedTuple):
    file: File
    position: str  # "line 7"; empty if the file is one record
    values: Sequence[Any] | None  # for each of Options.columns, text or None; None if malformed

    def __str__(self) -> str:
        return f"{self.file}, {self.position}," if self.position else str(self.file)


@dataclass(frozen=True)
class Raw:
    """A batch that is not yet cleaned."""

    columns: dict[str, pa.Array]  # by role, of any type; `id` may be absent
    where: Callable[[int], str]  # names a row in a message
    malformed: pa.Array | None = None


def malformed(file: File, position: str, problem: str, options: Options) -> Record:
    record = Record(file, position, None)
    if not options.skip_malformed:
        raise InputError(
            f'{record} {problem}. Mend it, or set input.on_error = "skip" to skip and count '
            "such records."
        )
    return record


def with_constants(names: Sequence[str], file: File) -> list[str]:
    """The file's own columns, then those that only its path supplies."""
    return [*names, *(name for name, _ in file.constants if name not in names)]


def picker(
    names: Sequence[str], file: File, options: Options
) -> Callable[[Sequence[Any]], list[Any]]:
    """A function from a row with these `names` to a Record's values."""
    tail = [value for name, value in file.constants if name not in names] + [None]
    positions = [
        -1 if at is None else at for at in options.positions(with_constants(names, file), file)
    ]

    def pick(row: Sequence[Any]) -> list[Any]:
        cells = [*row, *tail]
        return [cells[at] for at in positions]

    return pick


def gather(records: Iterable[Record], options: Options) -> Iterator[Raw]:
    """Batches run across files, since Arrow's cost per batch would dwarf a small file's."""
    held: list[Record] = []
    size = 0
    for record in records:
        held.append(record)
        size += sum(map(len, filter(None, record.values or ())))
        if size >= BATCH_BYTES or len(held) >= BATCH_ROWS:
            yield _raw(held, options)
            held, size = [], 0
    if held:
        yield _raw(held, options)


def _raw(records: list[Record], options: Options) -> Raw:
    nothing = [None] * len(options.columns)
    cells = zip(*(record.values or nothing for record in records), strict=True)
    columns = {
        column.role: _labels(values, records, options)
        if column.role == "label" and not column.message
        else pa.array(values, None if column.stored == options.email else "string")
        for column, values in zip(options.columns, cells, strict=True)
    }
    broken = pa.array([record.values is None for record in records])
    return Raw(columns, lambda row: str(records[row]), broken)


def _labels(values: Sequence[Any], records: list[Record], options: Options) -> pa.Array:
    if options.multilabel:
        lists = [
            as_list(value, record, options) if isinstance(value, str) else value
            for record, value in zip(records, values, strict=True)
        ]
        return pa.array(lists, pa.list_(pa.string()))
    for record, value in zip(records, values, strict=True):
        if isinstance(value, list):
            raise unexpected_list(str(record))
    return pa.array(values, pa.string())


def as_list(label: str, where: object, options: Options) -> list[str] | None:
    """A blank cell is a missing label, whereas an empty list is a document with no class."""
    if _SEVERAL.search(label) and not options.exact_labels:
        raise InputError(
            f"{where} has {listed([label])}, which could be one label or several. Give several as "
            "a list, in JSON or Parquet. If it is one, set input.exact_labels = true."
        )
    return [label] if label.strip() else None


def unexpected_list(where: str) -> InputError:
    return InputError(
        f"{where} has a list of labels, where the input's first records have one label each. "
        "Set input.multilabel = true."
    )
