"""The decision rule: from any classifier's scores to probabilities and answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textclf_spark.classifiers.scores import Scores
from textclf_spark.core.arrays import Floats, Ints, first_best, log, log_odds, log_softmax
from textclf_spark.decision import thresholds
from textclf_spark.decision.calibration import LEAST_DOCUMENTS, Calibration
from textclf_spark.decision.costs import NONE, Costs


@dataclass(frozen=True)
class DecisionPolicy:
    """What the user asked for, with labels as positions."""

    costs: Costs
    multilabel: bool = False
    calibrate: bool = True
    prior_ratio: Sequence[float] = ()
    """For each class, its prior in use over its share of the training documents."""
    min_probability: float | None = None
    target_precision: float | None = None
    beta: float = 1.0
    weighted: bool = False
    """Class weights were asked for. Balanced ones can all be 1 by chance."""

    @property
    def weighs_costs(self) -> bool:
        costs = self.costs
        return bool(costs.given) or costs.reject is not None or self.weighted

    @property
    def tunes_threshold(self) -> bool:
        return self.multilabel or self.target_precision is not None

    @property
    def reads_probabilities(self) -> bool:
        """Whether it takes them at their word. A tuned threshold needs only their order."""
        return bool(self.prior_ratio) or self.min_probability is not None or self.weighs_costs

    @property
    def is_argmax(self) -> bool:
        """Whether predictions are the same with or without calibration."""
        return not (self.reads_probabilities or self.tunes_threshold)


class Decisions(NamedTuple):
    predicted: NDArray[Any]
    """(documents,), NONE where rejected; if multi-label, marks (documents, classes)."""
    argmax: NDArray[Any]
    chosen: Ints
    """The predicted class before any rejection; if multi-label, the most probable."""
    log_p: Floats
    """(documents, classes)"""
    raw_log_p: Floats


@dataclass(frozen=True)
class DecisionRule:
    policy: DecisionPolicy
    calibration: Calibration | None = None
    thresholds: Sequence[float] = ()
    """Log-odds: the least that `target_precision` accepts; if multi-label, one per class."""

    @classmethod
    def fit(
        cls, policy: DecisionPolicy, scored: Scores, truth: NDArray[Any], enough: bool
    ) -> DecisionRule:
        """From out-of-fold scores. `enough` says whether they suffice to calibrate."""
        rule, (_, problems, answers) = cls(policy), scored.scores.shape
        truth = truth[:, :problems] if policy.multilabel else truth
        evidence = _has_evidence(policy, scored).ravel()
        if policy.calibrate and enough and evidence.sum() >= LEAST_DOCUMENTS // 2:
            answer = np.where(truth < answers, truth, NONE).ravel()
            scores, length = scored.scores.reshape(-1, answers), scored.length.ravel()
            rows = scores[evidence], length[evidence], answer[evidence]
            # A map for each side mends more, but can move the argmax, so only a rule gets one.
            yes_no = answers == 2 and not policy.is_argmax
            rule = cls(policy, Calibration.fit(*rows, yes_no))
        if policy.multilabel:
            odds = log_odds(rule.decide(scored).log_p)
            return replace(rule, thresholds=thresholds.by_class(odds, truth, policy.beta))
        if policy.target_precision is not None:
            decided = rule.decide(scored)
            right, target = decided.chosen == truth, policy.target_precision
            cut = thresholds.for_precision(_confidence(decided), right, target)
            return replace(rule, thresholds=[cut])
        return rule

    def decide(self, scored: Scores) -> Decisions:
        policy, raw = self.policy, scored.log_posterior
        log_p = raw
        if self.calibration:
            evidence = _has_evidence(policy, scored)
            log_p = raw.copy()
            log_p[evidence] = self.calibration.apply(
                scored.scores[evidence], scored.length[evidence]
            )
        if policy.multilabel:
            log_p, argmax = log_p[:, :, 1], first_best(raw) == 1
            marks = log_odds(log_p) >= self.thresholds if self.thresholds else argmax
            return Decisions(marks, argmax, log_p.argmax(axis=1), log_p, raw[:, :, 1])
        log_p, raw = log_p[:, 0], raw[:, 0]
        chosen = argmax = first_best(raw)
        if policy.prior_ratio:
            log_p = log_softmax(log_p + log(policy.prior_ratio))
        if not policy.is_argmax:
            chosen = first_best(log_p)
        rejected = np.zeros(len(raw), bool)
        if policy.weighs_costs:
            risks = policy.costs.risks(np.exp(log_p))
            chosen = first_best(-risks)
            if policy.costs.reject is not None:
                rejected |= risks.min(axis=1) > policy.costs.reject
        decided = Decisions(chosen, argmax, chosen, log_p, raw)
        if policy.min_probability is not None:
            rejected |= np.exp(log_p[np.arange(len(raw)), chosen]) < policy.min_probability
        if self.thresholds:
            rejected |= _confidence(decided) < self.thresholds[0]
        return decided._replace(predicted=np.where(rejected, NONE, chosen))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> DecisionRule:
        policy = DecisionPolicy(**saved["policy"] | {"costs": Costs(**saved["policy"]["costs"])})
        calibration = saved["calibration"] and Calibration(**saved["calibration"])
        return cls(policy, calibration, saved["thresholds"])


def _has_evidence(policy: DecisionPolicy, scored: Scores) -> NDArray[np.bool_]:
    """(documents, problems). A temperature would make a bare prior look like a sure answer.

    To a yes/no model, though, the lack of all its terms is evidence.
    """
    return (scored.length > 0) | policy.multilabel


def _confidence(decided: Decisions) -> Floats:
    return log_odds(decided.log_p[np.arange(len(decided.chosen)), decided.chosen])
