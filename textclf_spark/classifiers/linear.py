"""Scores that are linear in a document's term values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from textclf_spark.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Linear:
    """x @ (weights + slope) + bias. The slope is what lets the weights stay sparse."""

    weights: Any
    """(terms, classes), sparse or dense."""
    slope: Floats
    bias: Floats
    no_evidence: Floats
    """The scores of a document with no known term."""

    @classmethod
    def dense(cls, weights: NDArray[Any], bias: Floats) -> Linear:
        return Linear(weights, np.zeros(len(bias)), bias, bias)

    def rows(self, terms: Ints | slice) -> Floats:
        """The full weights (terms, classes) of some terms."""
        own = self.weights[terms]
        full: Floats = (own.toarray() if sparse.issparse(own) else own) + self.slope
        return full

    @cached_property
    def _dense(self) -> tuple[Floats, Ints | None]:
        """The weights of terms that many classes have, and each term's row there; None if all.

        A dense product is several times as fast, and for those terms takes little more memory.
        """
        if not sparse.issparse(self.weights):
            # SciPy would convert single precision again for each product.
            return np.ascontiguousarray(self.weights, float), None
        terms, classes = self.weights.shape
        if terms * classes <= max(4 * self.weights.nnz, 2**20):
            return self.weights.toarray(), None
        common = 8 * np.diff(self.weights.indptr) >= classes
        row = np.where(common, common.cumsum() - 1, -1).astype(np.int32)
        return self.weights[np.flatnonzero(common)].toarray(), row

    def _product(self, x: sparse.csr_array) -> Any:
        dense, row = self._dense
        if row is None:
            return x @ dense
        rows = row[x.indices]
        common = rows >= 0
        before = np.append(0, common.cumsum())[x.indptr].astype(x.indptr.dtype)
        shape = x.shape[0], len(dense)
        first = sparse.csr_array((x.data[common], rows[common], before), shape)
        rest = sparse.csr_array((x.data[~common], x.indices[~common], x.indptr - before), x.shape)
        return first @ dense + (rest @ self.weights).toarray()

    def scores(self, x: sparse.csr_array, length: Floats) -> Floats:
        """(documents, classes), from x (documents, terms) and the sums of its rows."""
        return self._finished(self._product(x), length)

    def _finished(self, scores: Floats, length: Floats) -> Floats:
        scores += np.outer(length, self.slope) + self.bias
        scores[length == 0] = self.no_evidence
        return scores

    @staticmethod
    def together(scorers: Sequence[Linear], x: sparse.csr_array, length: Floats) -> list[Floats]:
        """The `scores` of each. With few classes, several take little longer than one."""
        if len(scorers) == 1 or any(own._dense[1] is not None for own in scorers):
            return [own.scores(x, length) for own in scorers]
        products = np.hsplit(x @ np.hstack([own._dense[0] for own in scorers]), len(scorers))
        return [own._finished(part, length) for own, part in zip(scorers, products, strict=True)]
