"""The winner's curves, as tables. Cross-validation's folds are pooled."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import scipy

from textclf_spark.core.arrays import Floats, ratio
from textclf_spark.core.tables import table_from_rows
from textclf_spark.evaluation.metric_counts import RELIABILITY_BINS, resolution
from textclf_spark.evaluation.metrics import Curve, MetricInputs
from textclf_spark.evaluation.results import BASELINE, EvaluationResults

POINTS = 200
_TEXT, _NUMBER = pa.string(), pa.float64()


def _splits(board: EvaluationResults) -> Iterator[tuple[str, MetricInputs]]:
    for split, folds in [("cv", board.plan.first_repeat), ("test", board.plan.of_split("test"))]:
        if folds:
            yield split, board.sums(board.ranking[0], folds)


def _thinned(curve: Curve, classes: int) -> tuple[Floats, Floats, Floats]:
    """Threshold, hits and misses at no more than POINTS points, evenly spaced along the curve."""
    hits, misses = curve.hits, curve.misses
    along = ratio(hits, hits[-1]) + ratio(misses, misses[-1])
    along += np.abs(np.diff(hits / (hits + misses), prepend=1)).cumsum()
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], POINTS)))
    with np.errstate(over="ignore"):
        threshold = scipy.special.expit(np.sinh(curve.bins[kept] / resolution(classes)))
    return threshold, hits[kept], misses[kept]


def curves(board: EvaluationResults) -> pa.Table:
    rows: list[tuple[Any, ...]] = []
    for split, sums in _splits(board):
        for label, curve in zip(board.plan.labels, sums.curves, strict=True):
            if curve.two_sided:
                threshold, hits, misses = _thinned(curve, len(board.plan.classes))
                rates = hits / (hits + misses), hits / curve.hits[-1], misses / curve.misses[-1]
                rows += [(split, label, *point) for point in zip(threshold, *rates, strict=True)]
    figures = dict.fromkeys(["threshold", "precision", "recall", "false_positive_rate"], _NUMBER)
    return table_from_rows(rows, {"split": _TEXT, "label": _TEXT, **figures})


def coverage(board: EvaluationResults) -> pa.Table:
    rows: list[tuple[Any, ...]] = []
    for split, sums in _splits(board):
        curve = Curve.of(*sums["coverage"][1:])
        threshold, hits, misses = _thinned(curve, len(board.plan.classes))
        passed = hits + misses
        points = threshold, passed / sums.documents[0], hits / passed, passed.astype(int)
        rows += [(split, *point) for point in zip(*points, strict=True)]
    figures = dict.fromkeys(["threshold", "coverage", "precision"], _NUMBER)
    return table_from_rows(rows, {"split": _TEXT, **figures, "documents": pa.int64()})


def reliability(board: EvaluationResults) -> pa.Table:
    rows = [
        (split, i / RELIABILITY_BINS, (i + 1) / RELIABILITY_BINS, claimed / n, right / n, int(n))
        for split, sums in _splits(board)
        for i, (n, right, claimed) in enumerate(sums.reliability("reliability").T)
        if n
    ]
    figures = dict.fromkeys(["bin_low", "bin_high", "probability", "accuracy"], _NUMBER)
    return table_from_rows(rows, {"split": _TEXT, **figures, "documents": pa.int64()})


def learning_curve(board: EvaluationResults) -> pa.Table:
    plan = board.plan
    rows = [
        (fold.number, len(fold.train), plan.layout.size(fold.train), board.metric, *values)
        for fold in (*plan.of_split("learning"), *plan.first_repeat)
        for values in [(board.value(board.ranking[0], fold), board.value(BASELINE, fold))]
    ]
    sizes = {"fold": pa.int32(), "training_folds": pa.int32(), "documents": pa.int64()}
    return table_from_rows(
        sorted(rows), {**sizes, "metric": _TEXT, "value": _NUMBER, "majority_baseline": _NUMBER}
    )
