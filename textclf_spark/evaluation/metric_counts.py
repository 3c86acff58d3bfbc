"""Count the outcomes that metrics need. Counts are integers, so any order gives the same sum."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from textclf_spark.core.arrays import Bools, Floats, Ints, log_odds
from textclf_spark.corpus.label_modes import Truth, label_mode
from textclf_spark.decision.costs import NO_LABEL

UNIT = 2**26  # Fractions are summed in fixed point, as multiples of 1 / UNIT.
RELIABILITY_BINS = 15
_MIN_LOG_P = np.log(1e-15)


@dataclass(frozen=True)
class _Outcomes:
    """A model's `Decisions` about some documents, together with their true labels.

    `truth`, `predicted` and `argmax` hold label indices (documents,), or if multi-label are
    indicator matrices (documents, labels). Labels that the model lacks occur only in `truth`.
    """

    truth: NDArray[Any]
    predicted: NDArray[Any]
    argmax: NDArray[Any]  # The prediction with no decision rule.
    chosen: Ints  # The predicted class, before any rejection.
    log_p: Floats  # (documents, classes)
    raw_log_p: Floats  # The same before calibration.

    def take(self, rows: Bools) -> Outcomes:
        return outcomes_of(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def positive(self) -> Bools:
        """Whether each document has each class (documents, classes)."""
        return label_mode(self.truth.ndim == 2).indicator(self.truth, self.log_p.shape[1])


class SingleLabelOutcomes(_Outcomes):
    @property
    def right(self) -> Bools:
        return np.asarray(self.truth == self.predicted)

    def confusion(self, predicted: Ints) -> SparseCounts:
        """Count the pairs of a true and a predicted label."""
        return SparseCounts.of(self.truth, predicted)

    def log_losses(self, log_p: Floats) -> Floats:
        log_p_of_truth: Floats = np.where(self.positive, log_p, -np.inf).max(axis=1)
        return -np.maximum(log_p_of_truth, _MIN_LOG_P)

    def forecasts(self, log_p: Floats) -> tuple[Floats, Bools]:
        """Return the best class's probability, and whether it is the true class."""
        return np.exp(log_p.max(axis=1)), log_p.argmax(axis=1) == self.truth


class MultiLabelOutcomes(_Outcomes):
    @property
    def right(self) -> Bools:
        return np.asarray((self.truth == self._pad(self.predicted)).all(axis=1))

    def confusion(self, predicted: Bools) -> SparseCounts:
        """Count label c as (c, c) if found, (c, NO_LABEL) if missed and (NO_LABEL, c) if false."""
        sides = self.truth, self._pad(predicted)
        doc, label = np.nonzero(sides[0] | sides[1])
        return SparseCounts.of(*(np.where(side[doc, label], label, NO_LABEL) for side in sides))

    def log_losses(self, log_p: Floats) -> Floats:
        log_p_of_truth = -np.logaddexp(0, np.where(self.positive, -1, 1) * log_odds(log_p))
        return np.asarray(-np.maximum(log_p_of_truth, _MIN_LOG_P).mean(axis=1))

    def forecasts(self, log_p: Floats) -> tuple[Floats, Bools]:
        """Return every class's probability, and whether the document has that class."""
        return np.exp(log_p).ravel(), self.positive.ravel()

    def _pad(self, predicted: Bools) -> Bools:
        return np.pad(predicted, [(0, 0), (0, self.truth.shape[1] - predicted.shape[1])])


Outcomes = SingleLabelOutcomes | MultiLabelOutcomes


def outcomes_of(truth: Truth, *decisions: NDArray[Any]) -> Outcomes:
    return (MultiLabelOutcomes if truth.ndim == 2 else SingleLabelOutcomes)(truth, *decisions)


class SparseCounts(NamedTuple):
    """A sparse table of counts. A (row, column) may occur more than once."""

    row: Ints
    column: Ints
    amount: Ints

    @classmethod
    def of(
        cls, row: NDArray[Any], column: NDArray[Any], amount: Ints | None = None
    ) -> SparseCounts:
        """Sum `amount`, or ones, by row and column."""
        keys = (row.astype(np.int64) << 32) + (column.astype(np.int64) + 2**31)
        if amount is None:
            distinct, sums = np.unique(keys, return_counts=True)
        else:
            distinct, index = np.unique(keys, return_inverse=True)
            sums = np.zeros(len(distinct), np.int64)
            np.add.at(sums, index, amount)
        return cls(distinct >> 32, (distinct & (2**32 - 1)) - 2**31, sums)


def _to_fixed_point(values: Floats) -> Ints:
    return np.round(values * UNIT).astype(np.int64)


def scalar_counts(*amounts: object) -> SparseCounts:
    """Return plain numbers as counts, one per row."""
    return SparseCounts(
        np.arange(len(amounts)), np.zeros(len(amounts), int), np.array(amounts, np.int64)
    )


def _count_documents(outcomes: Outcomes) -> SparseCounts:
    """Count all documents, those predicted exactly right, and those rejected, in rows 0 to 2."""
    rejected = (outcomes.predicted == NO_LABEL).sum() if outcomes.predicted.ndim == 1 else 0
    return scalar_counts(len(outcomes.truth), outcomes.right.sum(), rejected)


def _sum_log_loss(field: str, outcomes: Outcomes) -> SparseCounts:
    return scalar_counts(_to_fixed_point(outcomes.log_losses(getattr(outcomes, field))).sum())


def _count_reliability(field: str, outcomes: Outcomes) -> SparseCounts:
    """Count by probability bin (row): the forecasts, the right ones, and their probabilities."""
    p, right = outcomes.forecasts(getattr(outcomes, field))
    index = np.minimum((p * RELIABILITY_BINS).astype(int), RELIABILITY_BINS - 1)
    sums = np.zeros((3, RELIABILITY_BINS), np.int64)
    for column, amount in enumerate(
        [np.ones(len(p), np.int64), right.astype(np.int64), _to_fixed_point(p)]
    ):
        np.add.at(sums[column], index, amount)
    columns, rows = np.nonzero(sums)
    return SparseCounts(rows, columns, sums[columns, rows])


def bins_per_unit(classes: int) -> int:
    """Return the bins per unit of asinh(log-odds). Many classes get fewer, to bound the size."""
    return int(np.clip(2**18 // classes, 16, 2048))


def _histogram_keys(log_p: Floats, hit: Bools, classes: int) -> Ints:
    """Return 2 * bin + hit. Bins of asinh(log-odds) resolve both the middle and the far tails."""
    bins: Ints = np.floor(np.arcsinh(log_odds(log_p)) * bins_per_unit(classes)).astype(np.int64)
    return 2 * bins + hit


def _count_curve(outcomes: Outcomes) -> SparseCounts:
    """Count each class's probabilities by bin, for documents with that class and without."""
    docs, classes = outcomes.log_p.shape
    keys = _histogram_keys(outcomes.log_p, outcomes.positive, classes)
    return SparseCounts.of(np.tile(np.arange(classes), docs), keys.ravel())


def _count_coverage(outcomes: Outcomes) -> SparseCounts:
    """Count the chosen class's probabilities by bin, for right and wrong choices."""
    chosen = np.arange(len(outcomes.chosen)), outcomes.chosen
    keys = _histogram_keys(
        outcomes.log_p[chosen], outcomes.positive[chosen], outcomes.log_p.shape[1]
    )
    return SparseCounts.of(np.zeros(len(keys), int), keys)


COUNTERS: dict[str, Callable[[Outcomes], SparseCounts]] = {
    "documents": _count_documents,
    "confusion": lambda outcomes: outcomes.confusion(outcomes.predicted),
    "argmax_confusion": lambda outcomes: outcomes.confusion(outcomes.argmax),
    "loss": partial(_sum_log_loss, "log_p"),
    "raw_loss": partial(_sum_log_loss, "raw_log_p"),
    "reliability": partial(_count_reliability, "log_p"),
    "raw_reliability": partial(_count_reliability, "raw_log_p"),
    "curve": _count_curve,
    "coverage": _count_coverage,
}
# Counts that need more than one model's outcomes: McNemar's table, and the fold's digest.
AGREEMENT, DIGEST = "agreement", "digest"
NAMES = [*COUNTERS, AGREEMENT, DIGEST]
_KEYS = ["candidate", "fold", "group", "name", "row", "column"]


def to_table(
    candidate: int, fold: int, entries: Iterable[tuple[int, str, SparseCounts]]
) -> pa.Table:
    """Return entries (jackknife group, name, counts) as a table, to be summed by key."""
    groups, names, counts = zip(*entries, strict=True)
    keys = [(candidate, fold, g, NAMES.index(name)) for g, name in zip(groups, names, strict=True)]
    repeated = np.repeat(np.array(keys, np.int32), [len(c.row) for c in counts], axis=0)
    row, column, amount = (np.concatenate(field) for field in zip(*counts, strict=True))
    columns = [*repeated.T, row.astype(np.int32), column.astype(np.int32), amount]
    return pa.table(columns, names=[*_KEYS, "amount"])


class MetricCounts:
    """The summed table of counts, indexed by candidate, fold and name."""

    def __init__(self, table: pa.Table) -> None:
        table = table.sort_by([(key, "ascending") for key in ("candidate", "fold", "name")])
        candidate, fold, self._group, name, *cells = (col.to_numpy() for col in table.columns)
        self._all = SparseCounts(*cells)
        starts = np.flatnonzero(np.diff([candidate, fold, name], prepend=-9).any(axis=0))
        self._spans = {
            (int(candidate[start]), int(fold[start]), NAMES[name[start]]): np.arange(start, end)
            for start, end in zip(starts, [*starts[1:], len(name)], strict=True)
        }

    def get(
        self, candidate: int, folds: Iterable[int], name: str, omit_group: int = -1
    ) -> SparseCounts | None:
        """Return the counts over `folds`, less one jackknife group, or None if there are none."""
        spans = [self._spans[key] for f in folds if (key := (candidate, f, name)) in self._spans]
        if not spans:
            return None
        rows = np.concatenate(spans)
        rows = rows[self._group[rows] != omit_group]
        return SparseCounts(*(field[rows] for field in self._all))
