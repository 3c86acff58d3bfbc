"""A mixture of multinomials per class, by expectation-maximisation (Nigam and others, 2000)."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
import scipy
from scipy import sparse

from textclf_spark.classifiers.linear import Linear
from textclf_spark.classifiers.naive_bayes import multinomial
from textclf_spark.classifiers.training import StepSums, TrainingBatch, TrainingSet
from textclf_spark.core.arrays import Floats, Ints
from textclf_spark.core.hashing import mix
from textclf_spark.core.stored import Stored

_TOLERANCE = 1e-4  # EM stops when the log-likelihood gains less than this share.


@dataclass(frozen=True)
class Mixture(Linear):
    """A linear scorer with one column per component. A class's components are adjacent."""

    n_components: Annotated[Ints, Stored("components")]  # (1,)

    def scores(self, x: sparse.csr_array, length: Floats) -> Floats:
        per_class = self.n_components.item()
        shape = x.shape[0], len(self.bias) // per_class, per_class
        by_component = super().scores(x, length).reshape(shape)
        return np.asarray(scipy.special.logsumexp(by_component, axis=2))


def fit_mixture(data: TrainingSet, alpha: float, components: int) -> Mixture:
    e_step = partial(_e_step, components, data.seed)
    sums, log_likelihood = data.aggregate(e_step), -np.inf
    for _ in range(data.max_iter):
        nb = multinomial(sparse.csr_array(sums.by_term), sums.totals[1:], alpha)  # The M step.
        sums = data.aggregate(e_step, nb)
        previous, log_likelihood = log_likelihood, sums.totals[0]
        if log_likelihood - previous <= _TOLERANCE * abs(log_likelihood):
            break
    else:
        data.converged = False
    return Mixture(nb.weights, nb.weight_offset, nb.bias, nb.empty_scores, np.array([components]))


def _e_step(components: int, seed: int, model: Linear | None, batch: TrainingBatch) -> StepSums:
    """Share each document among its class's components: at random, if there is no model yet.

    Return the log-likelihood followed by the documents per component, and the term sums.
    """
    n_docs, n_classes = batch.y.shape
    columns = batch.y.argmax(axis=1)[:, None] * components + np.arange(components)
    if model is None:
        salts = mix(np.arange(components, dtype=np.uint64) + np.uint64(seed << 16))
        scores = mix(batch.keys[:, :1] + salts) / 2.0**62
    else:
        scores = np.take_along_axis(model.scores(batch.x, batch.x.sum(axis=1)), columns, axis=1)
    log_likelihood = scipy.special.logsumexp(scores, axis=1, keepdims=True)
    values, indptr = np.exp(scores - log_likelihood).ravel(), np.arange(n_docs + 1) * components
    shares = sparse.csr_array((values, columns.ravel(), indptr), (n_docs, n_classes * components))
    totals = np.append(log_likelihood.sum(), shares.sum(axis=0))
    return StepSums(totals, (batch.x.T @ shares).tocsr())
