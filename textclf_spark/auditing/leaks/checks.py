"""Top terms that may tell of where or when documents were collected, rather than of their class."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.auditing.terms.tables import TOP_TERMS, top_terms
from textclf_spark.core.arrays import Floats, Ints, as_array
from textclf_spark.errors import listed
from textclf_spark.features.marks import column_mark, prefix

OVERALL = 200
"""So many of the strongest terms are checked, besides each class's own best."""
_BY_CLASS = 800
_LEAST_DF = 20
_TWIN = 0.9
CONFINED = 0.8
_WIDEST_PERIOD, _LARGEST_GROUP = 0.25, 0.5

SCHEMA = pa.schema(
    {
        "term": pa.string(),
        "reason": pa.string(),
        "label": pa.string(),
        "df": pa.int64(),
        "chi2": pa.float64(),
        "detail": pa.string(),
    }
)

Leak = tuple[int, str, str]
"""A term's position, the reason, and the detail."""


@dataclass(frozen=True)
class Checked:
    """The terms to check, strongest first, each with the class that it favours most."""

    rows: pa.Table
    size: int
    """Training documents."""

    @classmethod
    def of(cls, top: pa.Table, classes: int, size: int) -> Checked:
        order = [("chi2", "descending"), ("term", "ascending"), ("label", "ascending")]
        own = top_terms(min(TOP_TERMS, _BY_CLASS // classes), top)
        rows = pa.concat_tables([top.sort_by(order).slice(0, OVERALL), own])
        rows = top_terms(1, rows, by="term").sort_by(order)
        rows = rows.append_column("df", pa.array(rows["a"].to_numpy() + rows["c"].to_numpy()))
        # Rare terms coincide by chance.
        return cls(rows.filter(rows["df"].to_numpy() >= _LEAST_DF), size)

    @cached_property
    def terms(self) -> pa.Array:
        return as_array(self.rows["term"])

    @cached_property
    def df(self) -> Ints:
        df: Ints = self.rows["df"].to_numpy()
        return df

    def twins(self, together: sparse.csr_array) -> Iterator[Leak]:
        """`together` (terms, terms) counts the documents that have both."""
        both = together.toarray()
        either = self.df[:, None] + self.df - both
        names = self.terms.to_pylist()
        words = [frozenset(name.rpartition(column_mark("")[-1])[2].split(" ")) for name in names]
        # Other kinds of term, such as character n-grams, are twins of the words they come from.
        is_words = np.array([prefix("") not in name for name in names])
        both *= is_words[:, None] & is_words
        for term in range(len(names)):
            jaccard = both[term] / either[term]
            # "hong" and "kong" are one name, which a third top term shows.
            kin = [phrase for phrase in words if words[term] <= phrase]
            for other in sorted(np.flatnonzero(jaccard >= _TWIN), key=lambda i: -jaccard[i]):
                if words[term].isdisjoint(words[other]) and not any(words[other] <= k for k in kin):
                    shared = f"{both[term, other]:,} of the {either[term, other]:,} with either"
                    yield (
                        term,
                        "twin",
                        f"shares its documents with {listed([names[other]])}: {shared}",
                    )
                    break

    def periods(self, docs: sparse.csr_array, starts: Floats) -> Iterator[Leak]:
        """`docs` (terms + 1, periods) has a last row for all documents."""
        *rows, overall = np.pad(docs.toarray().cumsum(axis=1), [(0, 0), (1, 0)])
        for term, before in enumerate(rows):
            # From each start, the shortest run of periods that has enough of the term.
            ends = np.searchsorted(before, before + CONFINED * self.df[term])
            (firsts,) = np.nonzero(ends < len(before))
            sizes = overall[ends[firsts]] - overall[firsts]
            first = firsts[len(sizes) - 1 - sizes[::-1].argmin()]
            end = ends[first]
            # One period cannot be narrowed, so it is judged as a group is.
            if sizes.min() <= self.size * (_LARGEST_GROUP if end == first + 1 else _WIDEST_PERIOD):
                until = f"until {_time(starts[end])}" if end < len(starts) else "on"
                span = f"from {_time(starts[first])} {until}"
                yield (
                    term,
                    "period",
                    self._share(term, before[end] - before[first], span, sizes.min()),
                )

    def groups(self, rows: pa.Table) -> Iterator[Leak]:
        """`rows` has the groups that hold most of some term's documents."""
        for row in rows.to_pylist():
            if row["size"] <= _LARGEST_GROUP * self.size:
                place = f"in the group {listed([row['key']])}"
                yield (
                    row["term"],
                    "group",
                    self._share(row["term"], row["docs"], place, row["size"]),
                )

    def _share(self, term: int, docs: int, place: str, size: int) -> str:
        return (
            f"{docs:,} of its {self.df[term]:,} documents are {place}, "
            f"against {size / self.size:.0%} of all documents"
        )

    def table(self, leaks: list[Leak]) -> pa.Table:
        rows = self.rows.to_pylist()
        found = [rows[term] | {"reason": why, "detail": text} for term, why, text in sorted(leaks)]
        return pa.Table.from_pylist(found, SCHEMA)


def _time(value: float) -> str:
    """Times are seconds since 1970, or the user's own numbers, such as years."""
    if not 1e8 < abs(value) < 1e10:
        return f"{value:.15g}"
    return f"{datetime.fromtimestamp(value, timezone.utc):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
