"""Probability calibration: temperature scaling, then isotonic regression or Platt scaling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from textclf_spark.core.arrays import (
    Bools,
    Floats,
    Ints,
    first_argmax,
    log,
    log_odds,
    log_softmax,
    ratio,
)
from textclf_spark.core.stored import Stored

MIN_CALIBRATION_DOCS = 100
LENGTH_POWERS = (0.0, 0.5, 1.0)
_MAX_ROWS = 150_000
_MAX_TEMPERATURE_SCORES = 400_000  # Enough to estimate one number.
_RARE_OUTCOME = 300  # With fewer rows of an outcome, the isotonic curve has under its 12 steps.

_Curve = tuple[Floats, Floats]  # The knots and values of a piecewise linear map of log-odds.


@dataclass(frozen=True)
class Calibration:
    """softmax(scores / (length ** length_power * temperature)), then a monotone map of log-odds."""

    length_power: Annotated[float, Stored("power")]
    temperature: Annotated[float, Stored("temperature")]
    binary: Annotated[bool, Stored("yes_no")] = False
    """Whether the map acts on the second of two classes, rather than on each row's best class."""
    knots: Annotated[Sequence[float], Stored("knots")] = ()
    values: Annotated[Sequence[float], Stored("values")] = ()

    @staticmethod
    def fit(scores: Floats, length: Floats, truth: Ints, binary: bool = False) -> "Calibration":
        """Fit on shuffled out-of-fold scores (rows, classes). A truth of -1 is an unknown label."""
        scores, length, truth = scores[:_MAX_ROWS], length[:_MAX_ROWS], truth[:_MAX_ROWS]
        rows = np.arange(len(truth))
        known = np.flatnonzero((truth >= 0) & np.isfinite(scores[rows, truth]))
        sample = known[: _MAX_TEMPERATURE_SCORES // scores.shape[1]]
        scaled = (_scale_by_length(scores[sample], length[sample], p) for p in LENGTH_POWERS)
        fits = [_fit_temperature(candidate, truth[sample]) for candidate in scaled]
        best = int(np.argmin([round(loss, 9) for _, loss in fits]))
        unmapped = Calibration(LENGTH_POWERS[best], fits[best][0], binary)
        log_p = unmapped.apply(scores, length)
        mapped_class = unmapped._mapped_class(log_p)
        odds, correct = log_odds(log_p[rows, mapped_class]), mapped_class == truth
        # A temperature cannot shift the odds, and a rare class can be too small for a free curve.
        rare = binary and min(correct.sum(), (~correct).sum()) < _RARE_OUTCOME
        methods = [_fit_isotonic, _fit_platt] if rare else [_fit_isotonic]
        gains = [_held_out_gain(method, odds, correct) for method in methods]
        if not max(gains) > 0:
            return unmapped
        knots, values = methods[np.argmax(gains)](odds, correct)
        return replace(unmapped, knots=knots.tolist(), values=values.tolist())

    def apply(self, scores: Floats, length: Floats) -> Floats:
        """Return calibrated log probabilities (rows, classes)."""
        scaled = _scale_by_length(scores, length, self.length_power) / self.temperature
        log_p = log_softmax(scaled)
        if not self.knots:
            return log_p
        mapped = np.arange(len(log_p)), self._mapped_class(log_p)
        odds = _apply_curve(log_odds(log_p[mapped]), np.array(self.knots), np.array(self.values))
        if self.binary:
            return log_softmax(np.column_stack([np.zeros(len(odds)), odds]))
        # The other classes share the remaining probability, and keep their proportions.
        scaled = np.maximum(scaled, -1e300)
        scaled[mapped] = -np.inf
        others = log_softmax(scaled)
        others[mapped] = np.maximum(odds, others.max(axis=1) + 1e-6)  # The best class stays best.
        return log_softmax(others)

    def _mapped_class(self, log_p: Floats) -> Ints:
        return np.ones(len(log_p), int) if self.binary else first_argmax(log_p)


def _scale_by_length(scores: Floats, length: Floats, power: float) -> Floats:
    return scores / (np.maximum(length, 1) ** power)[:, None]


def _fit_temperature(scores: Floats, truth: Ints) -> tuple[float, float]:
    """Return the temperature that minimises log loss, and that loss, by a bracketed Newton search.

    The loss is convex in 1 / temperature. SciPy would stop elsewhere, and change probabilities.
    """
    if not len(truth):
        return 1.0, 0.0
    by_class = scores.T.copy()  # NumPy is slow to reduce along a short last axis.
    finite = np.isfinite(by_class)
    logits = np.where(finite, by_class - by_class.max(axis=0), 0)
    # Platt's smoothed targets: without them, a sample with no error drives the temperature to 0.
    smoothing, true_logits = 1 / (len(truth) + 2), logits[truth, np.arange(len(truth))]
    target = (1 - smoothing) * true_logits.mean() + smoothing * logits[finite].mean()
    low, high, inverse = 0.0, np.inf, 1 / max(-logits.mean(), 1e-9)
    lowest, weight_left_out = logits.min(), 0
    if len(logits) == 2:  # The better class always has logit 0 and weight 1, so skip its half.
        logits, finite = logits.min(axis=0, keepdims=True), finite[:1] & finite[1:]
        weight_left_out = 1
    for _ in range(40):
        weight = np.exp(inverse * logits) * finite
        total, weighted = weight.sum(axis=0) + weight_left_out, weight * logits
        mean = weighted.sum(axis=0) / total
        gradient = mean.mean() - target
        hessian = ((weighted * logits).sum(axis=0) / total - mean**2).mean()
        evaluated = inverse
        if hessian <= 0 or abs(gradient) < 1e-3 * inverse * hessian:
            break
        low, high = (low, inverse) if gradient > 0 else (inverse, high)
        newton = inverse - gradient / hessian
        inverse = newton if low < newton < high else (low + high) / 2
        if high * -lowest < 1e-3:
            break  # The scores say nothing about the labels.
    return float(1 / inverse), float(np.log(total).mean() - evaluated * target)


def _fit_isotonic(odds: Floats, correct: Bools) -> _Curve:
    """Fit a non-decreasing curve to the share of correct rows in bins of log-odds."""
    # Edges at quantiles of the commoner and of the rarer outcome, so that both are resolved.
    n_steps = int(np.clip(min(correct.sum(), (~correct).sum()) // 25, 2, 12))
    quantiles = np.linspace(0, 1, n_steps + 1)[1:-1]
    edges = [np.quantile(side, quantiles) for side in (odds[correct], odds[~correct]) if len(side)]
    # Among so few edges, comparing with each is faster than searching.
    bins = sum((odds > edge for edge in np.concatenate(edges)), np.zeros(len(odds), np.uint8))
    sizes = np.bincount(bins)
    sizes, hits = sizes[sizes > 0], np.bincount(bins, correct)[sizes > 0]
    # Adding half a row of each outcome keeps every value short of 0 and 1.
    trials, hits = np.cumsum(np.append(0, sizes + 1)), np.cumsum(np.append(0, hits + 0.5))
    # The max-min formula (Barlow and others, 1972). SciPy 1.11 has no isotonic_regression.
    pooled = ratio(hits - hits[:, None], trials - trials[:, None])  # (first edge, last edge)
    shares = [pooled[:end, end:].min(axis=1).max() for end in range(1, len(hits))]
    by_bin = np.split(odds.take(np.argsort(bins, kind="stable")), sizes.cumsum()[:-1])
    return np.array([np.median(values) for values in by_bin]), log_odds(log(shares))


def _fit_platt(odds: Floats, correct: Bools) -> _Curve:
    """Fit Platt scaling (1999) on log-odds by damped Newton steps, regularised to the identity."""
    knots, identity = np.array([-30.0, 30.0]), np.array([1.0, 0.0])
    x, coef = np.column_stack([odds.clip(*knots), np.ones(len(odds))]), identity
    penalty = np.diag([1, 0.1])  # Without it, a sample with no error makes the slope unbounded.
    for _ in range(20):
        p = (1 + np.tanh(x @ coef / 2)) / 2
        hessian = x.T * (p * (1 - p)) @ x + penalty
        step = np.linalg.solve(hessian, x.T @ (p - correct) + penalty @ (coef - identity))
        coef = coef - step / max(1, 2 * np.abs(step).max())
    return knots, max(coef[0], 0) * knots + coef[1]


def _apply_curve(odds: Floats, knots: Floats, values: Floats) -> Floats:
    tilt: Floats = 0.02 * np.arcsinh(odds - np.median(knots))  # Keeps the order where it is flat.
    return np.interp(odds, knots, values) + tilt


def _held_out_gain(fit: Callable[[Floats, Bools], _Curve], odds: Floats, correct: Bools) -> float:
    """Return how far a curve fitted on each half of the rows lowers the other half's log loss."""
    halves, gain = (slice(len(odds) // 2), slice(len(odds) // 2, None)), 0.0
    for train, test in (halves, halves[::-1]):
        mapped = _apply_curve(odds[test], *fit(odds[train], correct[train]))
        sign = np.where(correct[test], -1, 1)
        gain += (np.logaddexp(0, sign * odds[test]) - np.logaddexp(0, sign * mapped)).sum()
    return float(gain)
