"""Turn scores into probabilities that mean what they say."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from textclf_spark.core.arrays import Bools, Floats, Ints, first_best, log, log_odds, log_softmax

LEAST_DOCUMENTS = 100
POWERS = (0.0, 0.5, 1.0)
# One temperature is known well enough from this many scores.
_TEMPERATURE_SCORES = 400_000
_ROWS = 150_000
# With fewer documents of one outcome, the isotonic curve has fewer than its 12 steps.
_FEW = 300


@dataclass(frozen=True)
class Calibration:
    """softmax(scores / (length ** power * temperature)), then a monotone map of one log-odds."""

    power: float
    temperature: float
    yes_no: bool = False
    """Whether the map acts on the second of two classes, in place of each row's best class."""
    knots: Sequence[float] = ()
    values: Sequence[float] = ()

    @classmethod
    def fit(cls, scores: Floats, length: Floats, truth: Ints, yes_no: bool = False) -> Calibration:
        """From out-of-fold scores (rows, classes), in an order that has no meaning.

        A truth of -1 is a label that the classifier does not know.
        """
        scores, length, truth = scores[:_ROWS], length[:_ROWS], truth[:_ROWS]
        rows = np.arange(len(truth))
        known = np.flatnonzero((truth >= 0) & np.isfinite(scores[rows, truth]))
        some = known[: _TEMPERATURE_SCORES // scores.shape[1]]
        fits = [_temperature(_scaled(scores[some], length[some], p), truth[some]) for p in POWERS]
        best = int(np.argmin([round(loss, 9) for _, loss in fits]))
        plain = cls(POWERS[best], fits[best][0], yes_no)
        log_p = plain.apply(scores, length)
        focus = plain._focus(log_p)
        odds, right = log_odds(log_p[rows, focus]), focus == truth
        # A temperature cannot shift the odds, and a rare class can be too small for a free curve.
        few = yes_no and min(right.sum(), (~right).sum()) < _FEW
        curves = [_isotonic, _line] if few else [_isotonic]
        gains = [_gain(curve, odds, right) for curve in curves]
        if not max(gains) > 0:
            return plain
        knots, values = curves[np.argmax(gains)](odds, right)
        return replace(plain, knots=knots.tolist(), values=values.tolist())

    def apply(self, scores: Floats, length: Floats) -> Floats:
        """Log probabilities (rows, classes)."""
        scaled = _scaled(scores, length, self.power) / self.temperature
        log_p = log_softmax(scaled)
        if not self.knots:
            return log_p
        focus = np.arange(len(log_p)), self._focus(log_p)
        odds = _mapped(log_odds(log_p[focus]), np.array(self.knots), np.array(self.values))
        if self.yes_no:
            return log_softmax(np.column_stack([np.zeros(len(odds)), odds]))
        # The other classes share what is left in their own proportions.
        scaled = np.maximum(scaled, -1e300)
        scaled[focus] = -np.inf
        others = log_softmax(scaled)
        # Calibration never changes which class is best.
        others[focus] = np.maximum(odds, others.max(axis=1) + 1e-6)
        return log_softmax(others)

    def _focus(self, log_p: Floats) -> Ints:
        return np.ones(len(log_p), int) if self.yes_no else first_best(log_p)


def _scaled(scores: Floats, length: Floats, power: float) -> Floats:
    result: Floats = scores / (np.maximum(length, 1) ** power)[:, None]
    return result


def _temperature(scores: Floats, truth: Ints) -> tuple[float, float]:
    """The temperature of least log loss, and that loss. The loss is convex in its inverse."""
    if not len(truth):
        return 1.0, 0.0
    possible = np.isfinite(scores).T.copy()
    s = np.where(possible, (scores - scores.max(axis=1, keepdims=True)).T, 0).copy()
    # Platt's smoothed targets: without them, a sample with no error drives the temperature to 0.
    doubt = 1 / (len(truth) + 2)
    target = (1 - doubt) * s[truth, np.arange(len(truth))].mean() + doubt * s[possible].mean()
    low, high, inverse = 0.0, np.inf, 1 / max(-s.mean(), 1e-9)
    for _ in range(40):
        weight = np.exp(inverse * s) * possible
        total, weighted = weight.sum(axis=0), weight * s
        mean = weighted.sum(axis=0) / total
        slope, bend = mean.mean() - target, ((weighted * s).sum(axis=0) / total - mean**2).mean()
        loss = np.log(total).mean() - inverse * target
        if bend <= 0 or abs(slope) < 1e-3 * inverse * bend:
            break
        low, high = (low, inverse) if slope > 0 else (inverse, high)
        newton = inverse - slope / bend
        inverse = newton if low < newton < high else (low + high) / 2
        if high * -s.min() < 1e-3:
            break  # The scores say nothing about the labels.
    return float(1 / inverse), float(loss)


def _isotonic(odds: Floats, right: Bools) -> tuple[Floats, Floats]:
    """Knots and values, both log-odds, of the rising curve nearest to the share that is right."""
    # Edges at quantiles of the commoner and of the rarer outcome, so that both are resolved.
    steps = np.linspace(0, 1, int(np.clip(min(right.sum(), (~right).sum()) // 25, 2, 12)) + 1)
    edges = [np.quantile(side, steps[1:-1]) for side in (odds[right], odds[~right]) if len(side)]
    # Among so few edges, comparing with each is faster than searching.
    which = sum((odds > edge for edge in np.concatenate(edges)), np.zeros(len(odds), np.uint8))
    size = np.bincount(which)
    used = np.flatnonzero(size)
    size = size[used]
    # Half a document each way keeps every value short of 0 and 1.
    trials = np.cumsum(np.append(0, size + 1))
    hits = np.cumsum(np.append(0, np.bincount(which, right)[used] + 0.5))
    share = np.array(
        [
            max(
                ((hits[i + 1 :] - hits[j]) / (trials[i + 1 :] - trials[j])).min()
                for j in range(i + 1)
            )
            for i in range(len(size))
        ]
    )  # The max-min form of isotonic regression (Barlow and others, 1972).
    by_step = np.split(odds.take(np.argsort(which, kind="stable")), size.cumsum()[:-1])
    knots = np.array([np.median(own) for own in by_step])
    return knots, log_odds(log(share))


def _line(odds: Floats, right: Bools) -> tuple[Floats, Floats]:
    """The same for Platt's (1999) straight line, drawn a little towards changing nothing."""
    knots, same = np.array([-30.0, 30.0]), np.array([1.0, 0.0])
    x, line = np.column_stack([odds.clip(*knots), np.ones(len(odds))]), same
    # Without it, a sample with no error makes the line as steep as it can be.
    pull = np.diag([1, 0.1])
    for _ in range(20):
        p = (1 + np.tanh(x @ line / 2)) / 2
        bend = x.T * (p * (1 - p)) @ x + pull
        step = np.linalg.solve(bend, x.T @ (p - right) + pull @ (line - same))
        line = line - step / max(1, 2 * np.abs(step).max())
    return knots, max(line[0], 0) * knots + line[1]


def _mapped(odds: Floats, knots: Floats, values: Floats) -> Floats:
    # The slight slope keeps the order of documents where the curve is flat.
    result: Floats = np.interp(odds, knots, values) + 0.02 * np.arcsinh(odds - np.median(knots))
    return result


def _gain(
    curve: Callable[[Floats, Bools], tuple[Floats, Floats]], odds: Floats, right: Bools
) -> float:
    """How far a curve fitted on each half of the rows lowers the log loss of the other half."""
    half, sign, gain = np.arange(len(odds)) < len(odds) // 2, np.where(right, -1, 1), 0.0
    for fitted in (half, ~half):
        mapped = _mapped(odds, *curve(odds[fitted], right[fitted]))
        gain += (np.logaddexp(0, sign * odds) - np.logaddexp(0, sign * mapped))[~fitted].sum()
    return float(gain)
