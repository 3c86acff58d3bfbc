"""Topics by non-negative matrix factorisation of tf-idf (Lee and Seung, 1999).

scikit-learn fits a model on the driver. It is kept as plain arrays, and applied with numpy.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from textclf_spark.core import extras
from textclf_spark.core.arrays import Floats
from textclf_spark.core.buffers import sizes_of
from textclf_spark.features import marks
from textclf_spark.features.batch import Family, TextBatch, frozen
from textclf_spark.features.ngrams import Postings, count_terms

_MOST_WORDS = 10_000
_WORDS_PER_TOPIC = 300  # keeps a model small enough to travel with every task
_SWEEPS = 20
_WEAKEST = 0.1  # of the document's strongest topic


@dataclass(frozen=True)
class TopicModel:
    words: tuple[str, ...] = ()
    idf: tuple[float, ...] = ()
    names: tuple[str, ...] = ()
    # The (topics, words) matrix in compressed sparse row form. Its rows have length 1.
    weights: tuple[float, ...] = ()
    indices: tuple[int, ...] = ()
    offsets: tuple[int, ...] = (0,)

    @classmethod
    def fit(cls, batch: TextBatch, topics: int) -> TopicModel:
        from sklearn.decomposition import NMF
        from sklearn.preprocessing import normalize
        from threadpoolctl import threadpool_limits

        words, x = _word_counts(batch)
        df = np.bincount(x.indices, minlength=len(words))
        keys = [("df", "descending"), ("word", "ascending")]
        order = pc.sort_indices(pa.table({"df": df, "word": words}), keys).to_numpy()
        # Words in most documents would head every topic.
        kept = order[(df[order] >= 2) & (2 * df[order] <= batch.rows)][:_MOST_WORDS]
        if not len(kept):
            return cls()
        idf = np.log((1 + batch.rows) / (1 + df[kept])) + 1
        tfidf = normalize(sparse.csr_array(x[:, kept].multiply(idf)))
        # The dense products are so small that more threads only wait for each other.
        with warnings.catch_warnings(), threadpool_limits(1):
            warnings.simplefilter("ignore")  # features need not wait for convergence
            nmf = NMF(min(topics, *tfidf.shape), init="nndsvd", max_iter=100, random_state=0)
            dense = nmf.fit(tfidf).components_
        ranked = np.argsort(-dense, axis=1, kind="stable")
        np.put_along_axis(dense, ranked[:, _WORDS_PER_TOPIC:], 0, axis=1)
        names = [
            marks.SPACE.join([str(topic + 1), *words.take(kept[top[:3]]).to_pylist()])
            for topic, top in enumerate(ranked)
        ]
        used = np.flatnonzero(dense.any(axis=0))
        matrix = sparse.csr_array(normalize(dense)[:, used].round(6))
        arrays = idf[used].round(6), matrix.data, matrix.indices, matrix.indptr
        own, *rows = (tuple(array.tolist()) for array in arrays)
        return cls(tuple(words.take(kept[used]).to_pylist()), own, tuple(names), *rows)

    @property
    def matrix(self) -> sparse.csr_array:
        shape = len(self.names), len(self.words)
        return sparse.csr_array((self.weights, self.indices, self.offsets), shape)

    def strengths(self, words: pa.Array, x: sparse.csr_array) -> Floats:
        """(documents, topics): non-negative least squares, by coordinate descent."""
        found = pc.index_in(pa.array(self.words, pa.large_string()), words).fill_null(-1).to_numpy()
        known, matrix = np.flatnonzero(found >= 0), self.matrix
        weighted = sparse.csr_array(matrix.multiply(np.array(self.idf)))
        overlap = (weighted[:, known] @ x[:, found[known]].T).toarray()
        gram, strengths = (matrix @ matrix.T).toarray(), np.zeros(overlap.shape)
        # As many sweeps for every document, so that none depends on the rest of its batch.
        for topic in np.tile(np.flatnonzero(gram.diagonal()), _SWEEPS):
            step = (overlap[topic] - gram[topic] @ strengths) / gram[topic, topic]
            strengths[topic] = np.maximum(strengths[topic] + step, 0)
        return strengths.T


def _word_counts(batch: TextBatch) -> tuple[pa.Array, sparse.csr_array]:
    """The distinct words, and 1 + log(count) as (documents, words)."""
    words, ids, offsets = batch.pooled.tokens
    places = batch.pooled.owners.repeat(sizes_of(offsets)), ids
    x = sparse.csr_array((np.ones(len(ids)), places), shape=(batch.rows, len(words)))
    x.data = 1 + np.log(x.data)
    return words, x


@dataclass(frozen=True)
class Topics(Family):
    count: int
    per_document: int
    sample: int
    models: tuple[tuple[tuple[int, ...] | None, TopicModel], ...] = ()
    """Each with its owner: the parts that a fold trains on, or None for the final model."""

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Family | None:
        if not settings["topics"]:
            return None
        extras.require("sklearn", "sklearn", "features.topics")
        return cls(settings["topics"], settings["topics_per_document"], settings["topic_sample"])

    def postings(self, batch: TextBatch) -> Iterator[Postings]:
        words, x = _word_counts(batch)
        for owner, model in self.models:
            if model.words:
                strengths = model.strengths(words, x).round(9)
                top = np.argsort(-strengths, axis=1, kind="stable")[:, : self.per_document]
                best = np.take_along_axis(strengths, top, axis=1)
                strong = best > _WEAKEST * best[:, :1]
                terms = pa.array(model.names, pa.large_string()).take(top[strong])
                yield count_terms(terms, strong.nonzero()[0]).prefixed(marks.topic_prefix(owner))

    def to_json(self) -> dict[str, Any]:
        """The folds' models served only to evaluate."""
        final = [asdict(model) for owner, model in self.models if owner is None]
        return vars(self) | {"models": final}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Family:
        models = tuple((None, TopicModel(**frozen(model))) for model in saved["models"])
        return cls(**{**saved, "models": models})
