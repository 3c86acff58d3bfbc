"""Tune thresholds on out-of-fold confidence. A document passes at or above its threshold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from textclf_spark.core.arrays import Bools, Floats, Ints
from textclf_spark.core.significance import precision_bound
from textclf_spark.core.stored import Stored

REJECT_ALL = 1e9  # A threshold that no document reaches.
_MIN_F = 0.1  # A best F-beta below this comes of passing nearly everything.
_EXACT_ERRORS = 200  # Past so many errors, a curve has one point for each further 1/200 of them.


def _sweep(confidence: Floats, correct: Bools) -> tuple[Floats, Ints, Ints]:
    """Return each distinct threshold, highest first, how many pass it and how many are correct."""
    order = np.argsort(-confidence)
    ranked = confidence[order]
    last = np.flatnonzero(np.diff(ranked, append=-np.inf) < 0)  # Of each run of equal values.
    next_lower = ranked[np.minimum(last + 1, len(ranked) - 1)]
    return (ranked[last] + next_lower) / 2, last + 1, np.cumsum(correct[order], dtype=int)[last]


def precision_threshold(confidence: Floats, correct: Bools, target: float) -> float:
    """Return the lowest threshold at which precision's lower confidence bound reaches `target`."""
    return _lowest_reaching(target, *_sweep(confidence, correct))


def _lowest_reaching(target: float, thresholds: Floats, passed: Ints, hits: Ints) -> float:
    possible = np.flatnonzero(hits >= target * passed)
    reached = possible[precision_bound(hits[possible], passed[possible]) >= target]
    return float(thresholds[reached[-1]]) if len(reached) else REJECT_ALL


@dataclass(frozen=True)
class PrecisionCurve:
    """Out-of-fold counts at some thresholds, from which to meet a target after training."""

    thresholds: Annotated[Sequence[float], Stored("thresholds")]  # Highest first.
    passed: Annotated[Sequence[int], Stored("passed")]
    correct: Annotated[Sequence[int], Stored("correct")]

    @classmethod
    def of(cls, confidence: Floats, correct: Bools) -> PrecisionCurve:
        """Keep the lowest threshold for each number of errors: no other can be chosen."""
        thresholds, passed, hits = _sweep(confidence, correct)
        errors = passed - hits
        beyond = np.log(np.maximum(errors / _EXACT_ERRORS, 1))
        step = np.minimum(errors, _EXACT_ERRORS) + np.ceil(_EXACT_ERRORS * beyond)
        kept = np.diff(step, append=np.inf) > 0
        return cls(thresholds[kept].tolist(), passed[kept].tolist(), hits[kept].tolist())

    def threshold(self, target: float) -> float:
        """Return what `precision_threshold` would, or with many errors a slightly higher one."""
        return _lowest_reaching(
            target, *map(np.array, (self.thresholds, self.passed, self.correct))
        )

    @property
    def highest_target(self) -> float:
        return float(precision_bound(self.correct, self.passed).max(initial=0))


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
