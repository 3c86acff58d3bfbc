"""Add up the counts of stored batches and a new one. Drift and Naive Bayes both need the sum."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa

from textclf_spark.config import Config
from textclf_spark.corpus.documents import Corpus
from textclf_spark.corpus.fold_plan import TEST, Fold, FoldPlan
from textclf_spark.corpus.label_modes import label_mode
from textclf_spark.counting import term_counting
from textclf_spark.counting.buckets import CountMerger, TermBuckets
from textclf_spark.decision.rule import DecisionRule
from textclf_spark.drift import measures
from textclf_spark.features.analyser import Analyser
from textclf_spark.model.predictor import Predictor
from textclf_spark.retraining import count_arithmetic
from textclf_spark.retraining.count_arithmetic import Sizes
from textclf_spark.retraining.intake import NewBatch
from textclf_spark.retraining.update import (
    StoreUpdate,
    count_into,
    plan_as_one_part,
    without_topics,
)
from textclf_spark.selection.selected import SelectedTerms
from textclf_spark.selection.steps import select_terms
from textclf_spark.storage.location import Location

TRAINING, HELD_OUT, IN_WINDOW, SAMPLED, EXPIRED = _PARTS = range(5)
"""The parts: the new batch's two, the earlier documents in `retrain.window` but for a sample, that
sample, and the batches that leave the window."""
CHALLENGER = Fold("cv", 0, (TRAINING, IN_WINDOW, SAMPLED), HELD_OUT)
CHALLENGER_WITHOUT_SAMPLE = Fold("cv", 1, (TRAINING, IN_WINDOW), SAMPLED)
HISTORY_WITHOUT_SAMPLE = Fold("cv", 2, (IN_WINDOW,), SAMPLED)
FINAL = Fold("test", None, (TRAINING, HELD_OUT, IN_WINDOW, SAMPLED), TEST)


@dataclass(frozen=True)
class SummedCounts:
    plan: FoldPlan
    buckets: TermBuckets
    batch: measures.DocumentSet
    history: measures.DocumentSet

    def select(
        self, update: StoreUpdate, current: Predictor, config: Config, folds: Sequence[Fold]
    ) -> SelectedTerms:
        """Select terms as the current model's candidate does, for each of `folds`."""
        plan, no_rows = (
            replace(self.plan, folds=tuple(folds)),
            update.context.engine.checkpoint_of([]),
        )
        corpus = Corpus(no_rows, pa.schema([]), plan.mode)  # Counts suffice for this selection.
        counted = term_counting.CountedCorpus(corpus, plan, current.analyser, self.buckets)
        return select_terms(update.context, counted, [current.candidate.selection], config)


def fit_fold(
    selected: SelectedTerms, fold: Fold, current: Predictor, rule: DecisionRule
) -> Predictor:
    """Fit the current model's candidate on one fold's training parts."""
    folds = selected.plan.folds[: selected.plan.folds.index(fold) + 1]  # The last one is fitted.
    up_to_fold = replace(selected, plan=replace(selected.plan, folds=folds))
    fitted = Predictor.fit(up_to_fold, current.candidate, rule, current.analyser)
    return replace(fitted, analyser=current.analyser)


def sum_counts(
    update: StoreUpdate,
    current: Predictor,
    in_window: Sequence[str],
    new: NewBatch | None = None,
    sample: pa.Table | None = None,
) -> SummedCounts:
    """Sum the counts by the current model's analyser. Those of `new` are made, and stored.

    `sample` holds training rows of the batches `in_window`, which get a part of their own.
    """
    context, analyser = update.context, without_topics(current.analyser)
    earlier = [name for name in update.state.current_version.batches if new and name != new.name]
    parts = dict.fromkeys(earlier, EXPIRED) | dict.fromkeys(in_window, IN_WINDOW)
    update.recount(list(parts), analyser)
    folders = _count_new_batch(update, new, analyser) if new else {}
    sampled = Sizes(0, {})
    if sample is not None:
        corpus, folders[SAMPLED] = update.corpus_of(sample), context.engine.scratch_folder()
        with context.step("gate", "Counting a sample of earlier documents"):
            count_into(folders[SAMPLED], corpus, analyser)
            sampled = Sizes.of(plan_as_one_part(corpus))
    files = [(file, part) for part, path in folders.items() for file in path.parquet_files()]
    files += [(file, part) for batch, part in parts.items() for file in update.count_files(batch)]

    sizes = [Sizes.of(new and new.gate_plan, [part]) for part in (TRAINING, HELD_OUT)]
    sizes += [batch_sizes(update, in_window).plus(sampled, -1), sampled, Sizes(0, {})]
    plan = count_arithmetic.plan_of_parts(sizes, label_mode(update.state.multilabel), [FINAL])
    min_df = update.state.current_version.params.get("min_df", 1)
    # These weights keep every term of the batch, however rare: drift counts the unknown ones.
    merger = CountMerger(plan, np.array([min_df, min_df, 1, 0, 1], float), min_df)
    with context.step("add", "Adding the stored counts"):
        buckets = count_arithmetic.add_files(context.engine, files, update.labels([*parts]), merger)
    if sample is not None:
        buckets = count_arithmetic.subtract(buckets, plan.layout, SAMPLED, IN_WINDOW)
    batch = _document_set(plan, sizes[TRAINING].plus(sizes[HELD_OUT]), [TRAINING, HELD_OUT])
    history = _document_set(plan, batch_sizes(update, [*parts]), [IN_WINDOW, SAMPLED, EXPIRED])
    return SummedCounts(plan, buckets, batch, history)


def batch_sizes(update: StoreUpdate, names: Sequence[str]) -> Sizes:
    """Return the sizes of some stored batches together."""
    batches = (update.state.batches[name] for name in names)
    sizes = (Sizes(batch.training_documents, batch.class_counts) for batch in batches)
    return reduce(Sizes.plus, sizes, Sizes(0, {}))


def _count_new_batch(update: StoreUpdate, new: NewBatch, analyser: Analyser) -> dict[int, Location]:
    """Store the batch's counts. Return a scratch folder with the counts of each of its parts."""
    context, (name, task, gate_plan) = update.context, new
    scratch = {part: context.engine.scratch_folder() for part in gate_plan.final.train}
    folder = update.new_folder("counts", name)
    with context.step("count", "Counting the batch's terms"):
        copies: dict[Location, Sequence[int]] = {path: [part] for part, path in scratch.items()}
        copies[update.change.store / folder] = gate_plan.final.train
        term_counting.write_counts(task.corpus, gate_plan, analyser, copies)
    update.record_counts(name, folder, analyser)
    return scratch


def _document_set(plan: FoldPlan, sizes: Sizes, parts: list[int]) -> measures.DocumentSet:
    cells = plan.layout.cell_weights(np.isin(_PARTS, parts).astype(float))
    return measures.DocumentSet(sizes.documents, sizes.classes, cells)
