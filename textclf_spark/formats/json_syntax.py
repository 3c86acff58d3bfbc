"""Stream the values of a JSON file: lines, an array, a list inside an object, or whole objects."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from itertools import count
from typing import Any

from textclf_spark.errors import InputError, listed
from textclf_spark.formats import paths
from textclf_spark.formats.files import File, iter_chunks, iter_lines, max_record_length
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import with_original

Items = Iterator[tuple[object, object]]  # positions, each with a value or the error from parsing it
_CHUNK_SIZE = 2**16
_SPACE = re.compile(r"\s*")


class _RepeatedKey(ValueError):
    """The JSON is valid, but which of the values is meant cannot be known."""


def _dict_without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise _RepeatedKey
    return mapping


_DECODER = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=_dict_without_repeats)


def describe_error(error: object) -> str:
    """Say what is wrong with a record, in words that follow its name."""
    if isinstance(error, _RepeatedKey):
        return "has the same key twice in one object"
    text = error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else error
    return f"is not valid JSON ({text})"


def first_line(file: File, options: Options) -> str:
    """Return the start of the first line that is not blank."""
    return next(filter(str.strip, iter_chunks(file, options, _CHUNK_SIZE)), "")


def has_record_per_line(file: File, options: Options) -> bool:
    """Tell JSON Lines from an array, and from objects that span lines."""
    start = first_line(file, options).lstrip()
    if options.records or start.startswith("["):
        return False
    if not start.startswith("{") or isinstance(parse_line(start), dict):
        return True
    buffer = _JsonBuffer(file, options)
    try:
        buffer.parse_value()
    except (ValueError, RecursionError) as error:
        if isinstance(error, InputError):
            raise
        if buffer.is_full and (key := _first_list_key(file, options)):
            raise InputError(
                f"{file} starts with an object that is too large for one record. If the records "
                f"are the list under {listed([key])}, set input.records = {listed([key])}."
            ) from error
        return True
    return not re.search("[\r\n]", buffer.text[: buffer.offset].strip())


def _first_list_key(file: File, options: Options) -> str | None:
    """Return the first key that holds a list of objects, without reading that list."""
    buffer = _JsonBuffer(file, options)
    try:
        for key in buffer.object_keys():
            if buffer.peek() != "[":
                buffer.parse_value()
                continue
            for _ in buffer.array_items():
                if buffer.peek() == "{":
                    return key
                buffer.parse_value()
    except (ValueError, RecursionError):
        return None
    return None


def parse_line(line: str) -> object:
    try:
        return _DECODER.decode(line)
    except (ValueError, RecursionError) as error:
        return error


def parse_lines(lines: Iterable[str], name: Callable[[int], object], options: Options) -> Items:
    """Yield the value or error of each line that is not blank. `name` takes its index."""
    for index, line in enumerate(lines):
        # Concatenating files leaves their byte-order marks at the starts of lines.
        line = line.removeprefix("\ufeff")
        if stripped := line.strip():
            yield with_original(name(index), line, options), parse_line(stripped)


def parse_file(file: File, options: Options) -> Items:
    """Yield the file's records, in whichever layout it has."""
    if has_record_per_line(file, options):
        yield from parse_lines(iter_lines(file, options), lambda at: f"line {at + 1}", options)
        return
    buffer, number = _JsonBuffer(file, options), 1
    try:
        for item in _parse_records(buffer, file, options):
            yield with_original(f"record {number}", buffer.last_value, options), item
            number += 1
    except (ValueError, RecursionError) as error:
        if isinstance(error, InputError):
            raise
        if buffer.is_full:
            raise options.too_large_error(f"{file}, record {number},") from error
        raise InputError(
            f"{file}, record {number}, {describe_error(error)}. "
            "The records after it cannot be found. Fix it."
        ) from error


def _parse_records(buffer: "_JsonBuffer", file: File, options: Options) -> Iterator[object]:
    if buffer.peek() == "[" and not options.records:
        yield from (buffer.parse_value() for _ in buffer.array_items())
        if buffer.peek():
            raise InputError(
                f"{file} goes on after its JSON array ends. It must be one array of objects, "
                "or one object on each line."
            )
    while buffer.peek():
        if options.records:
            yield from _parse_list_at(buffer, options.records, file)
        else:
            yield buffer.parse_value()


def _parse_list_at(buffer: "_JsonBuffer", path: str, file: File) -> Iterator[object]:
    """Yield the items of the list that `path` names in the next value, one at a time."""
    if buffer.peek() == "[":
        for _ in buffer.array_items():
            yield from _parse_list_at(buffer, path, file) if path else [buffer.parse_value()]
        return
    keys, is_found = [], False
    for key in buffer.object_keys() if path and buffer.peek() == "{" else ():
        keys.append(key)
        if (step := paths.first_step(path, (key,))) and buffer.peek() in "[{":
            is_found = True
            yield from _parse_list_at(buffer, step[1], file)
        elif buffer.peek() == "[":  # It may be too large to hold, as another split is.
            for _ in buffer.array_items():
                buffer.parse_value()
        else:
            buffer.parse_value()
    if not is_found:
        found = f" The object there has the keys {listed(keys)}." if keys else ""
        raise InputError(f"{file} has no list where input.records points.{found}")


class _JsonBuffer:
    """A sliding window over a JSON text, from which values are parsed one at a time."""

    def __init__(self, file: File, options: Options) -> None:
        self.source, self.text, self.offset = iter_chunks(file, options, _CHUNK_SIZE), "", 0
        self.max_length = max_record_length(options)
        self.is_full = False  # True once a value has proved longer than `max_length`
        self.last_value = ""  # the text that `parse_value` last read

    def _grow(self) -> bool:
        """Double the unread text, so a long value is parsed few times. Return False at the end."""
        parts = [self.text[self.offset :]]
        to_read = max(len(parts[0]), _CHUNK_SIZE)
        while to_read > 0 and (chunk := next(self.source, "")):
            parts.append(chunk)
            to_read -= len(chunk)
        self.text, self.offset = "".join(parts), 0
        return len(parts) > 1

    def peek(self) -> str:
        while True:
            if space := _SPACE.match(self.text, self.offset):
                self.offset = space.end()
            if self.offset < len(self.text) or not self._grow():
                return self.text[self.offset : self.offset + 1]

    def consume(self, character: str) -> bool:
        is_next = self.peek() == character
        self.offset += is_next
        return is_next

    def parse_value(self) -> object:
        self.peek()
        while True:
            try:
                item, end = _DECODER.raw_decode(self.text, self.offset)
            except json.JSONDecodeError as error:
                # A value that the window cuts short fails at its end, or in its last string.
                is_cut = len(self.text) - error.pos < 10 or error.msg.startswith("Unterminated")
                self.is_full = is_cut and len(self.text) - self.offset > self.max_length
                if not is_cut or self.is_full or not self._grow():
                    raise
            else:
                length = end - self.offset
                # A number that the window cuts short still parses.
                if isinstance(item, dict) or len(self.text) - end > 2 or not self._grow():
                    self.last_value = self.text[self.offset : self.offset + length]
                    self.offset += length
                    return item

    def array_items(self) -> Iterator[None]:
        """Pause before each item of the array that comes next. The caller parses the item."""
        return self._members("[", "]")

    def object_keys(self) -> Iterator[str]:
        """Yield each key of the object that comes next. The caller parses its value."""
        for _ in self._members("{", "}"):
            if not (isinstance(key := self.parse_value(), str) and self.consume(":")):
                raise ValueError("Expecting a key and a colon")
            yield key

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self.consume(opening)
        for index in count():
            if self.consume(closing):
                return
            if index and not self.consume(","):
                raise ValueError("Expecting a comma or the closing bracket")
            yield
