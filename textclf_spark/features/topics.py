"""Topics by non-negative matrix factorisation of tf-idf (Lee and Seung, 1999).

scikit-learn fits a model on the driver. It is stored as plain arrays, and applied with NumPy.
"""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from textclf_spark.core import extras
from textclf_spark.core.arrays import Floats
from textclf_spark.core.buffers import sizes_of
from textclf_spark.core.stored import Stored, from_stored, to_stored
from textclf_spark.features import marks
from textclf_spark.features.batch import Family, TextBatch, lists_to_tuples
from textclf_spark.features.ngrams import Postings, count_terms

_MAX_WORDS = 10_000
_WORDS_PER_TOPIC = 300  # keeps a model small enough to travel with every task
_SWEEPS = 20  # of coordinate descent
_MIN_STRENGTH = 0.1  # relative to the document's strongest topic


@dataclass(frozen=True)
class TopicModel:
    words: Annotated[tuple[str, ...], Stored("words")] = ()
    idf: Annotated[tuple[float, ...], Stored("idf")] = ()  # of each word
    names: Annotated[tuple[str, ...], Stored("names")] = ()  # each topic's number and top words
    # The (topics, words) matrix in CSR form. Its rows have unit length.
    weights: Annotated[tuple[float, ...], Stored("weights")] = ()
    indices: Annotated[tuple[int, ...], Stored("indices")] = ()
    offsets: Annotated[tuple[int, ...], Stored("offsets")] = (0,)

    @classmethod
    def fit(cls, batch: TextBatch, n_topics: int) -> "TopicModel":
        """Fit up to `n_topics` topics. The model is empty if the documents share no usable word."""
        from sklearn.decomposition import NMF
        from sklearn.preprocessing import normalize
        from threadpoolctl import threadpool_limits

        words, x = _sublinear_tf(batch)
        df = np.bincount(x.indices, minlength=len(words))
        keys = [("df", "descending"), ("word", "ascending")]
        order = pc.sort_indices(pa.table({"df": df, "word": words}), keys).to_numpy()
        # Words in most documents would head every topic.
        selected = order[(df[order] >= 2) & (2 * df[order] <= batch.rows)][:_MAX_WORDS]
        if not len(selected):
            return cls()
        idf = np.log((1 + batch.rows) / (1 + df[selected])) + 1
        tfidf = normalize(sparse.csr_array(x[:, selected].multiply(idf)))
        # The dense products are so small that more threads only wait for each other.
        with warnings.catch_warnings(), threadpool_limits(1):
            warnings.simplefilter("ignore")  # features need not wait for convergence
            nmf = NMF(min(n_topics, *tfidf.shape), init="nndsvd", max_iter=100, random_state=0)
            dense = nmf.fit(tfidf).components_
        ranked = np.argsort(-dense, axis=1, kind="stable")
        np.put_along_axis(dense, ranked[:, _WORDS_PER_TOPIC:], 0, axis=1)
        names = [
            marks.SPACE.join([str(topic + 1), *words.take(selected[top[:3]]).to_pylist()])
            for topic, top in enumerate(ranked)
        ]
        used = np.flatnonzero(dense.any(axis=0))
        matrix = sparse.csr_array(normalize(dense)[:, used].round(6))
        arrays = idf[used].round(6), matrix.data, matrix.indices, matrix.indptr
        used_idf, *csr = (tuple(array.tolist()) for array in arrays)
        return cls(tuple(words.take(selected[used]).to_pylist()), used_idf, tuple(names), *csr)

    @property
    def matrix(self) -> sparse.csr_array:
        shape = len(self.names), len(self.words)
        return sparse.csr_array((self.weights, self.indices, self.offsets), shape)

    def strengths(self, words: pa.Array, x: sparse.csr_array) -> Floats:
        """Solve for topic weights (documents, topics), by non-negative least squares."""
        model_words, matrix = pa.array(self.words, pa.large_string()), self.matrix
        columns = pc.index_in(model_words, words).fill_null(-1).to_numpy()
        present = np.flatnonzero(columns >= 0)
        weighted = sparse.csr_array(matrix.multiply(np.array(self.idf)))
        overlap = (weighted[:, present] @ x[:, columns[present]].T).toarray()
        gram, strengths = (matrix @ matrix.T).toarray(), np.zeros(overlap.shape)
        # The number of sweeps is fixed, so that no document's result depends on its batch.
        for topic in np.tile(np.flatnonzero(gram.diagonal()), _SWEEPS):
            step = (overlap[topic] - gram[topic] @ strengths) / gram[topic, topic]
            strengths[topic] = np.maximum(strengths[topic] + step, 0)
        return strengths.T


def _sublinear_tf(batch: TextBatch) -> tuple[pa.Array, sparse.csr_array]:
    """Return the distinct words, and their sublinear tf, 1 + log(count), as (documents, words)."""
    words, ids, offsets = batch.pooled.tokens
    coordinates = batch.pooled.doc_ids.repeat(sizes_of(offsets)), ids
    x = sparse.csr_array((np.ones(len(ids)), coordinates), shape=(batch.rows, len(words)))
    x.data = 1 + np.log(x.data)
    return words, x


@dataclass(frozen=True)
class Topics(Family):
    """One term for each of a document's strongest topics, under each fitted topic model."""

    n_topics: Annotated[int, Stored("count")]
    per_document: Annotated[int, Stored("per_document")]
    sample_size: Annotated[int, Stored("sample")]  # at most this many documents fit a model
    # Pairs of a fold's training parts (None for the final model) and the model fitted on them.
    models: Annotated[tuple[tuple[tuple[int, ...] | None, TopicModel], ...], Stored("models")] = ()

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Family | None:
        if not settings["topics"]:
            return None
        extras.require("sklearn", "sklearn", "features.topics")
        return cls(settings["topics"], settings["topics_per_document"], settings["topic_sample"])

    def postings(self, batch: TextBatch) -> Iterator[Postings]:
        words, x = _sublinear_tf(batch)
        for parts, model in self.models:
            if model.words:
                strengths = model.strengths(words, x).round(9)
                top = np.argsort(-strengths, axis=1, kind="stable")[:, : self.per_document]
                best = np.take_along_axis(strengths, top, axis=1)
                strong = best > _MIN_STRENGTH * best[:, :1]
                terms = pa.array(model.names, pa.large_string()).take(top[strong])
                yield count_terms(terms, strong.nonzero()[0]).prefixed(marks.topic_prefix(parts))

    def to_json(self) -> dict[str, Any]:
        """Save only the final model: the folds' models serve only for evaluation."""
        final = [to_stored(model) for parts, model in self.models if parts is None]
        return {**to_stored(replace(self, models=())), "models": final}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Family:
        models = (from_stored(TopicModel, lists_to_tuples(model)) for model in saved["models"])
        return from_stored(cls, saved, models=tuple((None, model) for model in models))
