"""Fit the classifiers that need the matrix, and write their held-out scores into the blocks.

Every later pass reads those scores, so that a fit and its scoring are paid for once.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa

from textclf_spark.classifiers.training import Step, StepSums, TrainingBatch, TrainingSet
from textclf_spark.core import packing
from textclf_spark.core.arrays import Floats
from textclf_spark.corpus.fold_plan import Fold
from textclf_spark.engine import ipc
from textclf_spark.engine.base import Engine
from textclf_spark.engine.checkpoint_files import CheckpointReader
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.evaluation.blocks import ScoringSpec, lots, rows
from textclf_spark.evaluation.held_out import scores_column
from textclf_spark.model.classifier import MatrixClassifier
from textclf_spark.model.fitting import FoldFit, Rows
from textclf_spark.selection.selected import SelectedTerms

Fit = tuple[Fold, int]
"""A fold, and a candidate's position in the grid."""


@dataclass(frozen=True)
class MatrixFitter:
    spec: ScoringSpec
    blocks: CheckpointReader
    seed: int
    iterations: int
    fitted: Mapping[Fit, CheckpointReader] = field(default_factory=dict)
    """Each fit's one row: its `classifier`, and whether it `converged`. The driver holds none."""

    def fit_in_tasks(self, engine: Engine, fits: Sequence[Fit]) -> MatrixFitter:
        """Return this with `fits` added, each fitted by one task that holds the whole matrix."""
        rows = engine.parallelize(fits, self._fit_one).checkpoint(bulky=("classifier",)).reader
        readers = {fit: rows[number : number + 1] for number, fit in enumerate(fits)}
        return replace(self, fitted={**self.fitted, **readers})

    def fit_distributed(self, blocks: Dataset, selected: SelectedTerms, fit: Fit) -> MatrixFitter:
        """Return this with `fit` added. The solver runs on the driver, and each step is a pass."""
        batches = blocks.map_partitions(partial(self._batches, fit)).checkpoint()
        fitting = self._fitting(selected, fit)
        data = replace(self._training(fitting), across_cluster=partial(_sum_step, batches))
        row = blocks.engine.checkpoint_of([_fit(fitting, data)], bulky=("classifier",))
        batches.release()
        return replace(self, fitted={**self.fitted, fit: row.reader})

    def converged(self, fit: Fit) -> bool:
        (row,) = self.fitted[fit].without_bulky_columns().read()
        return bool(row["converged"][0].as_py())

    def learned(self, fit: Fit) -> MatrixClassifier:
        (row,) = self.fitted[fit].read()
        table = ipc.decode(row["classifier"][0].as_buffer())
        return MatrixClassifier.from_table(self.spec.grid[fit[1]], self.spec.plan.mode, table)

    def with_scores(self, fits: Sequence[Fit], blocks: Tables) -> Tables:
        selected = self.spec.selected()
        for lot in lots(blocks):
            starts = np.cumsum([0, *map(len, lot)])
            for fit, held, outline in self._outlines(selected, fits, rows(selected, lot)):
                offsets = np.append(0, held.cumsum()) * outline.shape[1]
                column = pa.LargeListArray.from_arrays(offsets, outline.ravel())
                name = scores_column(selected.plan, *fit)
                lot = [
                    block.append_column(name, column.slice(start, len(block)))
                    for block, start in zip(lot, starts, strict=False)
                ]
            yield from lot

    def _outlines(
        self, selected: SelectedTerms, fits: Sequence[Fit], lot: Rows
    ) -> Iterator[tuple[Fit, Any, Floats]]:
        """Each fit, which documents its fold holds out, and their scores."""
        parts, alike = selected.plan.parts(lot[0]), defaultdict(list)
        for fold, position in fits:
            point = self.spec.grid[position]
            alike[fold, point.kind, point.weighting, point.selection].append((fold, position))
        for (fold, kind, *_), sharing in alike.items():
            held, fitting = parts[fold.repeat] == fold.held, self._fitting(selected, sharing[0])
            if not held.any():
                outlines = [np.zeros((0, 0))] * len(sharing)
            elif kind.streaming:
                x, data = fitting.weighted(lot[1][held]), self._training(fitting)
                arguments = [self.spec.grid[position].arguments for _, position in sharing]
                scores = [np.zeros(0)] * len(sharing)
                if len(data.docs):
                    scores = kind.streaming(data, x, arguments)
                outlines = [fitting.frame.outline(x, own) for own in scores]
            else:
                counts = fitting.own(lot[1][held])
                outlines = [self.learned(fit).outline(counts) for fit in sharing]
            yield from ((fit, held, own) for fit, own in zip(sharing, outlines, strict=True))

    def _fitting(self, selected: SelectedTerms, fit: Fit) -> FoldFit:
        return FoldFit(selected, fit[0], self.spec.grid[fit[1]])

    def _training(self, fitting: FoldFit) -> TrainingSet:
        def blocks() -> Iterator[Rows]:
            return (rows(fitting.selected, [block]) for block in self.blocks.read())

        return fitting.training(blocks, self.seed, self.iterations)

    def _fit_one(self, fit: Fit) -> Tables:
        fitting = self._fitting(self.spec.selected(), fit)
        yield _fit(fitting, self._training(fitting))

    def _batches(self, fit: Fit, blocks: Tables) -> Tables:
        fitting = self._fitting(self.spec.selected(), fit)
        for batch in fitting.batches(rows(fitting.selected, [block]) for block in blocks):
            yield packing.pack([batch])


def _fit(fitting: FoldFit, data: TrainingSet) -> pa.Table:
    classifier = ipc.encode(fitting.learn(data).to_table()).to_pybytes()
    return pa.table(
        {"converged": [data.converged], "classifier": pa.array([classifier], pa.large_binary())}
    )


def _sum_step(batches: Checkpoint, step: Step, state: Any) -> StepSums:
    """Sum one step of a solver over all batches."""
    # Not a broadcast, which would stay on every executor, and there is one state for each step.
    shared = batches.engine.checkpoint_of([] if state is None else [packing.pack([state])])
    sums = batches.aggregate(partial(_step, step, state and type(state), shared.reader), _add)
    shared.release()
    total: StepSums = packing.unpack(StepSums, sums)[0]
    return total


def _step(step: Step, state_type: Any, shared: CheckpointReader, batches: Tables) -> Tables:
    state = state_type and packing.unpack(state_type, next(shared.read()))[0]
    for table in batches:
        yield packing.pack([step(state, packing.unpack(TrainingBatch, table)[0])])


def _add(sums: pa.Table) -> pa.Table:
    return packing.pack([reduce(operator.add, packing.unpack(StepSums, sums))])
