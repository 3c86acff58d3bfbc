"""An SVM with the RBF kernel exp(-gamma |a - b|^2), each class against the rest."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy import sparse

from textclf_spark.classifiers.scores import row_slices
from textclf_spark.classifiers.training import TrainingSet
from textclf_spark.core.arrays import Floats, ratio
from textclf_spark.core.stored import Stored


@dataclass(frozen=True)
class RbfSvm:
    """A kernel SVM's scorer. All classes share one set of support vectors."""

    support_vectors: Annotated[sparse.csr_array, Stored("support")]
    dual_coef: Annotated[Floats, Stored("weights")]  # (support vectors, classes)
    bias: Annotated[Floats, Stored("bias")]  # (classes,)
    gamma: Annotated[Floats, Stored("gamma")]  # (1,)

    def scores(self, x: sparse.csr_array, length: Floats) -> Floats:
        chunks = row_slices(x.shape[0], len(self.dual_coef))
        kernels = (_kernel(x[chunk], self.support_vectors, self.gamma) for chunk in chunks)
        return np.vstack([kernel @ self.dual_coef for kernel in kernels]) + self.bias


def fit_rbf_svm(data: TrainingSet, c: float, gamma: float) -> RbfSvm:
    """Fit with libsvm. `gamma` is divided by the documents' variance, so 1 suits any weighting."""
    from sklearn.svm import SVC

    x, y = data.collected.x, data.collected.y
    scaled_gamma = ratio([gamma], _squared_norms(x).mean() - (x.mean(axis=0) ** 2).sum())
    # All classes share one matrix, and libsvm is far slower at sparse products than SciPy.
    kernel, coef, bias = _kernel(x, x, scaled_gamma), np.zeros(y.shape), np.zeros(y.shape[1])
    for label, target in enumerate(y.T):
        svc = SVC(C=c, kernel="precomputed").fit(kernel, target)
        coef[svc.support_, label], bias[label] = svc.dual_coef_[0], svc.intercept_[0]
    is_support = coef.any(axis=1)
    return RbfSvm(x[is_support], coef[is_support], bias, scaled_gamma)


def _squared_norms(x: sparse.csr_array) -> Floats:
    return np.asarray(x.multiply(x).sum(axis=1))


def _kernel(a: sparse.csr_array, b: sparse.csr_array, gamma: Floats) -> Floats:
    kernel = np.empty((a.shape[0], b.shape[0]))
    b_by_term, b_norms = b.T.tocsr(), _squared_norms(b)
    for rows in row_slices(*kernel.shape):
        distance = _squared_norms(a[rows])[:, None] + b_norms - 2 * (a[rows] @ b_by_term).toarray()
        kernel[rows] = np.exp(-gamma * distance)
    return kernel
