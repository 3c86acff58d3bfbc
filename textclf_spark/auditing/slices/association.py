"""Measure how well a column predicts the label by itself, for the table `slice_columns`."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from textclf_spark.core import significance
from textclf_spark.core.arrays import Floats, as_array, ratio
from textclf_spark.core.tables import table_from_rows

MIN_UNCERTAINTY_COEFFICIENT = 0.02
"""In a large corpus any association is significant. This much is 58% right on two equal classes."""

_COLUMNS = {"column": pa.string(), "values": pa.int64()}
_COLUMNS |= dict.fromkeys(["accuracy", "majority_baseline"], pa.float64())
_COLUMNS |= dict.fromkeys(["uncertainty_coefficient", "p", "p_holm"], pa.float64())
_COLUMNS |= {"predicts_label": pa.bool_()}


class Association(NamedTuple):
    accuracy: float
    majority_baseline: float
    uncertainty_coefficient: float
    p: float


def associate(counts: Floats) -> Association:
    """Measure a table of counts (values, labels), in which no row or column is all zero.

    Accuracy and Theil's uncertainty coefficient judge each document by the others with its value,
    since a column with many rare values would otherwise fit any labels. `p` is the G-test's.
    """
    sizes, total = counts.sum(axis=1, keepdims=True), counts.sum()
    priors = counts.sum(axis=0) / total
    if min(counts.shape) < 2:
        return Association(priors.max(), priors.max(), 0.0, 1.0)
    smoothed = counts + priors  # One more document, which also settles ties by class size.
    second, best = np.sort(smoothed, axis=1)[:, -2:].T
    commonest = counts[np.arange(len(counts)), smoothed.argmax(axis=1)]
    accuracy = commonest[best - 1 > second].sum() / total
    xlogy = scipy.special.xlogy
    gain = xlogy(counts, np.maximum(smoothed - 1, 0) / sizes / priors).sum() / total
    coefficient = max(float(ratio(gain, -xlogy(priors, priors).sum())), 0.0)
    g = max(2 * xlogy(counts, counts / sizes / priors).sum(), 0)
    p = scipy.special.chdtrc((counts.shape[0] - 1) * (counts.shape[1] - 1), g)
    return Association(accuracy, priors.max(), coefficient, p)


def columns_table(counts: Mapping[str, pa.Table]) -> pa.Table:
    """Return a row for each column, given its counts of `documents` by `value` and `label`."""
    found = [associate(_to_matrix(rows)) for rows in counts.values()]
    adjusted = significance.holm(np.array([association.p for association in found]))
    rows = []
    for name, association, p_holm in zip(counts, found, adjusted, strict=True):
        is_strong = association.uncertainty_coefficient >= MIN_UNCERTAINTY_COEFFICIENT
        predicts = bool(is_strong and p_holm < significance.LEVEL)
        rows.append((name, len(pc.unique(counts[name]["value"])), *association, p_holm, predicts))
    return table_from_rows(rows, _COLUMNS)


def _to_matrix(counts: pa.Table) -> Floats:
    counts = counts.filter(counts["label"].is_valid())
    counts = counts.sort_by([("value", "ascending"), ("label", "ascending")])
    values, labels = (
        as_array(counts[name]).dictionary_encode(null_encoding="encode")
        for name in ("value", "label")
    )
    matrix = np.zeros((len(values.dictionary), len(labels.dictionary)))
    matrix[values.indices.to_numpy(), labels.indices.to_numpy()] = counts["documents"].to_numpy()
    return matrix
