"""The gate's two statistical tests: of a batch's labels, and of the challenger."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Annotated

import numpy as np
import pyarrow as pa
from scipy import special

from textclf_spark.core.arrays import Bools
from textclf_spark.core.significance import LEVEL, precision_bound
from textclf_spark.core.stored import Stored
from textclf_spark.corpus.label_modes import LabelMode
from textclf_spark.decision.costs import Costs
from textclf_spark.evaluation.metric_counts import COUNTERS, Outcomes, outcomes_of
from textclf_spark.evaluation.metrics import OVERALL, MetricInputs

ErrorCounts = dict[str, list[int]]
"""For each label: [wrong predictions, all predictions]."""
_PERMUTATIONS = 199


def count_errors(confusion: pa.Table, mode: LabelMode) -> ErrorCounts:
    """Count errors by label in a confusion table. A rejected document is no prediction."""
    errors: ErrorCounts = {}
    for row in confusion.select(["label", "predicted", "count"]).to_pylist():
        label, predicted, count = row.values()
        if mode.multilabel or predicted is not None:
            sums = errors.setdefault(predicted if label is None else label, [0, 0])
            sums[0] += count * (label != predicted)
            sums[1] += count
    return dict(sorted(errors.items()))


def add_errors(first: ErrorCounts, second: ErrorCounts) -> ErrorCounts:
    return {
        label: np.add(first.get(label, [0, 0]), second.get(label, [0, 0])).tolist()
        for label in sorted({*first, *second})
    }


@dataclass(frozen=True)
class LabelCheck:
    contradicted: Annotated[int, Stored("contradicted")]
    answered: Annotated[int, Stored("answered")]
    expected_rate: Annotated[float | None, Stored("expected")]  # known rate for this mix of classes
    max_rate: Annotated[float, Stored("limit")]
    failed: Annotated[bool, Stored("failed")]


def check_labels(
    batch: ErrorCounts, known: ErrorCounts, classes: Sequence[str], tolerance: float
) -> LabelCheck:
    """Test whether a model contradicts a batch's labels far more often than its known error rate.

    Labels that are new to the model are ignored. Rates are by class, since a batch may hold only
    the hardest one. The test is a one-sided binomial test.
    """
    labels = sorted(set(batch) & set(classes))
    if not labels:
        return LabelCheck(0, 0, None, 1.0, False)
    wrong, answered = np.array([batch[label] for label in labels]).T
    errors, trials = np.array([known.get(label, [0, 0]) for label in labels]).T
    # The upper confidence bound of the error rate. It is 1 for a class with no predictions yet.
    upper_rate = float(np.average(1 - precision_bound(trials - errors, trials), weights=answered))
    limit = upper_rate + tolerance * (1 - upper_rate)
    seen = trials > 0
    rates = errors[seen] / trials[seen]
    expected = float(np.average(rates, weights=answered[seen])) if seen.any() else None
    n_wrong, n_answered = int(wrong.sum()), int(answered.sum())
    failed = (
        n_wrong > limit * n_answered and special.bdtrc(n_wrong - 1, n_answered, upper_rate) < LEVEL
    )
    return LabelCheck(n_wrong, n_answered, expected, limit, bool(failed))


class _OverTrueClasses(MetricInputs):
    """Averages over true classes only, or one error would halve a one-class batch's macro score."""

    @property
    def present(self) -> Bools:
        return self.totals.true > 0


@dataclass(frozen=True)
class ChallengerResult:
    current_score: Annotated[float, Stored("current")]
    challenger_score: Annotated[float, Stored("challenger")]
    beyond_margin: Annotated[bool, Stored("beyond_margin")]
    failed: Annotated[bool, Stored("lost")]  # beyond the margin, and significantly worse


@dataclass(frozen=True)
class ModelComparison:
    metric: str
    costs: Costs
    beta: float
    margin: float

    def compare(self, current: Outcomes, challenger: Outcomes) -> ChallengerResult:
        """Fail the challenger if it is worse by more than the margin, and significantly so."""
        shortfall = self._shortfall(current, challenger)
        beyond_margin = shortfall > self.margin + 1e-12
        failed = beyond_margin and self._p_value(current, challenger, shortfall) <= LEVEL
        scores = self._score(current), self._score(challenger)
        return ChallengerResult(*scores, beyond_margin, failed)

    def _p_value(self, current: Outcomes, challenger: Outcomes, shortfall: float) -> float:
        """Run a paired randomisation test, which is valid for any metric and sample size."""
        as_extreme = 0
        for swap in np.random.default_rng(0).random((_PERMUTATIONS, len(current.truth))) < 0.5:
            first = _swap_documents(current, challenger, swap)
            second = _swap_documents(challenger, current, swap)
            as_extreme += self._shortfall(first, second) >= shortfall - 1e-12
        return (1 + as_extreme) / (1 + _PERMUTATIONS)

    def _shortfall(self, current: Outcomes, challenger: Outcomes) -> float:
        """Return how much worse the challenger is. It is negative if the challenger is better."""
        gap = self._score(current) - self._score(challenger)
        return -gap if OVERALL[self.metric].lower_wins else gap

    def _score(self, outcomes: Outcomes) -> float:
        labels = outcomes.log_p.shape[1]
        sums = _OverTrueClasses(
            lambda name: COUNTERS[name](outcomes), labels, self.costs, self.beta
        )
        return float(OVERALL[self.metric].compute(sums))


def _swap_documents(base: Outcomes, other: Outcomes, swap: Bools) -> Outcomes:
    """Return `base`, with the outcomes of `other` for the documents where `swap` is true."""
    pairs = ((getattr(base, field.name), getattr(other, field.name)) for field in fields(base))
    return outcomes_of(*(np.where(swap, theirs.T, ours.T).T for ours, theirs in pairs))
