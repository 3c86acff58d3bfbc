"""The input and output of classifiers that train on the document-term matrix."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Protocol

import numpy as np
from scipy import sparse

from textclf_spark.core.arrays import Bools, Floats, Hashes
from textclf_spark.core.stored import Stored
from textclf_spark.corpus.label_modes import LabelMode


class Scorer(Protocol):
    """A fitted classifier: a dataclass of arrays with stored names, which `packing` can save."""

    def scores(self, x: sparse.csr_array, length: Floats) -> Floats:
        """Return scores (documents, classes) from x and its row sums. Multi-label: yes minus no."""


@dataclass(frozen=True)
class TrainingBatch:
    """Some training documents. Across all batches, each class has positives and negatives."""

    x: Annotated[sparse.csr_array, Stored("x")]  # (documents, terms), weighted
    y: Annotated[Bools, Stored("y")]  # (documents, classes)
    keys: Annotated[Hashes, Stored("keys")]  # (documents, 2): hashes of text and labels, and of id


@dataclass(frozen=True)
class StepSums:
    """One batch's contribution to a step of an iterative learner."""

    totals: Annotated[Floats, Stored("totals")]  # A vector, such as the loss and bias gradient.
    by_term: Annotated[Any, Stored("by_term")]  # One row per term, dense or sparse.

    def __add__(self, other: "StepSums") -> "StepSums":
        return StepSums(self.totals + other.totals, self.by_term + other.by_term)


Step = Callable[[Any, TrainingBatch], StepSums]


@dataclass
class TrainingSet:
    """One fold's training documents. A learner that uses only `aggregate` runs at any size."""

    batches: Callable[[], Iterator[TrainingBatch]]
    n_terms: int
    docs: Floats  # (classes,): the documents in each class.
    size: float  # The number of documents.
    mode: LabelMode
    seed: int
    max_iter: int
    across_cluster: Callable[[Step, Any], StepSums] | None = None
    """Runs `aggregate` as a distributed job. Set if the matrix is too large for one task."""
    converged: bool = True  # A learner clears this if it stops before it has converged.

    @cached_property
    def collected(self) -> TrainingBatch:
        """All the documents, sorted by hash so that no solver's result depends on partitions."""
        batches = list(self.batches())
        keys = np.concatenate([batch.keys for batch in batches])
        order = np.lexsort(keys.T[::-1])
        x = sparse.csr_array(sparse.vstack([batch.x for batch in batches], "csr"))
        y = np.concatenate([batch.y for batch in batches])
        return TrainingBatch(x[order], y[order], keys[order])

    def aggregate(self, step: Step, state: Any = None) -> StepSums:
        """Sum `step(state, batch)` over the batches. `state` is None or a `Scorer`."""
        if self.across_cluster:
            return self.across_cluster(step, state)
        return step(state, self.collected)

    def class_sums(self) -> tuple[sparse.csr_array, Floats]:
        """Return the terms' summed values by class (terms, classes), and overall (terms,)."""
        sums = self.aggregate(_class_sums)
        return sparse.csr_array(sums.by_term), sums.totals


def _class_sums(_: None, batch: TrainingBatch) -> StepSums:
    return StepSums(batch.x.sum(axis=0), (batch.x.T @ sparse.csr_array(batch.y)).tocsr())
