"""Term strength (Yang and Pedersen 1997): how likely a term is to recur in a related document."""

import math

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.core.arrays import Floats, Ints, ratio, row_of_entries, with_values
from textclf_spark.features.analyser import TermMatrix
from textclf_spark.selection.filters import best

_ROWS = 256


def strengths(found: TermMatrix, related: float) -> pa.Table:
    """The terms of some documents whose strength is above 0."""
    counts = found.counts
    df, size = np.diff(counts.indptr), counts.shape[1]
    weights = (1 + np.log(counts.data)) * np.log(ratio(size, df))[row_of_entries(counts)]
    norms = np.sqrt(np.bincount(counts.indices, weights**2, size))
    # A term of one document counts towards its length, but can be in no pair.
    shared = np.flatnonzero(df > 1)
    x = with_values(counts, ratio(weights, norms[counts.indices]))[shared].T.tocsr()
    values = strength(x, *related_pairs(x, math.ceil(related * size / 2)))
    table = pa.table({"term": found.terms.take(shared), "term_strength": values})
    return table.filter(values > 0)


def related_pairs(x: sparse.csr_array, most: int) -> tuple[Ints, Ints]:
    """The `most` pairs of rows with the highest cosines above 0. Rows are at most of length 1."""
    size = x.shape[0]
    pairs, cosines = np.zeros(0, np.int64), np.zeros(0)
    by_term = x.T.tocsr()
    for start in range(0, size, _ROWS):
        # Each row with those after it.
        block = np.triu((x[start : start + _ROWS] @ by_term[:, start:]).toarray(), 1)
        row, column = np.nonzero(block > (cosines.min() if len(cosines) == most else 0))
        pairs = np.append(pairs, (row + start) * size + column + start)
        cosines = np.append(cosines, block[row, column])
        top = best(cosines, most)
        pairs, cosines = pairs[top], cosines[top]
    return pairs // size, pairs % size


def strength(x: sparse.csr_array, first: Ints, second: Ints) -> Floats:
    """(terms,), from the entries of x (documents, terms) and its related pairs, each given once."""
    present = with_values(x, np.ones(x.nnz, np.int8))
    both = np.zeros(x.shape[1])
    for start in range(0, len(first), 8 * _ROWS):
        run = slice(start, start + 8 * _ROWS)
        shared = present[first[run]].multiply(present[second[run]])
        both += np.bincount(shared.indices, minlength=x.shape[1])
    partners = np.bincount(np.append(first, second), minlength=x.shape[0]).astype(float)
    return ratio(2 * both, partners @ present)
