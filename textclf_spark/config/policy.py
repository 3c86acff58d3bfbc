"""Turn the [decision] section into a decision policy, once the classes are known."""

from dataclasses import replace

from textclf_spark.config.settings import Config
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.decision.rule import DecisionPolicy
from textclf_spark.decision.settings import refuse_for_multilabel, resolve_policy


def build_policy(config: Config, plan: FoldPlan) -> DecisionPolicy:
    """Return the policy for a plan's training documents, refusing settings that do not fit them."""
    if multilabel := plan.mode.multilabel:
        refuse_for_multilabel(config.decision, ["calibrate"], "tune those with evaluate.beta")
    class_shares = plan.layout.class_sizes(plan.final.train) / plan.size
    policy = resolve_policy(config.decision, plan.classes, class_shares)
    policy = replace(policy, beta=config.evaluate.beta)
    return replace(policy, multilabel=True, class_shares=()) if multilabel else policy
