"""Count the labels, refuse what cannot be learned from, and plan the folds."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from textclf_spark.context import RunContext
from textclf_spark.corpus import label_counts, splits
from textclf_spark.corpus.documents import Corpus, check_class_count
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.corpus.label_counts import LabelCounts
from textclf_spark.corpus.label_warnings import describe_odd_labels
from textclf_spark.corpus.unlabelled import NO_LABEL
from textclf_spark.errors import InputError, listed
from textclf_spark.formats.cell_values import check_labels

if TYPE_CHECKING:
    from textclf_spark.config import Config

_FOLD_SOURCES = {
    "validation": "the validation split",
    "given": "those of input.fold",
    "forward": "periods of input.time",
}


def count_labels(context: RunContext, corpus: Corpus, config: Config) -> LabelCounts:
    """Count documents by class, and by the key that must keep them together in a fold."""
    with context.step("survey", "Counting the classes"):
        by_hash = partial(label_counts.hash_key, config.evaluate.seed)
        if config.input.fold:
            counts = label_counts.count_by(corpus, partial(label_counts.column_key, "fold"))
        elif config.input.time:
            by_time = partial(label_counts.time_key, label_counts.time_edges(corpus))
            counts = label_counts.count_by(corpus, by_time)
        else:
            counts = label_counts.count_by(corpus, partial(by_hash, label_counts.BINS))
        _check_labels(context, counts, config)
        if "validation" in counts.splits:
            return label_counts.count_by(corpus, partial(label_counts.column_key, "split"))
        # In a small corpus, hash collisions unbalance the folds, so each group gets its own key.
        min_keys = min(50 * config.evaluate.folds, label_counts.BINS // 2, counts.training_size)
        if not (config.input.fold or config.input.time) and len(counts.keys) < min_keys:
            return label_counts.count_by(corpus, partial(by_hash, 2**62))
        return counts


def _check_labels(context: RunContext, counts: LabelCounts, config: Config) -> None:
    skipped = {reason: f"{count:,} {reason}" for reason, count in counts.skipped.items()}
    if not counts.splits:
        raise InputError(f"The input has no usable row. Skipped: {', '.join(skipped.values())}.")
    if config.model.unlabelled:  # A later step says how many of those rows cannot be used.
        skipped.pop(NO_LABEL, None)
    if skipped:
        context.log.warn(f"Skipped rows: {', '.join(skipped.values())}.")
    if set(counts.splits) == {"test"}:
        raise InputError("input.split marks every row as test, which leaves none to learn from.")
    if not counts.labels:
        raise InputError("No document has a label.")
    check_class_count(set(counts.labels), config.limits.classes)
    if not config.input.exact_labels:
        check_labels(counts.labels)
    n_documents = None if counts.mode.multilabel else sum(counts.splits.values())
    if warning := describe_odd_labels(counts.labels, n_documents):
        context.log.warn(warning)


def can_make_folds(counts: LabelCounts, config: Config) -> bool:
    """Return whether there are enough distinct documents or groups for cross-validation."""
    if "validation" in counts.splits or config.input.fold:
        return len(counts.keys) > 1
    return len(counts.keys) * (1 - config.evaluate.holdout) > config.evaluate.folds


def plan_without_folds(context: RunContext, counts: LabelCounts, config: Config) -> FoldPlan:
    """Plan only the split between training and test documents, and write `classes`."""
    holdout = config.evaluate.holdout
    if config.input.time and holdout:
        return _write_classes(context, splits.forward(counts, 0, holdout))
    return _write_classes(context, splits.k_fold(counts, 0, 1, holdout, config.evaluate.seed))


def plan_folds(context: RunContext, counts: LabelCounts, config: Config) -> FoldPlan:
    """Plan the folds by the scheme that the input and settings call for, and write `classes`."""
    evaluate = config.evaluate
    ignored: dict[str, object] = {"input.group": config.input.group}
    ignored["evaluate.group_near_duplicates"] = evaluate.group_near_duplicates
    if "validation" in counts.splits:
        scheme, plan = "validation", splits.validation(counts)
        ignored |= {"input.fold": config.input.fold, "evaluate.repeats": evaluate.repeats > 1}
    elif config.input.fold:
        scheme, plan = "given", splits.predefined(counts)
    elif config.input.time:
        scheme, plan = "forward", splits.forward(counts, evaluate.folds, evaluate.holdout)
    else:
        scheme, ignored = "stratified", {}
        plan = splits.k_fold(
            counts, evaluate.folds, evaluate.repeats, evaluate.holdout, evaluate.seed
        )
    for name in filter(ignored.get, ignored):
        context.log.warn(f"{name} has no say in the folds, which are {_FOLD_SOURCES[scheme]}.")
    _warn_of_missing_classes(context, plan)
    if evaluate.learning_curve:
        plan = splits.with_learning_curve(plan)
    return _write_classes(context, replace(plan, scheme=scheme))


def require_two_classes(counts: LabelCounts) -> None:
    labels = counts.training["label"].unique().drop_null().to_pylist()
    if len(labels) < counts.mode.min_classes:
        raise InputError(
            f"The training documents have only one class, {listed(labels) or 'no label'}. "
            "A classifier needs at least two: check input.label."
        )


def require_two_classes_after_holdout(plan: FoldPlan) -> None:
    """Refuse a hold-out, by time or by group, that has taken all classes but one."""
    if len(plan.classes) < plan.mode.min_classes:
        raise InputError(
            f"evaluate.holdout leaves only one class to train on, "
            f"{listed(plan.classes) or 'no label'}. Lower it, or mark test rows in input.split."
        )


def _warn_of_missing_classes(context: RunContext, plan: FoldPlan) -> None:
    untrained, untested = np.zeros((2, len(plan.classes)), bool)
    for fold in plan.folds_of_split("cv"):
        held_out = plan.layout.class_sizes([fold.held_out])
        untrained |= (plan.layout.class_sizes(fold.train) == 0) & (held_out > 0)
        untested |= held_out == 0
    classes = np.array(plan.classes, object)
    if untrained.any():
        context.log.warn(
            "Some folds hold out classes that they cannot train on: "
            f"{listed(classes[untrained], 8)}. Those documents count as errors."
        )
    if untested.any():
        context.log.warn(f"Some folds hold out no document of {listed(classes[untested], 8)}.")


def _write_classes(context: RunContext, plan: FoldPlan) -> FoldPlan:
    """Write the table `classes`, warn of labels that training lacks, and return `plan`."""
    if unseen := plan.labels[len(plan.classes) :]:
        context.log.warn(
            f"Test documents have labels that training never saw: {listed(unseen, 8)}. "
            "They count as errors."
        )
    (context.results / "classes").write_table(plan.class_table())
    return plan
