"""Every candidate's tallies, read as metrics, and the tables that rank and compare them."""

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
from textclf_spark.evaluation.metric_counts import AGREEMENT, MetricCounts, Tally
from textclf_spark.evaluation.metrics import BY_CLASS, OVERALL, Metric, MetricInputs

BASELINE = -1
"""In place of a candidate: always answer the training documents' commonest class."""
GROUPS = 20
"""Test documents are tallied in this many random groups, for the jackknife."""

_WHERE = {"candidate": pa.string(), "split": pa.string(), "fold": pa.int32(), "label": pa.string()}
_METRICS = _WHERE | {"metric": pa.string()}
_METRICS |= dict.fromkeys(["value", "majority_baseline", "low", "high"], pa.float64())
_CONFUSION = _WHERE | {"predicted": pa.string(), "count": pa.int64()}
_COMPARISONS = dict.fromkeys(["candidate", "baseline", "metric"], pa.string())
_COMPARISONS |= dict.fromkeys(["difference", "t", "p", "p_nadeau_bengio", "p_holm"], pa.float64())
_COMPARISONS |= dict.fromkeys(["only_candidate_right", "only_baseline_right"], pa.int64())
_COMPARISONS |= {"p_mcnemar": pa.float64()}


@dataclass(frozen=True)
class EvaluationResults:
    tallies: MetricCounts
    plan: FoldPlan
    names: Sequence[str]
    metric: str
    costs: Costs
    beta: float
    grouped: bool = False
    """Whether documents come in groups, and so are not independent."""

    def sums(self, candidate: int, folds: Sequence[Fold], without: int = -1) -> MetricInputs:
        indices = [self.plan.folds.index(fold) for fold in folds]
        find = cache(partial(self.tallies.get, candidate, indices, without=without))
        return MetricInputs(find, len(self.plan.labels), self.costs, self.beta)

    def value(self, candidate: int, fold: Fold) -> float:
        return float(OVERALL[self.metric].of(self.sums(candidate, [fold])))

    @cached_property
    def values(self) -> Floats:
        """(candidates, folds): the metric that picks the winner."""
        folds = self.plan.of_split("cv")
        return np.array([[self.value(c, fold) for fold in folds] for c in range(len(self.names))])

    @cached_property
    def ranking(self) -> list[int]:
        """Best first. Ties go to the earlier point of the grid."""
        sign = 1 if OVERALL[self.metric].lower_wins else -1
        return [
            int(c) for c in np.argsort(sign * self.values.mean(axis=1).round(12), kind="stable")
        ]

    def candidates(self, params: Sequence[str]) -> pa.Table:
        values = self.values[self.ranking]
        folds = self.plan.of_split("cv")
        spread = (
            values.std(axis=1, ddof=1) if len(folds) > 1 else pa.nulls(len(values), pa.float64())
        )
        baseline = np.mean([self.value(BASELINE, fold) for fold in folds])
        return pa.table(
            {
                "candidate": [self.names[c] for c in self.ranking],
                "params": [params[c] for c in self.ranking],
                "mean": values.mean(axis=1),
                "std": spread,
                "rank": np.arange(1, len(values) + 1, dtype=np.int32),
                "majority_baseline": np.full(len(values), baseline),
            }
        )

    def _reported(self) -> Iterator[tuple[int, Fold]]:
        for candidate in range(len(self.names)):
            yield from ((candidate, fold) for fold in self.plan.of_split("cv"))
        yield from ((self.ranking[0], fold) for fold in self.plan.of_split("test"))

    def metrics(self) -> pa.Table:
        rows: list[tuple[Any, ...]] = []
        baselines: dict[tuple[Fold, str], Any] = {}
        for candidate, fold in self._reported():
            sums, plain = self.sums(candidate, [fold]), self.sums(BASELINE, [fold])
            groups = range(GROUPS if fold.split == "test" else 0)
            partial_sums = [self.sums(candidate, [fold], without=group) for group in groups]
            for name, metric in (OVERALL | BY_CLASS).items():
                if sums.find(metric.tally) is None:
                    continue
                if (fold, name) not in baselines:
                    taken = plain.find(metric.tally) is not None
                    baselines[fold, name] = metric.of(plain) if taken else np.nan
                value = metric.of(sums)
                figures = (
                    value,
                    baselines[fold, name],
                    *_interval(metric, sums, partial_sums, self.grouped),
                )
                where = self.names[candidate], fold.split, fold.number
                if name in OVERALL:
                    rows.append((*where, None, name, *map(float, figures)))
                else:
                    each = np.column_stack(np.broadcast_arrays(*figures)).tolist()
                    shown = np.flatnonzero(sums.present & ~np.isnan(value))
                    rows += [(*where, self.plan.labels[i], name, *each[i]) for i in shown]
        return table_from_rows(rows, _METRICS)

    def confusion(self) -> pa.Table:
        labels: dict[int, str | None] = {NO_LABEL: None, **dict(enumerate(self.plan.labels))}
        rows = [
            (self.names[candidate], fold.split, fold.number, labels[true], labels[predicted], count)
            for candidate, fold in self._reported()
            for true, predicted, count in np.column_stack(
                Tally.of(*self.sums(candidate, [fold])["confusion"])
            ).tolist()
        ]
        return table_from_rows(rows, _CONFUSION)

    def comparisons(self, tails: int) -> pa.Table:
        winner, *others = self.ranking
        names = [self.names[c] for c in self.ranking]
        discordant = [self._discordant(other) for other in others]
        return comparisons(
            names, self.metric, self.values[[winner, *others]], self.overlap, discordant, tails
        )

    @property
    def overlap(self) -> float:
        """Held-out documents over training documents: 1 / (k - 1) for k folds."""
        folds = self.plan.of_split("cv")
        held = sum(self.plan.held_size(fold) for fold in folds)
        return held / sum(self.plan.layout.size(fold.train) for fold in folds)

    def _discordant(self, other: int) -> tuple[int, int] | None:
        tally = self.sums(other, [self.plan.final]).find(AGREEMENT)
        if tally is None:
            return None
        winner, loser, amount = tally
        return int(amount[winner > loser].sum()), int(amount[winner < loser].sum())


def _interval(
    metric: Metric, sums: MetricInputs, partial_sums: Sequence[MetricInputs], grouped: bool
) -> tuple[Any, Any]:
    if not partial_sums:
        return np.nan, np.nan
    independent = metric.proportion and significance.wilson(*metric.proportion(sums))
    if independent and not grouped:
        return independent
    without_each = np.array([metric.of(part) for part in partial_sums])
    low, high = significance.jackknife(metric.of(sums), without_each)
    low, high = np.maximum(low, 0), np.minimum(high, metric.most)
    if independent:
        return np.minimum(low, independent[0]), np.maximum(high, independent[1])
    # A few documents with no error among them show no spread, which is not certainty.
    blind = high - low < 1e-12
    return np.where(blind, np.nan, low), np.where(blind, np.nan, high)


def comparisons(
    names: Sequence[str],
    metric: str,
    values: Floats,
    overlap: float,
    discordant: Sequence[tuple[int, int] | None],
    tails: int,
) -> pa.Table:
    """The first of `values` (candidates, folds) against each of the others.

    `discordant` counts, for each other, the test documents that only one of the two got right.
    """
    # The first's own pairs lead this order.
    first, second = np.triu_indices(len(values), 1)
    differences = values[first] - values[second]
    t = p = corrected = adjusted = np.full(len(first), np.nan)
    if values.shape[1] > 1:
        t, p = significance.paired_t(differences, tails)
        corrected = significance.paired_t(differences, tails, overlap)[1]
        adjusted = significance.holm(corrected)
    figures = np.column_stack([differences.mean(axis=1), t, p, corrected, adjusted])
    rows = [
        (names[0], name, metric, *figures[i])
        + ((*only, significance.mcnemar(*only, tails)) if only else (None, None, None))
        for i, (name, only) in enumerate(zip(names[1:], discordant, strict=True))
    ]
    return table_from_rows(rows, _COMPARISONS)
