"""The linear scorer, which Naive Bayes and the linear solvers all produce."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from textclf_spark.core.arrays import Floats, Ints
from textclf_spark.core.stored import Stored


@dataclass(frozen=True)
class Linear:
    """Scores x @ (weights + weight_offset) + bias. The offset lets smoothed weights stay sparse."""

    weights: Annotated[Any, Stored("weights")]  # (terms, classes), sparse or dense
    weight_offset: Annotated[Floats, Stored("slope")]  # (classes,)
    bias: Annotated[Floats, Stored("bias")]  # (classes,)
    empty_scores: Annotated[Floats, Stored("no_evidence")]  # For a document with no known term.

    @classmethod
    def dense(cls, weights: NDArray[Any], bias: Floats) -> Linear:
        return Linear(weights, np.zeros(len(bias)), bias, bias)

    def term_weights(self, terms: Ints | slice) -> Floats:
        """Return some terms' dense weights (terms, classes), with the offset added."""
        weights = self.weights[terms]
        return np.asarray(
            (weights.toarray() if sparse.issparse(weights) else weights) + self.weight_offset
        )

    def scores(self, x: sparse.csr_array, length: Floats) -> Floats:
        """Return scores (documents, classes), from x (documents, terms) and its row sums."""
        return self.add_offsets(self._product(x), length)

    def dense_weights(self) -> Floats | None:
        """Return the weights as a dense array, or None if that would waste much memory."""
        dense, row_of_term = self._dense_part
        return dense if row_of_term is None else None

    @cached_property
    def _dense_part(self) -> tuple[Floats, Ints | None]:
        """Dense weights of the terms that many classes have, and each term's row in them or -1.

        The rows are None if all terms are there. Dense products are several times as fast.
        """
        if not sparse.issparse(self.weights):
            # SciPy would convert single precision again for each product.
            return np.ascontiguousarray(self.weights, float), None
        n_terms, n_classes = self.weights.shape
        if n_terms * n_classes <= max(4 * self.weights.nnz, 2**20):
            return self.weights.toarray(), None
        common = 8 * np.diff(self.weights.indptr) >= n_classes  # These take little more memory.
        row_of_term = np.where(common, common.cumsum() - 1, -1).astype(np.int32)
        return self.weights[np.flatnonzero(common)].toarray(), row_of_term

    def _product(self, x: sparse.csr_array) -> Any:
        """Return x @ weights, as a dense product for common terms plus a sparse one for rare."""
        dense, row_of_term = self._dense_part
        if row_of_term is None:
            return x @ dense
        rows = row_of_term[x.indices]
        common, rare = rows >= 0, rows < 0
        indptr = np.append(0, common.cumsum())[x.indptr].astype(x.indptr.dtype)
        common_shape = x.shape[0], len(dense)
        x_common = sparse.csr_array((x.data[common], rows[common], indptr), common_shape)
        x_rare = sparse.csr_array((x.data[rare], x.indices[rare], x.indptr - indptr), x.shape)
        return x_common @ dense + (x_rare @ self.weights).toarray()

    def add_offsets(self, scores: Floats, length: Floats) -> Floats:
        """Turn x @ weights into scores, in place."""
        scores += length[:, None] * self.weight_offset + self.bias
        if np.count_nonzero(length) < len(length):
            scores[length == 0] = self.empty_scores
        return scores
