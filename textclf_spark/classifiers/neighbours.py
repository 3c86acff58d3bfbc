"""Exact k nearest neighbours by cosine. Each neighbour votes with its similarity."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from scipy import sparse

from textclf_spark.classifiers.training import TrainingBatch, TrainingSet
from textclf_spark.classifiers.weighting import Weighting
from textclf_spark.core.arrays import Bools, Floats, Ints
from textclf_spark.core.stored import Stored
from textclf_spark.corpus.label_modes import LabelMode, label_mode

_Batches = Iterable[TrainingBatch]
_L2_NORM = Weighting("raw", unit_length=True)
_MAX_PAIRS = 2**22  # Similarities in memory at once.
_PRIOR_VOTE = 0.01  # A weak vote for the priors, so that a text with no neighbour has an answer.


@dataclass(frozen=True)
class Neighbours(TrainingBatch):
    """A k-NN scorer: all the training documents, and k. The inherited fields are saved too."""

    k: Annotated[Ints, Stored("count")]  # (1,)
    multilabel: Annotated[Bools, Stored("multilabel")]  # (1,)

    def scores(self, x: sparse.csr_array, length: Floats) -> Floats:
        mode = label_mode(self.multilabel.item())
        return _vote([self], x, [self.k.item()], self.y.mean(axis=0), mode)[0]


def fit_knn(data: TrainingSet, neighbours: int) -> Neighbours:
    rows, k = data.collected, np.array([neighbours])
    return Neighbours(rows.x, rows.y, rows.keys, k, np.array([data.mode.multilabel]))


def score_streaming(
    data: TrainingSet, x: sparse.csr_array, candidates: Sequence[Mapping[str, Any]]
) -> list[Floats]:
    """Score x for each candidate's k, in one pass that never holds all the training data."""
    ks = [params["neighbours"] for params in candidates]
    return _vote(data.batches(), x, ks, data.docs / data.size, data.mode)


def _vote(
    train: _Batches, x: sparse.csr_array, ks: list[int], prior: Floats, mode: LabelMode
) -> list[Floats]:
    """Return, for each k, the classes' shares of the similarity-weighted vote as scores."""
    similarity, nearest, y = _find_nearest(train, _L2_NORM.apply(x), max(ks))
    n_docs, scores = x.shape[0], []
    for k in ks:
        weights, rows = similarity[:, :k], nearest[:, :k]
        indptr = np.arange(n_docs + 1) * weights.shape[1]
        graph = sparse.csr_array((weights.ravel(), rows.ravel(), indptr), (n_docs, y.shape[0]))
        votes = (graph @ y).toarray() + _PRIOR_VOTE * prior
        total = weights.sum(axis=1, keepdims=True) + _PRIOR_VOTE
        scores.append(mode.probability_to_score(votes / total))
    return scores


def _find_nearest(
    train: _Batches, x: sparse.csr_array, k: int
) -> tuple[Floats, Ints, sparse.csr_array]:
    """Return similarities and training rows (documents, k), nearest first, and all rows' labels."""
    best, rows, labels, seen = np.zeros((x.shape[0], 0)), np.zeros((x.shape[0], 0), int), [], 0
    for batch in train:
        by_term, size = _L2_NORM.apply(batch.x).T.tocsr(), len(batch.y)
        # Similarities are rounded to integers. A hashed fraction breaks ties in any row order.
        tie_break = (batch.keys[:, 0] >> np.uint64(44)) / 2**20
        step, chunks = max(1, _MAX_PAIRS // size), []
        for start in range(0, max(x.shape[0], 1), step):
            chunk = slice(start, start + step)
            new = np.rint((x[chunk] @ by_term).toarray() * 2**30) + tie_break
            new, new_rows = _top_k(new, np.broadcast_to(seen + np.arange(size), new.shape), k)
            merged = np.hstack([best[chunk], new]), np.hstack([rows[chunk], new_rows])
            chunks.append(_top_k(*merged, k))
        best, rows = (np.vstack(part) for part in zip(*chunks, strict=True))
        labels.append(sparse.csr_array(batch.y))
        seen += size
    return np.floor(best) / 2**30, rows, sparse.csr_array(sparse.vstack(labels, "csr"))


def _top_k(values: Floats, rows: Ints, k: int) -> tuple[Floats, Ints]:
    """Return each document's k highest values, in descending order, and their training rows."""
    k = min(k, values.shape[1])
    top = np.argpartition(values, -k, axis=1)[:, -k:]
    top = np.take_along_axis(top, np.argsort(-np.take_along_axis(values, top, 1), axis=1), 1)
    return np.take_along_axis(values, top, 1), np.take_along_axis(rows, top, 1)
