"""JSON Lines, and JSON arrays of objects, both streamed."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from itertools import count
from typing import Any

from textclf_spark.core.values import written
from textclf_spark.errors import InputError, listed
from textclf_spark.formats.files import File
from textclf_spark.formats.options import Column, Options
from textclf_spark.formats.records import Record, malformed, picker, with_constants
from textclf_spark.formats.streams import lines, longest_record, pieces

# Writers leave out null keys, so a column is missing only if this many records lack it.
KEY_RECORDS = 1_000
_BLOCK = 2**16
_SPACE = re.compile(r"\s*")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return found


_DECODER = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=_object)


def read_json(file: File, options: Options) -> Iterator[Record]:
    start = next(filter(str.strip, pieces(file, options, _BLOCK)), "")
    items = _elements if start.lstrip().startswith("[") else _lines
    picks: dict[tuple[str, ...], Callable[[Sequence[Any]], list[Any]]] = {}
    seen: dict[str, None] = {}
    objects = 0
    for position, item in items(file, options):
        if not isinstance(item, dict):
            problem = (
                f"valid JSON ({_reason(item)})" if isinstance(item, Exception) else "an object"
            )
            shape = "" if objects else "; the file must be an array of objects, or one on each line"
            yield malformed(file, position, f"is not {problem}{shape}", options)
            continue
        if (keys := tuple(item)) not in picks:
            if len(picks) > KEY_RECORDS:
                picks.clear()
            picks[keys] = picker(keys, file, options)
        if (objects := objects + 1) <= KEY_RECORDS:
            seen.update(dict.fromkeys(keys))
        if objects == KEY_RECORDS:
            options.require(with_constants(list(seen), file), file)
        try:
            values = list(map(_cell, picks[keys](list(item.values())), options.columns))
        except ValueError as error:
            yield malformed(file, position, str(error), options)
        else:
            yield Record(file, position, values)
    if objects:
        options.require(with_constants(list(seen), file), file)


def _reason(error: Exception) -> str:
    return error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else str(error)


def _cell(value: Any, column: Column, *, inner: bool = False) -> Any:
    if isinstance(value, list) and column.role == "label" and not inner:
        return [_cell(label, column, inner=True) for label in value]
    if isinstance(value, list | dict):
        if column.setting not in ("input.keep", "input.id"):
            raise ValueError(
                f"has a list or an object under {listed([column.name])}, "
                f"where {column.purpose} needs a plain value"
            )
        value = json.dumps(value, ensure_ascii=False, default=float)
    text = written(value)
    try:
        if text and not text.isascii():
            text.encode()
    except UnicodeEncodeError:
        raise ValueError(f"has half of a surrogate pair under {listed([column.name])}") from None
    return text


def _lines(file: File, options: Options) -> Iterator[tuple[str, object]]:
    for number, line in enumerate(lines(file, options), 1):
        # Joining files leaves their byte-order marks at the starts of lines.
        if line := line.removeprefix("\ufeff").strip():
            try:
                item = _DECODER.decode(line)
            except (ValueError, RecursionError) as error:
                item = error
            yield f"line {number}", item


def _elements(file: File, options: Options) -> Iterator[tuple[str, object]]:
    window = _Window(pieces(file, options, _BLOCK))
    window.take("[")
    for number in count(1):
        position = f"record {number}"
        if window.take("]"):
            break
        try:
            if number > 1 and not window.take(","):
                raise ValueError("Expecting a comma or the closing bracket")
            item = window.value(longest_record(options))
        except (ValueError, RecursionError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(
                f"{file}, {position}, is not valid JSON ({_reason(error)}), or is over "
                "limits.document_mb. In an array, the records after it cannot be found. Mend it."
            ) from error
        yield position, item
    if window.next_character():
        raise InputError(
            f"{file} goes on after its JSON array ends. It must be one array of objects, "
            "or one object on each line."
        )


class _Window:
    """The part of a JSON text that is being parsed."""

    def __init__(self, source: Iterator[str]) -> None:
        self.source, self.text, self.at = source, "", 0

    def _grow(self) -> bool:
        """At least double what is unread, so that a long value is parsed only a few times."""
        parts = [self.text[self.at :]]
        wanted = max(len(parts[0]), _BLOCK)
        while wanted > 0 and (piece := next(self.source, "")):
            parts.append(piece)
            wanted -= len(piece)
        self.text, self.at = "".join(parts), 0
        return len(parts) > 1

    def next_character(self) -> str:
        while True:
            if space := _SPACE.match(self.text, self.at):
                self.at = space.end()
            if self.at < len(self.text) or not self._grow():
                return self.text[self.at : self.at + 1]

    def take(self, character: str) -> bool:
        found = self.next_character() == character
        self.at += found
        return found

    def value(self, longest: int) -> object:
        self.next_character()
        while True:
            try:
                item, self.at = _DECODER.raw_decode(self.text, self.at)
                return item
            except json.JSONDecodeError:
                if len(self.text) - self.at > longest or not self._grow():
                    raise
