"""Several multinomials for each class, by expectation-maximisation (Nigam and others, 2000)."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy
from scipy import sparse

from textclf_spark.classifiers.linear import Linear
from textclf_spark.classifiers.naive_bayes import multinomial
from textclf_spark.classifiers.training import StepSums, TrainingBatch, TrainingSet
from textclf_spark.core.arrays import Floats, Ints
from textclf_spark.core.hashing import mix

_LEAST_GAIN = 1e-4


@dataclass(frozen=True)
class Mixture(Linear):
    """Its columns are the components, class by class."""

    components: Ints

    def scores(self, x: sparse.csr_array, length: Floats) -> Floats:
        each, count = super().scores(x, length), self.components.item()
        scores: Floats = scipy.special.logsumexp(
            each.reshape(len(each), len(self.bias) // count, count), axis=2
        )
        return scores


def mixture(data: TrainingSet, alpha: float, components: int) -> Mixture:
    step = partial(_expect, components, data.seed)
    sums, likelihood = data.total(step), -np.inf
    for _ in range(data.iterations):
        model = multinomial(sparse.csr_array(sums.by_term), sums.few[1:], alpha)
        sums, before = data.total(step, model), likelihood
        likelihood = sums.few[0]
        if likelihood - before <= _LEAST_GAIN * abs(likelihood):
            break
    else:
        data.converged = False
    return Mixture(
        model.weights, model.slope, model.bias, model.no_evidence, np.array([components])
    )


def _expect(components: int, seed: int, model: Linear | None, batch: TrainingBatch) -> StepSums:
    """Share each document among its class's components: at random, if there is no model yet."""
    docs, classes = batch.y.shape
    own = batch.y.argmax(axis=1)[:, None] * components + np.arange(components)
    if model is None:
        draws = mix(
            batch.keys[:, :1] + mix(np.arange(components, dtype=np.uint64) + np.uint64(seed << 16))
        )
        scores = draws / 2.0**62
    else:
        scores = np.take_along_axis(model.scores(batch.x, batch.x.sum(axis=1)), own, axis=1)
    likelihood = scipy.special.logsumexp(scores, axis=1, keepdims=True)
    parts = np.exp(scores - likelihood).ravel(), own.ravel(), np.arange(docs + 1) * components
    shares = sparse.csr_array(parts, shape=(docs, classes * components))
    return StepSums(np.append(likelihood.sum(), shares.sum(axis=0)), (batch.x.T @ shares).tocsr())
