"""Array type aliases, and small NumPy, SciPy and Arrow routines that the whole package uses."""

from copy import copy
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Hashes = NDArray[np.uint64]


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """Divide element by element, giving 0 where the denominator is 0."""
    top, bottom = np.asarray(numerator, float), np.asarray(denominator, float)
    zeros = np.zeros(np.broadcast(top, bottom).shape)
    return cast(Floats, np.divide(top, bottom, out=zeros, where=bottom != 0))


def log(values: ArrayLike) -> Floats:
    """Return the natural logarithm, with log(0) = -inf and no warning."""
    with np.errstate(divide="ignore"):
        return cast(Floats, np.log(values))


def log_softmax(scores: Floats) -> Floats:
    """Return log-probabilities along the last axis. Unlike SciPy's, values near 0 stay in order."""
    if scores.shape[-1] == 2:  # NumPy is slow to reduce along so short an axis.
        margin = scores[..., 1] - scores[..., 0]
        log_sum = np.log1p(np.exp(-np.abs(margin)))
        return np.stack([np.minimum(-margin, 0) - log_sum, np.minimum(margin, 0) - log_sum], -1)
    best = scores.argmax(axis=-1)[..., None]
    shifted = scores - np.take_along_axis(scores, best, -1)
    exp_others = np.exp(shifted)
    np.put_along_axis(exp_others, best, 0.0, -1)  # log1p adds this 1 back, without rounding.
    return cast(Floats, shifted - np.log1p(exp_others.sum(axis=-1, keepdims=True)))


def log_odds(log_p: Floats) -> Floats:
    """Convert log(p) to log(p / (1 - p)), clipped so that it is finite."""
    return np.clip(log_p - log(-np.expm1(np.minimum(log_p, 0))), -1e6, 750)


def first_argmax(scores: Floats) -> Ints:
    """Return the argmax along the last axis. Scores within 1e-10 tie, and the first one wins.

    Mathematically equal scores can differ in their last bits, with the order of summation.
    """
    if scores.shape[-1] == 2:
        return (scores[..., 0] < scores[..., 1] - 1e-10).astype(np.intp)
    best = scores.max(axis=-1, keepdims=True)
    return cast(Ints, (scores >= best - 1e-10).argmax(axis=-1))


def row_of_entries(matrix: sparse.csr_array) -> Ints:
    """Return the row index of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def with_values(matrix: sparse.csr_array, values: NDArray[Any]) -> sparse.csr_array:
    """Return a matrix with the same sparsity pattern and new values. It shares the indices."""
    result = copy(matrix)  # The constructor's checks take longer than scoring a short text.
    result.data = values
    return result


def indicator(rows: Ints, columns: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a sparse matrix with a 1 at each (rows[i], columns[i])."""
    coordinates = rows.astype(np.int32), columns.astype(np.int32)
    return sparse.csr_array((np.ones(len(rows), np.int8), coordinates), shape=shape)


def as_array(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return a column as one contiguous array, copying only if it has several chunks."""
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def downcast(values: NDArray[Any]) -> NDArray[Any]:
    """Cast non-negative integers to the smallest type that holds them."""
    return values.astype(np.min_scalar_type(int(values.max(initial=0))))


def csr_to_lists(matrix: sparse.csr_array, values: NDArray[Any]) -> pa.Array:
    """Group `values`, a non-negative integer per stored entry, into one Arrow list per row."""
    return pa.ListArray.from_arrays(pa.array(matrix.indptr, pa.int32()), downcast(values))


def lists_to_csr(values: NDArray[Any], columns: pa.ChunkedArray, width: int) -> sparse.csr_array:
    """Rebuild a CSR matrix from its values and the column indices that `csr_to_lists` wrote."""
    lists = as_array(columns)
    return csr_like(lists, values, flat_values(lists), width)


def csr_like(lists: pa.Array, values: NDArray[Any], columns: Ints, width: int) -> sparse.csr_array:
    """Build a CSR matrix that has a row for each list, and an entry for each item of that list."""
    offsets = lists.offsets.to_numpy()
    csr_parts = values, columns.astype(np.int32), offsets - offsets[0]
    return sparse.csr_array(csr_parts, shape=(len(lists), width))


def flat_values(lists: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """Concatenate a column of numeric lists into one NumPy array."""
    return cast(np.ndarray, as_array(lists).flatten().to_numpy(zero_copy_only=False))
