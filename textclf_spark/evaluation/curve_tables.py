"""Build the tables of the winner's curves. The folds of cross-validation are pooled."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import scipy

from textclf_spark.core.arrays import Floats, ratio
from textclf_spark.core.tables import table_from_rows
from textclf_spark.evaluation.metric_counts import RELIABILITY_BINS, bins_per_unit
from textclf_spark.evaluation.metrics import Curve, MetricInputs
from textclf_spark.evaluation.results import BASELINE, EvaluationResults

MAX_POINTS = 200
_TEXT, _NUMBER = pa.string(), pa.float64()


def _winner_by_split(results: EvaluationResults) -> Iterator[tuple[str, MetricInputs]]:
    for split, folds in [
        ("cv", results.plan.first_repeat),
        ("test", results.plan.folds_of_split("test")),
    ]:
        if folds:
            yield split, results.inputs(results.ranking[0], folds)


def _thin_curve(curve: Curve, classes: int) -> tuple[Floats, Floats, Floats]:
    """Return threshold, hits and misses at up to MAX_POINTS points, evenly spaced on the curve."""
    hits, misses = curve.hits, curve.misses
    # The distance along the curve: the changes in recall, false positive rate and precision.
    distance = ratio(hits, hits[-1]) + ratio(misses, misses[-1])
    distance += np.abs(np.diff(hits / (hits + misses), prepend=1)).cumsum()
    points = np.unique(np.searchsorted(distance, np.linspace(0, distance[-1], MAX_POINTS)))
    with np.errstate(over="ignore"):
        threshold = scipy.special.expit(np.sinh(curve.bins[points] / bins_per_unit(classes)))
    return threshold, hits[points], misses[points]


def curves(results: EvaluationResults) -> pa.Table:
    rows: list[tuple[Any, ...]] = []
    for split, inputs in _winner_by_split(results):
        for label, curve in zip(results.plan.labels, inputs.curves, strict=True):
            if curve.has_both_classes:
                threshold, hits, misses = _thin_curve(curve, len(results.plan.classes))
                rates = hits / (hits + misses), hits / curve.hits[-1], misses / curve.misses[-1]
                rows += [(split, label, *point) for point in zip(threshold, *rates, strict=True)]
    numbers = dict.fromkeys(["threshold", "precision", "recall", "false_positive_rate"], _NUMBER)
    return table_from_rows(rows, {"split": _TEXT, "label": _TEXT, **numbers})


def coverage(results: EvaluationResults) -> pa.Table:
    """Return the precision, and the share of documents accepted, at each rejection threshold."""
    rows: list[tuple[Any, ...]] = []
    for split, inputs in _winner_by_split(results):
        curve = Curve.of(*inputs["coverage"][1:])
        threshold, hits, misses = _thin_curve(curve, len(results.plan.classes))
        accepted = hits + misses
        points = threshold, accepted / inputs.documents[0], hits / accepted, accepted.astype(int)
        rows += [(split, *point) for point in zip(*points, strict=True)]
    numbers = dict.fromkeys(["threshold", "coverage", "precision"], _NUMBER)
    return table_from_rows(rows, {"split": _TEXT, **numbers, "documents": pa.int64()})


def reliability(results: EvaluationResults) -> pa.Table:
    rows = [
        (split, i / RELIABILITY_BINS, (i + 1) / RELIABILITY_BINS, sum_p / n, right / n, int(n))
        for split, inputs in _winner_by_split(results)
        for i, (n, right, sum_p) in enumerate(inputs.reliability("reliability").T)
        if n
    ]
    numbers = dict.fromkeys(["bin_low", "bin_high", "probability", "accuracy"], _NUMBER)
    return table_from_rows(rows, {"split": _TEXT, **numbers, "documents": pa.int64()})


def learning_curve(results: EvaluationResults) -> pa.Table:
    plan = results.plan
    rows = []
    for fold in (*plan.folds_of_split("learning"), *plan.first_repeat):
        values = results.value(results.ranking[0], fold), results.value(BASELINE, fold)
        sizes = len(fold.train), plan.layout.size(fold.train)
        rows.append((fold.number, *sizes, results.metric, *values))
    types = {"fold": pa.int32(), "training_folds": pa.int32(), "documents": pa.int64()}
    types |= {"metric": _TEXT, "value": _NUMBER, "majority_baseline": _NUMBER}
    return table_from_rows(sorted(rows), types)
