"""Look at the first records of a few files, on the driver, to settle what all tasks must share."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import pyarrow as pa

from textclf_spark.errors import InputError, listed
from textclf_spark.formats import paths
from textclf_spark.formats.clean import matches_where
from textclf_spark.formats.files import File
from textclf_spark.formats.json_files import KEY_SAMPLE_SIZE
from textclf_spark.formats.kept_columns import is_json
from textclf_spark.formats.label_cells import settle_label_form
from textclf_spark.formats.labels import distinct_cells
from textclf_spark.formats.options import ALL_COLUMNS, Column, Options
from textclf_spark.formats.records import BATCH_BYTES, RawBatch, Record, batch_records
from textclf_spark.formats.registry import FORMATS, ColumnFormat, RecordFormat, with_advice

_PEEKED_FILES = 8
_MAX_ROWS = 50_000  # how far to look into a file whose first rows have no labels
_SEARCHED_FILES = 1_000  # how many to open before a kept column counts as a slip


@dataclass
class Peek:
    """What the start of one file shows."""

    file: File
    types: dict[str, pa.DataType] = field(default_factory=dict)  # by role
    labels: list[Any] = field(default_factory=list)  # label cells, as Python values
    class_names: tuple[str, ...] = ()
    has_ids: bool = False
    seen: set[str] = field(default_factory=set)  # roles that the file certainly has


def peek(files: list[File], options: Options) -> list[Peek]:
    """Peek at files from all over the input. Those with no records are left out."""
    peeks = [_peek_at(file, files, options) for file in _spread(files, _PEEKED_FILES)]
    return [peek for peek in peeks if peek.types]


def _spread(files: list[File], count: int) -> list[File]:
    return files[:: math.ceil(len(files) / count)]


def _peek_at(file: File, files: list[File], options: Options) -> Peek:
    entry = FORMATS[file.format]
    if isinstance(entry, ColumnFormat):
        return _peek_at_columns(entry, file, options)
    return _peek_at_records(entry, file, files, options)


def kept_type(
    column: Column, peeks: list[Peek], files: list[File], options: Options
) -> pa.DataType:
    """Return a kept column's type: text, unless the files agree. Refuse one that no file has."""
    if column.email_column or column.name == ALL_COLUMNS:
        return pa.string()
    types = {peek.types[column.role] for peek in peeks if column.role in peek.seen}
    types = (types or {_search(column, files, options)}) - {pa.null()}
    # Any later record of a JSON file could have a value of any type.
    return types.pop() if len(types) == 1 and not any(map(is_json, files)) else pa.string()


def _search(column: Column, files: list[File], options: Options) -> pa.DataType:
    """Return the column's type in a file that has it. The newest shards are the likeliest to."""
    columns = tuple(replace(c, may_be_absent=False) if c == column else c for c in options.columns)
    options, errors = replace(options, columns=columns, peeking=True, skip_malformed=True), []
    for file in (searched := _spread(files[::-1], _SEARCHED_FILES)):
        entry = FORMATS[file.format]
        try:
            if isinstance(entry, ColumnFormat):
                return _peek_at_columns(entry, file, options).types[column.role]
            records = (record for record in entry.read(file, options) if record.values)
            if sum(1 for _ in islice(records, KEY_SAMPLE_SIZE + 1)):
                return pa.string()
        except InputError as error:
            errors.append(error)
    if errors and len(files) > 1:
        scope = "" if len(searched) == len(files) else f", of the {len(searched):,} that were tried"
        raise InputError(f"{errors[-1]} No other file has {listed([column.name])}{scope}.")
    if errors:
        raise errors[0]
    return pa.null()  # There are no records at all.


def may_hold_lists(dtype: pa.DataType, options: Options) -> bool:
    """Return whether the form of a label column of this type can only be told from its cells."""
    return pa.types.is_nested(dtype) or options.multilabel or options.single_label


def _peek_at_columns(entry: ColumnFormat, file: File, options: Options) -> Peek:
    (raw,) = entry.read(file, replace(options, peeking=True))
    types = {role: array.type for role, array in raw.columns.items()}
    found = Peek(file, types, class_names=raw.class_names, has_ids="id" in types, seen=set(types))
    if "label" in types and may_hold_lists(types["label"], options):
        columns = *options.columns_for("label"), *options.columns_for("where")
        only_labels = replace(options, columns=columns)
        found.labels += _first_labels(entry.read(file, only_labels), only_labels)
        found.labels += [[]] if paths.is_list(types["label"]) else []  # The cells may all be null.
    return found


def _peek_at_records(entry: RecordFormat, file: File, files: list[File], options: Options) -> Peek:
    if file.size > BATCH_BYTES // 8:
        # A peek can misjudge a large file's quoting, so leave malformed records to the tasks.
        options = replace(options, peeking=True, skip_malformed=True)
    found, size = Peek(file), 0
    records = with_advice(entry.read(file, options), file, files, options)

    def next_records() -> Iterator[Record]:
        nonlocal size
        for record in islice(records, KEY_SAMPLE_SIZE + 1 if size <= BATCH_BYTES else 0):
            cells = dict(zip(options.roles, record.values or (), strict=False))
            found.types = found.types or dict.fromkeys(cells, pa.string())
            found.has_ids |= cells.get("id") is not None and "id" not in dict(file.path_columns)
            found.seen.update(role for role, cell in cells.items() if cell is not None)
            yield record
            if (size := size + sum(map(len, filter(None, cells.values())))) > BATCH_BYTES:
                break

    samples = iter(lambda: list(next_records()), [])
    if "label" in options.roles:
        batches = (batch for sample in samples for batch in batch_records(sample, options))
        found.labels = _first_labels(batches, options)
    else:
        next(samples, None)
    return found


def _first_labels(batches: Iterable[RawBatch], options: Options) -> list[Any]:
    """Return the distinct label cells of the rows that input.where keeps, until one is filled."""
    labels: list[Any] = []
    n_rows = 0
    # A field of an e-mail is still the whole message here.
    unparsed = {column.setting for column in options.columns if column.email_column}
    can_filter = options.where and "input.where" not in unparsed
    for batch in batches:
        if "input.label" in unparsed:
            break
        cells, indices = distinct_cells(batch, options)
        kept = indices.filter(pa.array(matches_where(batch, options))) if can_filter else indices
        labels += [cells[index] for index in kept.drop_null().unique().to_pylist()]
        if any(map(_is_filled, labels)) or (n_rows := n_rows + len(indices)) >= _MAX_ROWS:
            break
    return labels


def _is_filled(cell: Any) -> bool:
    if isinstance(cell, list | dict):
        return any(map(_is_filled, cell.values() if isinstance(cell, dict) else cell))
    return cell not in (None, "", "[]", "-1")


def settle_labels(peeks: list[Peek], options: Options) -> Options:
    """Return the options with what the first records show about the form of the labels."""
    if "label" not in options.roles or not peeks:
        return options
    class_names = next((peek.class_names for peek in peeks if peek.class_names), ())
    cells = {repr(cell): cell for peek in peeks for cell in peek.labels}
    return settle_label_form(
        replace(options, class_names=class_names), cells.values(), peeks[0].file
    )


def check_documents_are_not_tables(files: list[File], options: Options) -> list[str]:
    """Refuse to read tables as one document each, or return a warning if they may be documents."""
    if files[0].format != "folders":
        return []
    formats = {extension: name for name, entry in FORMATS.items() for extension in entry.extensions}
    tables = [file for file in files if file.extension in formats]
    are_named_as_tables = 2 * len(tables) > len(files)
    file = tables[0] if are_named_as_tables else files[len(files) // 2]
    file = replace(file, format=formats.get(file.extension, "jsonl"), path_columns=())
    advice = f'set input.format = "{file.format}"'
    if options.columns_for("label"):
        advice += ' and input.label_from = "folder"'
    message = f"{file} would be one document, like each file there. To read its rows, {advice}."
    if are_named_as_tables and file.format not in ("csv", "tsv", "json"):
        raise InputError(message)
    if (are_named_as_tables or file.format == "jsonl") and _has_text_column(file, options):
        raise InputError(message)
    return [message] if are_named_as_tables else []


def _has_text_column(file: File, options: Options) -> bool:
    entry = FORMATS[file.format]
    only_text = replace(options, columns=tuple(options.columns_for("text")), skip_malformed=False)
    try:
        return bool(list(islice(entry.read(file, only_text), KEY_SAMPLE_SIZE)))
    except InputError:
        return False
