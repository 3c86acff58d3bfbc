"""The two tests that a new batch must pass: of its labels, and of the model that it leads to."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import special

from textclf_spark.core.arrays import Bools
from textclf_spark.core.significance import LEVEL, precision_bound
from textclf_spark.corpus.label_modes import LabelMode
from textclf_spark.decision.costs import Costs
from textclf_spark.evaluation.metric_counts import TALLIES, Outcomes, outcomes_of
from textclf_spark.evaluation.metrics import OVERALL, MetricInputs

Errors = dict[str, list[int]]
"""By label: answers that were wrong, and all that were given."""
_SWAPS = 199


def errors_of(confusion: pa.Table, mode: LabelMode) -> Errors:
    """From rows of label, predicted and count. To reject a document is to give no answer."""
    errors: Errors = {}
    for row in confusion.select(["label", "predicted", "count"]).to_pylist():
        label, predicted, count = row.values()
        if mode.multilabel or predicted is not None:
            sums = errors.setdefault(predicted if label is None else label, [0, 0])
            sums[0] += count * (label != predicted)
            sums[1] += count
    return dict(sorted(errors.items()))


def added(first: Errors, second: Errors) -> Errors:
    return {
        label: np.add(first.get(label, [0, 0]), second.get(label, [0, 0])).tolist()
        for label in sorted({*first, *second})
    }


class LabelCheck(NamedTuple):
    contradicted: int
    answered: int
    expected: float | None
    """The known error rate, for this mix of classes. None if nothing is known."""
    limit: float
    failed: bool


def check_labels(
    batch: Errors, known: Errors, classes: Sequence[str], tolerance: float
) -> LabelCheck:
    """Whether a model contradicts a batch far more often than its known error rate.

    A label that the model does not have is news, not a contradiction. Rates go by class, since a
    batch may hold only the hardest one.
    """
    labels = sorted(set(batch) & set(classes))
    if not labels:
        return LabelCheck(0, 0, None, 1.0, False)
    wrong, answered = np.array([batch[label] for label in labels]).T
    errors, trials = np.array([known.get(label, [0, 0]) for label in labels]).T
    # The highest rate that the evidence allows: with none, a model may always be wrong.
    ceiling = float(np.average(1 - precision_bound(trials - errors, trials), weights=answered))
    limit = ceiling + tolerance * (1 - ceiling)
    seen = trials > 0
    rates = errors[seen] / trials[seen]
    expected = float(np.average(rates, weights=answered[seen])) if seen.any() else None
    k, n = int(wrong.sum()), int(answered.sum())
    failed = k > limit * n and special.bdtrc(k - 1, n, ceiling) < LEVEL
    return LabelCheck(k, n, expected, limit, bool(failed))


class _OverTrueClasses(MetricInputs):
    """Otherwise one error would halve the macro averages of a batch with one class."""

    @property
    def present(self) -> Bools:
        return self.totals.true > 0


class ChallengerResult(NamedTuple):
    current: float
    challenger: float
    beyond_margin: bool
    lost: bool


@dataclass(frozen=True)
class Judge:
    metric: str
    costs: Costs
    beta: float
    margin: float

    def duel(self, current: Outcomes, challenger: Outcomes) -> ChallengerResult:
        """The challenger loses if it is worse by more than the margin, and not by chance.

        Chance is judged by a paired randomisation test, which holds for any metric and size.
        """
        behind = self._behind(current, challenger)
        beyond = behind > self.margin + 1e-12
        lost = False
        if beyond:
            swaps = np.random.default_rng(0).random((_SWAPS, len(current.truth))) < 0.5
            as_bad = sum(
                self._behind(_mixed(current, challenger, swap), _mixed(challenger, current, swap))
                >= behind - 1e-12
                for swap in swaps
            )
            lost = (1 + as_bad) / (1 + _SWAPS) <= LEVEL
        return ChallengerResult(self._value(current), self._value(challenger), beyond, lost)

    def _behind(self, current: Outcomes, challenger: Outcomes) -> float:
        gap = self._value(current) - self._value(challenger)
        return -gap if OVERALL[self.metric].lower_wins else gap

    def _value(self, outcomes: Outcomes) -> float:
        labels = outcomes.log_p.shape[1]
        sums = _OverTrueClasses(lambda name: TALLIES[name](outcomes), labels, self.costs, self.beta)
        return float(OVERALL[self.metric].of(sums))


def _mixed(own: Outcomes, other: Outcomes, swap: Bools) -> Outcomes:
    pairs = ((getattr(own, part.name), getattr(other, part.name)) for part in fields(own))
    return outcomes_of(*(np.where(swap, theirs.T, ours.T).T for ours, theirs in pairs))
