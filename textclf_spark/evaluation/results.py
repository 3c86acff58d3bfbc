"""Turn every candidate's counts into metrics, and into the tables that rank and compare them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from textclf_spark.core import significance
from textclf_spark.core.arrays import Floats
from textclf_spark.core.tables import table_from_rows
from textclf_spark.corpus.fold_plan import Fold, FoldPlan
from textclf_spark.decision.costs import NO_LABEL, Costs
from textclf_spark.evaluation.metric_counts import AGREEMENT, MetricCounts, SparseCounts
from textclf_spark.evaluation.metrics import BY_CLASS, OVERALL, Metric, MetricInputs

BASELINE = -1  # In place of a candidate's position: always predict the majority class.
JACKKNIFE_GROUPS = 20  # Test documents are counted in this many random groups.

_KEY = {"candidate": pa.string(), "split": pa.string(), "fold": pa.int32(), "label": pa.string()}
_METRICS = _KEY | {"metric": pa.string()}
_METRICS |= dict.fromkeys(["value", "majority_baseline", "low", "high"], pa.float64())
_CONFUSION = _KEY | {"predicted": pa.string(), "count": pa.int64()}
_COMPARISONS = dict.fromkeys(["candidate", "baseline", "metric"], pa.string())
_COMPARISONS |= dict.fromkeys(["difference", "t", "p", "p_nadeau_bengio", "p_holm"], pa.float64())
_COMPARISONS |= dict.fromkeys(["only_candidate_right", "only_baseline_right"], pa.int64())
_COMPARISONS |= {"p_mcnemar": pa.float64()}


@dataclass(frozen=True)
class EvaluationResults:
    counts: MetricCounts
    plan: FoldPlan
    names: Sequence[str]
    metric: str
    costs: Costs
    beta: float
    grouped: bool = False  # Whether documents come in groups, and so are not independent.

    def inputs(self, candidate: int, folds: Sequence[Fold], omit_group: int = -1) -> MetricInputs:
        """Return a candidate's counts pooled over `folds`, less one jackknife group if given."""
        indices = [self.plan.folds.index(fold) for fold in folds]
        find = cache(partial(self.counts.get, candidate, indices, omit_group=omit_group))
        return MetricInputs(find, len(self.plan.labels), self.costs, self.beta)

    def value(self, candidate: int, fold: Fold) -> float:
        return float(OVERALL[self.metric].compute(self.inputs(candidate, [fold])))

    @cached_property
    def values(self) -> Floats:
        """The metric that picks the winner, as (candidates, folds)."""
        folds = self.plan.folds_of_split("cv")
        return np.array([[self.value(c, fold) for fold in folds] for c in range(len(self.names))])

    @cached_property
    def ranking(self) -> list[int]:
        """The candidates' positions, best first. Ties go to the earlier in the grid."""
        sign = 1 if OVERALL[self.metric].lower_wins else -1
        losses = sign * self.values.mean(axis=1).round(12)
        return [int(c) for c in np.argsort(losses, kind="stable")]

    def candidates(self, params: Sequence[str]) -> pa.Table:
        values = self.values[self.ranking]
        folds = self.plan.folds_of_split("cv")
        std = values.std(axis=1, ddof=1) if len(folds) > 1 else pa.nulls(len(values), pa.float64())
        baseline = np.mean([self.value(BASELINE, fold) for fold in folds])
        return pa.table(
            {
                "candidate": [self.names[c] for c in self.ranking],
                "params": [params[c] for c in self.ranking],
                "mean": values.mean(axis=1),
                "std": std,
                "rank": np.arange(1, len(values) + 1, dtype=np.int32),
                "majority_baseline": np.full(len(values), baseline),
            }
        )

    def _reported_folds(self) -> Iterator[tuple[int, Fold]]:
        for candidate in range(len(self.names)):
            yield from ((candidate, fold) for fold in self.plan.folds_of_split("cv"))
        yield from ((self.ranking[0], fold) for fold in self.plan.folds_of_split("test"))

    def metrics(self) -> pa.Table:
        """Return the `metrics` table. Only the test split has confidence intervals."""
        rows: list[tuple[Any, ...]] = []
        baselines: dict[tuple[Fold, str], Any] = {}
        for candidate, fold in self._reported_folds():
            inputs, baseline = self.inputs(candidate, [fold]), self.inputs(BASELINE, [fold])
            groups = range(JACKKNIFE_GROUPS if fold.split == "test" else 0)
            jackknife = [self.inputs(candidate, [fold], omit_group=g) for g in groups]
            for name, metric in (OVERALL | BY_CLASS).items():
                if inputs.find(metric.counts_name) is None:
                    continue
                if (fold, name) not in baselines:
                    counted = baseline.find(metric.counts_name) is not None
                    baselines[fold, name] = metric.compute(baseline) if counted else np.nan
                value = metric.compute(inputs)
                interval = _interval(metric, inputs, jackknife, self.grouped)
                numbers = value, baselines[fold, name], *interval
                key = self.names[candidate], fold.split, fold.number
                if name in OVERALL:
                    rows.append((*key, None, name, *map(float, numbers)))
                else:
                    by_class = np.column_stack(np.broadcast_arrays(*numbers)).tolist()
                    shown = np.flatnonzero(inputs.present & ~np.isnan(value))
                    rows += [(*key, self.plan.labels[i], name, *by_class[i]) for i in shown]
        return table_from_rows(rows, _METRICS)

    def confusion(self) -> pa.Table:
        labels: dict[int, str | None] = {NO_LABEL: None, **dict(enumerate(self.plan.labels))}
        rows = [
            (self.names[candidate], fold.split, fold.number, labels[true], labels[predicted], count)
            for candidate, fold in self._reported_folds()
            for true, predicted, count in np.column_stack(
                SparseCounts.of(*self.inputs(candidate, [fold])["confusion"])
            ).tolist()
        ]
        return table_from_rows(rows, _CONFUSION)

    def comparisons(self, tails: int) -> pa.Table:
        names, values = [self.names[c] for c in self.ranking], self.values[self.ranking]
        discordant = [self._count_discordant(other) for other in self.ranking[1:]]
        return comparisons(names, self.metric, values, self.overlap, discordant, tails)

    @property
    def overlap(self) -> float:
        """Held-out documents over training documents: 1 / (k - 1) for k folds."""
        folds = self.plan.folds_of_split("cv")
        held_out = sum(self.plan.held_out_size(fold) for fold in folds)
        return held_out / sum(self.plan.layout.size(fold.train) for fold in folds)

    def _count_discordant(self, other: int) -> tuple[int, int] | None:
        """Count the test documents that only the winner got right, and that only `other` did."""
        agreement = self.inputs(other, [self.plan.final]).find(AGREEMENT)
        if agreement is None:
            return None
        winner, loser, amount = agreement
        return int(amount[winner > loser].sum()), int(amount[winner < loser].sum())


def _interval(
    metric: Metric, inputs: MetricInputs, jackknife: Sequence[MetricInputs], grouped: bool
) -> tuple[Any, Any]:
    """Return a test metric's 95% interval: Wilson's for a proportion, or else the jackknife's.

    A proportion over grouped documents gets the union of the two.
    """
    if not jackknife:
        return np.nan, np.nan
    wilson = metric.proportion and significance.wilson(*metric.proportion(inputs))
    if wilson and not grouped:
        return wilson
    leave_one_out = np.array([metric.compute(subset) for subset in jackknife])
    low, high = significance.jackknife(metric.compute(inputs), leave_one_out)
    low, high = np.maximum(low, 0), np.minimum(high, metric.max_value)
    if wilson:
        return np.minimum(low, wilson[0]), np.maximum(high, wilson[1])
    # A few documents without an error give an interval of zero width, which would mislead.
    zero_width = high - low < 1e-12
    return np.where(zero_width, np.nan, low), np.where(zero_width, np.nan, high)


def comparisons(
    names: Sequence[str],
    metric: str,
    values: Floats,
    overlap: float,
    discordant: Sequence[tuple[int, int] | None],
    tails: int,
) -> pa.Table:
    """Test the first row of `values` (candidates, folds) against each of the others.

    `discordant` counts, for each other, the test documents that only one of the two got right.
    """
    # Holm's correction covers all pairs. Those with the first candidate lead this order.
    first, second = np.triu_indices(len(values), 1)
    differences = values[first] - values[second]
    t = p = corrected = adjusted = np.full(len(first), np.nan)
    if values.shape[1] > 1:
        t, p = significance.paired_t(differences, tails)
        corrected = significance.paired_t(differences, tails, overlap)[1]
        adjusted = significance.holm(corrected)
    numbers = np.column_stack([differences.mean(axis=1), t, p, corrected, adjusted])
    rows = [
        (names[0], name, metric, *numbers[i])
        + ((*pair, significance.mcnemar(*pair, tails)) if pair else (None, None, None))
        for i, (name, pair) in enumerate(zip(names[1:], discordant, strict=True))
    ]
    return table_from_rows(rows, _COMPARISONS)
