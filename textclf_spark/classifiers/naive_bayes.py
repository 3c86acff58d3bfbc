"""Naive Bayes from summed counts, in log space.

Each takes `n` (terms, classes), the weighted occurrences of the selected terms. A class with no
training documents scores -inf.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from textclf_spark.classifiers.linear import Linear
from textclf_spark.classifiers.training import TrainingSet
from textclf_spark.core.arrays import Floats, log, ratio, row_of_entries, with_values


def _class_sums(n: sparse.csr_array, values: Floats) -> Floats:
    return np.bincount(n.indices, values, n.shape[1]).astype(float)


def _log_prior(docs: Floats) -> Floats:
    return log(docs / docs.sum())


def multinomial(n: sparse.csr_array, docs: Floats, alpha: float) -> Linear:
    """P(term | class) = (n + alpha) / (the class's total + alpha |V|)."""
    slope = np.log(alpha / (_class_sums(n, n.data) + alpha * max(n.shape[0], 1)))
    prior = _log_prior(docs)
    return Linear(with_values(n, np.log1p(n.data / alpha)), slope, prior, prior)


def complement(
    n: sparse.csr_array, docs: Floats, alpha: float, weight_norm: bool = False
) -> Linear:
    """Rennie and others (2003): -log P(term | every other class), with no prior."""
    term, totals = row_of_entries(n), _class_sums(n, n.data)
    overall = np.bincount(term, n.data, n.shape[0])
    # Leaving out -log(overall + alpha), which is the same for every class, keeps these sparse.
    weights = with_values(n, np.log1p(n.data / (overall[term] - n.data + alpha)))
    slope = np.log(totals.sum() - totals + alpha * max(n.shape[0], 1))
    if weight_norm:
        full = weights.toarray() + slope - np.log(overall + alpha)[:, None]
        sizes = full.sum(axis=0)
        # One factor for all classes changes no answer, and keeps scores apart in a softmax.
        weights, slope = full * ratio(sizes[docs > 0].mean(), sizes), np.zeros(len(docs))
    return Linear(weights, slope, log(1.0 * (docs > 0)), _log_prior(docs))


def bernoulli(n: sparse.csr_array, docs: Floats, alpha: float) -> Linear:
    """P(term | class) = (n + alpha) / (the class's documents + 2 alpha). Absence counts too."""
    # log P(absent | class), less what it is for a term that the class never has.
    absent = np.log1p(-n.data / (docs[n.indices] + alpha))
    bias = _log_prior(docs) + _class_sums(n, absent)
    bias += n.shape[0] * np.log1p(-alpha / (docs + 2 * alpha))
    weights = with_values(n, np.log1p(n.data / alpha) - absent)
    return Linear(weights, np.log(alpha / (docs + alpha)), bias, bias)


def from_matrix(fit: Callable[..., Linear], data: TrainingSet, **arguments: Any) -> Linear:
    """For a weighting whose sums are not among the counts."""
    sums, overall = data.class_sums()
    if not data.multilabel:
        return fit(sums, data.docs, **arguments)
    margins = []
    for inside, docs in zip(sums.toarray().T, data.docs, strict=True):
        sides = sparse.csr_array(np.column_stack([np.maximum(overall - inside, 0), inside]))
        own = fit(sides, np.array([data.size - docs, docs]), **arguments)
        margins.append(np.vstack([own.rows(slice(None)), own.bias, own.no_evidence]) @ [-1, 1])
    stacked = np.column_stack(margins)
    return Linear(stacked[:-2], np.zeros(len(margins)), stacked[-2], stacked[-1])
