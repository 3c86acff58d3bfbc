"""Term scores, which measure how a term is associated with a class, and their use as filters.

To add a score, write a function from `ContingencyTable` to an array, and list it in `SCORES`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from textclf_spark.core.arrays import Bools, Floats, ratio
from textclf_spark.counting.counts import ClassCounts


class ContingencyTable(NamedTuple):
    """Arrays of 2x2 tables of document counts. The field names are columns of the term tables."""

    # Floats, because chi2's numerator overflows int64 from 10,810 documents.
    a: Floats  # in the class, with the term
    b: Floats  # in the class, without it
    c: Floats  # in another class, with the term
    d: Floats  # in another class, without it

    @classmethod
    def from_margins(
        cls, a: Floats | float, df: Floats, class_size: Floats, size: float
    ) -> ContingencyTable:
        return cls(*np.broadcast_arrays(a, class_size - a, df - a, size - class_size - df + a))

    @classmethod
    def from_counts(cls, counts: ClassCounts) -> ContingencyTable:
        """Return a table for each term and each class in which that term occurs."""
        df, class_size = counts.total_df[counts.term_of], counts.docs[counts.column_of]
        return cls.from_margins(counts.df, df, class_size, counts.size)

    @property
    def favours(self) -> Bools:
        """Whether the term is commoner in the class than outside it."""
        return self.a * self.d > self.b * self.c

    @property
    def low_expected(self) -> Bools:
        """Whether some cell expects under 5 documents: Cochran's rule for distrusting chi2."""
        a, b, c, d = self
        return np.minimum(a + b, c + d) * np.minimum(a + c, b + d) < 5 * (a + b + c + d)

    @property
    def two_sided(self) -> Bools:
        """Whether there are documents both in the class and outside it, to compare."""
        return (self.a + self.b > 0) & (self.c + self.d > 0)


Score = Callable[[ContingencyTable], Floats]


def chi2(table: ContingencyTable) -> Floats:
    """Pearson's chi-squared, as in Yang and Pedersen (1997), with no continuity correction."""
    a, b, c, d = table
    return ratio((a + b + c + d) * (a * d - b * c) ** 2, ((a + b) * (c + d)) * ((a + c) * (b + d)))


def log_p(statistic: Floats) -> Floats:
    """Return the natural log of chi-squared's upper tail, at one degree of freedom."""
    result: Floats = np.minimum(np.log(2) + scipy.special.log_ndtr(-np.sqrt(statistic)), 0)
    return result


def critical_chi2(level: float) -> float:
    """Return the chi2 whose p-value is `level`, at one degree of freedom."""
    return float(scipy.special.ndtri(level / 2) ** 2)


def class_information(table: ContingencyTable) -> Floats:
    """One class's part of the mutual information between the term and the label, in bits."""
    a, b, c, d = table
    # observed / expected - 1, taken from the exact determinant, stays accurate near independence.
    excess = a * d - b * c
    present = a * np.log1p(ratio(excess, (a + b) * (a + c) * (a > 0)))
    absent = b * np.log1p(ratio(-excess, (a + b) * (b + d) * (b > 0)))
    return ratio(present + absent, (a + b + c + d) * np.log(2))


def information_gain(table: ContingencyTable) -> Floats:
    """The mutual information between the term and membership of the class, in bits."""
    a, b, c, d = table
    return class_information(table) + class_information(ContingencyTable(c, d, a, b))


def pmi(table: ContingencyTable) -> Floats:
    """Pointwise mutual information, log2 p(t, c) / (p(t) p(c)), but 0 where p(t, c) is 0."""
    a, b, c, d = table
    result: Floats = np.log1p(ratio(a * d - b * c, (a + b) * (a + c) * (a > 0))) / np.log(2)
    return result


def weighted_pmi(table: ContingencyTable) -> Floats:
    """Pointwise mutual information, weighted by p(t, c)."""
    a, b, c, d = table
    return ratio(a, a + b + c + d) * pmi(table)


def odds_ratio(table: ContingencyTable) -> Floats:
    """The odds ratio, with half a document added to each count (Haldane and Anscombe)."""
    a, b, c, d = table
    return (a + 0.5) * (d + 0.5) / ((b + 0.5) * (c + 0.5)) * table.two_sided


def joint_odds(table: ContingencyTable) -> Floats:
    """The odds of p(t, c) over those of p(t, not c). A `c` of 0 counts as half a document."""
    a, b, c, d = table
    size, c = a + b + c + d, np.maximum(c, 0.5)
    return ratio(a * (size - c), (size - a) * c) * table.two_sided


def bns(table: ContingencyTable) -> Floats:
    """Bi-normal separation (Forman 2003).

    His bound on the rates, 0.0005, would hide a term in 400 of a million documents, so it
    shrinks to half a document. Both sides share it, or it could reverse their order.
    """
    a, b, c, d = table
    bound = 0.5 / np.maximum(np.maximum(a + b, c + d), 1000)
    inside, outside = (
        scipy.special.ndtri(np.clip(ratio(x, x + y), bound, 1 - bound)) for x, y in [(a, b), (c, d)]
    )
    result: Floats = np.abs(inside - outside) * table.two_sided
    return result


SCORES: dict[str, Score] = {
    "ig": information_gain,
    "chi2": chi2,
    "pmi": pmi,
    "weighted_pmi": weighted_pmi,
    "odds_ratio": odds_ratio,
    "joint_odds": joint_odds,
    "bns": bns,
}
"""Each entry becomes a column of the term tables, and the methods `NAME` and `NAME_avg`."""


def _score_if_absent(score: Score, counts: ClassCounts, df: Floats) -> Floats:
    """Return (len(df), classes): the score against each class, were the term absent from it.

    That depends on the term only through df, so sparse counts never need to be made dense.
    """
    possible = np.minimum(df[:, None], counts.size - counts.docs)
    return score(ContingencyTable.from_margins(0.0, possible, counts.docs, counts.size))


def _weighted_sum(score: Score, counts: ClassCounts, weights: Floats) -> Floats:
    """Sum each term's scores over classes: as if absent from all, then corrected where present."""
    distinct_df, df_index = np.unique(counts.total_df, return_inverse=True)
    absent = _score_if_absent(score, counts, distinct_df) * weights
    term, label = counts.term_of, counts.column_of
    change = (
        score(ContingencyTable.from_counts(counts)) * weights[label] - absent[df_index[term], label]
    )
    result: Floats = absent.sum(axis=1)[df_index] + np.bincount(term, change, len(counts))
    return result


def mean_over_classes(score: Score, counts: ClassCounts) -> Floats:
    """Return each term's mean score over classes, weighted by class size."""
    return _weighted_sum(score, counts, ratio(counts.docs, counts.docs.sum()))


def max_over_classes(score: Score, counts: ClassCounts) -> Floats:
    """Return each term's maximum score over classes, including those without the term."""
    if len(counts.docs) == 2 and counts.docs.all():
        # With two classes the counts are nearly dense, and this route is three times as fast.
        df = counts.total_df.copy()
        by_class = zip(counts.matrix(counts.df).T.toarray(), counts.docs, strict=True)
        first, second = (
            score(ContingencyTable.from_margins(a, df, size, counts.size)) for a, size in by_class
        )
        both: Floats = np.maximum(first, second)
        return both
    scored = counts.matrix(score(ContingencyTable.from_counts(counts)))
    maxima = np.full(len(counts), -np.inf)
    occurs = np.diff(scored.indptr) > 0
    maxima[occurs] = np.maximum.reduceat(scored.data, scored.indptr[:-1][occurs])
    distinct_df, df_index = np.unique(counts.total_df, return_inverse=True)
    absent = np.where(counts.docs > 0, _score_if_absent(score, counts, distinct_df), -np.inf)
    to_check = np.flatnonzero(absent.max(axis=1)[df_index] > maxima)
    for rows in np.array_split(to_check, 1 + len(to_check) * len(counts.docs) // 2**22):
        scores, present = absent[df_index[rows]], counts.take(rows)
        scores[present.term_of, present.column_of] = -np.inf
        maxima[rows] = np.maximum(maxima[rows], scores.max(axis=1))
    return maxima


def label_information(counts: ClassCounts) -> Floats:
    """Return information gain over all classes; if multi-label, the mean of each class's gain."""
    if counts.mode.multilabel:
        return mean_over_classes(information_gain, counts)
    return np.maximum(_weighted_sum(class_information, counts, np.ones(len(counts.docs))), 0)


METHODS: dict[str, Callable[[ClassCounts], Floats]] = {
    "df": lambda counts: counts.total_df,
    "ig": label_information,
    **{
        name + suffix: partial(combine, score)
        for name, score in SCORES.items()
        if name != "ig"
        for suffix, combine in [("", max_over_classes), ("_avg", mean_over_classes)]
    },
}
"""The filter methods, by their name in `select.method`. Each gives one score per term."""
