"""Which documents `forget` is to erase: those with given ids, or with a value in a column."""

import codecs
import csv
import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from textclf_spark.core.values import clean_label, to_text
from textclf_spark.errors import InputError, listed
from textclf_spark.formats.paths import normalise_name
from textclf_spark.retraining.stored_rows import KEPT
from textclf_spark.storage.location import Location, PathLike
from textclf_spark.storage.store.state import State, StoredBatch

Ids = PathLike | Iterable[object]
Where = str | Sequence[str] | Mapping[str, object]
WHOLE_NUMBER = r"^(-?[0-9]+)\.0+$"
"""1042.0 is 1042: pandas writes integers so whenever their column has a null."""


class ErasureRequest(NamedTuple):
    column: str  # As the user calls it.
    values: list[str]
    is_id: bool

    @classmethod
    def of_ids(cls, ids: Ids, id_column: str) -> "ErasureRequest":
        """`ids` is a file, or the ids themselves."""
        if isinstance(ids, str | os.PathLike):
            ids = _read_ids(Location.of(ids), id_column)
        if not (values := _clean(ids)):
            raise InputError("--ids has no ids. Give a file with one on each line.")
        return cls(id_column, values, True)

    @classmethod
    def of_condition(cls, where: Where, id_column: str) -> "ErasureRequest":
        """`where` is "COLUMN=VALUE", several of those for one column, or {column: values}."""
        if isinstance(where, Mapping):
            pairs = list(where.items())
        else:
            pairs = [
                text.partition("=")[::2] for text in ([where] if isinstance(where, str) else where)
            ]
        columns = {normalise_name(column) for column, _ in pairs}
        if not all(column.strip() and _clean(value) for column, value in pairs):
            raise InputError("--where takes COLUMN=VALUE, such as customer=1042.")
        if len(columns) != 1:
            raise InputError("--where takes one column at a time. Repeat it only for more values.")
        values = sorted({text for _, value in pairs for text in _clean(value)})
        return cls(pairs[0][0].strip(), values, columns == {normalise_name(id_column)})

    def stored_column(self, state: State, batch: StoredBatch) -> str | None:
        """Return the column's name in a batch's rows, or None if they lack it."""
        if self.is_id:
            return "id"
        names = {name: role for role, name in state.columns.items() if role != "time"}
        names |= {c.removeprefix(KEPT): c for c in batch.optional_columns if c.startswith(KEPT)}
        normalised = {normalise_name(name): column for name, column in names.items()}
        return names.get(self.column) or normalised.get(normalise_name(self.column))

    def require_column(self, state: State) -> None:
        """Refuse to search only some batches: the rest might hold the same person's documents."""
        stored = [(name, batch) for name, batch in state.editions() if batch.rows]
        lacking = dict.fromkeys(n for n, batch in stored if not self.stored_column(state, batch))
        if lacking:
            raise InputError(
                f"The store never kept the column {listed([self.column])} for "
                f"{listed(lacking, 8)}, so nothing was erased. Erase by --ids, or give those "
                "batches again with --replace and input.keep, and then prune --keep 1."
            )


def _clean(given: object) -> list[str]:
    """Return one value, or a collection of them, in the form in which they are compared."""
    if hasattr(given, "columns"):  # Iterating over a table would give its names or its columns.
        raise InputError("Give the values to erase as a list or as one column, not as a table.")
    cells = given if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    texts = (clean_label(to_text(cell) or "") for cell in cells)
    return sorted({re.sub(WHOLE_NUMBER, r"\1", text) for text in texts if text})


def _read_ids(file: Location, id_column: str) -> list[object]:
    """Read a Parquet table or a text file: of one id on each line, or CSV with a column of ids."""
    if not file.exists():
        raise InputError(f"--ids names {file}, which does not exist.")
    content = b"PAR1" if file.is_folder() else file.read_bytes()
    try:
        if content.startswith(b"PAR1"):
            table = file.read_table()
            position = _id_position(table.column_names, id_column)
            if position is None and table.num_columns > 1:
                raise InputError(f"{file} has no column {listed([id_column])}.")
            cells = table[position or 0].to_pylist()
            return [cell.hex() if isinstance(cell, bytes) else cell for cell in cells]
        is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except (UnicodeError, pa.ArrowException) as error:
        raise InputError(
            f"Cannot read {file}: {error}. Save the ids as UTF-8 text, one on each line."
        ) from error
    is_table = False
    for separator in ",;\t":
        header, *rows = list(
            filter(None, csv.reader(io.StringIO(text, ""), delimiter=separator))
        ) or [[]]
        if (position := _id_position(header, id_column)) is not None and len(header) > 1:
            return [row[position] for row in rows if len(row) > position]
        is_table |= all(len(row) > 1 for row in [header, *rows])
    if is_table:
        raise InputError(
            f"{file} seems to have several columns, and none is named {listed([id_column])}. "
            "Give the column of ids that header, even if it is the only one."
        )
    lines = [_unquote(line.strip()) for line in io.StringIO(text, None) if line.strip()]
    return [*lines[_id_position(lines[:1], id_column) is not None :]]


def _id_position(names: Sequence[str], id_column: str) -> int | None:
    normalised = list(map(normalise_name, names))
    found = [name for name in (normalise_name(id_column), "id") if name in normalised]
    return normalised.index(found[0]) if found else None


def _unquote(line: str) -> str:
    is_quoted = len(line) > 1 and line[0] == line[-1] == '"'
    return line[1:-1].replace('""', '"') if is_quoted else line
