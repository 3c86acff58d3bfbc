"""Exact k nearest neighbours by cosine. Each neighbour votes with its similarity."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from textclf_spark.classifiers.training import TrainingBatch, TrainingSet
from textclf_spark.classifiers.weighting import Weighting
from textclf_spark.core.arrays import Bools, Floats, Hashes, Ints

_UNIT = Weighting("raw", unit_length=True)
_PAIRS = 2**22
# A faint vote for each class's share, so that a document with no neighbour has an answer.
_PRIOR_VOTE = 0.01


@dataclass(frozen=True)
class Neighbours:
    x: sparse.csr_array
    y: Bools
    keys: Hashes
    count: Ints
    multilabel: Bools

    def scores(self, x: sparse.csr_array, length: Floats) -> Floats:
        batches, prior = [TrainingBatch(self.x, self.y, self.keys)], self.y.mean(axis=0)
        return _votes(batches, x, [self.count.item()], prior, self.multilabel.item())[0]


def knn(data: TrainingSet, neighbours: int) -> Neighbours:
    own = data.whole
    return Neighbours(own.x, own.y, own.keys, np.array([neighbours]), np.array([data.multilabel]))


def streamed(
    data: TrainingSet, x: sparse.csr_array, arguments: Sequence[Mapping[str, Any]]
) -> list[Floats]:
    """The scores for each number of neighbours, from one pass that never holds all the data."""
    counts = [own["neighbours"] for own in arguments]
    return _votes(data.batches(), x, counts, data.docs / data.size, data.multilabel)


def _votes(
    batches: Iterable[TrainingBatch],
    x: sparse.csr_array,
    counts: Sequence[int],
    prior: Floats,
    multilabel: bool,
) -> list[Floats]:
    similarity, nearest, y = _nearest(batches, _UNIT.apply(x), max(counts))
    found = []
    for count in counts:
        own, rows = similarity[:, :count], nearest[:, :count]
        ballots = own.ravel(), rows.ravel(), np.arange(len(own) + 1) * own.shape[1]
        votes = (sparse.csr_array(ballots, shape=(len(own), y.shape[0])) @ y).toarray()
        share = (votes + _PRIOR_VOTE * prior) / (own.sum(axis=1, keepdims=True) + _PRIOR_VOTE)
        found.append(np.log(share) - multilabel * np.log1p(-share))
    return found


def _nearest(
    batches: Iterable[TrainingBatch], x: sparse.csr_array, count: int
) -> tuple[Floats, Ints, sparse.csr_array]:
    """Similarities (documents, count), the nearest first, their rows in the labels, and those."""
    ranks, rows, labels, seen = np.zeros((x.shape[0], 0)), np.zeros((x.shape[0], 0), int), [], 0
    for batch in batches:
        by_term, size = _UNIT.apply(batch.x).T.tocsr(), len(batch.y)
        # A fraction under the last digit kept settles ties, however the documents arrive.
        tie = (batch.keys[:, 0] >> np.uint64(44)) / 2**20
        step, parts = max(1, _PAIRS // size), []
        for start in range(0, max(x.shape[0], 1), step):
            own = slice(start, start + step)
            new = np.rint((x[own] @ by_term).toarray() * 2**30) + tie
            new, where = _highest(new, np.broadcast_to(seen + np.arange(size), new.shape), count)
            parts.append(
                _highest(np.hstack([ranks[own], new]), np.hstack([rows[own], where]), count)
            )
        ranks, rows = (np.vstack(part) for part in zip(*parts, strict=True))
        labels.append(sparse.csr_array(batch.y))
        seen += size
    return np.floor(ranks) / 2**30, rows, sparse.csr_array(sparse.vstack(labels, "csr"))


def _highest(ranks: Floats, rows: Ints, count: int) -> tuple[Floats, Ints]:
    count = min(count, ranks.shape[1])
    kept = np.argpartition(ranks, -count, axis=1)[:, -count:]
    kept = np.take_along_axis(kept, np.argsort(-np.take_along_axis(ranks, kept, 1), axis=1), 1)
    return np.take_along_axis(ranks, kept, 1), np.take_along_axis(rows, kept, 1)
