"""The terms that any fold selected, with their counts: all it takes to fit any candidate."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from textclf_spark.core import packing
from textclf_spark.core.arrays import Ints
from textclf_spark.corpus.fold_plan import Fold, FoldPlan
from textclf_spark.counting.counts import ClassCounts, Counts
from textclf_spark.selection.filters import Evidence, Selection, choose

_THREADED_BYTES = 64 << 20


@dataclass(frozen=True)
class SelectedTerms:
    plan: FoldPlan
    selections: Sequence[Selection]
    counts: Counts
    """Sorted by term. These terms are the columns of the vectorised corpus."""
    chosen: pa.Array
    """Rows of `counts`: one list for each fold, problem and selection, in that order."""

    @classmethod
    def choose(
        cls,
        plan: FoldPlan,
        selections: Sequence[Selection],
        counts: Counts,
        evidence: Evidence | None = None,
    ) -> SelectedTerms:
        """From sorted counts that hold at least every term that is due to be chosen."""

        def chosen(fold: Fold) -> list[Ints]:
            problems = choose(counts, plan.layout, fold.train, selections, evidence)
            return [rows for problem in problems for rows in problem]

        # The cluster waits for this, but each thread holds a fold's sums, and keeps the memory.
        with ThreadPoolExecutor(2) as threads:
            each = threads.map if counts.size() < _THREADED_BYTES else map
            lists = [rows for own in each(chosen, plan.folds) for rows in own]
        return cls.of(plan, selections, counts, lists)

    @classmethod
    def of(
        cls, plan: FoldPlan, selections: Sequence[Selection], counts: Counts, lists: Sequence[Ints]
    ) -> SelectedTerms:
        """`lists` is ordered like `chosen`. Terms that are in none of them are left out."""
        wanted = np.zeros(len(counts), bool)
        for rows in lists:
            wanted[rows] = True
        renumbered = (np.cumsum(wanted) - 1).astype(np.int32)
        chosen = packing.ragged([renumbered[rows] for rows in lists])
        return cls(plan, selections, counts.take(np.flatnonzero(wanted)), chosen)

    def columns(self, fold: Fold, selection: Selection) -> list[Ints]:
        """For each problem, the only columns that a classifier of this fold may see."""
        step, problems = len(self.selections), self.plan.layout.problems
        first = self.plan.folds.index(fold) * problems * step + self.selections.index(selection)
        return [self.chosen[first + step * i].values.to_numpy() for i in range(problems)]

    def folds_selected(self, selection: Selection) -> pa.Table:
        """The terms that any cross-validation fold kept, and how many did."""
        folds = np.zeros(len(self.counts), np.int32)
        for fold in self.plan.of_split("cv"):
            folds[np.concatenate(self.columns(fold, selection))] += 1
        return pa.table({"term": self.counts.terms, "folds_selected": folds}).filter(folds > 0)

    def training(self, fold: Fold) -> ClassCounts:
        return self.counts.by_class(self.plan.layout, fold.train)

    def problems(self, training: ClassCounts, columns: Sequence[Ints]) -> list[ClassCounts]:
        return [training.take(own).problem(index) for index, own in enumerate(columns)]

    def to_tables(self) -> list[pa.Table]:
        return [self.counts.to_table(), pa.table({"chosen": self.chosen})]

    @classmethod
    def from_tables(
        cls, plan: FoldPlan, selections: Sequence[Selection], tables: Sequence[pa.Table]
    ) -> SelectedTerms:
        counts = Counts.from_table(tables[0], plan.layout.docs.size)
        return cls(plan, selections, counts, tables[1]["chosen"].chunk(0))
