"""The result of selection, which is all that is needed to fit any candidate from counts."""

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
from textclf_spark.selection.filters import GlobalStatistics, Selection, top_terms

_MAX_THREADED_BYTES = 64 << 20


@dataclass(frozen=True)
class SelectedTerms:
    """The terms that any fold selected, with their counts."""

    plan: FoldPlan
    selections: Sequence[Selection]
    counts: Counts  # Sorted by term. These terms are the columns of the vectorised corpus.
    column_lists: pa.Array  # Rows of `counts`, for each fold, problem and selection in that order.

    @classmethod
    def select(
        cls,
        plan: FoldPlan,
        selections: Sequence[Selection],
        counts: Counts,
        statistics: GlobalStatistics,
    ) -> SelectedTerms:
        """Apply filters on the driver. `counts` is sorted, and has at least the winning terms."""

        def select_in_fold(fold: Fold) -> list[Ints]:
            tops = top_terms(counts, plan.layout, fold.train, selections, statistics)
            return [rows[0] if len(rows) == 1 else np.unique(np.concatenate(rows)) for rows in tops]

        # Threads shorten the cluster's wait, but each holds a fold's sums and keeps the memory.
        with ThreadPoolExecutor(2) as threads:
            map_folds = threads.map if counts.size_in_bytes() < _MAX_THREADED_BYTES else map
            lists = [rows for of_fold in map_folds(select_in_fold, plan.folds) for rows in of_fold]
        return cls.from_lists(plan, selections, counts, lists)

    @classmethod
    def from_lists(
        cls, plan: FoldPlan, selections: Sequence[Selection], counts: Counts, lists: Sequence[Ints]
    ) -> SelectedTerms:
        """Keep the rows of `counts` that are in any of `lists`, ordered like `column_lists`."""
        is_selected = np.zeros(len(counts), bool)
        for rows in lists:
            is_selected[rows] = True
        renumbered = (np.cumsum(is_selected) - 1).astype(np.int32)
        column_lists = packing.ragged([renumbered[rows] for rows in lists])
        return cls(plan, selections, counts.take(np.flatnonzero(is_selected)), column_lists)

    def columns(self, fold: Fold, selection: Selection) -> list[Ints]:
        """Return, for each problem, the only columns that a classifier of this fold may see."""
        step, problems = len(self.selections), self.plan.layout.n_problems
        first = self.plan.folds.index(fold) * problems * step + self.selections.index(selection)
        return [self.column_lists[first + step * i].values.to_numpy() for i in range(problems)]

    def folds_selected(self, selection: Selection) -> pa.Table:
        """Count, for each term, the cross-validation folds that selected it, if any did."""
        folds = np.zeros(len(self.counts), np.int32)
        for fold in self.plan.folds_of_split("cv"):
            folds[np.concatenate(self.columns(fold, selection))] += 1
        return pa.table({"term": self.counts.terms, "folds_selected": folds}).filter(folds > 0)

    def training_counts(self, fold: Fold) -> ClassCounts:
        return self.counts.by_class(self.plan.layout, fold.train)

    def problem_counts(self, training: ClassCounts, columns: Sequence[Ints]) -> list[ClassCounts]:
        """Return each problem's counts, restricted to its selected columns."""
        return [training.take(rows).problem(index) for index, rows in enumerate(columns)]

    def to_tables(self) -> list[pa.Table]:
        return [self.counts.to_table(), pa.table({"column_lists": self.column_lists})]

    @classmethod
    def from_tables(
        cls, plan: FoldPlan, selections: Sequence[Selection], tables: Sequence[pa.Table]
    ) -> SelectedTerms:
        counts = Counts.from_table(tables[0], plan.layout.docs.size)
        return cls(plan, selections, counts, tables[1]["column_lists"].chunk(0))
