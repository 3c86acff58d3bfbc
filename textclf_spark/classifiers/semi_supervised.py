"""Naive Bayes that also learns from unlabelled documents, by EM (Nigam and others, 2000).

The E step is tempered: a document's scores are divided by the square root of its number of terms.
Naive Bayes is so sure of a long text that plain EM would keep its first guess, right or wrong.
"""

import numpy as np
import scipy
from scipy import sparse

from textclf_spark.classifiers.linear import Linear
from textclf_spark.classifiers.naive_bayes import multinomial
from textclf_spark.classifiers.scores import row_slices
from textclf_spark.classifiers.training import StepSums, TrainingBatch, TrainingSet

_TOLERANCE = 1e-5  # EM stops when the log-likelihood changes by less than this share.


def fit_semi_supervised(data: TrainingSet, alpha: float) -> Linear:
    """Start from the labelled documents alone. Each iteration is one pass over all documents."""
    sums, log_likelihood = data.aggregate(_e_step), -np.inf
    for _ in range(data.max_iter):
        model = _m_step(sums, alpha)
        sums = data.aggregate(_e_step, model)
        previous, log_likelihood = log_likelihood, sums.totals[0]
        if abs(log_likelihood - previous) <= _TOLERANCE * abs(log_likelihood):
            break
    else:
        data.converged = False
    return _m_step(sums, alpha)


def _m_step(sums: StepSums, alpha: float) -> Linear:
    nb = multinomial(sparse.csr_array(sums.by_term), sums.totals[1:], alpha)
    return Linear.dense(nb.term_weights(slice(None)), nb.bias)


def _e_step(model: Linear | None, batch: TrainingBatch) -> StepSums:
    """Share each unlabelled document among the classes by its posterior, if there is a model yet.

    Return the tempered log-likelihood followed by the documents per class, and the term sums.
    """
    n_classes = batch.y.shape[1]
    sums = StepSums(np.zeros(1 + n_classes), np.zeros((batch.x.shape[1], n_classes)))
    for rows in row_slices(*batch.y.shape):
        x, y = batch.x[rows], batch.y[rows]
        shares, log_likelihood = y.astype(float), np.zeros(1)
        if model:
            is_possible = y | ~y.any(axis=1, keepdims=True)
            length = x.sum(axis=1)
            temperature = np.sqrt(np.maximum(length, 1))[:, None]
            scores = np.where(is_possible, model.scores(x, length), -np.inf) / temperature
            log_total = scipy.special.logsumexp(scores, axis=1, keepdims=True)
            shares, log_likelihood = np.exp(scores - log_total), temperature * log_total
        sums += StepSums(np.append(log_likelihood.sum(), shares.sum(axis=0)), x.T @ shares)
    return sums
