"""Select terms from labelled and unlabelled documents together, for semi-supervised learning.

A few labelled documents have few terms, and the gain is in learning weights for the others.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting.counts import Counts
from textclf_spark.selection.selected import SelectedTerms


def without_unlabelled_counts(selected: SelectedTerms, plan: FoldPlan) -> SelectedTerms:
    """Return terms that were selected under `extend_plan(plan)` with only their labelled counts."""
    counts, extended = selected.counts, selected.plan
    classes = np.array([extended.classes.index(label) for label in plan.classes])
    cells = (np.arange(len(plan.layout.docs))[:, None] * extended.layout.width + classes).ravel()
    tf, df = (counts.matrix(values.copy())[:, cells] for values in (counts.tf, counts.df))
    labelled = Counts.from_arrays(counts.terms, tf.data, df.data, df.indices, df.indptr, len(cells))
    return SelectedTerms(plan, selected.selections, labelled, selected.column_lists)


def merge_selections(parts: Sequence[SelectedTerms]) -> SelectedTerms:
    """Return the selections of all `parts`, which share one plan, over one list of terms."""
    if len(parts) == 1:
        return parts[0]
    plan, stacked = parts[0].plan, Counts.stack([part.counts for part in parts])
    terms = pc.unique(stacked.terms).sort()
    counts = stacked.take(pc.index_in(terms, stacked.terms).to_numpy())
    positions = [pc.index_in(part.counts.terms, terms).to_numpy() for part in parts]
    lists = [
        position[part.columns(fold, selection)[problem]]
        for fold in plan.folds
        for problem in range(plan.layout.n_problems)
        for part, position in zip(parts, positions, strict=True)
        for selection in part.selections
    ]
    selections = [selection for part in parts for selection in part.selections]
    return SelectedTerms.from_lists(plan, selections, counts, lists)
