"""Thresholds fitted on out-of-fold confidence. A document passes at or above its threshold."""

import numpy as np

from textclf_spark.core.arrays import Bools, Floats, Ints
from textclf_spark.core.significance import precision_bound

NEVER = 1e9
_LEAST_F = 0.1


def _cuts(confidence: Floats, right: Bools) -> tuple[Floats, Ints, Ints]:
    """Each distinct threshold from the highest down, how many pass it, and how many are right."""
    order = np.argsort(-confidence)
    ranked = confidence[order]
    last = np.flatnonzero(np.diff(ranked, append=-np.inf) < 0)
    below = ranked[np.minimum(last + 1, len(ranked) - 1)]
    return (ranked[last] + below) / 2, last + 1, np.cumsum(right[order], dtype=int)[last]


def for_precision(confidence: Floats, right: Bools, target: float) -> float:
    """The lowest threshold at which precision's lower confidence bound reaches `target`."""
    cut, passed, hits = _cuts(confidence, right)
    hopeful = np.flatnonzero(hits >= target * passed)
    reached = hopeful[precision_bound(hits[hopeful], passed[hopeful]) >= target]
    return float(cut[reached[-1]]) if len(reached) else NEVER


def by_class(odds: Floats, positive: Bools, beta: float) -> list[float]:
    """For each column of (documents, classes), the threshold with the best F-beta.

    Where even that is poor it comes of passing nearly everything, so even odds decide instead.
    """
    found = []
    for confidence, right in zip(odds.T.copy(), positive.T.copy(), strict=True):
        # No threshold below the lowest right document can be the best.
        lowest = confidence[right].min(initial=np.inf)
        near = confidence >= confidence[confidence < lowest].max(initial=-np.inf)
        cut, passed, hits = _cuts(confidence[near], right[near])
        f = (1 + beta**2) * hits / (beta**2 * right.sum() + passed)
        found.append(float(cut[f.argmax()]) if f.max(initial=0) >= _LEAST_F else 0.0)
    return found
