"""Group the terms that have the same df in every class, so that each group is scored only once.

Most terms are rare, so with few classes there are far fewer groups than terms.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Bools, Floats, Ints
from textclf_spark.core.buffers import factorize
from textclf_spark.corpus.cell_layout import CellLayout
from textclf_spark.counting.counts import ClassCounts, Counts
from textclf_spark.topics.ownership import permitted_terms

_EXACT_BITS = 52  # A double holds every whole number of this many bits.
_MIN_BASE = 3  # A lower one could group only terms of df 1, which are seldom kept.


@dataclass(frozen=True)
class TermGroups:
    """Some terms of `counts`, grouped by their df in one training set. No group is empty."""

    counts: Counts
    layout: CellLayout
    parts: Sequence[int]
    rows: Ints  # Each term's row of `counts`, ascending.
    group_of: Ints  # Each term's row of `by_group`.
    by_group: ClassCounts  # The counts of one term of each group. Other members' tf may differ.

    @classmethod
    def of(cls, counts: Counts, layout: CellLayout, parts: Sequence[int]) -> TermGroups:
        """Group all the terms that the training set `parts` may use."""
        base = int(2 ** (_EXACT_BITS / layout.width))
        if base < _MIN_BASE:
            group_of, examples = np.arange(len(counts)), counts
        else:
            distinct, ids = factorize(pa.array(_keys(counts, layout, parts, base)))
            group_of, members = ids.astype(np.intp), np.empty(len(distinct), np.intp)
            members[group_of] = np.arange(len(counts))
            examples = counts.take(members)
        rows = np.flatnonzero(permitted_terms(counts.terms, layout, parts))
        groups = cls(counts, layout, parts, rows, group_of[rows], examples.by_class(layout, parts))
        if len(rows) == len(counts):
            return groups
        return groups.filter(np.bincount(groups.group_of, minlength=len(examples)) > 0)

    @property
    def has_few_groups(self) -> bool:
        """Whether a pass over the groups costs much less than one over the terms."""
        return 4 * len(self.by_group) < len(self.rows)

    def filter(self, is_kept: Bools) -> TermGroups:
        """Keep the marked groups, and their terms."""
        terms = np.flatnonzero(is_kept[self.group_of])
        renumbered = is_kept.cumsum() - 1
        return replace(
            self,
            rows=self.rows[terms],
            group_of=renumbered[self.group_of[terms]],
            by_group=self.by_group.take(np.flatnonzero(is_kept)),
        )

    def terms(self, indices: Ints) -> pa.Array:
        return self.counts.terms.take(self.rows[indices])

    @cached_property
    def by_term(self) -> ClassCounts:
        """Each term's own counts."""
        if 2 * len(self.rows) < len(self.counts):  # Then it is faster to drop the others first.
            return self.counts.take(self.rows).by_class(self.layout, self.parts)
        return self.counts.by_class(self.layout, self.parts).take(self.rows)

    def total_tf(self) -> Floats:
        """Return each term's tf in the whole training set."""
        weights = self.layout.cell_weights(_part_weights(self.layout, self.parts))
        return self.counts.weighted_totals(weights)[0][self.rows]


def _keys(counts: Counts, layout: CellLayout, parts: Sequence[int], base: int) -> Ints:
    """Return for each term the number whose digits, in `base`, are its df in each class.

    A term whose df may not fit a digit gets a negative number of its own.
    """
    df = counts.matrix(counts.df.copy())  # Contiguous values are multiplied faster.

    def weighted_df(class_weights: Floats) -> Floats:
        return np.asarray(df @ np.outer(_part_weights(layout, parts), class_weights).ravel())

    keys = weighted_df((base ** np.arange(layout.width, dtype=np.int64)).astype(float))
    if layout.docs.sum(axis=0).max(initial=0) >= base:
        frequent = np.flatnonzero(weighted_df(np.ones(layout.width)) >= base)
        keys[frequent] = -1 - frequent
    return keys.astype(np.int64)


def _part_weights(layout: CellLayout, parts: Sequence[int]) -> Floats:
    weights = np.zeros(len(layout.docs))
    weights[list(parts)] = 1
    return weights
