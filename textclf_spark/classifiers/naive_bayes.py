"""Naive Bayes from summed counts, in log space.

Each variant takes `n` (terms, classes), the weighted occurrences of the selected terms, and
`docs` (classes,), the documents per class. A class with no training documents scores -inf.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from textclf_spark.classifiers.linear import Linear
from textclf_spark.classifiers.training import TrainingSet
from textclf_spark.core.arrays import Floats, log, ratio, row_of_entries, with_values


def _sum_by_class(n: sparse.csr_array, values: Floats) -> Floats:
    return np.bincount(n.indices, values, n.shape[1]).astype(float)


def _log_prior(docs: Floats) -> Floats:
    return log(docs / docs.sum())


def multinomial(n: sparse.csr_array, docs: Floats, alpha: float) -> Linear:
    """Fit P(term | class) = (n + alpha) / (the class's total + alpha |V|)."""
    offset = np.log(alpha / (_sum_by_class(n, n.data) + alpha * max(n.shape[0], 1)))
    prior = _log_prior(docs)
    return Linear(with_values(n, np.log1p(n.data / alpha)), offset, prior, prior)


def complement(
    n: sparse.csr_array, docs: Floats, alpha: float, weight_norm: bool = False
) -> Linear:
    """Fit weights -log P(term | every other class), with no prior (Rennie and others, 2003)."""
    term, class_totals = row_of_entries(n), _sum_by_class(n, n.data)
    term_totals = np.bincount(term, n.data, n.shape[0])
    # Leaving out -log(term_totals + alpha), which is the same for every class, keeps these sparse.
    weights = with_values(n, np.log1p(n.data / (term_totals[term] - n.data + alpha)))
    offset = np.log(class_totals.sum() - class_totals + alpha * max(n.shape[0], 1))
    if weight_norm:
        dense = weights.toarray() + offset - np.log(term_totals + alpha)[:, None]
        norms = dense.sum(axis=0)
        # Scaling all by the mean norm changes no prediction, and keeps scores apart in a softmax.
        weights, offset = dense * ratio(norms[docs > 0].mean(), norms), np.zeros(len(docs))
    return Linear(weights, offset, log(1.0 * (docs > 0)), _log_prior(docs))


def bernoulli(n: sparse.csr_array, docs: Floats, alpha: float) -> Linear:
    """Fit P(term | class) = (n + alpha) / (the class's documents + 2 alpha). Absence counts too."""
    # log P(absent | class), minus its value for a term that the class never has.
    absent = np.log1p(-n.data / (docs[n.indices] + alpha))
    bias = _log_prior(docs) + _sum_by_class(n, absent)
    bias += n.shape[0] * np.log1p(-alpha / (docs + 2 * alpha))
    weights = with_values(n, np.log1p(n.data / alpha) - absent)
    return Linear(weights, np.log(alpha / (docs + alpha)), bias, bias)


def fit_from_matrix(fit: Callable[..., Linear], data: TrainingSet, **params: Any) -> Linear:
    """Fit a variant on the matrix, for a weighting such as tf-idf that counts cannot give."""
    sums, term_totals = data.class_sums()
    if not data.mode.multilabel:
        return fit(sums, data.docs, **params)
    log_odds = []  # One against the rest: each label's model, as its "yes" minus its "no".
    for inside, docs in zip(sums.toarray().T, data.docs, strict=True):
        no_yes = sparse.csr_array(np.column_stack([np.maximum(term_totals - inside, 0), inside]))
        nb = fit(no_yes, np.array([data.size - docs, docs]), **params)
        log_odds.append(
            np.vstack([nb.term_weights(slice(None)), nb.bias, nb.empty_scores]) @ [-1, 1]
        )
    stacked = np.column_stack(log_odds)
    return Linear(stacked[:-2], np.zeros(len(log_odds)), stacked[-2], stacked[-1])
