"""A run's tables, read a batch at a time: any of them may be larger than the driver's memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from textclf_spark.storage.location import Location

Row = dict[str, Any]
_BATCH = 2**17


@dataclass(frozen=True)
class Scan:
    """The rows of a table that meet some conditions. A table that is not there has none."""

    folder: Location
    conditions: tuple[tuple[str, pc.Expression], ...] = ()

    def where(self, **wanted: Any) -> Scan:
        """Rows where each named column equals this value or expression, or is in this list."""
        more = [(name, _is(pc.field(name), value)) for name, value in wanted.items()]
        return Scan(self.folder, (*self.conditions, *more))

    def _files(self) -> Iterator[pq.ParquetFile]:
        for name in self.folder.names():
            if not name.startswith(("_", ".")):
                system, path = (self.folder / name).resolve()
                # Not a dataset scanner, whose read-ahead holds many row groups at once.
                with system.open_input_file(path) as file:
                    yield pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)

    def size(self) -> int:
        """The rows of the whole table."""
        return sum(file.metadata.num_rows for file in self._files())

    def batches(self, *columns: str) -> Iterator[pa.Table]:
        """None is empty. A column that the table lacks is left out."""
        wanted = list(dict.fromkeys(columns))
        read = list(dict.fromkeys([*wanted, *(name for name, _ in self.conditions)]))
        for file in self._files():
            for batch in file.iter_batches(_BATCH, columns=read):
                table = pa.Table.from_batches([batch])
                for _, condition in self.conditions:
                    table = table.filter(condition)
                if len(table):
                    yield table.select([name for name in wanted if name in table.column_names])

    def rows(self, *columns: str) -> list[Row]:
        """All of them: for rows that are known to be few."""
        return [row for table in self.batches(*columns) for row in table.to_pylist()]

    def first(self, most: int, order: Sequence[str], *columns: str) -> list[Row]:
        """`order` names columns to sort by, with a minus sign for descending."""
        kept: list[pa.Table] = []
        for table in self.batches(*(name.lstrip("-") for name in order), *columns):
            kept = [_first(pa.concat_tables([*kept, table]), most, order)]
        return kept[0].to_pylist() if kept else []

    def grouped(self, order: Sequence[str], most: int | None = None, **how: str) -> list[Row]:
        """The first groups, each with its `rows` and the "sum" or "min" of each named column."""
        kept: list[pa.Table] = []
        keys = [name.lstrip("-") for name in order]
        for table in self.batches(*keys, *how):
            table = _merged(table.append_column("rows", pa.repeat(1, len(table))), keys, how)
            table = _merged(pa.concat_tables([*kept, table]), keys, how)
            kept = [_first(table, most, order) if most else table]
        return _first(kept[0], len(kept[0]), order).to_pylist() if kept else []


def _is(field: pc.Expression, value: object) -> pc.Expression:
    if not isinstance(value, list):
        return field == value
    return field.isin(value) if value else pc.scalar(False)


def _merged(table: pa.Table, keys: Sequence[str], how: Mapping[str, str]) -> pa.Table:
    how = {**how, "rows": "sum"}
    groups = table.group_by(keys, use_threads=False).aggregate(list(how.items()))
    names = [*keys, *(f"{name}_{function}" for name, function in how.items())]
    return groups.select(names).rename_columns([*keys, *how])


def _first(table: pa.Table, most: int, order: Sequence[str]) -> pa.Table:
    keys = [(name.lstrip("-"), "descending" if name[0] == "-" else "ascending") for name in order]
    if len(table) > most:
        # Cut by the leading column first, ties kept: that leaves little to sort.
        leading = table[keys[0][0]]
        edge = leading.take(pc.select_k_unstable(table, most, keys[:1])).drop_null()
        if len(edge) == most:
            falling = keys[0][1] == "descending"
            within, last = (pc.greater_equal, pc.min) if falling else (pc.less_equal, pc.max)
            table = table.filter(within(leading, last(edge)))
    return table.take(pc.sort_indices(table, keys)[:most])


@dataclass(frozen=True)
class Run:
    folder: Location
    manifest: Row
    share: float = 1
    """Of the usual number of terms to show. It is cut if the page comes out too large."""

    def __getitem__(self, table: str) -> Scan:
        return Scan(self.folder / table)

    def __contains__(self, table: str) -> bool:
        return (self.folder / table).is_folder()

    @cached_property
    def classes(self) -> dict[str, int]:
        """Training documents by label, largest class first. `limits.classes` bounds them."""
        rows = self["classes"].rows("label", "documents")
        rows.sort(key=lambda row: (-row["documents"], row["label"]))
        return {row["label"]: row["documents"] for row in rows}

    def largest(self, most: int) -> list[str]:
        return sorted(list(self.classes)[:most])

    def some_classes(self, shown: int, which: str = "largest") -> str:
        """A note for a card that leaves classes out."""
        total = len(self.classes)
        return f"Shown: the {shown:,} {which} of {total:,} classes." if shown < total else ""

    @property
    def split(self) -> str:
        """Where the winner is measured."""
        return "test" if self.manifest.get("test_documents") else "cv"

    @property
    def measured(self) -> str:
        return "on the test split" if self.split == "test" else "on held-out folds"

    def of_winner(self, table: str) -> Scan:
        return self[table].where(candidate=self.manifest["winner"], split=self.split)
