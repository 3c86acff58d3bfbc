"""Survey the corpus, refuse what cannot be learned from, and decide the folds."""

from functools import partial

import numpy as np
import pyarrow as pa

from textclf_spark.auditing.duplicates.grouping import group_near_duplicates
from textclf_spark.commands.job import Job
from textclf_spark.config.settings import for_multilabel
from textclf_spark.core.tables import table_of
from textclf_spark.corpus import label_counts, splits
from textclf_spark.corpus.documents import check_class_count
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.corpus.label_counts import LabelCounts
from textclf_spark.errors import InputError, listed
from textclf_spark.formats.cell_values import check_labels


def survey(job: Job) -> LabelCounts:
    """Documents by class, and by whatever must keep them together in folds."""
    if job.config.evaluate.group_near_duplicates:
        group_near_duplicates(job)
    settings, corpus = job.config.input, job.corpus
    if corpus.multilabel:
        job.reconfigure(for_multilabel(job.config))
    with job.step("survey", "Surveying the classes"):
        by_hash = partial(label_counts.by_hash, job.config.evaluate.seed)
        if settings.fold:
            found = corpus.survey(partial(label_counts.by_column, "fold"))
        elif settings.time:
            found = corpus.survey(partial(label_counts.by_time, corpus.time_edges()))
        else:
            found = corpus.survey(partial(by_hash, label_counts.BINS))
        _check(job, found)
        if "validation" in found.splits:
            return corpus.survey(partial(label_counts.by_column, "split"))
        if not (settings.fold or settings.time) and _bins_too_coarse(job, found):
            return corpus.survey(partial(by_hash, 2**62))
        return found


def _bins_too_coarse(job: Job, found: LabelCounts) -> bool:
    """With few texts or groups to a fold, two that share a bin by chance unbalance the folds."""
    few = min(50 * job.config.evaluate.folds, label_counts.BINS // 2, found.training_size)
    return len(found.keys) < few


def _check(job: Job, found: LabelCounts) -> None:
    job.facts |= {"documents": sum(found.splits.values()), "skipped": found.skipped}
    skipped = ", ".join(f"{count:,} {reason}" for reason, count in found.skipped.items())
    if not found.splits:
        raise InputError(f"The input has no usable row. Skipped: {skipped}.")
    if skipped:
        job.warn(f"Skipped rows: {skipped}.")
    if set(found.splits) == {"test"}:
        raise InputError("input.split marks every row as test, which leaves none to learn from.")
    if not found.labels:
        raise InputError("No document has a label.")
    check_class_count(set(found.labels), job.config.limits.classes)
    if not job.config.input.exact_labels:
        check_labels(found.labels)


def can_fold(job: Job, found: LabelCounts) -> bool:
    if "validation" in found.splits or job.config.input.fold:
        return len(found.keys) > 1
    return len(found.keys) * (1 - job.config.evaluate.holdout) > job.config.evaluate.folds


def plan_without_folds(job: Job, found: LabelCounts) -> FoldPlan:
    evaluate = job.config.evaluate
    if job.config.input.time and evaluate.holdout:
        return _recorded(job, splits.forward(found, 0, evaluate.holdout))
    return _recorded(job, splits.k_fold(found, 0, 1, evaluate.holdout, evaluate.seed))


def plan_folds(job: Job, found: LabelCounts) -> FoldPlan:
    settings, evaluate = job.config.input, job.config.evaluate
    unused: dict[str, object] = {"input.group": settings.group}
    unused["evaluate.group_near_duplicates"] = evaluate.group_near_duplicates
    if "validation" in found.splits:
        scheme, plan = "validation", splits.validation(found)
        unused |= {"input.fold": settings.fold, "evaluate.repeats": evaluate.repeats > 1}
    elif settings.fold:
        scheme, plan = "given", splits.given(found)
    elif settings.time:
        scheme, plan = "forward", splits.forward(found, evaluate.folds, evaluate.holdout)
    else:
        plan = splits.k_fold(
            found, evaluate.folds, evaluate.repeats, evaluate.holdout, evaluate.seed
        )
        scheme, unused = "stratified", {}
    for name in filter(unused.get, unused):
        job.warn(f"{name} has no say in the folds, which are {_SCHEMES[scheme]}.")
    job.facts["folds"] = {"scheme": scheme, "count": len(plan.of_split("cv"))}
    _warn_of_missing_classes(job, plan)
    return _recorded(job, splits.with_learning_curve(plan) if evaluate.learning_curve else plan)


_SCHEMES = {
    "validation": "the validation split",
    "given": "those of input.fold",
    "forward": "periods of input.time",
}


def require_two_classes(found: LabelCounts) -> None:
    labels = found.training["label"].unique().drop_null().to_pylist()
    if len(labels) < (1 if found.multilabel else 2):
        raise InputError(
            f"The training documents have only one class, {listed(labels) or 'no label'}. "
            "A classifier needs at least two: check input.label."
        )


def require_two_left(plan: FoldPlan) -> None:
    """A hold-out by time or by group can take whole classes."""
    if len(plan.classes) < (1 if plan.layout.multilabel else 2):
        raise InputError(
            f"evaluate.holdout leaves only one class to train on, "
            f"{listed(plan.classes) or 'no label'}. Lower it, or mark test rows in input.split."
        )


def _warn_of_missing_classes(job: Job, plan: FoldPlan) -> None:
    untrained, untested = np.zeros((2, len(plan.classes)), bool)
    for fold in plan.of_split("cv"):
        held = plan.layout.class_sizes([fold.held])
        untrained |= (plan.layout.class_sizes(fold.train) == 0) & (held > 0)
        untested |= held == 0
    classes = np.array(plan.classes, object)
    if untrained.any():
        job.warn(
            "Some folds hold out classes that they cannot train on: "
            f"{listed(classes[untrained], 8)}. Those documents count as errors."
        )
    if untested.any():
        job.warn(f"Some folds hold out no document of {listed(classes[untested], 8)}.")


def _recorded(job: Job, plan: FoldPlan) -> FoldPlan:
    job.facts |= {"training_documents": plan.size, "test_documents": plan.test_size}
    job.facts |= {"classes": len(plan.classes), "multilabel": plan.layout.multilabel}
    if unseen := plan.labels[len(plan.classes) :]:
        job.warn(
            f"Test documents have labels that training never saw: {listed(unseen, 8)}. "
            "They count as errors."
        )
    sizes = zip(plan.classes, plan.layout.class_sizes(plan.final.train), strict=True)
    types = {"label": pa.string(), "documents": pa.int64()}
    (job.results / "classes").write_table(table_of(list(sizes), types))
    return plan
