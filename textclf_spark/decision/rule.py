"""The decision rule, which turns any classifier's scores into probabilities and predictions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from textclf_spark.classifiers.scores import Scores
from textclf_spark.core.arrays import Bools, Floats, Ints, first_argmax, log, log_odds, log_softmax
from textclf_spark.core.stored import Stored, from_stored, to_stored
from textclf_spark.corpus.label_modes import LabelMode, label_mode
from textclf_spark.decision.calibration import MIN_CALIBRATION_DOCS, Calibration
from textclf_spark.decision.costs import NO_LABEL, Costs
from textclf_spark.decision.thresholds import PrecisionCurve, f_beta_thresholds, precision_threshold

_MAX_ANSWERS = 2_000  # Enough for a class's share to within about a percentage point.


@dataclass(frozen=True)
class DecisionPolicy:
    """The settings of [decision], with labels replaced by class indices."""

    costs: Annotated[Costs, Stored("costs")]
    multilabel: Annotated[bool, Stored("multilabel")] = False
    calibrate: Annotated[bool, Stored("calibrate")] = True
    prior_ratio: Annotated[Sequence[float], Stored("prior_ratio")] = ()
    """For each class, its prior in deployment divided by its share of the training documents."""
    min_probability: Annotated[float | None, Stored("min_probability")] = None
    target_precision: Annotated[float | None, Stored("target_precision")] = None
    beta: Annotated[float, Stored("beta")] = 1.0
    has_class_weights: Annotated[bool, Stored("weighted")] = False  # Balanced ones may all be 1.
    class_shares: Annotated[Sequence[float], Stored("class_shares")] = ()
    """Each class's share of the training documents, unless multi-label or of release 0.1.0."""

    @property
    def mode(self) -> LabelMode:
        return label_mode(self.multilabel)

    @property
    def uses_costs(self) -> bool:
        costs = self.costs
        return bool(costs.overrides) or costs.reject_cost is not None or self.has_class_weights

    @property
    def tunes_threshold(self) -> bool:
        return self.multilabel or self.target_precision is not None

    @property
    def uses_probabilities(self) -> bool:
        """Whether it uses the probabilities' values. A tuned threshold needs only their order."""
        return bool(self.prior_ratio) or self.min_probability is not None or self.uses_costs

    @property
    def is_argmax(self) -> bool:
        """Whether predictions are the same with or without calibration."""
        return not (self.uses_probabilities or self.tunes_threshold)


class Decisions(NamedTuple):
    """What a `DecisionRule` returns for a batch of documents."""

    predicted: NDArray[Any]  # (documents,), negative if rejected. Multi-label: an indicator matrix.
    argmax: NDArray[Any]  # The same, from the raw scores alone.
    chosen: Ints  # The predicted class before any rejection. Multi-label: the most probable.
    log_p: Floats  # (documents, classes), calibrated and adjusted for priors.
    raw_log_p: Floats

    @property
    def probability_correct(self) -> Floats:
        """Each `chosen` class's probability. Multi-label: that all the labels are decided right."""
        p = np.exp(self.log_p)
        if self.predicted.ndim == 1:
            return np.asarray(p[np.arange(len(p)), self.chosen])
        return np.asarray(np.where(self.predicted, p, 1 - p).prod(axis=1))


@dataclass(frozen=True)
class HeldOutAnswers:
    """What a rule answered for a sample of held-out documents, to compare new ones with."""

    chosen: Annotated[Sequence[int], Stored("chosen")]  # Documents by class.
    accuracy: Annotated[float, Stored("accuracy")]  # The mean of `probability_correct`.

    @classmethod
    def of(cls, rule: DecisionRule, scored: Scores) -> HeldOutAnswers:
        size = len(scored.scores)
        decided = rule.decide(scored.take(np.arange(0, size, math.ceil(size / _MAX_ANSWERS))))
        chosen = np.bincount(decided.chosen, minlength=decided.log_p.shape[1])
        return cls(chosen.tolist(), round(float(decided.probability_correct.mean()), 6))


@dataclass(frozen=True)
class DecisionRule:
    """A policy, with the calibration and the thresholds that were fitted for it."""

    policy: Annotated[DecisionPolicy, Stored("policy")]
    calibration: Annotated[Calibration | None, Stored("calibration")] = None
    thresholds: Annotated[Sequence[float], Stored("thresholds")] = ()
    """Log-odds: the minimum that meets `target_precision`, or if multi-label one per class."""
    held_out: Annotated[HeldOutAnswers | None, Stored("held_out")] = field(
        default=None, compare=False
    )
    precision_curve: Annotated[PrecisionCurve | None, Stored("precision_curve")] = field(
        default=None, compare=False
    )

    @classmethod
    def fit(
        cls, policy: DecisionPolicy, scored: Scores, truth: NDArray[Any], enough_data: bool
    ) -> DecisionRule:
        """Fit on out-of-fold scores. Without `enough_data`, the rule is left uncalibrated."""
        rule, (_, n_problems, n_answers) = cls(policy), scored.scores.shape
        truth = np.column_stack([truth])[:, :n_problems]  # A single label becomes one column.
        usable = rule._label_rule.has_evidence(scored)
        if policy.calibrate and enough_data and usable.sum() >= MIN_CALIBRATION_DOCS // 2:
            answers = np.where(truth < n_answers, truth, NO_LABEL)[usable]
            # A binary map corrects more but can move the argmax, which a plain policy must keep.
            binary = n_answers == 2 and not policy.is_argmax
            scores, length = scored.scores[usable], scored.length[usable]
            rule = cls(policy, Calibration.fit(scores, length, answers, binary))
        if policy.tunes_threshold:
            thresholds = rule._label_rule.tune(policy, rule.decide(scored), truth)
            rule = replace(rule, thresholds=thresholds)
        return replace(rule, held_out=HeldOutAnswers.of(rule, scored)) if len(truth) else rule

    def with_precision_curve(self, scored: Scores, truth: NDArray[Any]) -> DecisionRule:
        """Record what it takes to change `target_precision` later, from the rows of `fit`."""
        if self.policy.multilabel or not len(truth):
            return self
        outcomes = _confidence_and_correct(self.decide(scored), np.column_stack([truth]))
        return replace(self, precision_curve=PrecisionCurve.of(*outcomes))

    def decide(self, scored: Scores) -> Decisions:
        log_p = raw = scored.log_posterior
        if self.calibration:
            usable, log_p = self._label_rule.has_evidence(scored), raw.copy()
            log_p[usable] = self.calibration.apply(scored.scores[usable], scored.length[usable])
        return self._label_rule.predict(self, log_p, raw)

    def predict(self, scored: Scores) -> Any:
        """Return only the predictions, which a plain policy makes without calibrating."""
        if self.policy.is_argmax:
            return first_argmax(scored.scores[:, 0])
        return self.decide(scored).predicted

    @property
    def _label_rule(self) -> _LabelRule:
        return _MultiLabelRule() if self.policy.multilabel else _SingleLabelRule()

    def to_json(self) -> dict[str, Any]:
        saved = dict(to_stored(self))
        for optional in ("held_out", "precision_curve"):
            if not saved[optional]:
                del saved[optional]
        if not self.policy.class_shares:
            del saved["policy"]["class_shares"]
        return saved

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> DecisionRule:
        costs = from_stored(Costs, saved["policy"]["costs"])
        policy = from_stored(DecisionPolicy, saved["policy"], costs=costs)
        calibration = saved["calibration"] and from_stored(Calibration, saved["calibration"])
        held_out = from_stored(HeldOutAnswers, saved["held_out"]) if "held_out" in saved else None
        curve = saved.get("precision_curve")
        curve = from_stored(PrecisionCurve, curve) if curve else None
        return cls(policy, calibration, saved["thresholds"], held_out, curve)


def _confidence_and_correct(decided: Decisions, truth: Any) -> tuple[Floats, Bools]:
    """Return the log-odds of each single-label answer, and whether it is right."""
    confidence = log_odds(decided.log_p[np.arange(len(truth)), decided.chosen])
    return confidence, decided.chosen == truth[:, 0]


class _LabelRule(Protocol):
    """The steps that differ between single-label and multi-label classification."""

    def has_evidence(self, scored: Scores) -> Bools:
        """Return which (documents, problems) are to be calibrated."""

    def tune(self, policy: DecisionPolicy, decided: Decisions, truth: Any) -> list[float]:
        """Return thresholds, from decisions made without any and truth (documents, problems)."""

    def predict(self, rule: DecisionRule, log_p: Floats, raw: Floats) -> Decisions:
        """Decide from calibrated and raw log probabilities (documents, problems, answers)."""


class _SingleLabelRule:
    """Predict the class of highest probability or lowest expected cost, or reject the document."""

    def has_evidence(self, scored: Scores) -> Bools:
        return scored.length > 0  # A temperature would make a bare prior look like a sure answer.

    def tune(self, policy: DecisionPolicy, decided: Decisions, truth: Any) -> list[float]:
        assert policy.target_precision is not None
        confidence, correct = _confidence_and_correct(decided, truth)
        return [precision_threshold(confidence, correct, policy.target_precision)]

    def predict(self, rule: DecisionRule, log_p: Floats, raw: Floats) -> Decisions:
        policy, log_p, raw = rule.policy, log_p[:, 0], raw[:, 0]
        chosen = argmax = first_argmax(raw)
        if policy.prior_ratio:
            log_p = log_softmax(log_p + log(policy.prior_ratio))
        if not policy.is_argmax:
            chosen = first_argmax(log_p)
        rows, rejected = np.arange(len(raw)), np.zeros(len(raw), bool)
        if policy.uses_costs:
            risks = policy.costs.risks(np.exp(log_p))
            chosen = first_argmax(-risks)
            if policy.costs.reject_cost is not None:
                rejected |= risks.min(axis=1) > policy.costs.reject_cost
        if policy.min_probability is not None:
            rejected |= np.exp(log_p[rows, chosen]) < policy.min_probability
        if rule.thresholds:
            rejected |= log_odds(log_p[rows, chosen]) < rule.thresholds[0]
        return Decisions(np.where(rejected, NO_LABEL, chosen), argmax, chosen, log_p, raw)


class _MultiLabelRule:
    """Predict every label whose log-odds reach that label's threshold."""

    def has_evidence(self, scored: Scores) -> Bools:
        return np.ones(scored.length.shape, bool)  # Having none of a label's terms is evidence.

    def tune(self, policy: DecisionPolicy, decided: Decisions, truth: Any) -> list[float]:
        return f_beta_thresholds(log_odds(decided.log_p), truth, policy.beta)

    def predict(self, rule: DecisionRule, log_p: Floats, raw: Floats) -> Decisions:
        log_p, argmax = log_p[:, :, 1], first_argmax(raw) == 1
        predicted = log_odds(log_p) >= rule.thresholds if rule.thresholds else argmax
        return Decisions(predicted, argmax, log_p.argmax(axis=1), log_p, raw[:, :, 1])
