"""Scores of a term against a class, from document counts, and how they combine over classes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from textclf_spark.core.arrays import Bools, Floats, ratio
from textclf_spark.counting.counts import ClassCounts


class Cells(NamedTuple):
    """2x2 tables of documents, in doubles: chi2's numerator overflows int64 at 10,810."""

    a: Floats  # in the class, with the term
    b: Floats  # in the class, without it
    c: Floats  # in another class, with the term
    d: Floats  # in another class, without it

    @classmethod
    def of(cls, a: Floats | float, df: Floats, class_size: Floats, size: float) -> Cells:
        return cls(*np.broadcast_arrays(a, class_size - a, df - a, size - class_size - df + a))

    @classmethod
    def stored(cls, counts: ClassCounts) -> Cells:
        """One table for each term and class where it occurs."""
        df, class_size = counts.total_df[counts.term_of], counts.docs[counts.column_of]
        return cls.of(counts.df, df, class_size, counts.size)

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


Score = Callable[[Cells], Floats]


def chi2(cells: Cells) -> Floats:
    """Yang and Pedersen (1997), with no continuity correction."""
    a, b, c, d = cells
    return ratio((a + b + c + d) * (a * d - b * c) ** 2, ((a + b) * (c + d)) * ((a + c) * (b + d)))


def log_p(statistic: Floats) -> Floats:
    """The natural log of chi-squared's upper tail, at one degree of freedom."""
    result: Floats = np.minimum(np.log(2) + scipy.special.log_ndtr(-np.sqrt(statistic)), 0)
    return result


def class_information(cells: Cells) -> Floats:
    """The class's share of the mutual information between the term and the label, in bits."""
    a, b, c, d = cells
    # observed / expected - 1, taken from the exact determinant, stays accurate near independence.
    excess = a * d - b * c
    present = a * np.log1p(ratio(excess, (a + b) * (a + c) * (a > 0)))
    absent = b * np.log1p(ratio(-excess, (a + b) * (b + d) * (b > 0)))
    return ratio(present + absent, (a + b + c + d) * np.log(2))


def information_gain(cells: Cells) -> Floats:
    """Of the class against the rest, in bits."""
    a, b, c, d = cells
    return class_information(cells) + class_information(Cells(c, d, a, b))


def pmi(cells: Cells) -> Floats:
    """log2 p(t, c) / (p(t) p(c)). It is 0, not -inf, where the class never has the term."""
    a, b, c, d = cells
    result: Floats = np.log1p(ratio(a * d - b * c, (a + b) * (a + c) * (a > 0))) / np.log(2)
    return result


def weighted_pmi(cells: Cells) -> Floats:
    a, b, c, d = cells
    return ratio(a, a + b + c + d) * pmi(cells)


def odds_ratio(cells: Cells) -> Floats:
    """With half a document added to each cell (Haldane and Anscombe)."""
    a, b, c, d = cells
    return (a + 0.5) * (d + 0.5) / ((b + 0.5) * (c + 0.5)) * cells.two_sided


def joint_odds(cells: Cells) -> Floats:
    """The odds of p(t, c) over those of p(t, not c). A `c` of 0 counts as half a document."""
    a, b, c, d = cells
    size, c = a + b + c + d, np.maximum(c, 0.5)
    return ratio(a * (size - c), (size - a) * c) * cells.two_sided


def bns(cells: Cells) -> Floats:
    """Bi-normal separation (Forman 2003).

    His bound on the rates, 0.0005, would hide a term in 400 of a million documents, so it
    shrinks to half a document. Both sides share it, or it could reverse their order.
    """
    a, b, c, d = cells
    bound = 0.5 / np.maximum(np.maximum(a + b, c + d), 1000)
    inside, outside = (
        scipy.special.ndtri(np.clip(ratio(x, x + y), bound, 1 - bound)) for x, y in [(a, b), (c, d)]
    )
    result: Floats = np.abs(inside - outside) * cells.two_sided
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
"""Each is a column of the term tables and, by largest or by average, a way to select."""


def _when_absent(score: Score, counts: ClassCounts, df: Floats) -> Floats:
    """(len(df), classes): the score against each class, were the term absent from it.

    That depends on the term only through df, so sparse counts never need to be made dense.
    """
    possible = np.minimum(df[:, None], counts.size - counts.docs)
    return score(Cells.of(0.0, possible, counts.docs, counts.size))


def _weighted_sum(score: Score, counts: ClassCounts, weights: Floats) -> Floats:
    distinct, which = np.unique(counts.total_df, return_inverse=True)
    absent = _when_absent(score, counts, distinct) * weights
    term, label = counts.term_of, counts.column_of
    change = score(Cells.stored(counts)) * weights[label] - absent[which[term], label]
    result: Floats = absent.sum(axis=1)[which] + np.bincount(term, change, len(counts))
    return result


def average(score: Score, counts: ClassCounts) -> Floats:
    """(terms,): over classes, weighted by their share."""
    return _weighted_sum(score, counts, ratio(counts.docs, counts.docs.sum()))


def largest(score: Score, counts: ClassCounts) -> Floats:
    """(terms,): over all classes, those without the term too."""
    if len(counts.docs) == 2 and counts.docs.all():
        # Nearly every cell is stored, and without the bookkeeping this is three times as fast.
        df = counts.total_df.copy()
        by_class = zip(counts.matrix(counts.df).T.toarray(), counts.docs, strict=True)
        first, second = (score(Cells.of(a, df, size, counts.size)) for a, size in by_class)
        both: Floats = np.maximum(first, second)
        return both
    stored = counts.matrix(score(Cells.stored(counts)))
    best = np.full(len(counts), -np.inf)
    occurs = np.diff(stored.indptr) > 0
    best[occurs] = np.maximum.reduceat(stored.data, stored.indptr[:-1][occurs])
    distinct, which = np.unique(counts.total_df, return_inverse=True)
    absent = np.where(counts.docs > 0, _when_absent(score, counts, distinct), -np.inf)
    doubtful = np.flatnonzero(absent.max(axis=1)[which] > best)
    for rows in np.array_split(doubtful, 1 + len(doubtful) * len(counts.docs) // 2**22):
        scores, present = absent[which[rows]], counts.take(rows)
        scores[present.term_of, present.column_of] = -np.inf
        best[rows] = np.maximum(best[rows], scores.max(axis=1))
    return best


def document_frequency(counts: ClassCounts) -> Floats:
    return counts.total_df


def label_information(counts: ClassCounts) -> Floats:
    """Information gain over all classes. Where classes overlap, the average of their own gains."""
    if counts.mode.multilabel:
        return average(information_gain, counts)
    return np.maximum(_weighted_sum(class_information, counts, np.ones(len(counts.docs))), 0)


METHODS: dict[str, Callable[[ClassCounts], Floats]] = {
    "df": document_frequency,
    "ig": label_information,
    **{
        name + suffix: partial(combine, score)
        for name, score in SCORES.items()
        if name != "ig"
        for suffix, combine in [("", largest), ("_avg", average)]
    },
}
