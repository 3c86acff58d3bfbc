"""Count a new batch, and add the stored counts to it. Drift and Naive Bayes both need the sum."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from textclf_spark.corpus.cell_layout import CellLayout
from textclf_spark.corpus.fold_plan import TEST, Fold, FoldPlan
from textclf_spark.counting import count_files, term_counting
from textclf_spark.counting.buckets import CountMerger, TermBuckets
from textclf_spark.counting.count_files import CellOfLabel
from textclf_spark.drift import measures
from textclf_spark.engine.base import Engine
from textclf_spark.features.analyser import Analyser
from textclf_spark.retraining.intake import NewBatch
from textclf_spark.retraining.update import StoreUpdate
from textclf_spark.storage.location import Location

# A byte of stored counts takes as much merging as this many bytes of text, for one n-gram length.
_TEXT_BYTES_PER_BYTE = 6
TRAINING, HELD_OUT, IN_WINDOW, EXPIRED = range(4)
"""The parts: the new batch's two, then earlier batches that stay in or leave `retrain.window`."""


@dataclass(frozen=True)
class SummedCounts:
    plan: FoldPlan  # Its two folds train the challenger and the final model.
    buckets: TermBuckets
    batch: measures.DocumentSet
    history: measures.DocumentSet


def sum_counts(
    update: StoreUpdate, new: NewBatch, analyser: Analyser, in_window: Sequence[str], min_df: int
) -> SummedCounts:
    """Count the new batch, store its counts, and add those of the earlier batches."""
    context, earlier = update.context, update.state.current_version.batches
    name, task, gate_plan = new
    scratch = {part: context.engine.scratch_folder() for part in gate_plan.final.train}
    folder = update.new_counts_folder(name)
    with context.step("count", "Counting the batch's terms"):
        copies: dict[Location, Sequence[int]] = {path: [part] for part, path in scratch.items()}
        copies[update.change.store / folder] = gate_plan.final.train
        term_counting.write_counts(task.corpus, gate_plan, analyser, copies)
    update.record_counts(name, folder, analyser)

    parts = dict.fromkeys(earlier, EXPIRED) | dict.fromkeys(in_window, IN_WINDOW)
    plan = _summed_plan(update, gate_plan, parts)
    files = [(file, part) for part, path in scratch.items() for file in path.parquet_files()]
    files += [(file, part) for batch, part in parts.items() for file in update.count_files(batch)]
    labels = sorted(update.labels([name, *parts]))
    cells = {part: _cell_of_label(plan, part, labels) for part in range(EXPIRED + 1)}
    # These weights keep every term of the batch, however rare: drift counts the unknown ones.
    weights = np.array([min_df, min_df, 1, 1], float)
    with context.step("add", "Adding the stored counts"):
        stored = [(file, cells[part]) for file, part in files]
        buckets = _merge_files(context.engine, stored, CountMerger(plan, weights, min_df))
    history = _document_set(update, plan, list(parts), [IN_WINDOW, EXPIRED])
    batch = _document_set(update, plan, [name], [TRAINING, HELD_OUT])
    return SummedCounts(plan, buckets, batch, history)


def _merge_files(
    engine: Engine, files: Sequence[tuple[Location, CellOfLabel]], merger: CountMerger
) -> TermBuckets:
    work = [_TEXT_BYTES_PER_BYTE * file.info().size for file, _ in files]
    to_counts = partial(count_files.to_counts, merger.plan.layout.docs.size)
    rows = engine.read_files(files, work, count_files.read)
    return merger.run(rows, partial(map, to_counts), sum(work))


def _summed_plan(update: StoreUpdate, gate_plan: FoldPlan, parts: dict[str, int]) -> FoldPlan:
    """Return the plan of the four parts, with document counts taken from the store's state."""
    in_window = [name for name, part in parts.items() if part == IN_WINDOW]
    classes = tuple(sorted({*gate_plan.classes, *update.labels(in_window)}))
    column = {label: i for i, label in enumerate(classes)}
    with_total = gate_plan.mode.with_total
    docs = np.zeros((EXPIRED + 1, len(with_total(range(len(classes)), -1))), np.int64)
    columns = with_total([column[label] for label in gate_plan.classes], -1)
    docs[: len(gate_plan.layout.docs), columns] = gate_plan.layout.docs
    for batch in (update.state.batches[name] for name in in_window):
        columns = with_total([column[label] for label in batch.class_counts], -1)
        docs[IN_WINDOW, columns] += with_total(
            batch.class_counts.values(), batch.training_documents
        )
    challenger = Fold("cv", 0, (TRAINING, IN_WINDOW), HELD_OUT)
    folds = challenger, Fold("test", None, (TRAINING, HELD_OUT, IN_WINDOW), TEST)
    layout = CellLayout(docs, len(classes), gate_plan.mode)
    return replace(gate_plan, classes=classes, labels=classes, layout=layout, folds=folds)


def _cell_of_label(plan: FoldPlan, part: int, labels: Sequence[str]) -> CellOfLabel:
    """Map labels to a part's cells. No model reads EXPIRED, so its labels share one cell."""
    first, width = part * plan.layout.width, plan.layout.width
    classes = plan.classes if part != EXPIRED else ()
    cells: dict[str | None, int] = dict.fromkeys(labels, first)
    cells.update((label, first + i) for i, label in enumerate(classes))
    return cells | {None: first + width - 1}


def _document_set(
    update: StoreUpdate, plan: FoldPlan, names: Sequence[str], parts: list[int]
) -> measures.DocumentSet:
    batches = [update.state.batches[name] for name in names]
    cells = plan.layout.cell_weights(np.isin(range(EXPIRED + 1), parts).astype(float))
    classes = sum((Counter(batch.class_counts) for batch in batches), Counter[str]())
    return measures.DocumentSet(sum(batch.training_documents for batch in batches), classes, cells)
