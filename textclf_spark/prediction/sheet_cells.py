"""Lay a table out as a spreadsheet's flat rows, within Excel's limits."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from functools import cached_property
from json import loads
from typing import Any

import pyarrow as pa

from textclf_spark.errors import InputError, listed
from textclf_spark.formats.json_text import as_text, python_values, to_json
from textclf_spark.formats.kept_values import holds_json_text
from textclf_spark.model.prediction_table import distinct_names

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767
Cell = str | bool | int | float | Decimal | date | None

_RANKED = {"top_labels": "top_label", "top_probabilities": "top_probability"}
_CHUNK_CELLS = 200_000
_OTHER_FORMATS = 'set output.format to "parquet" or "jsonl"'


@dataclass(frozen=True)
class Sheet:
    """How the columns of a table become cells. Only the first `n_own` are not kept ones."""

    schema: pa.Schema
    n_own: int
    top: int  # The length of the lists in `top_labels`.

    def _is_own_list(self, index: int) -> bool:
        return index < self.n_own and pa.types.is_list(self.schema.field(index).type)

    @cached_property
    def header(self) -> list[str]:
        names = []
        for index, name in enumerate(self.schema.names):
            if name in _RANKED and self._is_own_list(index):
                names += [f"{_RANKED[name]}_{rank + 1}" for rank in range(self.top)]
            else:
                names.append(name)
        return distinct_names(names, "input_{}")

    def check_size(self, n_rows: int) -> None:
        if n_rows >= MAX_ROWS:
            raise InputError(
                f"There are {n_rows:,} rows, and Excel opens {MAX_ROWS - 1:,} below a header. "
                f"Split the input, narrow it with input.where, or {_OTHER_FORMATS}."
            )
        if len(self.header) > MAX_COLUMNS:
            raise InputError(
                f"There are {len(self.header):,} columns, and Excel opens {MAX_COLUMNS:,}. Ask for "
                f"fewer in [predict] and input.keep, or {_OTHER_FORMATS}."
            )

    def rows(self, tables: Iterable[pa.Table]) -> Iterator[tuple[Cell, ...]]:
        for table in tables:
            for batch in table.to_batches(max(_CHUNK_CELLS // len(self.header), 1)):
                columns = (self._cells(index, array) for index, array in enumerate(batch.columns))
                yield from zip(*(cells for each in columns for cells in each), strict=True)

    def _cells(self, index: int, array: pa.Array) -> list[list[Any]]:
        """Return the cells of each column that one array makes."""
        field, values = self.schema.field(index), python_values(array)
        if holds_json_text(field):
            return [[_to_cell(v if v is None or v[0] in "[{" else loads(v)) for v in values]]
        if self._is_own_list(index) and field.name in _RANKED:
            return [[v[rank] if v else None for v in values] for rank in range(self.top)]
        if self._is_own_list(index):
            return [[None if labels is None else "; ".join(labels) for labels in values]]
        is_plain = pa.types.is_string(array.type) or pa.types.is_integer(array.type)
        return [values if is_plain else list(map(_to_cell, values))]

    def refusing_long_cells(self, rows: Iterable[tuple[Cell, ...]]) -> Iterator[tuple[Cell, ...]]:
        for row in rows:
            for name, cell in zip(self.header, row, strict=True):
                if isinstance(cell, str) and is_too_long(cell):
                    raise InputError(
                        f"The row with id {listed([row[0]])} has more than the {MAX_CHARACTERS:,} "
                        f"characters that fit a cell in Excel, under {listed([name])}. Leave that "
                        f"column out of input.keep, or {_OTHER_FORMATS}."
                    )
            yield row


def is_too_long(text: str) -> bool:
    """Excel counts UTF-16 code units, of which an emoji takes two."""
    return 2 * len(text) > MAX_CHARACTERS and len(text.encode("utf-16-le")) > 2 * MAX_CHARACTERS


def shortened(text: str) -> str:
    """Cut a text to fit a cell, with room for the apostrophe that CSV may put before it."""
    start = text.encode("utf-16-le")[: 2 * (MAX_CHARACTERS - 2)]
    return start.decode("utf-16-le", "ignore") + "…"


def _to_cell(value: Any) -> Cell:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, datetime) and value.tzinfo:  # Excel has no time zones.
        return value.astimezone(timezone.utc).replace(tzinfo=None)
    if value is None or isinstance(value, str | int | Decimal | date):
        return value
    if isinstance(value, timedelta):
        return value.total_seconds()
    return to_json(value) if isinstance(value, list | dict) else as_text(value)
