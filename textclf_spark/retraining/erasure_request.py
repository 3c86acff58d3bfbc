"""Which documents `forget` is to erase: those with given ids, or with a value in a column."""

import codecs
import csv
import io
import os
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


class ErasureRequest(NamedTuple):
    column: str  # As the user calls it.
    values: list[str]
    is_id: bool

    @classmethod
    def of_ids(cls, ids: Ids, id_column: str) -> "ErasureRequest":
        """`ids` is a file, or the ids themselves."""
        cells = (
            _read_ids(Location.of(ids), id_column) if isinstance(ids, str | os.PathLike) else ids
        )
        if not (values := _clean(cells)):
            raise InputError("--ids has no ids. Give a file with one on each line.")
        return cls(id_column, values, True)

    @classmethod
    def of_condition(cls, where: Where, id_column: str) -> "ErasureRequest":
        """`where` is "COLUMN=VALUE", several of those for one column, or {column: value}."""
        if isinstance(where, Mapping):
            pairs = list(where.items())
        else:
            pairs = [
                text.partition("=")[::2] for text in ([where] if isinstance(where, str) else where)
            ]
        columns = {normalise_name(column) for column, _ in pairs}
        if not all(column.strip() and _clean([value]) for column, value in pairs):
            raise InputError("--where takes COLUMN=VALUE, such as customer=1042.")
        if len(columns) != 1:
            raise InputError("--where takes one column at a time. Repeat it only for more values.")
        values = _clean(value for _, value in pairs)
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


def _clean(cells: Iterable[object]) -> list[str]:
    return sorted({value for cell in cells if (value := clean_label(to_text(cell) or ""))})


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
    for separator in ",;\t":
        header, *rows = list(
            filter(None, csv.reader(io.StringIO(text, ""), delimiter=separator))
        ) or [[]]
        if (position := _id_position(header, id_column)) is not None and len(header) > 1:
            return [row[position] for row in rows if len(row) > position]
    lines = [_unquote(line.strip()) for line in io.StringIO(text, None) if line.strip()]
    return [*lines[_id_position(lines[:1], id_column) is not None :]]


def _id_position(names: Sequence[str], id_column: str) -> int | None:
    normalised = list(map(normalise_name, names))
    found = [name for name in (normalise_name(id_column), "id") if name in normalised]
    return normalised.index(found[0]) if found else None


def _unquote(line: str) -> str:
    is_quoted = len(line) > 1 and line[0] == line[-1] == '"'
    return line[1:-1].replace('""', '"') if is_quoted else line
