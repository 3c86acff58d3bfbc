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
from textclf_spark.counting.count_files import Cells
from textclf_spark.drift import measures
from textclf_spark.engine.base import Engine
from textclf_spark.features.analyser import Analyser
from textclf_spark.retraining.intake import NewBatch
from textclf_spark.retraining.update import StoreUpdate
from textclf_spark.storage.location import Location

# A byte of stored counts takes as much merging as this many bytes of text, for one n-gram length.
_TEXT_BYTES_PER_BYTE = 6
LEARNED, HELD, STAYING, LEAVING = range(4)
"""The parts of the sum: two of the batch, and the earlier batches in and out of the new window."""


@dataclass(frozen=True)
class Sum:
    plan: FoldPlan
    """Its folds are the challenger, and then the final model."""
    buckets: TermBuckets
    batch: measures.Side
    history: measures.Side


def add_up(
    update: StoreUpdate, new: NewBatch, analyser: Analyser, staying: Sequence[str], min_df: int
) -> Sum:
    """Count the new batch, store its counts, and add those of the earlier batches."""
    context, earlier = update.context, update.state.current_version.batches
    name, task, halves = new
    own = {part: context.engine.scratch_folder() for part in halves.final.train}
    folder = update.new_counts_folder(name)
    with context.step("count", "Counting the batch's terms"):
        copies: dict[Location, Sequence[int]] = {place: [part] for part, place in own.items()}
        copies[update.change.store / folder] = halves.final.train
        term_counting.write_counts(task.corpus, halves, analyser, copies)
    update.record_counts(name, folder, analyser)

    parts = dict.fromkeys(earlier, LEAVING) | dict.fromkeys(staying, STAYING)
    plan = _plan(update, halves, parts)
    files = [(file, part) for part, place in own.items() for file in place.parquet_files()]
    files += [(file, part) for batch, part in parts.items() for file in update.count_files(batch)]
    labels = {
        label for batch in [name, *parts] for label in update.state.batches[batch].class_counts
    }
    cells = {part: _cells(plan, part, sorted(labels)) for part in range(LEAVING + 1)}
    # Every term of the batch is kept, however rare, since drift counts the unknown ones.
    weights = np.array([min_df, min_df, 1, 1], float)
    with context.step("add", "Adding the stored counts"):
        stored = [(file, cells[part]) for file, part in files]
        buckets = _merge_files(context.engine, stored, CountMerger(plan, weights, min_df))
    batch = _side(update, plan, [name], [LEARNED, HELD])
    return Sum(plan, buckets, batch, _side(update, plan, list(parts), [STAYING, LEAVING]))


def _merge_files(
    engine: Engine, files: Sequence[tuple[Location, Cells]], merger: CountMerger
) -> TermBuckets:
    work = [_TEXT_BYTES_PER_BYTE * file.info().size for file, _ in files]
    to_counts = partial(count_files.to_counts, merger.plan.layout.docs.size)
    rows = engine.read_files(files, work, count_files.read)
    return merger.run(rows, partial(map, to_counts), sum(work))


def _plan(update: StoreUpdate, halves: FoldPlan, parts: dict[str, int]) -> FoldPlan:
    staying = [update.state.batches[name] for name, part in parts.items() if part == STAYING]
    classes = tuple(
        sorted({*halves.classes, *(label for b in staying for label in b.class_counts)})
    )
    column = {label: i for i, label in enumerate(classes)}
    with_total = halves.mode.with_total
    docs = np.zeros((LEAVING + 1, len(with_total(range(len(classes)), -1))), np.int64)
    columns = with_total([column[label] for label in halves.classes], -1)
    docs[: len(halves.layout.docs), columns] = halves.layout.docs
    for batch in staying:
        columns = with_total([column[label] for label in batch.class_counts], -1)
        docs[STAYING, columns] += with_total(batch.class_counts.values(), batch.training_documents)
    folds = Fold("cv", 0, (LEARNED, STAYING), HELD), Fold("test", None, (*range(LEAVING),), TEST)
    layout = CellLayout(docs, len(classes), halves.mode)
    return replace(halves, classes=classes, labels=classes, layout=layout, folds=folds)


def _cells(plan: FoldPlan, part: int, labels: Sequence[str]) -> Cells:
    """No model reads LEAVING, so its labels, which may be gone, all share its first cell."""
    first, width = part * plan.layout.width, plan.layout.width
    own = plan.classes if part != LEAVING else ()
    cells: dict[str | None, int] = dict.fromkeys(labels, first)
    cells.update((label, first + i) for i, label in enumerate(own))
    return cells | {None: first + width - 1}


def _side(
    update: StoreUpdate, plan: FoldPlan, names: Sequence[str], parts: list[int]
) -> measures.Side:
    batches = [update.state.batches[name] for name in names]
    cells = plan.layout.by_cell(np.isin(range(LEAVING + 1), parts).astype(float))
    classes = sum((Counter(batch.class_counts) for batch in batches), Counter[str]())
    return measures.Side(sum(batch.training_documents for batch in batches), classes, cells)
