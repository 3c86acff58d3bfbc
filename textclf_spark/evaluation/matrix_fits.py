"""Fit the classifiers that need the matrix, and write their held-out scores into the blocks.

Every later pass reads those scores, so that a fit and its scoring are paid for once.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import chain, repeat
from typing import Any

import numpy as np
import pyarrow as pa

from textclf_spark.classifiers.training import Step, StepSums, TrainingBatch, TrainingSet
from textclf_spark.core import packing
from textclf_spark.core.arrays import Bools, Floats
from textclf_spark.corpus.fold_plan import Fold
from textclf_spark.engine import ipc
from textclf_spark.engine.base import Engine
from textclf_spark.engine.checkpoint_files import CheckpointReader
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.evaluation.blocks import ScoringSpec, chunk_blocks, to_matrix
from textclf_spark.evaluation.held_out import scores_column
from textclf_spark.model.classifier import MatrixClassifier
from textclf_spark.model.embedding import classifier_type
from textclf_spark.model.fitting import DocsAndCounts, FoldFit
from textclf_spark.model.special_fits import make_fold_fit
from textclf_spark.selection.selected import SelectedTerms

Fit = tuple[Fold, int]  # A fold, and a candidate's position in the grid.


@dataclass(frozen=True)
class MatrixFitter:
    """The fits so far, and what a task needs to add to them or to score with them."""

    spec: ScoringSpec
    blocks: CheckpointReader
    seed: int
    iterations: int
    dimensions: Mapping[str, int]  # Of each encoder's vectors.
    fitted: Mapping[Fit, CheckpointReader] = field(default_factory=dict)
    """Each fit's row (`classifier`, `converged`), as a checkpoint to spare the driver's memory."""

    def fit_in_tasks(self, blocks: Checkpoint, fits: Sequence[Fit]) -> MatrixFitter:
        """Return this with `fits` added, each fitted by one task that holds the whole matrix."""
        engine = blocks.engine
        groups = self._group_by_matrix(fits)
        # The last round's groups are split, since they would leave cores idle.
        whole = len(groups) - len(groups) % engine.parallelism
        tasks = [*groups[:whole], *([fit] for group in groups[whole:] for fit in group)]
        fit_group = replace(self, blocks=engine.share(blocks.reader))._fit_group
        rows = engine.parallelize(tasks, fit_group).checkpoint(bulky=("classifier",)).reader
        readers = {fit: rows[number : number + 1] for number, fit in enumerate(chain(*tasks))}
        return replace(self, fitted={**self.fitted, **readers})

    def fit_distributed(self, blocks: Dataset, selected: SelectedTerms, fit: Fit) -> MatrixFitter:
        """Return this with `fit` added. The solver runs on the driver, and each step is a pass."""
        batches = blocks.map_partitions(partial(self._pack_batches, fit)).checkpoint()
        fold_fit = self._fold_fit(selected, fit)
        data = replace(self._training_set(fold_fit), across_cluster=partial(_sum_step, batches))
        row = blocks.engine.checkpoint_of([_fit_to_row(fold_fit, data)], bulky=("classifier",))
        batches.release()
        return replace(self, fitted={**self.fitted, fit: row.reader})

    def for_scoring(self, engine: Engine, fits: Sequence[Fit]) -> MatrixFitter:
        """Return this with what tasks read to score with `fits`, and nothing else."""
        trained = [fit for fit in fits if fit in self.fitted]
        rows = engine.share(CheckpointReader.concat([self.fitted[fit] for fit in trained]))
        fitted = {fit: rows[number : number + 1] for number, fit in enumerate(trained)}
        needs_blocks = any(self.spec.grid[position].kind.streaming for _, position in fits)
        blocks = engine.share(self.blocks if needs_blocks else self.blocks[:0])
        return replace(self, blocks=blocks, fitted=fitted)

    def converged(self, fit: Fit) -> bool:
        (row,) = self.fitted[fit].without_bulky_columns().read()
        return bool(row["converged"][0].as_py())

    def load_classifier(self, fit: Fit) -> MatrixClassifier:
        (row,) = self.fitted[fit].read()
        table = ipc.decode(row["classifier"][0].as_buffer())
        candidate = self.spec.grid[fit[1]]
        return classifier_type(candidate).from_table(candidate, self.spec.plan.mode, table)

    def append_scores(self, fits: Sequence[Fit], blocks: Tables) -> Tables:
        """Add a list column of scores per fit. It is empty where a document is not held out."""
        selected = self.spec.load_selected()
        for chunk in chunk_blocks(blocks):
            starts = np.cumsum([0, *map(len, chunk)])
            for fit, is_held_out, scores in self._score_chunk(
                selected, fits, to_matrix(selected, chunk)
            ):
                offsets = np.append(0, is_held_out.cumsum()) * scores.shape[1]
                column = pa.LargeListArray.from_arrays(offsets, scores.ravel())
                name = scores_column(selected.plan, *fit)
                chunk = [
                    block.append_column(name, column.slice(start, len(block)))
                    for block, start in zip(chunk, starts, strict=False)
                ]
            yield from chunk

    def _score_chunk(
        self, selected: SelectedTerms, fits: Sequence[Fit], chunk: DocsAndCounts
    ) -> Iterator[tuple[Fit, Bools, Floats]]:
        """Yield each fit, a mask of the documents that its fold holds out, and their scores."""
        docs, all_counts = chunk
        parts = selected.plan.parts(docs)
        for group in self._group_by_matrix(fits):
            fold_fit = self._fold_fit(selected, group[0])
            fold, kind = fold_fit.fold, fold_fit.candidate.kind
            is_held_out = parts[fold.repeat] == fold.held_out
            if not is_held_out.any():
                score_rows = [np.zeros((0, 0))] * len(group)
            elif kind.streaming:
                x, data = fold_fit.weighted(all_counts[is_held_out]), self._training_set(fold_fit)
                arguments = [self.spec.grid[position].arguments for _, position in group]
                scores = [np.zeros(0)] * len(group)
                if len(data.docs):
                    scores = kind.streaming(data, x, arguments)
                score_rows = [fold_fit.constants.pack_scores(x, values) for values in scores]
            else:
                counts = fold_fit.keep_fold_terms(fold_fit.matrix(docs, all_counts)[is_held_out])
                score_rows = [self.load_classifier(fit).packed_scores(counts) for fit in group]
            yield from zip(group, repeat(is_held_out), score_rows)

    def _group_by_matrix(self, fits: Sequence[Fit]) -> list[list[Fit]]:
        """Group the fits that differ only in their solver's settings, and so share a matrix."""
        groups = defaultdict(list)
        for fold, position in fits:
            candidate = self.spec.grid[position]
            key = fold, candidate.kind, candidate.weighting, candidate.selection, candidate.encoder
            groups[key].append((fold, position))
        return list(groups.values())

    def _fold_fit(self, selected: SelectedTerms, fit: Fit) -> FoldFit:
        return make_fold_fit(selected, fit[0], self.spec.grid[fit[1]], self.dimensions)

    def _training_set(self, fold_fit: FoldFit) -> TrainingSet:
        def blocks() -> Iterator[DocsAndCounts]:
            return (to_matrix(fold_fit.selected, [block]) for block in self.blocks.read())

        return fold_fit.training_set(blocks, self.seed, self.iterations)

    def _fit_group(self, fits: Sequence[Fit]) -> Tables:
        selected = self.spec.load_selected()
        data = self._training_set(self._fold_fit(selected, fits[0]))
        for fit in fits:
            data.converged = True
            yield _fit_to_row(self._fold_fit(selected, fit), data)

    def _pack_batches(self, fit: Fit, blocks: Tables) -> Tables:
        fold_fit = self._fold_fit(self.spec.load_selected(), fit)
        for batch in fold_fit.training_batches(
            to_matrix(fold_fit.selected, [block]) for block in blocks
        ):
            yield packing.pack([batch])


def _fit_to_row(fold_fit: FoldFit, data: TrainingSet) -> pa.Table:
    classifier = ipc.encode(fold_fit.fit(data).to_table()).to_pybytes()
    return pa.table(
        {"converged": [data.converged], "classifier": pa.array([classifier], pa.large_binary())}
    )


def _sum_step(batches: Checkpoint, step: Step, state: Any) -> StepSums:
    """Sum one step of a solver over all batches."""
    # Not a broadcast, which would stay on every executor, and there is one state for each step.
    shared = batches.engine.checkpoint_of([] if state is None else [packing.pack([state])])
    reader = batches.engine.share(shared.reader)
    sums = batches.aggregate(
        partial(_step_on_batches, step, state and type(state), reader), _add_sums
    )
    shared.release()
    total: StepSums = packing.unpack(StepSums, sums)[0]
    return total


def _step_on_batches(
    step: Step, state_type: Any, shared: CheckpointReader, batches: Tables
) -> Tables:
    state = state_type and packing.unpack(state_type, next(shared.read()))[0]
    for table in batches:
        yield packing.pack([step(state, packing.unpack(TrainingBatch, table)[0])])


def _add_sums(sums: pa.Table) -> pa.Table:
    return packing.pack([reduce(operator.add, packing.unpack(StepSums, sums))])
