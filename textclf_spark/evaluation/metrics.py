"""Metrics, from tallies."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from textclf_spark.core.arrays import Bools, Floats, Ints, ratio
from textclf_spark.decision.costs import NO_LABEL, Costs
from textclf_spark.evaluation.metric_counts import RELIABILITY_BINS, UNIT, Tally


class Curve(NamedTuple):
    """At each threshold, from the highest down: its bin, and the documents at or above it."""

    bins: Ints
    hits: Floats
    misses: Floats

    @classmethod
    def of(cls, cells: Ints, amount: Ints) -> Curve:
        bins, which = np.unique(-(cells >> 1), return_inverse=True)
        hits = np.bincount(which, amount * (cells & 1), len(bins)).cumsum()
        return cls(-bins, hits, np.bincount(which, amount, len(bins)).cumsum() - hits)

    @property
    def two_sided(self) -> bool:
        return bool(len(self.bins) and self.hits[-1] and self.misses[-1])

    def roc_auc(self) -> float:
        height = self.hits - np.diff(self.hits, prepend=0) / 2
        return float(height @ np.diff(self.misses, prepend=0) / (self.hits[-1] * self.misses[-1]))

    def pr_auc(self) -> float:
        """Average precision."""
        precision = self.hits / (self.hits + self.misses)
        return float(precision @ np.diff(self.hits, prepend=0) / self.hits[-1])


class Totals(NamedTuple):
    """By class, or summed over classes."""

    hits: Floats
    true: Floats
    predicted: Floats


@dataclass(frozen=True)
class MetricInputs:
    """The tallies of one candidate on one set of documents."""

    find: Callable[[str], Tally | None]
    labels: int
    costs: Costs
    beta: float = 1.0

    def __getitem__(self, name: str) -> Tally:
        tally = self.find(name)
        if tally is None:
            raise KeyError(name)
        return tally

    @cached_property
    def documents(self) -> Floats:
        """All, wholly right, rejected."""
        tally = self["documents"]
        return np.bincount(tally.row, tally.amount, 3).astype(float)

    @cached_property
    def totals(self) -> Totals:
        true, predicted, amount = self["confusion"]
        sides = (
            (true, true == predicted),
            (true, true != NO_LABEL),
            (predicted, predicted != NO_LABEL),
        )
        return Totals(*(np.bincount(s[k], amount[k], self.labels).astype(float) for s, k in sides))

    @property
    def present(self) -> Bools:
        """The classes that are true or predicted here."""
        return self.totals.true + self.totals.predicted > 0

    @cached_property
    def curves(self) -> list[Curve]:
        label, cells, amount = self["curve"]
        order = np.argsort(label, kind="stable")
        each = np.split(order, np.searchsorted(label[order], np.arange(1, self.labels)))
        return [Curve.of(cells[rows], amount[rows]) for rows in each]

    def reliability(self, name: str) -> Floats:
        """(3, bins): documents, those that are right, the sum of their probabilities."""
        tally, sums = self[name], np.zeros((3, RELIABILITY_BINS))
        np.add.at(sums, (tally.column, tally.row), tally.amount)
        sums[2] /= UNIT
        return sums


def _f(totals: Totals, beta: float) -> Floats:
    return ratio((1 + beta**2) * totals.hits, beta**2 * totals.true + totals.predicted)


_RATES: dict[str, Callable[[Totals, float], Floats]] = {
    "precision": lambda totals, _: ratio(totals.hits, totals.predicted),
    "recall": lambda totals, _: ratio(totals.hits, totals.true),
    "f1": lambda totals, _: _f(totals, 1),
    "f_beta": _f,
}


def _by_class(rate: str, sums: MetricInputs) -> Floats:
    return _RATES[rate](sums.totals, sums.beta)


def _mean(values: Floats, weights: Floats | Bools) -> Floats:
    return ratio(np.nan_to_num(values) @ weights, weights.sum())


def _macro(rate: str, sums: MetricInputs) -> Floats:
    return _mean(_by_class(rate, sums), sums.present)


def _micro(rate: str, sums: MetricInputs) -> Floats:
    return _RATES[rate](Totals(*np.sum(sums.totals, axis=1)), sums.beta)


def _weighted(rate: str, sums: MetricInputs) -> Floats:
    return _mean(_by_class(rate, sums), sums.totals.true)


def _areas(area: Callable[[Curve], float], sums: MetricInputs) -> Floats:
    return np.array([area(curve) if curve.two_sided else np.nan for curve in sums.curves])


def _macro_area(area: Callable[[Curve], float], sums: MetricInputs) -> Floats:
    areas = _areas(area, sums)
    return _mean(areas, ~np.isnan(areas))


def _log_loss(tally: str, sums: MetricInputs) -> Floats:
    return ratio(sums[tally].amount.sum() / UNIT, sums.documents[0])


def _calibration_error(tally: str, sums: MetricInputs) -> Floats:
    documents, right, claimed = sums.reliability(tally)
    return ratio(np.abs(right - claimed).sum(), documents.sum())


def _cost(tally: str, sums: MetricInputs) -> Floats:
    true, predicted, amount = Tally.of(*sums[tally])
    return ratio(sums.costs.cost_of(true, predicted) @ amount, sums.documents[0])


@dataclass(frozen=True)
class Metric:
    of: Callable[[MetricInputs], Any]
    tally: str = "confusion"
    """The tally that it reads, beside `documents`."""
    lower_wins: bool = False
    most: float = 1.0
    proportion: Callable[[MetricInputs], tuple[Any, Any]] | None = None
    """Hits and trials, if it is a share of documents, which has an interval of its own."""

    @property
    def reads_probabilities(self) -> bool:
        return self.tally in ("loss", "reliability", "curve")


def _share(proportion: Callable[[MetricInputs], tuple[Any, Any]]) -> Metric:
    return Metric(lambda sums: ratio(*proportion(sums)), proportion=proportion)


BY_CLASS: dict[str, Metric] = {
    "precision": _share(lambda sums: (sums.totals.hits, sums.totals.predicted)),
    "recall": _share(lambda sums: (sums.totals.hits, sums.totals.true)),
    "f1": Metric(partial(_by_class, "f1")),
    "f_beta": Metric(partial(_by_class, "f_beta")),
    "roc_auc": Metric(partial(_areas, Curve.roc_auc), "curve"),
    "pr_auc": Metric(partial(_areas, Curve.pr_auc), "curve"),
}

OVERALL: dict[str, Metric] = {
    "accuracy": _share(lambda sums: (sums.documents[1], sums.documents[0])),
    "balanced_accuracy": Metric(lambda s: _mean(_by_class("recall", s), s.totals.true > 0)),
    **{
        f"{name}_{rate}": Metric(partial(average, rate))
        for name, average in {"macro": _macro, "micro": _micro, "weighted": _weighted}.items()
        for rate in _RATES
    },
    "coverage": _share(lambda sums: (sums.documents[0] - sums.documents[2], sums.documents[0])),
    "macro_roc_auc": Metric(partial(_macro_area, Curve.roc_auc), "curve"),
    "macro_pr_auc": Metric(partial(_macro_area, Curve.pr_auc), "curve"),
    "log_loss": Metric(partial(_log_loss, "loss"), "loss", True, np.inf),
    "raw_log_loss": Metric(partial(_log_loss, "raw_loss"), "raw_loss", True, np.inf),
    "calibration_error": Metric(partial(_calibration_error, "reliability"), "reliability", True),
    "raw_calibration_error": Metric(
        partial(_calibration_error, "raw_reliability"), "raw_reliability", True
    ),
    "expected_cost": Metric(partial(_cost, "confusion"), "confusion", True, np.inf),
    "argmax_cost": Metric(partial(_cost, "argmax_confusion"), "argmax_confusion", True, np.inf),
}
