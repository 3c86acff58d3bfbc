"""Find the columns that `input.keep = "*"` stands for, and their types."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from textclf_spark.errors import InputError, listed
from textclf_spark.features import mail
from textclf_spark.formats import columnar, json_blocks, json_types
from textclf_spark.formats.files import File
from textclf_spark.formats.options import ALL_COLUMNS, PATH_LABEL, Column, Options
from textclf_spark.formats.registry import FORMATS, ColumnFormat

ColumnTypes = dict[tuple[str, int], pa.DataType]
"""By a column's name, and the number of columns of that name before it. In the input's order."""

_MAX_JSON_KEYS = 2_000
_DRIVER_THREADS = 8


def is_json(file: File) -> bool:
    return file.format in ("json", "jsonl")


def keeps_all(options: Options) -> bool:
    return any(column.name == ALL_COLUMNS for column in options.columns_for("keep"))


def numbered(names: Iterable[str]) -> list[tuple[str, int]]:
    """Return the keys of `ColumnTypes` for a file's or a DataFrame's column names."""
    seen, keys = Counter[str](), []
    for name in names:
        keys.append((name, seen[name]))
        seen[name] += 1
    return keys


def expand(options: Options, found: Iterable[tuple[str, int]]) -> Options:
    """Put the columns that were found in the place of "*", less any that are named beside it."""
    named = {column.name for column in options.columns_for("keep")} - {ALL_COLUMNS}
    others = [
        Column("keep", name, may_be_absent=True, occurrence=n)
        for name, n in found
        if n or name not in named
    ]
    kept: list[Column] = []
    for column in options.columns_for("keep"):
        if column.name == ALL_COLUMNS:
            kept, others = kept + others, []
        else:
            kept.append(column)
    kept = [replace(column, role=f"keep_{i}") for i, column in enumerate(kept)]
    return replace(options, columns=(*(c for c in options.columns if not c.is_kept), *kept))


def with_email_fields(options: Options) -> Options:
    """Read the kept columns of e-mail files from their messages, as named ones are."""
    fields = {*mail.FIELDS, *options.headers}
    columns = (
        replace(c, email_column=options.email, occurrence=None)
        if c.is_kept and c.name in fields
        else c
        for c in options.columns
    )
    return replace(options, columns=tuple(columns))


def merge(all_types: Iterable[ColumnTypes]) -> ColumnTypes:
    merged: ColumnTypes = {}
    for types in all_types:
        for key, dtype in types.items():
            merged[key] = json_types.common_type(merged.get(key, pa.null()), dtype)
    return merged


def read_headers(files: Sequence[File], options: Options) -> list[ColumnTypes]:
    """Return the columns of files that declare them at their start or end, as JSON does not."""
    with ThreadPoolExecutor(_DRIVER_THREADS) as threads:
        return list(threads.map(partial(_read_header, options), files))


class _Header(Exception):
    """Stops a reader as soon as it has the names of a file's columns."""


@dataclass(frozen=True)
class _StopAtHeader(Options):
    def positions(self, names: Sequence[str], where: object) -> list[int | None]:
        raise _Header(*names)


def _read_header(options: Options, file: File) -> ColumnTypes:
    entry, names = FORMATS[file.format], list[str]()
    if isinstance(entry, ColumnFormat):
        schema = columnar.read_schema(file)
        own = dict(zip(numbered(schema.names), schema.types, strict=True))
        return own | {key: dtype for key, dtype in _path_types(file).items() if key not in own}
    if file.format == "email":
        names = ["id", *dict.fromkeys([*mail.FIELDS, *options.headers]), "label"]
    elif file.format == "folders":  # Its reader would first read the whole document.
        names = ["id", options.columns_for("text")[0].source_name, "label"]
    else:
        try:
            # Malformed records are for the tasks to report.
            lenient = replace(options, peeking=True, skip_malformed=True)
            for _ in entry.read(file, _StopAtHeader(**vars(lenient))):
                pass
        except _Header as header:
            names = [name for name in header.args if name != PATH_LABEL]
    return dict.fromkeys(numbered(names), pa.string())


def _path_types(file: File) -> ColumnTypes:
    return {(name, 0): pa.string() for name, _ in file.path_columns if name != PATH_LABEL}


def scan_json(options: Options, files: Iterable[File]) -> Iterator[ColumnTypes]:
    """Yield the keys of each file and their types. Any record may bring a new one."""
    for file in files:
        types: dict[str, pa.DataType] = {}
        for record in json_blocks.parse_part(file, options):
            if isinstance(record, list) and not options.header:
                record = {str(number): value for number, value in enumerate(record, 1)}
            for key, value in record.items() if isinstance(record, dict) else ():
                dtype = json_types.type_of(value)
                if (known := types.get(key)) is None:
                    _check_new_key(key, len(types), file)
                    types[key] = dtype
                elif known is not dtype:
                    types[key] = json_types.common_type(known, dtype)
        yield merge([{(key, 0): dtype for key, dtype in types.items()}, _path_types(file)])


def _check_new_key(key: str, n_keys: int, file: File) -> None:
    valid = key.encode(errors="backslashreplace").decode()
    if valid != key or n_keys >= _MAX_JSON_KEYS:
        cause = "has half of a surrogate pair" if valid != key else f"follows {n_keys:,} others"
        raise InputError(
            f'{file} has a key {listed([valid])} that {cause}, so input.keep = "*" cannot make it '
            "a column. Name the columns to keep."
        )
