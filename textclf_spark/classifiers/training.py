"""What a classifier that needs the matrix learns from, and what it becomes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from textclf_spark.core.arrays import Bools, Floats, Hashes


class Scorer(Protocol):
    """A dataclass of arrays, so that it can be saved."""

    def scores(self, x: sparse.csr_array, length: Floats) -> Floats:
        """(documents, classes), from x and the sums of its rows. Multi-label: yes against no."""


@dataclass(frozen=True)
class TrainingBatch:
    x: sparse.csr_array
    """(documents, terms), weighted."""
    y: Bools
    """(documents, classes). Every class has training documents both inside and outside it."""
    keys: Hashes
    """(documents, 2): a hash of the text and labels, and one of the id."""


@dataclass(frozen=True)
class StepSums:
    """What one batch adds to a step of learning."""

    few: Floats
    by_term: Any
    """(terms, anything), dense or sparse."""

    def __add__(self, other: StepSums) -> StepSums:
        return StepSums(self.few + other.few, self.by_term + other.by_term)


Step = Callable[[Any, TrainingBatch], StepSums]


@dataclass
class TrainingSet:
    """One fold's training documents. A learner that uses only `total` runs at any size."""

    batches: Callable[[], Iterator[TrainingBatch]]
    terms: int
    docs: Floats
    """(classes,)"""
    size: float
    multilabel: bool
    seed: int
    iterations: int
    """The most that a learner may take."""
    across_cluster: Callable[[Step, Any], StepSums] | None = None
    """Takes totals, if the matrix is too large for one task."""
    converged: bool = True

    @cached_property
    def whole(self) -> TrainingBatch:
        """In an order that does not depend on partitions, since solvers depend on the order."""
        parts = list(self.batches())
        keys = np.concatenate([part.keys for part in parts])
        order = np.lexsort(keys.T[::-1])
        x = sparse.csr_array(sparse.vstack([part.x for part in parts], "csr"))
        return TrainingBatch(
            x[order], np.concatenate([part.y for part in parts])[order], keys[order]
        )

    def total(self, step: Step, state: Any = None) -> StepSums:
        """The sum of `step(state, batch)`. `state` is None or a dataclass of arrays."""
        return self.across_cluster(step, state) if self.across_cluster else step(state, self.whole)

    def class_sums(self) -> tuple[sparse.csr_array, Floats]:
        """The terms' summed values (terms, classes), and over all documents (terms,)."""
        sums = self.total(_class_sums)
        return sparse.csr_array(sums.by_term), sums.few


def _class_sums(_: None, batch: TrainingBatch) -> StepSums:
    return StepSums(batch.x.sum(axis=0), (batch.x.T @ sparse.csr_array(batch.y)).tocsr())
