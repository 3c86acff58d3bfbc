"""Fit the classifiers that need the matrix, and write their held-out scores into the blocks.

Every later pass reads those scores, so that a fit and its scoring are paid for once.
"""

import operator
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa

from textclf_spark.classifiers.training import Step, StepSums, TrainingBatch, TrainingSet
from textclf_spark.core import packing
from textclf_spark.core.arrays import Floats
from textclf_spark.corpus.documents import Corpus
from textclf_spark.corpus.fold_plan import Fold
from textclf_spark.engine.dataset import Dataset, Tables
from textclf_spark.engine.scratch_files import Shelf
from textclf_spark.evaluation.blocks import ScoringSpec, lots, rows
from textclf_spark.evaluation.held_out import scores_column
from textclf_spark.model.classifier import MatrixClassifier
from textclf_spark.model.fitting import FoldFit, Rows
from textclf_spark.selection.selected import SelectedTerms
from textclf_spark.storage.location import Location

Fit = tuple[Fold, int]
"""A fold, and a candidate's position in the grid."""


@dataclass(frozen=True)
class MatrixFitter:
    contest: ScoringSpec
    blocks: Shelf
    fitted: Location
    """Tasks leave their classifiers here, so that the driver need not hold them."""
    seed: int
    iterations: int

    def in_tasks(self, corpus: Corpus, fits: Sequence[Fit]) -> list[Fit]:
        """One task for each fit. Gives those that did not converge."""
        tasks = Dataset.numbered(corpus.spark, len(fits), partial(self._fit_one, fits))
        done = tasks.keep(corpus.scratch("fits"))
        return [fits[table["fit"][0].as_py()] for table in done.fetch()]

    def across_cluster(
        self, corpus: Corpus, blocks: Dataset, selected: SelectedTerms, fit: Fit
    ) -> bool:
        """The driver steers, and each step is a job. Gives whether it converged."""
        place = corpus.scratch("batches")
        total = partial(_total, corpus, blocks.map(partial(self._batches, fit)).keep(place))
        fitting = self._fitting(selected, fit)
        converged = self._fit(fitting, replace(self._training(fitting), across_cluster=total), fit)
        place.delete()
        return converged

    def learned(self, fit: Fit) -> MatrixClassifier:
        candidate, multilabel = self.contest.grid[fit[1]], self.contest.plan.layout.multilabel
        return MatrixClassifier.from_table(candidate, multilabel, self._place(fit).read_table())

    def with_scores(self, fits: Sequence[Fit], blocks: Tables) -> Tables:
        selected = self.contest.selected()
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
            point = self.contest.grid[position]
            alike[fold, point.kind, point.weighting, point.selection].append((fold, position))
        for (fold, kind, *_), sharing in alike.items():
            held, fitting = parts[fold.repeat] == fold.held, self._fitting(selected, sharing[0])
            if not held.any():
                outlines = [np.zeros((0, 0))] * len(sharing)
            elif kind.streamed:
                x, data = fitting.weighted(lot[1][held]), self._training(fitting)
                arguments = [self.contest.grid[position].arguments for _, position in sharing]
                scores = [np.zeros(0)] * len(sharing)
                if len(data.docs):
                    scores = kind.streamed(data, x, arguments)
                outlines = [fitting.frame.outline(x, own) for own in scores]
            else:
                counts = fitting.own(lot[1][held])
                outlines = [self.learned(fit).outline(counts) for fit in sharing]
            yield from ((fit, held, own) for fit, own in zip(sharing, outlines, strict=True))

    def _place(self, fit: Fit) -> Location:
        return self.fitted / scores_column(self.contest.plan, *fit)

    def _fitting(self, selected: SelectedTerms, fit: Fit) -> FoldFit:
        return FoldFit(selected, fit[0], self.contest.grid[fit[1]])

    def _training(self, fitting: FoldFit) -> TrainingSet:
        def blocks() -> Iterator[Rows]:
            return (rows(fitting.selected, [block]) for block in self.blocks.read())

        return fitting.training(blocks, self.seed, self.iterations)

    def _fit(self, fitting: FoldFit, data: TrainingSet, fit: Fit) -> bool:
        self._place(fit).write_table(fitting.learn(data).to_table())
        return data.converged

    def _fit_one(self, fits: Sequence[Fit], number: int) -> Tables:
        fitting = self._fitting(self.contest.selected(), fits[number])
        if not self._fit(fitting, self._training(fitting), fits[number]):
            yield pa.table({"fit": [number]})

    def _batches(self, fit: Fit, blocks: Tables) -> Tables:
        fitting = self._fitting(self.contest.selected(), fit)
        for batch in fitting.batches(rows(fitting.selected, [block]) for block in blocks):
            yield packing.pack([batch])


def _total(corpus: Corpus, batches: Dataset, step: Step, state: Any) -> StepSums:
    # Through scratch: a shipped file stays on every executor, and there is one for each step.
    place = corpus.scratch("step")
    if state is not None:
        (place / "state").write_table(packing.pack([state]))
    own = partial(_step, step, None if state is None else type(state), place / "state")
    total: StepSums = packing.unpack(StepSums, batches.total(own, _add, place / "sums"))[0]
    place.delete()
    return total


def _step(step: Step, kind: type[Any] | None, place: Location, batches: Tables) -> Tables:
    state = kind and packing.unpack(kind, place.read_table())[0]
    for table in batches:
        yield packing.pack([step(state, packing.unpack(TrainingBatch, table)[0])])


def _add(sums: pa.Table) -> pa.Table:
    return packing.pack([reduce(operator.add, packing.unpack(StepSums, sums))])
