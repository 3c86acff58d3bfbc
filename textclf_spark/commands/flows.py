"""The two ways from a staged corpus to a model: through a contest, or straight."""

from textclf_spark.auditing import steps as auditing
from textclf_spark.commands import steps
from textclf_spark.commands.job import Job
from textclf_spark.config.policy import policy
from textclf_spark.corpus import steps as planning
from textclf_spark.corpus.label_counts import LabelCounts
from textclf_spark.decision.calibration import LEAST_DOCUMENTS
from textclf_spark.decision.rule import DecisionRule
from textclf_spark.evaluation import steps as evaluation
from textclf_spark.evaluation.fit_scheduling import check_grid
from textclf_spark.selection import steps as selecting


def survey_classes(this: Job) -> LabelCounts:
    found = planning.survey(this)
    planning.require_two_classes(found)
    return found


def contest(this: Job, found: LabelCounts, *, audit: bool, save: bool) -> None:
    plan = planning.plan_folds(this, found)
    planning.require_two_left(plan)
    decision = policy(this.config, plan)
    check_grid(this, plan)
    analysed = steps.analyse(this, plan, vectorising=True)
    buckets = steps.count(this, plan, analysed)
    selected = selecting.select(this, plan, buckets)
    learning = steps.vectorise(this, analysed, selected, saving=save)
    winner, rule = evaluation.evaluate(this, learning, decision)
    steps.record_winner(this, winner, rule)
    if audit:
        auditing.audit(this, plan, buckets, selected, winner)
    if save:
        steps.save_model(this, selected, winner, rule, learning.final(winner))


def train_only_candidate(this: Job, found: LabelCounts) -> None:
    """Folds are then needed only to calibrate, or to tune a threshold."""
    (candidate,), asked = this.grid, this.config.decision
    can_fold = planning.can_fold(this, found)
    tunes = asked.target_precision is not None or (found.multilabel and can_fold)
    folded = tunes or (asked.calibrate and found.training_size >= LEAST_DOCUMENTS and can_fold)
    plan = (planning.plan_folds if folded else planning.plan_without_folds)(this, found)
    planning.require_two_left(plan)
    rule = DecisionRule(policy(this.config, plan))
    check_grid(this, plan)
    vectorising = folded or candidate.needs_matrix
    analysed = steps.analyse(this, plan, vectorising=vectorising)
    selected, learned = selecting.select(this, plan, steps.count(this, plan, analysed)), None
    if vectorising:
        learning = steps.vectorise(this, analysed, selected, saving=True)
        if folded:
            blocks = learning.ready_for(dict.fromkeys(plan.first_repeat, (0,)))
            rule = evaluation.tune(this, blocks, [0], rule.policy)[0].final
        learned = learning.final(candidate)
    steps.record_winner(this, candidate, rule)
    steps.save_model(this, selected, candidate, rule, learned)
