"""The [decision] section, once the classes are known."""

from collections.abc import Mapping

import numpy as np

from textclf_spark.config.sections import Decision
from textclf_spark.config.settings import Config
from textclf_spark.core.arrays import Floats
from textclf_spark.core.values import tidy
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.decision.costs import Costs
from textclf_spark.decision.rule import DecisionPolicy
from textclf_spark.errors import InputError, listed


def policy(config: Config, plan: FoldPlan) -> DecisionPolicy:
    decision, multilabel = config.decision, plan.layout.multilabel
    asked = [name for name, value in decision if value != getattr(Decision(), name)]
    if multilabel and (unfit := [name for name in asked if name != "calibrate"]):
        raise InputError(
            f"decision.{unfit[0]} needs one label per document. In a multi-label task each class "
            "has a threshold of its own: steer those with evaluate.beta."
        )
    shares = plan.layout.class_sizes(plan.final.train) / plan.size

    def position(setting: str, label: str) -> int:
        if (clean := tidy(label) or "") not in plan.classes:
            raise InputError(
                f"decision.{setting} names {listed([label])}, which no training document has. "
                f"The classes are {listed(plan.classes)}."
            )
        return plan.classes.index(clean)

    def by_class(setting: str, given: object, others: float) -> Floats:
        values = np.full(len(shares), others)
        for label, value in given.items() if isinstance(given, Mapping) else ():
            values[position(setting, label)] = value
        return values

    weights = by_class("class_weights", decision.class_weights, 1.0)
    if decision.class_weights == "balanced":
        weights = 1 / (len(shares) * shares)
    priors = by_class("priors", decision.priors, 0.0 if isinstance(decision.priors, dict) else 1.0)
    if lacking := [label for label, prior in zip(plan.classes, priors, strict=True) if not prior]:
        raise InputError(f"decision.priors needs every class. It lacks {listed(lacking)}.")
    given = [
        (position("costs", true), position("costs", predicted), cost)
        for true, row in decision.costs.items()
        for predicted, cost in row.items()
    ]
    return DecisionPolicy(
        Costs(weights.tolist(), given, decision.reject_cost),
        multilabel,
        decision.calibrate,
        () if decision.priors == "learned" else (priors / priors.sum() / shares).tolist(),
        decision.min_probability,
        decision.target_precision,
        config.evaluate.beta,
        decision.class_weights not in ("equal", {}),
    )
