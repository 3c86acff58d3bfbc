"""Tune thresholds on out-of-fold confidence. A document passes at or above its threshold."""

import numpy as np

from textclf_spark.core.arrays import Bools, Floats, Ints
from textclf_spark.core.significance import precision_bound

REJECT_ALL = 1e9  # A threshold that no document reaches.
_MIN_F = 0.1  # A best F-beta below this comes of passing nearly everything.


def _sweep(confidence: Floats, correct: Bools) -> tuple[Floats, Ints, Ints]:
    """Return each distinct threshold, highest first, how many pass it and how many are correct."""
    order = np.argsort(-confidence)
    ranked = confidence[order]
    last = np.flatnonzero(np.diff(ranked, append=-np.inf) < 0)  # Of each run of equal values.
    next_lower = ranked[np.minimum(last + 1, len(ranked) - 1)]
    return (ranked[last] + next_lower) / 2, last + 1, np.cumsum(correct[order], dtype=int)[last]


def precision_threshold(confidence: Floats, correct: Bools, target: float) -> float:
    """Return the lowest threshold at which precision's lower confidence bound reaches `target`."""
    thresholds, passed, hits = _sweep(confidence, correct)
    possible = np.flatnonzero(hits >= target * passed)
    reached = possible[precision_bound(hits[possible], passed[possible]) >= target]
    return float(thresholds[reached[-1]]) if len(reached) else REJECT_ALL


def f_beta_thresholds(odds: Floats, truth: Bools, beta: float) -> list[float]:
    """Return each class's log-odds threshold with the best F-beta, or 0 if even that is poor."""
    best = []
    for confidence, positive in zip(odds.T.copy(), truth.T.copy(), strict=True):
        # No threshold below the lowest positive document can be the best.
        lowest = confidence[positive].min(initial=np.inf)
        relevant = confidence >= confidence[confidence < lowest].max(initial=-np.inf)
        thresholds, passed, hits = _sweep(confidence[relevant], positive[relevant])
        f = (1 + beta**2) * hits / (beta**2 * positive.sum() + passed)
        best.append(float(thresholds[f.argmax()]) if f.max(initial=0) >= _MIN_F else 0.0)
    return best
