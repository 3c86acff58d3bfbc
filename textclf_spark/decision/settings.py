"""Turn the [decision] section into a policy, and lay it over a trained model's rule."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from textclf_spark.core.arrays import Floats
from textclf_spark.core.values import clean_label
from textclf_spark.decision.costs import Costs
from textclf_spark.decision.rule import DecisionPolicy, DecisionRule
from textclf_spark.decision.thresholds import REJECT_ALL
from textclf_spark.errors import InputError, listed

if TYPE_CHECKING:
    from textclf_spark.config.sections import Decision

Warn = Callable[[str], None]


def refuse_for_multilabel(decision: Decision, allowed: Collection[str], remedy: str) -> None:
    defaults = type(decision)()
    for name, value in decision:
        if name not in allowed and value != getattr(defaults, name):
            raise InputError(
                f"decision.{name} needs one label per document. In a multi-label task each class "
                f"has a separate threshold: {remedy}."
            )


def resolve_policy(
    decision: Decision, classes: Sequence[str], class_shares: Floats
) -> DecisionPolicy:
    """Resolve the labels in [decision] to class indices, refusing any that training lacks."""

    def class_index(setting: str, label: str) -> int:
        if (tidied := clean_label(label) or "") not in classes:
            raise InputError(
                f"decision.{setting} names {listed([label])}, which no training document has. "
                f"The classes are {listed(classes)}."
            )
        return classes.index(tidied)

    def per_class(setting: str, by_label: object, default: float) -> Floats:
        values = np.full(len(class_shares), default)
        for label, value in by_label.items() if isinstance(by_label, Mapping) else ():
            values[class_index(setting, label)] = value
        return values

    weights = per_class("class_weights", decision.class_weights, 1.0)
    if decision.class_weights == "balanced":
        weights = 1 / (len(class_shares) * class_shares)
    priors = per_class("priors", decision.priors, 0.0 if isinstance(decision.priors, dict) else 1.0)
    if missing := [label for label, prior in zip(classes, priors, strict=True) if not prior]:
        raise InputError(f"decision.priors needs every class. It lacks {listed(missing)}.")
    costs = [
        (class_index("costs", true), class_index("costs", predicted), cost)
        for true, row in decision.costs.items()
        for predicted, cost in row.items()
    ]
    learned = decision.priors == "learned"
    return DecisionPolicy(
        Costs(weights.tolist(), costs, decision.reject_cost),
        calibrate=decision.calibrate,
        prior_ratio=() if learned else (priors / priors.sum() / class_shares).tolist(),
        min_probability=decision.min_probability,
        target_precision=decision.target_precision,
        has_class_weights=decision.class_weights not in ("equal", {}),
        class_shares=class_shares.tolist(),
    )


def override_rule(
    rule: DecisionRule, decision: Decision, classes: Sequence[str], warn: Warn
) -> DecisionRule:
    """Replace those of a trained rule's settings that `decision` gives. Calibration stays."""
    given, old = decision.model_fields_set, rule.policy
    if "calibrate" in given and decision.calibrate != old.calibrate:
        warn("decision.calibrate has no effect here: the model keeps its own calibration.")
    if not given - {"calibrate"}:
        return rule
    if old.multilabel:
        return _override_label_thresholds(rule, decision, len(classes), warn)
    policy = _override_policy(old, decision, classes, warn)
    if policy.uses_probabilities and not rule.calibration:
        warn(
            "The model is not calibrated, so the costs, priors and min_probability of [decision] "
            "act on its raw scores, and do not mean what they say."
        )
    if not _ranks_alike(old, policy):
        if policy.target_precision is not None:
            raise InputError(
                "decision.target_precision rests on held-out answers under the costs, class "
                "weights and priors of training, and these differ. Train with the new ones, or "
                'set decision.target_precision = "" and use decision.min_probability.'
            )
        return replace(rule, policy=policy, thresholds=(), precision_curve=None)
    if policy.target_precision == old.target_precision:
        return replace(rule, policy=policy)
    return replace(rule, policy=policy, thresholds=_thresholds(rule, policy.target_precision, warn))


def _override_label_thresholds(
    rule: DecisionRule, decision: Decision, n_classes: int, warn: Warn
) -> DecisionRule:
    remedy = "decision.min_probability puts one in place of them all"
    refuse_for_multilabel(decision, ("calibrate", "min_probability"), remedy)
    if (p := decision.min_probability) is None:
        return rule
    if not rule.calibration:
        warn("The model is not calibrated, so decision.min_probability acts on its raw scores.")
    return replace(rule, thresholds=[float(np.log(p / (1 - p)))] * n_classes)


def _override_policy(
    old: DecisionPolicy, decision: Decision, classes: Sequence[str], warn: Warn
) -> DecisionPolicy:
    given = decision.model_fields_set
    if not old.class_shares:
        given = given - _settings_that_need_shares(old, decision, warn)
    new = resolve_policy(decision, classes, np.array(old.class_shares or [1.0] * len(classes)))

    def source(setting: str) -> DecisionPolicy:
        return new if setting in given else old

    costs = Costs(
        source("class_weights").costs.class_weights,
        source("costs").costs.overrides,
        source("reject_cost").costs.reject_cost,
    )
    return replace(
        old,
        costs=costs,
        prior_ratio=source("priors").prior_ratio,
        min_probability=source("min_probability").min_probability,
        target_precision=source("target_precision").target_precision,
        has_class_weights=source("class_weights").has_class_weights,
    )


def _settings_that_need_shares(old: DecisionPolicy, decision: Decision, warn: Warn) -> set[str]:
    """Return the settings that a model of release 0.1.0 keeps as trained, or refuse them.

    A job that gives `predict` the file of settings that it trained with must go on working.
    """
    was_trained_with = {}
    if decision.priors != "learned":
        was_trained_with["priors"] = bool(old.prior_ratio)
    if decision.class_weights == "balanced":
        was_trained_with["class_weights"] = old.has_class_weights
    for name, was_trained in was_trained_with.items():
        cause = (
            f"decision.{name} needs the classes' shares of the training documents, which a model "
            "of release 0.1.0 does not record."
        )
        if not was_trained:
            raise InputError(
                f"{cause} Train it again, add a batch to its store, or give "
                "decision.class_weights as a table."
            )
        warn(f"{cause} It keeps the {name} that it was trained with.")
    return set(was_trained_with)


def _ranks_alike(old: DecisionPolicy, new: DecisionPolicy) -> bool:
    """Return whether two policies choose the same classes, with the same probabilities."""

    def numbers(policy: DecisionPolicy) -> list[float]:
        weights = policy.costs.class_weights
        overrides = [number for entry in sorted(policy.costs.overrides) for number in entry]
        return [*weights, *(policy.prior_ratio or [1.0] * len(weights)), *overrides]

    before, after = numbers(old), numbers(new)
    return len(before) == len(after) and np.allclose(before, after, rtol=1e-9, atol=0)


def _thresholds(rule: DecisionRule, target: float | None, warn: Warn) -> list[float]:
    if target is None:
        return []
    if not (curve := rule.precision_curve):
        raise InputError(
            "decision.target_precision needs a record of held-out answers, and this model has "
            "none: it is of release 0.1.0, or it was not calibrated, or its costs or priors were "
            "changed. Train it again with that setting, or use decision.min_probability."
        )
    if (threshold := curve.threshold(target)) == REJECT_ALL:
        warn(
            f"No threshold reaches decision.target_precision = {target} with 95% confidence, so "
            "every document is rejected. The most that this model reaches is "
            f"{np.floor(1000 * curve.highest_target) / 1000}."
        )
    return [threshold]
