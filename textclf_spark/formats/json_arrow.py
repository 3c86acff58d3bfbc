"""Parse a block of JSON Lines with Arrow, where that is sure to give the strict reader's rows."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from textclf_spark.errors import InputError
from textclf_spark.formats import paths
from textclf_spark.formats.files import max_record_length
from textclf_spark.formats.json_files import KEY_SAMPLE_SIZE, ObjectReader
from textclf_spark.formats.json_text import to_json_array
from textclf_spark.formats.options import Column
from textclf_spark.formats.records import RawBatch, with_path_columns

_MAX_FIELDS = 300
_MAX_BRACKETS = 400  # in a line. Python refuses deep nesting, and Arrow may crash on it.


class _Unsure(Exception):
    """Arrow might read the block differently from the strict reader."""


class BlockParser:
    """Parses the blocks of one file, and tells its strict `reader` of the keys that they have."""

    def __init__(self, reader: ObjectReader) -> None:
        self.reader, self.file, self.options = reader, reader.file, reader.options
        self.has_too_many_fields = False
        self.strings: dict[str, pa.DataType] = {}  # Keys that Arrow would take for timestamps.

    def parse(self, block: bytes, line_name: Callable[[int], object]) -> RawBatch | None:
        """Return the block's rows, or None if the strict reader must read it."""
        if self.has_too_many_fields or len(block) > max_record_length(self.options):
            return None
        with suppress(_Unsure, pa.ArrowException, UnicodeError, InputError):
            block = block.removeprefix(b"\xef\xbb\xbf")
            lines = _object_lines(block)
            columns = self._columns(self._read_table(block, len(lines)))

            def where(row: int) -> str:
                return f"{self.file}, {line_name(int(lines[row]))},"

            return RawBatch(columns, where)
        return None

    def _read_table(self, block: bytes, n_rows: int) -> pa.Table:
        # Every key is parsed, used or not, since only then does Arrow refuse a repeated one.
        table = arrow_json.read_json(
            pa.BufferReader(block),
            arrow_json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            arrow_json.ParseOptions(explicit_schema=pa.schema(self.strings)),
        )
        table.validate(full=True)  # The parser does not check UTF-8.
        if sum(1 for _ in paths.paths_in_type(pa.struct(list(table.schema)))) > _MAX_FIELDS:
            self.has_too_many_fields = True
        if len(table) != n_rows or self.has_too_many_fields:
            raise _Unsure
        times = [field.name for field in table.schema if pa.types.is_timestamp(field.type)]
        if times:
            self.strings |= dict.fromkeys(times, pa.string())
            return self._read_table(block, n_rows)
        return table

    def _columns(self, table: pa.Table) -> dict[str, pa.Array]:
        file, options, reader = self.file, self.options, self.reader
        rows = table.combine_chunks().to_batches()[0].to_struct_array()
        _check_fields(rows)
        values = dict(zip(table.column_names, rows.flatten(), strict=True))
        for name in (c.source_name for c in options.columns if c.occurrence is None):
            if (step := paths.first_step(name, tuple(table.column_names))) and step[1]:
                with suppress(LookupError):
                    values[name] = _follow_keys(rows, name)
        if set(map(paths.normalise_name, values)) & {
            paths.normalise_name(name) for name, _ in file.path_columns
        }:
            raise _Unsure  # The path supplies a key that is absent, but not one that is null.
        names = with_path_columns(list(values), file)
        positions = options.positions(names, file)
        found = list(values)
        for name, value in file.path_columns:
            values[name] = pa.repeat(pa.scalar(value, pa.string()), len(table))
        columns = {
            column.role: _to_text(pa.nulls(len(table)) if at is None else values[names[at]], column)
            for column, at in zip(options.columns, positions, strict=True)
        }
        # Which of a block's rows has a key is unknown, so it counts only if all are sampled.
        in_sample = found if reader.n_objects + len(table) <= KEY_SAMPLE_SIZE else []
        seen = reader.seen_keys | dict.fromkeys(in_sample)
        if not file.part and options.missing_columns(with_path_columns(list(seen), file)):
            raise _Unsure
        reader.seen_keys, reader.n_objects = seen, reader.n_objects + len(table)
        return columns


def _object_lines(block: bytes) -> Any:
    """Return the indices of the lines that are not empty. Each must run from "{" to "}".

    No object can then span two lines, so equal counts of rows and lines mean one on each.
    """
    data = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)
    ends = np.flatnonzero(data == ord("\n"))
    starts = np.concatenate([[0], ends[:-1] + 1])
    if b"\r" in block:
        ends -= (has_return := data[ends - 1] == ord("\r"))
        if has_return.sum() != block.count(b"\r"):
            raise _Unsure
    lines = np.flatnonzero(ends > starts)
    are_objects = (data[starts[lines]] == ord("{")) & (data[ends[lines] - 1] == ord("}"))
    if not len(lines) or not are_objects.all() or b"\0" in block:
        raise _Unsure
    if (ends - starts).max() > _MAX_BRACKETS:
        brackets = np.flatnonzero(data | 0x20 == ord("{"))  # "[" and "{" differ by that bit.
        if np.diff(np.searchsorted(brackets, ends), prepend=0).max() > _MAX_BRACKETS:
            raise _Unsure
    return lines


def _check_fields(array: pa.Array) -> None:
    """Refuse keys that one setting could match twice, and Arrow's own spellings, such as Inf."""
    if pa.types.is_struct(array.type):
        names = [paths.normalise_name(field.name) for field in array.type]
        starts = {name.partition(".")[0] for name in names if "." in name}
        if len(set(names)) < len(names) or starts.intersection(names):
            raise _Unsure
        for field in array.flatten():
            _check_fields(field)
    elif paths.is_list(array.type):
        _check_fields(array.flatten())
    elif pa.types.is_floating(array.type) and pc.is_finite(array).false_count:
        raise _Unsure


def _follow_keys(rows: pa.Array, path: str) -> pa.Array:
    """Follow a path through objects. In lists, Arrow cannot tell an absent key from a null."""
    while path and pa.types.is_struct(rows.type):
        if not (step := paths.first_step(path, tuple(field.name for field in rows.type))):
            raise KeyError(path)
        rows, path = rows.flatten()[step[0]], step[1]
    if path:
        raise _Unsure
    return rows


def _to_text(array: pa.Array, column: Column) -> pa.Array:
    """Convert values as the strict reader does. Arrow would lose a decimal's spelling."""
    takes_lists = column.role == "label" or column.setting == "input.text"
    if paths.is_list(array.type) and takes_lists and not column.email_column:
        items = array.flatten()
        if items.null_count or pa.types.is_nested(items.type):  # Arrow can misplace leading nulls.
            raise _Unsure
        return paths.with_items(array, _to_text(items, column))
    if array.type not in (pa.string(), pa.int64(), pa.bool_(), pa.null()):
        raise _Unsure
    return to_json_array(array) if column.as_json else array.cast(pa.string())
