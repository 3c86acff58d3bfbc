"""A run's tables, read a batch at a time: any of them may be larger than the driver's memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from textclf_spark.report.answers import COLUMNS, Answers, count_answers
from textclf_spark.report.wording import MultiLabel, SingleLabel
from textclf_spark.storage.location import Location
from textclf_spark.storage.run_folder import WORK_PREFIX

Row = dict[str, Any]
_BATCH_ROWS, _MAX_HIGHEST_TERMS = 2**17, 6000


def column(rows: list[Row], name: str) -> list[Any]:
    return [row[name] for row in rows]


def group_rows(rows: list[Row], *keys: str) -> dict[Any, list[Row]]:
    """Group rows by the value of one column, or by a tuple of the values of several."""
    groups = defaultdict(list)
    for row in rows:
        groups[itemgetter(*keys)(row)].append(row)
    return groups


@dataclass(frozen=True)
class Scan:
    """A lazy, filtered read of a Parquet table. A missing table has no rows."""

    folder: Location
    conditions: tuple[tuple[str, pc.Expression], ...] = ()

    def where(self, **wanted: Any) -> Scan:
        """Keep the rows where each column equals this value or expression, or is in this list."""
        added = [(name, _matches(pc.field(name), value)) for name, value in wanted.items()]
        return Scan(self.folder, (*self.conditions, *added))

    def at_least(self, name: str, value: float) -> Scan:
        """Keep the rows where the column `name` is at least `value`."""
        return Scan(self.folder, (*self.conditions, (name, pc.field(name) >= value)))

    def _files(self) -> Iterator[pq.ParquetFile]:
        for location in self.folder.parquet_files():
            filesystem, path = location.resolve()
            # Not a dataset scanner, whose read-ahead holds many row groups at once.
            with filesystem.open_input_file(path) as file:
                yield pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)

    def size(self) -> int:
        """Count the rows of the whole table, ignoring the conditions."""
        return sum(file.metadata.num_rows for file in self._files())

    def batches(self, *columns: str) -> Iterator[pa.Table]:
        """Yield the rows in non-empty batches. A column that the table lacks is left out."""
        wanted = list(dict.fromkeys(columns))
        needed = list(dict.fromkeys([*wanted, *(name for name, _ in self.conditions)]))
        for file in self._files():
            for batch in file.iter_batches(_BATCH_ROWS, columns=needed):
                table = pa.Table.from_batches([batch])
                for _, condition in self.conditions:
                    table = table.filter(condition)
                if len(table):
                    yield table.select([name for name in wanted if name in table.column_names])

    def rows(self, *columns: str) -> list[Row]:
        """Return every row. Use it only where the rows are known to be few."""
        return [row for table in self.batches(*columns) for row in table.to_pylist()]

    def top(self, limit: int, order: Sequence[str], *columns: str) -> list[Row]:
        """Return the first rows by the columns in `order`, where a minus sign means descending."""
        best: pa.Table | None = None
        for table in self.batches(*(name.lstrip("-") for name in order), *columns):
            best = _update_top(best, table, limit, order)
        return best.to_pylist() if best else []

    def highest(self, limit: int, name: str, *measures: str) -> dict[str, pa.Table]:
        """For each column in `measures` that exists, return the `limit` rows where it is highest.

        The text column `name` breaks ties. It is slow to read, so all rankings share one read.
        """
        best: dict[str, pa.Table] = {}
        for table in self.batches(name, *measures):
            for measure in table.column_names[1:]:
                best[measure] = _update_top(best.get(measure), table, limit, [f"-{measure}", name])
        return best

    def grouped(self, order: Sequence[str], limit: int | None = None, **totals: str) -> list[Row]:
        """Group and sort by `order`. Add a `rows` count, and each named column's "sum" or "min"."""
        groups: list[pa.Table] = []
        keys = [name.lstrip("-") for name in order]
        for table in self.batches(*keys, *totals):
            table = _aggregate(table.append_column("rows", pa.repeat(1, len(table))), keys, totals)
            table = _aggregate(pa.concat_tables([*groups, table]), keys, totals)
            groups = [_top(table, limit, order) if limit else table]
        return _top(groups[0], len(groups[0]), order).to_pylist() if groups else []


def _matches(field: pc.Expression, value: object) -> pc.Expression:
    if not isinstance(value, list):
        return field == value
    return field.isin(value) if value else pc.scalar(False)


def _aggregate(table: pa.Table, keys: Sequence[str], totals: Mapping[str, str]) -> pa.Table:
    totals = {**totals, "rows": "sum"}
    groups = table.group_by(keys, use_threads=False).aggregate(list(totals.items()))
    names = [*keys, *(f"{name}_{function}" for name, function in totals.items())]
    return groups.select(names).rename_columns([*keys, *totals])


def _update_top(
    best: pa.Table | None, table: pa.Table, limit: int, order: Sequence[str]
) -> pa.Table:
    """Return the first `limit` rows among the best so far, if any, and those of `table`."""
    if best is None:
        return _top(table, limit, order)
    leading = best[order[0].lstrip("-")]
    if len(best) == limit and not pc.any(pc.is_null(leading, nan_is_null=True)).as_py():
        table = _no_worse_than(table, order[0], leading)
    return _top(pa.concat_tables([best, table]), limit, order)


def _no_worse_than(table: pa.Table, key: str, values: pa.ChunkedArray) -> pa.Table:
    """Keep the rows that sort, by `key`, no later than the last of `values`."""
    within, cutoff = (pc.greater_equal, pc.min) if key[0] == "-" else (pc.less_equal, pc.max)
    return table.filter(within(table[key.lstrip("-")], cutoff(values)))


def _top(table: pa.Table, limit: int, order: Sequence[str]) -> pa.Table:
    keys = [(name.lstrip("-"), "descending" if name[0] == "-" else "ascending") for name in order]
    if len(table) > limit:
        # Cut by the leading column first, keeping ties: that leaves little to sort.
        leading = table[keys[0][0]]
        best = leading.take(pc.select_k_unstable(table, limit, keys[:1])).drop_null()
        if len(best) == limit:
            table = _no_worse_than(table, order[0], best)
    return table.take(pc.sort_indices(table, keys)[:limit])


@dataclass(frozen=True)
class Run:
    """A run's manifest and tables: `run["terms"]` scans a table, and `in` tests for one."""

    folder: Location
    manifest: Row
    term_share: float = 1
    """The share of the usual number of terms to show. It is cut if the page is too large."""

    def __getitem__(self, table: str) -> Scan:
        return Scan(self.folder / table)

    def __contains__(self, table: str) -> bool:
        return (self.folder / table).is_folder()

    @cached_property
    def classes(self) -> dict[str, int]:
        """Training documents by label, largest class first. `limits.classes` bounds them."""
        rows = self["classes"].grouped(["-documents", "label"])
        return {row["label"]: row["documents"] for row in rows}

    @cached_property
    def commonest_terms(self) -> dict[str, int]:
        """The terms that most documents have, with their df, commonest first."""
        rows = self.highest_terms("df", int(_MAX_HIGHEST_TERMS * self.term_share))
        return {row["term"]: row["df"] for row in rows}

    def highest_terms(self, measure: str, limit: int) -> list[Row]:
        """Return the `limit` rows of `terms` with the highest "df", "tf" or "chi2", up to 6,000."""
        rows = self._highest_terms.get(measure)
        return rows[:limit].to_pylist() if rows else []

    @cached_property
    def _highest_terms(self) -> dict[str, pa.Table]:
        return self["terms"].highest(_MAX_HIGHEST_TERMS, "term", "df", "tf", "chi2")

    @cached_property
    def answers(self) -> Answers:
        return count_answers(self["predictions"].batches(*COLUMNS))

    @property
    def home(self) -> Location:
        """The folder that the user knows: --out, in which results are staged deeper, or --store."""
        parent = self.folder.parent
        is_inside = "retrain" in self.manifest or (parent and parent.name.startswith(WORK_PREFIX))
        return parent.parent if is_inside and parent and parent.parent else self.folder

    def largest_classes(self, limit: int) -> list[str]:
        return sorted(list(self.classes)[:limit])

    def classes_note(self, shown: int, which: str = "largest") -> str:
        """Return a card's note on the classes that it leaves out, if there are any."""
        total = len(self.classes)
        return f"Shown: the {shown:,} {which} of {total:,} classes." if shown < total else ""

    @property
    def wording(self) -> type[SingleLabel]:
        return MultiLabel if self.manifest.get("multilabel") else SingleLabel

    @property
    def metric(self) -> str:
        """The metric that picks the winner."""
        return str(self.manifest["settings"]["evaluate"]["metric"])

    @property
    def split(self) -> str:
        """The split on which the winner is measured."""
        return "test" if self.manifest.get("test_documents") else "cv"

    def of_winner(self, table: str) -> Scan:
        return self[table].where(candidate=self.manifest["winner"], split=self.split)
