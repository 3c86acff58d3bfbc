"""The kind `embedding`: a linear classifier on an encoder's vectors, in place of term counts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.classifiers.scores import Scores
from textclf_spark.core.arrays import Floats
from textclf_spark.corpus.label_modes import LabelMode
from textclf_spark.embedding.encoder import Encoder, Vectors, document_texts, vector_column
from textclf_spark.features.analyser import Analyser, Columns
from textclf_spark.model.classifier import MatrixClassifier

if TYPE_CHECKING:
    from textclf_spark.model.grid import Candidate


@dataclass(frozen=True)
class EmbeddingClassifier(MatrixClassifier):
    """Its matrix has a column for each dimension. A text that is not blank has one known term."""

    encoder: Encoder | None = None  # Only the final model has one: folds read stored vectors.

    @property
    def column(self) -> str:
        """The name under which `encode` gives its vectors."""
        return vector_column(str(self.candidate.encoder))

    def packed_scores(self, counts: sparse.csr_array) -> Floats:
        has_text = np.minimum(np.diff(counts.indptr), 1)
        length = has_text.astype(float)
        scores = self.scorer.scores(counts, length) if self.scorer else np.zeros(0)
        return self.constants.pack(scores, length, has_text)

    def score_vectors(self, vectors: Vectors) -> Scores:
        return self.score([as_matrix(vectors)])

    def to_table(self) -> pa.Table:
        table = super().to_table()
        for name, cell in self.encoder.to_columns().items() if self.encoder else ():
            table = table.append_column(name, cell)
        return table

    @classmethod
    def from_table(cls, candidate: Candidate, mode: LabelMode, table: pa.Table) -> MatrixClassifier:
        fitted = super().from_table(candidate, mode, table)
        assert isinstance(fitted, EmbeddingClassifier)
        return (
            replace(fitted, encoder=Encoder.from_table(table)) if Encoder.is_in(table) else fitted
        )


def classifier_type(candidate: Candidate) -> type[MatrixClassifier]:
    """Return the class of a fitted candidate that needs the matrix."""
    return EmbeddingClassifier if candidate.encoder else MatrixClassifier


def encode(
    classifiers: Iterable[EmbeddingClassifier], analyser: Analyser, texts: Columns
) -> dict[str, Vectors]:
    """Return the documents' vectors by each distinct encoder of the classifiers."""
    encoders = {c.column: c.encoder for c in classifiers if c.encoder}
    return {name: e.encode(document_texts(analyser, texts)) for name, e in encoders.items()}


def as_matrix(vectors: Vectors) -> sparse.csr_array:
    """Return vectors in the form that the solvers take."""
    return sparse.csr_array(vectors, dtype=float)
