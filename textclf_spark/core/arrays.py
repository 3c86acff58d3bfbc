"""Array types and small array routines that the statistics share."""

from copy import copy
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Hashes = NDArray[np.uint64]


def ratio(above: ArrayLike, below: ArrayLike) -> Floats:
    """above / below, and 0 where nothing is under it."""
    top, bottom = np.asarray(above, float), np.asarray(below, float)
    zeros = np.zeros(np.broadcast(top, bottom).shape)
    result: Floats = np.divide(top, bottom, out=zeros, where=bottom != 0)
    return result


def log(values: ArrayLike) -> Floats:
    """The natural logarithm, where log 0 is -inf and no cause for a warning."""
    with np.errstate(divide="ignore"):
        result: Floats = np.log(values)
    return result


def log_softmax(scores: Floats) -> Floats:
    """Normalise the last axis. Unlike SciPy's, this keeps the order of values very near 0."""
    if scores.shape[-1] == 2:  # numpy is slow to reduce along so short an axis.
        lead = scores[..., 1] - scores[..., 0]
        rest = np.log1p(np.exp(-np.abs(lead)))
        return np.stack([np.minimum(-lead, 0) - rest, np.minimum(lead, 0) - rest], axis=-1)
    top = scores.argmax(axis=-1)[..., None]
    shifted = scores - np.take_along_axis(scores, top, -1)
    rest = np.exp(shifted)
    np.put_along_axis(rest, top, 0.0, -1)
    result: Floats = shifted - np.log1p(rest.sum(axis=-1, keepdims=True))
    return result


def log_odds(log_p: Floats) -> Floats:
    """log(p / (1 - p)), kept finite."""
    return np.clip(log_p - log(-np.expm1(np.minimum(log_p, 0))), -1e6, 750)


def first_best(scores: Floats) -> Ints:
    """The first of the highest along the last axis.

    Scores that are equal on paper differ in their last bits with the order of a sum.
    """
    if scores.shape[-1] == 2:
        return (scores[..., 0] < scores[..., 1] - 1e-10).astype(np.intp)
    best = scores.max(axis=-1, keepdims=True)
    result: Ints = (scores >= best - 1e-10).argmax(axis=-1)
    return result


def row_of_entries(matrix: sparse.csr_array) -> Ints:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def with_values(matrix: sparse.csr_array, values: NDArray[Any]) -> sparse.csr_array:
    """The same stored entries with other values."""
    result = copy(matrix)  # The constructor's checks take longer than scoring a short text.
    result.data = values
    return result


def indicator(rows: Ints, columns: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    """Ones at (rows, columns)."""
    where = rows.astype(np.int32), columns.astype(np.int32)
    return sparse.csr_array((np.ones(len(rows), np.int8), where), shape=shape)


def as_array(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, copied only if the column is in several pieces."""
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def narrow(values: NDArray[Any]) -> NDArray[Any]:
    """Non-negative whole numbers, in as few bytes as they need."""
    return values.astype(np.min_scalar_type(int(values.max(initial=0))))


def per_row(matrix: sparse.csr_array, values: NDArray[Any]) -> pa.Array:
    """One list per row, from a non-negative whole number per stored entry."""
    return pa.ListArray.from_arrays(pa.array(matrix.indptr, pa.int32()), narrow(values))


def from_rows(values: NDArray[Any], columns: pa.ChunkedArray, width: int) -> sparse.csr_array:
    """The matrix whose column indices `per_row` wrote."""
    lists = as_array(columns)
    return shaped_like(lists, values, flat(lists), width)


def shaped_like(
    lists: pa.Array, values: NDArray[Any], columns: Ints, width: int
) -> sparse.csr_array:
    """A matrix with a row for each list, and an entry for each of its items."""
    offsets = lists.offsets.to_numpy()
    parts = values, columns.astype(np.int32), offsets - offsets[0]
    return sparse.csr_array(parts, shape=(len(lists), width))


def flat(lists: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """The numbers in a column of lists."""
    result: NDArray[Any] = as_array(lists).flatten().to_numpy(zero_copy_only=False)
    return result
