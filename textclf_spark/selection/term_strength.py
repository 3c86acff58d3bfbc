"""Term strength (Yang and Pedersen 1997): how likely a term is to recur in a related document."""

import math

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.core.arrays import Floats, Ints, ratio, row_of_entries, with_values
from textclf_spark.features.analyser import TermMatrix
from textclf_spark.selection.filters import top_k_indices

_CHUNK_ROWS = 256


def strength_table(matrix: TermMatrix, related: float) -> pa.Table:
    """Return the terms with a strength above 0. Documents average `related` related documents."""
    counts = matrix.counts
    df, size = np.diff(counts.indptr), counts.shape[1]
    weights = (1 + np.log(counts.data)) * np.log(ratio(size, df))[row_of_entries(counts)]
    norms = np.sqrt(np.bincount(counts.indices, weights**2, size))
    # A term in only one document adds to its tf-idf norm, but no pair can share it.
    shared = np.flatnonzero(df > 1)
    x = with_values(counts, ratio(weights, norms[counts.indices]))[shared].T.tocsr()
    values = strength(x, *related_pairs(x, math.ceil(related * size / 2)))
    table = pa.table({"term": matrix.terms.take(shared), "term_strength": values})
    return table.filter(values > 0)


def related_pairs(x: sparse.csr_array, max_pairs: int) -> tuple[Ints, Ints]:
    """Return the pairs of rows with the highest cosines above 0. Rows are normalised already."""
    size = x.shape[0]
    pairs, cosines = np.zeros(0, np.int64), np.zeros(0)
    by_term = x.T.tocsr()
    for start in range(0, size, _CHUNK_ROWS):
        # Compare each row only with later rows, so that a pair occurs once.
        products = np.triu((x[start : start + _CHUNK_ROWS] @ by_term[:, start:]).toarray(), 1)
        row, column = np.nonzero(products > (cosines.min() if len(cosines) == max_pairs else 0))
        pairs = np.append(pairs, (row + start) * size + column + start)
        cosines = np.append(cosines, products[row, column])
        top = top_k_indices(cosines, max_pairs)
        pairs, cosines = pairs[top], cosines[top]
    return pairs // size, pairs % size


def strength(x: sparse.csr_array, first: Ints, second: Ints) -> Floats:
    """Return each term's strength, from x (documents, terms) and related pairs given once each."""
    present = with_values(x, np.ones(x.nnz, np.int8))
    in_both = np.zeros(x.shape[1])
    for start in range(0, len(first), 8 * _CHUNK_ROWS):
        chunk = slice(start, start + 8 * _CHUNK_ROWS)
        shared = present[first[chunk]].multiply(present[second[chunk]])
        in_both += np.bincount(shared.indices, minlength=x.shape[1])
    partners = np.bincount(np.append(first, second), minlength=x.shape[0]).astype(float)
    return ratio(2 * in_both, partners @ present)
