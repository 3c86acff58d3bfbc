"""An SVM with the kernel exp(-gamma |a - b|^2), each class against the rest."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from textclf_spark.classifiers.scores import row_slices
from textclf_spark.classifiers.training import TrainingSet
from textclf_spark.core.arrays import Floats, ratio


@dataclass(frozen=True)
class RbfSvm:
    support: sparse.csr_array
    weights: Floats
    """(support vectors, classes)"""
    bias: Floats
    gamma: Floats

    def scores(self, x: sparse.csr_array, length: Floats) -> Floats:
        runs = row_slices(x.shape[0], len(self.weights))
        margins = [_kernel(x[run], self.support, self.gamma) @ self.weights for run in runs]
        scores: Floats = np.vstack(margins) + self.bias
        return scores


def rbf_svm(data: TrainingSet, c: float, gamma: float) -> RbfSvm:
    """`gamma` is relative to the documents' variance, so that 1 suits any weighting."""
    from sklearn.svm import SVC

    x, y = data.whole.x, data.whole.y
    scale = ratio([gamma], _squares(x).mean() - (x.mean(axis=0) ** 2).sum())
    # All classes share one matrix, and libsvm is far slower at sparse products than SciPy.
    kernel, weights, bias = _kernel(x, x, scale), np.zeros(y.shape), np.zeros(y.shape[1])
    for label, target in enumerate(y.T):
        solver = SVC(C=c, kernel="precomputed").fit(kernel, target)
        weights[solver.support_, label], bias[label] = solver.dual_coef_[0], solver.intercept_[0]
    used = weights.any(axis=1)
    return RbfSvm(x[used], weights[used], bias, scale)


def _squares(x: sparse.csr_array) -> Floats:
    squares: Floats = x.multiply(x).sum(axis=1)
    return squares


def _kernel(rows: sparse.csr_array, columns: sparse.csr_array, gamma: Floats) -> Floats:
    kernel = np.empty((rows.shape[0], columns.shape[0]))
    by_term, squares = columns.T.tocsr(), _squares(columns)
    for run in row_slices(*kernel.shape):
        distance = _squares(rows[run])[:, None] + squares - 2 * (rows[run] @ by_term).toarray()
        kernel[run] = np.exp(-gamma * distance)
    return kernel
