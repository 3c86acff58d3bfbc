"""Stream records from JSON Lines, and from JSON arrays of objects."""

import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import count
from typing import Any

from textclf_spark.core.values import to_text
from textclf_spark.errors import InputError, listed
from textclf_spark.formats.files import File, iter_chunks, iter_lines, max_record_length
from textclf_spark.formats.options import Column, Options
from textclf_spark.formats.records import Record, malformed_record, row_selector, with_path_columns

# Writers leave out null keys, so a column is missing only if this many records lack it.
KEY_SAMPLE_SIZE = 1_000
_CHUNK_SIZE = 2**16
_SPACE = re.compile(r"\s*")
_LAYOUT_HINT = "; the file must be an array of objects, or one on each line"


def _dict_without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return mapping


_DECODER = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=_dict_without_repeats)


def read_json(file: File, options: Options) -> Iterator[Record]:
    """Yield a record for each object. The first character tells an array from JSON Lines."""
    start = next(filter(str.strip, iter_chunks(file, options, _CHUNK_SIZE)), "")
    parse = _parse_array if start.lstrip().startswith("[") else _parse_lines
    selectors: dict[tuple[str, ...], Callable[[list[Any]], list[Any]]] = {}  # by an object's keys
    seen_keys: dict[str, None] = {}
    n_objects = 0
    for position, item in parse(file, options):
        if not isinstance(item, dict):
            is_error = isinstance(item, Exception)
            expected = f"valid JSON ({_error_text(item)})" if is_error else "an object"
            hint = "" if n_objects else _LAYOUT_HINT
            yield malformed_record(file, position, f"is not {expected}{hint}", options)
            continue
        if (keys := tuple(item)) not in selectors:
            if len(selectors) > KEY_SAMPLE_SIZE:
                selectors.clear()
            selectors[keys] = row_selector(keys, file, options)
        if (n_objects := n_objects + 1) <= KEY_SAMPLE_SIZE:
            seen_keys.update(dict.fromkeys(keys))
        if n_objects == KEY_SAMPLE_SIZE:
            options.require(with_path_columns(list(seen_keys), file), file)
        try:
            values = list(map(_to_cell, selectors[keys](list(item.values())), options.columns))
        except ValueError as error:
            yield malformed_record(file, position, str(error), options)
        else:
            yield Record(file, position, values)
    if n_objects:
        options.require(with_path_columns(list(seen_keys), file), file)


def _error_text(error: object) -> str:
    return error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else str(error)


def _to_cell(value: Any, column: Column, *, in_list: bool = False) -> Any:
    """Convert a JSON value to text, or a list of texts for labels, or raise ValueError."""
    if isinstance(value, list) and column.role == "label" and not in_list:
        return [_to_cell(label, column, in_list=True) for label in value]
    if isinstance(value, list | dict):
        if column.setting not in ("input.keep", "input.id"):
            raise ValueError(
                f"has a list or an object under {listed([column.name])}, "
                f"where {column.requested_by} needs a plain value"
            )
        value = json.dumps(value, ensure_ascii=False, default=float)
    text = to_text(value)
    try:
        if text and not text.isascii():
            text.encode()
    except UnicodeEncodeError:
        raise ValueError(f"has half of a surrogate pair under {listed([column.name])}") from None
    return text


def _parse_lines(file: File, options: Options) -> Iterator[tuple[str, object]]:
    """Yield each line's position, and its JSON value or the error from parsing it."""
    for number, line in enumerate(iter_lines(file, options), 1):
        # Concatenating files leaves their byte-order marks at the starts of lines.
        if line := line.removeprefix("\ufeff").strip():
            try:
                item = _DECODER.decode(line)
            except (ValueError, RecursionError) as error:
                item = error
            yield f"line {number}", item


def _parse_array(file: File, options: Options) -> Iterator[tuple[str, object]]:
    buffer = _JsonBuffer(iter_chunks(file, options, _CHUNK_SIZE))
    buffer.consume("[")
    for number in count(1):
        position = f"record {number}"
        if buffer.consume("]"):
            break
        try:
            if number > 1 and not buffer.consume(","):
                raise ValueError("Expecting a comma or the closing bracket")
            item = buffer.parse_value(max_record_length(options))
        except (ValueError, RecursionError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(
                f"{file}, {position}, is not valid JSON ({_error_text(error)}), or is over "
                "limits.document_mb. In an array, the records after it cannot be found. Fix it."
            ) from error
        yield position, item
    if buffer.peek():
        raise InputError(
            f"{file} goes on after its JSON array ends. It must be one array of objects, "
            "or one object on each line."
        )


class _JsonBuffer:
    """A sliding window over a JSON text, from which values are parsed one at a time."""

    def __init__(self, source: Iterator[str]) -> None:
        self.source, self.text, self.offset = source, "", 0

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

    def parse_value(self, max_length: int) -> object:
        self.peek()
        while True:
            try:
                item, self.offset = _DECODER.raw_decode(self.text, self.offset)
                return item
            except json.JSONDecodeError:
                if len(self.text) - self.offset > max_length or not self._grow():
                    raise
