"""Turn the objects of a JSON file into records. This strict reader defines what a file holds."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from textclf_spark.core.values import to_text
from textclf_spark.errors import InputError, listed
from textclf_spark.formats import json_syntax, paths
from textclf_spark.formats.files import File
from textclf_spark.formats.json_text import to_json
from textclf_spark.formats.label_cells import as_flag
from textclf_spark.formats.options import Column, Options
from textclf_spark.formats.records import (
    Record,
    RowSelector,
    malformed_record,
    row_selector,
    with_path_columns,
)

# Writers leave out null keys, so a column is missing only if this many records lack it.
KEY_SAMPLE_SIZE = 1_000
_LAYOUTS = (
    "an array of objects, an object on each line, or one object with a list that "
    "input.records names"
)
_PANDAS_ADVICE = 'From pandas, write it with to_json(orient="records").'


def read_json(file: File, options: Options) -> Iterator[Record]:
    """Yield a record for each object."""
    items = json_syntax.parse_file(file, options)
    head = list(islice(items, 2))
    reader = ObjectReader(file, options)
    if len(head) == 1 and isinstance(head[0][1], dict) and not options.records:
        _refuse_whole_table(head[0][1], reader)
    yield from reader.records(chain(head, items))
    reader.require_columns()


class ObjectReader:
    """Picks the columns out of one file's objects, and checks that the first ones have them."""

    def __init__(self, file: File, options: Options) -> None:
        self.file, self.options = file, options
        self.n_objects = 0
        self.seen_keys: dict[str, None] = {}
        self._nested_paths: list[str] = []
        self._selectors: dict[tuple[str, ...], RowSelector] = {}  # by an object's keys
        self._dotted = [c for c in options.columns if "." in c.source_name and c.occurrence is None]
        # Paths that the objects so far neither have nor contradict, as in a file not yet annotated.
        self._empty_paths = {column.source_name for column in self._dotted}

    def records(self, items: Iterable[tuple[object, object]]) -> Iterator[Record]:
        file, options = self.file, self.options
        for position, item in items:
            if isinstance(item, list) and not options.header:
                item = {str(number): value for number, value in enumerate(item, 1)}
            if not isinstance(item, dict):
                yield malformed_record(file, position, self._describe(item), options)
                continue
            if not self.n_objects:
                self._nested_paths = list(islice(paths.paths_in_value(item), 200))
            if self._dotted:
                self._empty_paths = {p for p in self._empty_paths if paths.ends_early(item, p)}
                item = self.with_nested_values(item)
            if (keys := tuple(item)) not in self._selectors:
                if len(self._selectors) > KEY_SAMPLE_SIZE:
                    self._selectors.clear()
                self._selectors[keys] = row_selector(keys, file, options)
            self.n_objects += 1
            if self.n_objects <= KEY_SAMPLE_SIZE:
                self.seen_keys.update(dict.fromkeys(keys))
            if self.n_objects == KEY_SAMPLE_SIZE:
                self.require_columns()
            try:
                cells = self._selectors[keys](list(item.values()))
                values = list(map(_to_cell, cells, options.columns))
            except ValueError as error:
                yield malformed_record(file, position, str(error), options)
            else:
                yield Record(file, position, values)

    def with_nested_values(self, item: dict[str, Any]) -> dict[str, Any]:
        """Add a key for each path that the settings name. A key that has that name wins."""
        nested = {}
        for name in (column.source_name for column in self._dotted):
            if (step := paths.first_step(name, tuple(item))) and step[1]:
                with suppress(LookupError):
                    nested[name] = paths.follow_value(item, name)
        return item | nested

    def require_columns(self) -> None:
        # The first part of a file checks for all of them.
        if self.n_objects and not self.file.part:
            names = with_path_columns([*self.seen_keys, *sorted(self._empty_paths)], self.file)
            self.options.require(names, self.file, nested=self._nested_paths)

    def _describe(self, item: object) -> str:
        hint = "" if self.n_objects or self.file.part else f"; the file must be {_LAYOUTS}"
        if isinstance(item, Exception):
            return json_syntax.describe_error(item) + hint
        if isinstance(item, list) and hint:
            hint += (
                ". With input.header = false, the items of a list are the columns 1, 2, and so on"
            )
        return f"is not an object{hint}"


def _refuse_whole_table(item: dict[str, Any], reader: ObjectReader) -> None:
    """Refuse a file's only object if it holds all the records, rather than being one."""
    file, options = reader.file, reader.options
    sizes = {len(value) if isinstance(value, list | dict) else 0 for value in item.values()}
    has_text = options.columns_for("text")[0].matches(list(item))
    if has_text and len(sizes) == 1 and min(sizes) > 1:
        raise InputError(
            f"{file} is one object with a column under each key. It must be {_LAYOUTS}. "
            + _PANDAS_ADVICE
        )
    names = with_path_columns(list(reader.with_nested_values(item)), file)
    if has_text or not options.missing_columns(names):
        return
    if found := list(_lists_of_records(item)):
        path, first = found[0]
        advice = f"Set input.records = {listed([path])}"
        if found[1:]:
            advice += f", or another of its lists: {listed(path for path, _ in found[1:])}"
        if isinstance(first, list) and options.header:
            advice += ". Its records are lists, so also set input.header = false: "
            advice += "the columns are then 1, 2, and so on"
        raise InputError(f"{file} is one object. It must be {_LAYOUTS}. {advice}.")
    if all(isinstance(value, dict) for value in item.values()) and len(sizes) == 1 < len(item):
        raise InputError(
            f"{file} is one object of objects. It must be {_LAYOUTS}. {_PANDAS_ADVICE}"
        )


def _lists_of_records(item: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield the path and the first item of each list of objects or lists."""
    for key, value in item.items():
        if isinstance(value, dict):
            yield from _lists_of_records(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value and isinstance(value[0], dict | list):
            yield prefix + key, value[0]


def _to_cell(value: Any, column: Column) -> Any:
    """Convert a JSON value to text, or for labels to a list or an object, or raise ValueError."""
    if column.as_json and value is not None:
        try:
            value = None if (text := to_json(value)) == "null" else text
        except RecursionError:
            raise ValueError(f"is nested too deeply under {listed([column.name])}") from None
    if isinstance(value, list | dict):
        if column.role == "label" and isinstance(value, dict):
            if all(flag is None or as_flag(flag) is not None for flag in value.values()):
                return {_to_cell(key, column): to_text(flag) for key, flag in value.items()}
        elif column.role == "label" or column.setting in ("input.text", "input.where"):
            is_flat = isinstance(value, list) and list not in map(type, value)
            # A null holds its place in a multi-hot vector.
            items = value if is_flat and column.role == "label" else paths.flat_values(value)
            if not any(isinstance(item, dict) for item in items):
                texts = [_to_cell(item, column) or "" for item in items]
                return "\n".join(texts) if column.setting == "input.text" else texts
        if column.setting not in ("input.keep", "input.id"):
            needed = "0/1 or true/false under each key, or " * (column.role == "label")
            raise ValueError(
                f"has a list or an object under {listed([column.name])}, "
                f"where {column.requested_by} needs {needed}a plain value."
                + column.path_advice(paths.paths_in_value(value, column.name))
            )
        value = json.dumps(value, ensure_ascii=False, default=float)
    cell = to_text(value)
    try:
        if cell and not cell.isascii():
            cell.encode()
    except UnicodeEncodeError:
        raise ValueError(f"has half of a surrogate pair under {listed([column.name])}") from None
    return cell
