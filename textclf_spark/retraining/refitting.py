"""Fit the model again after stored batches were revised, with no new documents to test it on."""

from collections.abc import Sequence

from textclf_spark.commands.manifest import DocumentCounts, StepResults
from textclf_spark.config import Config
from textclf_spark.config.policy import build_policy
from textclf_spark.corpus.label_modes import label_mode
from textclf_spark.errors import InputError
from textclf_spark.model.steps import save_model
from textclf_spark.retraining import earlier_documents, rebuilding, recalibration
from textclf_spark.retraining import summed_counts as summed
from textclf_spark.retraining.gate import Baseline
from textclf_spark.retraining.rebuilding import NewModel
from textclf_spark.retraining.update import StoreUpdate
from textclf_spark.storage import digests


def require_classes(update: StoreUpdate, window: Sequence[str], change: str) -> None:
    """Refuse a change that leaves nothing to learn. `change` completes "After ..."."""
    if len(update.labels(window)) < label_mode(update.state.multilabel).min_classes:
        raise InputError(
            f"After {change} the store would have too few classes for a model. "
            "Add another batch first, or delete the store."
        )


def refit(update: StoreUpdate, baseline: Baseline, config: Config, window: list[str]) -> NewModel:
    """Save the current candidate's model for `window`: from the stored counts, if they suffice."""
    context, current = update.context, baseline.predictor
    if not rebuilding.counts_suffice(current, config):
        return rebuilding.rebuild(update, config, update.read_rows(window))
    sums = summed.sum_counts(update, current, window)
    plan, selected = sums.plan, sums.select(update, current, config, [summed.FINAL])
    rule = recalibration.carry_over_rule(current, build_policy(config, plan), plan.classes)
    trained = save_model(context, selected, current.candidate, rule, current.analyser)
    (context.results / "classes").write_table(plan.class_table())
    size = sum(update.state.batches[name].documents for name in window)
    documents = DocumentCounts(size, {}, None, plan.mode.multilabel)
    results = StepResults(config, documents, plan, trained=trained, from_stored_counts=True)
    errors = {label: counts for label, counts in baseline.errors.items() if label in plan.classes}
    return NewModel(update.load_model(context.results), errors, baseline.low_margin, results)


def carry_over_held_out(update: StoreUpdate, baseline: Baseline, model: NewModel) -> None:
    """Give a refitted model's version the tables of held-out documents that the last one had."""
    for name in (recalibration.HELD_OUT_SCORES, earlier_documents.RECORD):
        if (baseline.folder / name).exists():
            table = digests.read_checked_table(baseline.folder / name)
            if name == recalibration.HELD_OUT_SCORES:
                old, new = baseline.predictor.classes, model.predictor.classes
                table = recalibration.realign_scores(table, old, new)
            digests.write_checked_table(table, update.context.results / name)
