"""Turn the [decision] section into a decision policy, once the classes are known."""

from collections.abc import Mapping

import numpy as np

from textclf_spark.config.sections import Decision
from textclf_spark.config.settings import Config
from textclf_spark.core.arrays import Floats
from textclf_spark.core.values import clean_label
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.decision.costs import Costs
from textclf_spark.decision.rule import DecisionPolicy
from textclf_spark.errors import InputError, listed


def build_policy(config: Config, plan: FoldPlan) -> DecisionPolicy:
    """Resolve the labels in [decision] to class indices, refusing any that training lacks."""
    decision, multilabel = config.decision, plan.mode.multilabel
    changed = [name for name, value in decision if value != getattr(Decision(), name)]
    if multilabel and (invalid := [name for name in changed if name != "calibrate"]):
        raise InputError(
            f"decision.{invalid[0]} needs one label per document. In a multi-label task each class "
            "has a separate threshold: tune those with evaluate.beta."
        )
    class_shares = plan.layout.class_sizes(plan.final.train) / plan.size

    def class_index(setting: str, label: str) -> int:
        if (tidied := clean_label(label) or "") not in plan.classes:
            raise InputError(
                f"decision.{setting} names {listed([label])}, which no training document has. "
                f"The classes are {listed(plan.classes)}."
            )
        return plan.classes.index(tidied)

    def per_class(setting: str, by_label: object, default: float) -> Floats:
        values = np.full(len(class_shares), default)
        for label, value in by_label.items() if isinstance(by_label, Mapping) else ():
            values[class_index(setting, label)] = value
        return values

    weights = per_class("class_weights", decision.class_weights, 1.0)
    if decision.class_weights == "balanced":
        weights = 1 / (len(class_shares) * class_shares)
    priors = per_class("priors", decision.priors, 0.0 if isinstance(decision.priors, dict) else 1.0)
    if missing := [label for label, prior in zip(plan.classes, priors, strict=True) if not prior]:
        raise InputError(f"decision.priors needs every class. It lacks {listed(missing)}.")
    costs = [
        (class_index("costs", true), class_index("costs", predicted), cost)
        for true, row in decision.costs.items()
        for predicted, cost in row.items()
    ]
    return DecisionPolicy(
        Costs(weights.tolist(), costs, decision.reject_cost),
        multilabel,
        decision.calibrate,
        () if decision.priors == "learned" else (priors / priors.sum() / class_shares).tolist(),
        decision.min_probability,
        decision.target_precision,
        config.evaluate.beta,
        decision.class_weights not in ("equal", {}),
    )
