"""Read JSON Lines quickly, in blocks of whole lines, and share a large file between tasks.

Arrow parses a block only where it is certain to give what the strict reader in json_files.py gives.
Any other block goes to that reader, which also words every error.
"""

import io
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import IO, Any

import numpy as np
import pyarrow as pa

from textclf_spark.core.buffers import from_buffers
from textclf_spark.formats import json_syntax
from textclf_spark.formats.files import File, iter_lines, max_record_length, open_text
from textclf_spark.formats.json_arrow import BlockParser
from textclf_spark.formats.json_files import ObjectReader, read_json
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import RawBatch, Record

# Blocks start small, since Arrow makes a column for every key, and keys may all be different.
_FIRST_BLOCK_BYTES, _MAX_BLOCK_BYTES = 2**15, 2**21


def read_json_quickly(file: File, options: Options) -> Iterator[Record | RawBatch]:
    """Yield the rows of this part of the file: the lines that start in its range of bytes."""
    if not _can_read_blocks(file, options):
        yield from () if file.part else read_json(file, options)
        return
    reader, numbering = ObjectReader(file, options), _Numbering(file)
    parser, n_lines = BlockParser(reader), 0
    for block in _read_blocks(file, options):
        line_name = partial(_Line, numbering, n_lines)
        if batch := parser.parse(block, line_name):
            yield replace(batch, originals=_split_objects(block)) if options.originals else batch
        else:
            lines = _decode_lines(block, file, options)
            yield from reader.records(json_syntax.parse_lines(lines, line_name, options))
        n_lines += _count_lines(block)
    reader.require_columns()


def parse_part(file: File, options: Options) -> Iterator[object]:
    """Yield the whole value of each record that `read_json_quickly` reads, or its error."""
    if not _can_read_blocks(file, options):
        yield from () if file.part else (item for _, item in json_syntax.parse_file(file, options))
        return
    for block in _read_blocks(file, options):
        lines = (
            line.removeprefix("\ufeff").strip() for line in _decode_lines(block, file, options)
        )
        yield from map(json_syntax.parse_line, filter(None, lines))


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


def _split_objects(block: bytes) -> pa.Array:
    """Return the lines of a block that Arrow has parsed, with their ends, but for empty ones."""
    data = np.frombuffer(block.removeprefix(b"\xef\xbb\xbf"), np.uint8)
    starts = np.append(0, np.flatnonzero(data[:-1] == ord("\n")) + 1)
    lines = from_buffers(np.append(starts, len(data)), data).view(pa.large_binary())
    is_object = data[starts] == ord("{")
    return lines if is_object.all() else lines.filter(pa.array(is_object))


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
    block_start: int  # the number of lines before its block, within the part
    index: int  # within its block

    def __str__(self) -> str:
        return f"line {self.numbering.first + self.block_start + self.index}"
