"""Flag leaks: top terms that reveal where or when documents were collected, not their class."""

from collections.abc import Iterator
from datetime import datetime, timezone

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.auditing.terms.tables import TOP_TERMS, top_terms
from textclf_spark.core.arrays import Floats, as_array
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.errors import listed
from textclf_spark.features.marks import column_mark, prefix

CHECKED_OVERALL = 200
"""How many of the strongest terms are checked, besides the strongest of each class."""
MIN_CONCENTRATION = 0.8
"""The share of a leaking term's documents that lie in one span of time or in one group."""
_CHECKED_BY_CLASS = 800  # Shared equally between the classes.
_MIN_DF = 20  # Rarer terms coincide by chance.
_MIN_JACCARD = 0.9
# Shares of all documents. That a term lies within a larger span or group is no surprise.
_MAX_SPAN_SHARE, _MAX_GROUP_SHARE = 0.25, 0.5

_SCHEMA = pa.schema(
    dict.fromkeys(["term", "reason", "label"], pa.string())
    | {"df": pa.int64(), "chi2": pa.float64(), "detail": pa.string()}
)

Leak = tuple[int, str, str]
"""The term's index among the checked terms, the `reason`, and the `detail`."""


class LeakChecker:
    """The terms to check, strongest first, and the three checks that may flag them."""

    def __init__(self, top: pa.Table, plan: FoldPlan) -> None:
        """Choose from `top`, which has `term_classes` rows. A term keeps its strongest class."""
        order = [("chi2", "descending"), ("term", "ascending"), ("label", "ascending")]
        overall = top.sort_by(order).slice(0, CHECKED_OVERALL)
        by_class = top_terms(min(TOP_TERMS, _CHECKED_BY_CLASS // len(plan.classes)), top)
        rows = top_terms(1, pa.concat_tables([overall, by_class]), by="term").sort_by(order)
        df = rows["a"].to_numpy() + rows["c"].to_numpy()
        self._rows = rows.append_column("df", pa.array(df)).filter(df >= _MIN_DF)
        self._training_docs = plan.size
        self.terms, self.df = as_array(self._rows["term"]), self._rows["df"].to_numpy()

    def cooccurrence_leaks(self, cooccurrences: sparse.csr_array) -> Iterator[Leak]:
        """Flag terms that share nearly all their documents with another, as boilerplate does."""
        both = cooccurrences.toarray()  # (terms, terms)
        either = self.df[:, None] + self.df - both
        names = self.terms.to_pylist()
        words = [frozenset(name.rpartition(column_mark("")[-1])[2].split(" ")) for name in names]
        # Other terms, such as character n-grams, always occur with the words that they come from.
        is_word_ngram = np.array([prefix("") not in name for name in names])
        both *= is_word_ngram[:, None] & is_word_ngram
        for term in range(len(names)):
            jaccard = both[term] / either[term]
            # "hong" and "kong" are one name and no leak, as the top term "hong kong" shows.
            phrases = [phrase for phrase in words if words[term] <= phrase]
            for other in sorted(np.flatnonzero(jaccard >= _MIN_JACCARD), key=lambda i: -jaccard[i]):
                in_one_phrase = any(words[other] <= phrase for phrase in phrases)
                if words[term].isdisjoint(words[other]) and not in_one_phrase:
                    ratio = f"{both[term, other]:,} of the {either[term, other]:,} with either"
                    detail = f"shares its documents with {listed([names[other]])}: {ratio}"
                    yield term, "twin", detail
                    break

    def may_have_twins(self, of_sample: sparse.csr_array) -> bool:
        """Return whether `cooccurrence_leaks` could flag a term, given its counts on a sample.

        Two terms cannot share the documents in which the sample has one without the other. A
        small sample has enough of those to rule out terms that are not nearly twins.
        """
        both = of_sample.toarray()
        at_most = self.df[:, None] - (both.diagonal()[:, None] - both)
        return any(self.cooccurrence_leaks(sparse.csr_array(np.minimum(at_most, at_most.T))))

    def period_leaks(self, docs: sparse.csr_array, starts: Floats) -> Iterator[Leak]:
        """Flag terms that are concentrated in a short span of consecutive periods.

        `docs` (terms + 1, periods) counts documents. Its last row counts all of them.
        """
        *by_term, overall = np.pad(docs.toarray().cumsum(axis=1), [(0, 0), (1, 0)])
        for term, cumulative in enumerate(by_term):
            # From each period, the shortest span that has enough of the term's documents.
            ends = np.searchsorted(cumulative, cumulative + MIN_CONCENTRATION * self.df[term])
            (firsts,) = np.nonzero(ends < len(cumulative))
            sizes = overall[ends[firsts]] - overall[firsts]
            first = firsts[sizes == sizes.min()][-1]
            end = ends[first]
            # A single period cannot be narrowed, so it is judged as a group is.
            max_share = _MAX_GROUP_SHARE if end == first + 1 else _MAX_SPAN_SHARE
            if sizes.min() <= self._training_docs * max_share:
                until = f"until {_format_time(starts[end])}" if end < len(starts) else "on"
                span = f"from {_format_time(starts[first])} {until}"
                term_docs = cumulative[end] - cumulative[first]
                yield term, "period", self._describe(term, term_docs, span, sizes.min())

    def group_leaks(self, concentrated: pa.Table) -> Iterator[Leak]:
        """Flag the terms that are `concentrated` in one group, unless that group is large."""
        for row in concentrated.to_pylist():
            if row["size"] <= _MAX_GROUP_SHARE * self._training_docs:
                term, where = row["term"], f"in the group {listed([row['key']])}"
                yield term, "group", self._describe(term, row["docs"], where, row["size"])

    def _describe(self, term: int, term_docs: int, where: str, all_docs: int) -> str:
        return (
            f"{term_docs:,} of its {self.df[term]:,} documents are {where}, "
            f"against {all_docs / self._training_docs:.0%} of all documents"
        )

    def to_table(self, leaks: list[Leak]) -> pa.Table:
        terms = self._rows.to_pylist()
        rows = [terms[term] | {"reason": why, "detail": text} for term, why, text in sorted(leaks)]
        return pa.Table.from_pylist(rows, _SCHEMA)


def _format_time(value: float) -> str:
    """Format seconds since 1970 as a date, and other times, such as years, as plain numbers."""
    if not 1e8 < abs(value) < 1e10:
        return f"{value:.15g}"
    return f"{datetime.fromtimestamp(value, timezone.utc):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
