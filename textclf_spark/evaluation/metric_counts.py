"""Tallies of scored documents. They are whole numbers, so they add exactly in any order."""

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

UNIT = 2**26
"""Fractions are summed as multiples of 1 / UNIT."""
RELIABILITY_BINS = 15
_LEAST_LOG_P = np.log(1e-15)


@dataclass(frozen=True)
class _Outcomes:
    """What a model made of some labelled documents.

    `truth`, `predicted` and `argmax` are positions of labels (documents,), or in a multi-label
    task marks (documents, labels). Labels beyond the model's classes occur in `truth` alone.
    """

    truth: NDArray[Any]
    predicted: NDArray[Any]
    argmax: NDArray[Any]
    """The prediction with no decision rule."""
    chosen: Ints
    """The predicted class, before any rejection."""
    log_p: Floats
    """(documents, classes)"""
    raw_log_p: Floats
    """The same before calibration."""

    def take(self, rows: Bools) -> Outcomes:
        return outcomes_of(*(getattr(self, part.name)[rows] for part in fields(self)))

    @property
    def positive(self) -> Bools:
        """Whether each document has each class (documents, classes)."""
        return label_mode(self.truth.ndim == 2).indicator(self.truth, self.log_p.shape[1])


class SingleLabelOutcomes(_Outcomes):
    @property
    def right(self) -> Bools:
        return np.asarray(self.truth == self.predicted)

    def confusion(self, predicted: Ints) -> Tally:
        """Count the pairs of a true and a predicted label."""
        return Tally.of(self.truth, predicted)

    def log_losses(self, log_p: Floats) -> Floats:
        log_p_of_truth: Floats = np.where(self.positive, log_p, -np.inf).max(axis=1)
        return -np.maximum(log_p_of_truth, _LEAST_LOG_P)

    def forecasts(self, log_p: Floats) -> tuple[Floats, Bools]:
        """Return the best class's probability, and whether it is the true class."""
        return np.exp(log_p.max(axis=1)), log_p.argmax(axis=1) == self.truth


class MultiLabelOutcomes(_Outcomes):
    @property
    def right(self) -> Bools:
        return np.asarray((self.truth == self._pad(self.predicted)).all(axis=1))

    def confusion(self, predicted: Bools) -> Tally:
        """Count label c as (c, c) if found, (c, NO_LABEL) if missed and (NO_LABEL, c) if false."""
        sides = self.truth, self._pad(predicted)
        doc, label = np.nonzero(sides[0] | sides[1])
        return Tally.of(*(np.where(side[doc, label], label, NO_LABEL) for side in sides))

    def log_losses(self, log_p: Floats) -> Floats:
        log_p_of_truth = -np.logaddexp(0, np.where(self.positive, -1, 1) * log_odds(log_p))
        return np.asarray(-np.maximum(log_p_of_truth, _LEAST_LOG_P).mean(axis=1))

    def forecasts(self, log_p: Floats) -> tuple[Floats, Bools]:
        """Return every class's probability, and whether the document has that class."""
        return np.exp(log_p).ravel(), self.positive.ravel()

    def _pad(self, predicted: Bools) -> Bools:
        return np.pad(predicted, [(0, 0), (0, self.truth.shape[1] - predicted.shape[1])])


Outcomes = SingleLabelOutcomes | MultiLabelOutcomes


def outcomes_of(truth: Truth, *decisions: NDArray[Any]) -> Outcomes:
    return (MultiLabelOutcomes if truth.ndim == 2 else SingleLabelOutcomes)(truth, *decisions)


class Tally(NamedTuple):
    """A sparse table of counts. A (row, column) may occur more than once."""

    row: Ints
    column: Ints
    amount: Ints

    @classmethod
    def of(cls, row: NDArray[Any], column: NDArray[Any], amount: Ints | None = None) -> Tally:
        """Sum `amount`, or ones, by row and column."""
        keys = (row.astype(np.int64) << 32) + (column.astype(np.int64) + 2**31)
        if amount is None:
            distinct, sums = np.unique(keys, return_counts=True)
        else:
            distinct, which = np.unique(keys, return_inverse=True)
            sums = np.zeros(len(distinct), np.int64)
            np.add.at(sums, which, amount)
        return cls(distinct >> 32, (distinct & (2**32 - 1)) - 2**31, sums)


def _fixed(values: Floats) -> Ints:
    return np.round(values * UNIT).astype(np.int64)


def totals(*amounts: object) -> Tally:
    return Tally(np.arange(len(amounts)), np.zeros(len(amounts), int), np.array(amounts, np.int64))


def documents(outcomes: Outcomes) -> Tally:
    """Rows: all, wholly right, rejected."""
    rejected = (outcomes.predicted == NO_LABEL).sum() if outcomes.predicted.ndim == 1 else 0
    return totals(len(outcomes.truth), outcomes.right.sum(), rejected)


def loss(of: str, outcomes: Outcomes) -> Tally:
    return totals(_fixed(outcomes.log_losses(getattr(outcomes, of))).sum())


def reliability(of: str, outcomes: Outcomes) -> Tally:
    """Bin `forecasts`. Columns: their number, those that are right, their summed probability."""
    p, right = outcomes.forecasts(getattr(outcomes, of))
    which = np.minimum((p * RELIABILITY_BINS).astype(int), RELIABILITY_BINS - 1)
    sums = np.zeros((3, RELIABILITY_BINS), np.int64)
    for column, amount in enumerate([np.ones(len(p), np.int64), right.astype(np.int64), _fixed(p)]):
        np.add.at(sums[column], which, amount)
    columns, rows = np.nonzero(sums)
    return Tally(rows, columns, sums[columns, rows])


def resolution(classes: int) -> int:
    """Bins per unit of asinh(log-odds). Fewer with many classes, which bounds a tally's size."""
    return int(np.clip(2**18 // classes, 16, 2048))


def _binned(log_p: Floats, hit: Bools, classes: int) -> Ints:
    """2 * bin + hit. On this scale both the doubtful middle and the far tails are resolved."""
    bins: Ints = np.floor(np.arcsinh(log_odds(log_p)) * resolution(classes)).astype(np.int64)
    return 2 * bins + hit


def curve(outcomes: Outcomes) -> Tally:
    """For each class, a histogram of its probability among its own documents and the rest."""
    docs, classes = outcomes.log_p.shape
    cells = _binned(outcomes.log_p, outcomes.positive, classes)
    return Tally.of(np.tile(np.arange(classes), docs), cells.ravel())


def coverage(outcomes: Outcomes) -> Tally:
    """A histogram of the chosen class's probability, where it is right and where not."""
    own = np.arange(len(outcomes.chosen)), outcomes.chosen
    cells = _binned(outcomes.log_p[own], outcomes.positive[own], outcomes.log_p.shape[1])
    return Tally.of(np.zeros(len(cells), int), cells)


TALLIES: dict[str, Callable[[Outcomes], Tally]] = {
    "documents": documents,
    "confusion": lambda outcomes: outcomes.confusion(outcomes.predicted),
    "argmax_confusion": lambda outcomes: outcomes.confusion(outcomes.argmax),
    "loss": partial(loss, "log_p"),
    "raw_loss": partial(loss, "raw_log_p"),
    "reliability": partial(reliability, "log_p"),
    "raw_reliability": partial(reliability, "raw_log_p"),
    "curve": curve,
    "coverage": coverage,
}
# These two come from more than one model's outcomes.
AGREEMENT, MEMBERS = "agreement", "members"
NAMES = [*TALLIES, AGREEMENT, MEMBERS]
_KEYS = ["candidate", "fold", "group", "tally", "row", "column"]


def to_table(entries: Iterable[tuple[int, int, int, str, Tally]]) -> pa.Table:
    """From (candidate, fold, group of documents, name, tally)."""
    keys, tallies = [], []
    for candidate, fold, group, name, tally in entries:
        keys.append((candidate, fold, group, NAMES.index(name)))
        tallies.append(tally)
    repeated = np.repeat(np.array(keys, np.int32), [len(t.row) for t in tallies], axis=0)
    row, column, amount = (np.concatenate(part) for part in zip(*tallies, strict=True))
    columns = [*repeated.T, row.astype(np.int32), column.astype(np.int32), amount]
    return pa.table(columns, names=[*_KEYS, "amount"])


class MetricCounts:
    """Looks tallies up by candidate and fold."""

    def __init__(self, table: pa.Table) -> None:
        table = table.sort_by([(key, "ascending") for key in ("candidate", "fold", "tally")])
        candidate, fold, self._group, name, *parts = (part.to_numpy() for part in table.columns)
        self._all = Tally(*parts)
        starts = np.flatnonzero(np.diff([candidate, fold, name], prepend=-9).any(axis=0))
        self._spans = {
            (int(candidate[start]), int(fold[start]), NAMES[name[start]]): np.arange(start, end)
            for start, end in zip(starts, [*starts[1:], len(name)], strict=True)
        }

    def get(
        self, candidate: int, folds: Iterable[int], name: str, without: int = -1
    ) -> Tally | None:
        """The tally over `folds`, less one group of documents; None if it was not taken."""
        spans = [self._spans[key] for f in folds if (key := (candidate, f, name)) in self._spans]
        if not spans:
            return None
        rows = np.concatenate(spans)
        return Tally(*(part[rows[self._group[rows] != without]] for part in self._all))
