"""Read JSON Lines quickly, in blocks of whole lines, and share a large file between tasks.

Arrow parses a block only where it is certain to give what the strict reader in json_files.py gives.
Any other block goes to that reader, which also words every error.
"""

import io
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from textclf_spark.errors import InputError
from textclf_spark.formats import json_syntax, paths
from textclf_spark.formats.files import File, iter_lines, max_record_length, open_text
from textclf_spark.formats.json_files import KEY_SAMPLE_SIZE, ObjectReader, read_json
from textclf_spark.formats.options import Column, Options
from textclf_spark.formats.records import RawBatch, Record, with_path_columns

# Blocks start small, since Arrow makes a column for every key, and keys may all be different.
_FIRST_BLOCK_BYTES, _MAX_BLOCK_BYTES = 2**15, 2**21
_MAX_FIELDS = 300
_MAX_BRACKETS = 400  # in a line. Python refuses deep nesting, and Arrow may crash on it.


def read_json_quickly(file: File, options: Options) -> Iterator[Record | RawBatch]:
    """Yield the rows of this part of the file: the lines that start in its range of bytes."""
    if not _can_read_blocks(file, options):
        yield from () if file.part else read_json(file, options)
        return
    reader, numbering = ObjectReader(file, options), _Numbering(file)
    parser, n_lines = _BlockParser(reader), 0
    for block in _read_blocks(file, options):
        if batch := parser.parse(block, _Line(numbering, n_lines)):
            yield batch
        else:
            items = json_syntax.parse_lines(_decode_lines(block, file, options), n_lines)
            yield from reader.records((_Line(numbering, index), item) for index, item in items)
        n_lines += _count_lines(block)
    reader.require_columns()


def _can_read_blocks(file: File, options: Options) -> bool:
    """Return whether the file is UTF-8 JSON Lines of several records, and not too small to gain."""
    is_small = file.size * (3 if file.compression else 1) < _FIRST_BLOCK_BYTES
    if is_small or options.encoding != "utf-8":
        return False
    if not json_syntax.has_record_per_line(file, options):
        return False
    lines = filter(str.strip, iter_lines(file, options))
    return next(lines, "").endswith("\n") and any(lines)


def _part_start(stream: IO[bytes], file: File, part: int) -> int:
    """Return the offset of the first line that starts in a part, or later."""
    if not part:
        return 0
    stream.seek(file.size * part // file.parts - 1)
    while (rest := stream.readline(_MAX_BLOCK_BYTES)) and not rest.endswith(b"\n"):
        pass
    return stream.tell()


def _read_blocks(file: File, options: Options) -> Iterator[bytes]:
    with open_text(file, "utf-8") as text:
        stream: Any = io.BufferedReader(text.buffer)
        remaining = 2**63
        if file.parts > 1:
            end = _part_start(stream, file, file.part + 1)
            remaining = end - stream.seek(_part_start(stream, file, file.part))
        size, limit = _FIRST_BLOCK_BYTES, max_record_length(options)
        while remaining > 0 and (block := stream.read(min(size, remaining))):
            if not block.endswith(b"\n"):
                block += (rest := stream.readline(limit))
                if len(rest) == limit and not rest.endswith(b"\n"):
                    _raise_first_fault(file, options)
                    block += stream.readline()
            yield block
            remaining, size = remaining - len(block), min(4 * size, _MAX_BLOCK_BYTES)


def _raise_first_fault(file: File, options: Options) -> None:
    """Let the line reader word the error for bytes that do not decode, or for an overlong line."""
    deque(iter_lines(file, options), maxlen=0)


def _decode_lines(block: bytes, file: File, options: Options) -> list[str]:
    try:
        lines = io.StringIO(block.decode(), newline="").readlines()
    except UnicodeError:
        _raise_first_fault(file, options)
        raise
    if max(map(len, lines)) > max_record_length(options):
        _raise_first_fault(file, options)
    return lines


def _count_lines(block: bytes) -> int:
    n_lone_returns = block.count(b"\r") - block.count(b"\r\n") if b"\r" in block else 0
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))) + n_lone_returns


@dataclass
class _Numbering:
    """Counts the lines before a part, but only if an error must name a line."""

    file: File

    @cached_property
    def first(self) -> int:
        if not self.file.part:
            return 1
        with open_text(self.file, "latin-1") as text:
            remaining = self.file.size * self.file.part // self.file.parts
            number, line = 1, ""
            # A part starts after a line feed, although a carriage return also ends a line.
            while (remaining > 0 or not line.endswith("\n")) and (line := text.readline()):
                number, remaining = number + 1, remaining - len(line)
        return number


@dataclass(slots=True)
class _Line:
    numbering: _Numbering
    index: int  # within the part

    def __str__(self) -> str:
        return f"line {self.numbering.first + self.index}"


class _Unsure(Exception):
    """Arrow might read the block differently from the strict reader."""


class _BlockParser:
    def __init__(self, reader: ObjectReader) -> None:
        self.reader, self.file, self.options = reader, reader.file, reader.options
        self.has_too_many_fields = False
        self.strings: dict[str, pa.DataType] = {}  # Keys that Arrow would take for timestamps.

    def parse(self, block: bytes, start: _Line) -> RawBatch | None:
        """Return the block's rows, or None if the strict reader must read it."""
        if self.has_too_many_fields or len(block) > max_record_length(self.options):
            return None
        with suppress(_Unsure, pa.ArrowException, UnicodeError, InputError):
            block = block.removeprefix(b"\xef\xbb\xbf")
            lines = _object_lines(block)
            columns = self._columns(self._read_table(block, len(lines)))

            def where(row: int) -> str:
                return f"{self.file}, {_Line(start.numbering, start.index + int(lines[row]))},"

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
        for name in (column.source_name for column in options.columns):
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
    return array.cast(pa.string())
