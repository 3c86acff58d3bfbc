"""Compute metrics from the counts of `metric_counts`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from textclf_spark.core.arrays import Bools, Floats, Ints, ratio
from textclf_spark.decision.costs import NO_LABEL, Costs
from textclf_spark.evaluation.metric_counts import RELIABILITY_BINS, UNIT, SparseCounts


class Curve(NamedTuple):
    """The positives (hits) and negatives (misses) at or above each bin, from the highest down."""

    bins: Ints
    hits: Floats
    misses: Floats

    @classmethod
    def of(cls, keys: Ints, amount: Ints) -> Curve:
        """Accumulate a histogram whose keys are 2 * bin + hit."""
        bins, index = np.unique(-(keys >> 1), return_inverse=True)
        hits = np.bincount(index, amount * (keys & 1), len(bins)).cumsum()
        return cls(-bins, hits, np.bincount(index, amount, len(bins)).cumsum() - hits)

    @property
    def has_both_classes(self) -> bool:
        """Whether there are positives and negatives, without which the areas are undefined."""
        return bool(len(self.bins) and self.hits[-1] and self.misses[-1])

    def roc_auc(self) -> float:
        height = self.hits - np.diff(self.hits, prepend=0) / 2
        return float(height @ np.diff(self.misses, prepend=0) / (self.hits[-1] * self.misses[-1]))

    def pr_auc(self) -> float:
        """Return the average precision."""
        precision = self.hits / (self.hits + self.misses)
        return float(precision @ np.diff(self.hits, prepend=0) / self.hits[-1])


class Totals(NamedTuple):
    """True positives, true labels and predicted labels: by class, or summed over classes."""

    hits: Floats
    true: Floats
    predicted: Floats


@dataclass(frozen=True)
class MetricInputs:
    """The counts of one candidate on one set of documents, and the settings that metrics need."""

    find: Callable[[str], SparseCounts | None]
    labels: int
    costs: Costs
    beta: float = 1.0

    def __getitem__(self, name: str) -> SparseCounts:
        counts = self.find(name)
        if counts is None:
            raise KeyError(name)
        return counts

    @cached_property
    def documents(self) -> Floats:
        """The numbers of all documents, of those predicted exactly right, and of those rejected."""
        counts = self["documents"]
        return np.bincount(counts.row, counts.amount, 3).astype(float)

    @cached_property
    def totals(self) -> Totals:
        true, predicted, amount = self["confusion"]
        labels = true, true, predicted
        masks = true == predicted, true != NO_LABEL, predicted != NO_LABEL
        pairs = zip(labels, masks, strict=True)
        return Totals(*(np.bincount(y[m], amount[m], self.labels).astype(float) for y, m in pairs))

    @property
    def present(self) -> Bools:
        """A mask of the classes that occur among the true or the predicted labels."""
        return self.totals.true + self.totals.predicted > 0

    @cached_property
    def curves(self) -> list[Curve]:
        label, keys, amount = self["curve"]
        order = np.argsort(label, kind="stable")
        rows_by_class = np.split(order, np.searchsorted(label[order], np.arange(1, self.labels)))
        return [Curve.of(keys[rows], amount[rows]) for rows in rows_by_class]

    def reliability(self, name: str) -> Floats:
        """Return (3, bins): the forecasts, the right ones, and the sum of their probabilities."""
        counts, bins = self[name], np.zeros((3, RELIABILITY_BINS))
        np.add.at(bins, (counts.column, counts.row), counts.amount)
        bins[2] /= UNIT
        return bins


def _f_beta(totals: Totals, beta: float) -> Floats:
    return ratio((1 + beta**2) * totals.hits, beta**2 * totals.true + totals.predicted)


_RATES: dict[str, Callable[[Totals, float], Floats]] = {
    "precision": lambda totals, _: ratio(totals.hits, totals.predicted),
    "recall": lambda totals, _: ratio(totals.hits, totals.true),
    "f1": lambda totals, _: _f_beta(totals, 1),
    "f_beta": _f_beta,
}


def _by_class(rate: str, inputs: MetricInputs) -> Floats:
    return _RATES[rate](inputs.totals, inputs.beta)


def _mean(values: Floats, weights: Floats | Bools) -> Floats:
    return ratio(np.nan_to_num(values) @ weights, weights.sum())


def _macro(rate: str, inputs: MetricInputs) -> Floats:
    return _mean(_by_class(rate, inputs), inputs.present)


def _micro(rate: str, inputs: MetricInputs) -> Floats:
    return _RATES[rate](Totals(*np.sum(inputs.totals, axis=1)), inputs.beta)


def _weighted(rate: str, inputs: MetricInputs) -> Floats:
    return _mean(_by_class(rate, inputs), inputs.totals.true)


def _areas(area: Callable[[Curve], float], inputs: MetricInputs) -> Floats:
    return np.array([area(curve) if curve.has_both_classes else np.nan for curve in inputs.curves])


def _macro_area(area: Callable[[Curve], float], inputs: MetricInputs) -> Floats:
    areas = _areas(area, inputs)
    return _mean(areas, ~np.isnan(areas))


def _log_loss(name: str, inputs: MetricInputs) -> Floats:
    return ratio(inputs[name].amount.sum() / UNIT, inputs.documents[0])


def _calibration_error(name: str, inputs: MetricInputs) -> Floats:
    documents, right, probability = inputs.reliability(name)
    return ratio(np.abs(right - probability).sum(), documents.sum())


def _cost(name: str, inputs: MetricInputs) -> Floats:
    true, predicted, amount = SparseCounts.of(*inputs[name])
    return ratio(inputs.costs.cost_of(true, predicted) @ amount, inputs.documents[0])


_Proportion = Callable[[MetricInputs], tuple[Any, Any]]  # Returns hits and trials.


@dataclass(frozen=True)
class Metric:
    compute: Callable[[MetricInputs], Any]
    counts_name: str = "confusion"  # The counts that it reads, besides "documents".
    lower_wins: bool = False
    max_value: float = 1.0
    proportion: _Proportion | None = None  # If it is one, it gets a Wilson interval.

    @property
    def reads_probabilities(self) -> bool:
        return self.counts_name in ("loss", "reliability", "curve")


def _proportion(proportion: _Proportion) -> Metric:
    return Metric(lambda inputs: ratio(*proportion(inputs)), proportion=proportion)


BY_CLASS: dict[str, Metric] = {
    "precision": _proportion(lambda inputs: (inputs.totals.hits, inputs.totals.predicted)),
    "recall": _proportion(lambda inputs: (inputs.totals.hits, inputs.totals.true)),
    "f1": Metric(partial(_by_class, "f1")),
    "f_beta": Metric(partial(_by_class, "f_beta")),
    "roc_auc": Metric(partial(_areas, Curve.roc_auc), "curve"),
    "pr_auc": Metric(partial(_areas, Curve.pr_auc), "curve"),
}

OVERALL: dict[str, Metric] = {
    "accuracy": _proportion(lambda inputs: (inputs.documents[1], inputs.documents[0])),
    "balanced_accuracy": Metric(lambda s: _mean(_by_class("recall", s), s.totals.true > 0)),
    **{
        f"{name}_{rate}": Metric(partial(average, rate))
        for name, average in {"macro": _macro, "micro": _micro, "weighted": _weighted}.items()
        for rate in _RATES
    },
    "coverage": _proportion(lambda s: (s.documents[0] - s.documents[2], s.documents[0])),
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
