"""Conversions between Arrow strings and NumPy buffers, and routines for ragged arrays.

A ragged array is flat values plus offsets, as in CSR: row i is values[offsets[i]:offsets[i + 1]].
"""

from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse
from numpy.typing import NDArray

from textclf_spark.core.arrays import Bools, Ints
from textclf_spark.kernel import library, native

# Below this many values, a fast path's set-up (such as a sparse matrix) costs more than it saves.
SMALL_INPUT = 1000
_LARGE = pa.large_string()


def string_buffers(strings: pa.Array) -> tuple[Ints, NDArray[np.uint8]]:
    """Return the zero-based offsets (strings + 1,) and the UTF-8 bytes of non-null strings."""
    if not len(strings):  # An empty Arrow array may have no buffers.
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    _, offset_buffer, data_buffer = strings.buffers()
    offset_type = np.int64 if pa.types.is_large_string(strings.type) else np.int32
    offsets = np.frombuffer(offset_buffer, offset_type, strings.offset + len(strings) + 1)
    offsets = offsets[strings.offset :].astype(np.int64, copy=False)
    data = np.frombuffer(data_buffer or b"", np.uint8)
    return offsets - offsets[0], data[offsets[0] : offsets[-1]]


def from_buffers(offsets: Ints, data: bytes | NDArray[np.uint8]) -> pa.Array:
    """Invert `string_buffers`. The result is of large strings, which may exceed 2 GB in all."""
    offset_buffer = pa.py_buffer(np.ascontiguousarray(offsets, np.int64))
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, offset_buffer, pa.py_buffer(data))


def sliding_uint64(data: NDArray[np.uint8]) -> NDArray[np.uint64]:
    """Return the 8 bytes from each position as one integer (bytes + 1,), zero-padded at the end."""
    padded = np.concatenate([data, np.zeros(8, np.uint8)])
    return np.ndarray(len(data) + 1, "<u8", padded, strides=(1,))


def concat_strings(*parts: pa.Array | str) -> pa.Array:
    """Concatenate arrays of large strings and constant strings, row by row."""
    operands = [_scalar(part) if isinstance(part, str) else part for part in parts]
    return pc.binary_join_element_wise(*operands, _scalar(""))


@lru_cache
def _scalar(text: str) -> pa.Scalar:
    return pa.scalar(text, _LARGE)


def large_strings(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Convert a column to one array of large strings, with "" in place of null."""
    texts = column if column.type == _LARGE else column.cast(_LARGE)
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    return texts.fill_null("") if texts.null_count else texts


def factorize(values: pa.Array) -> tuple[pa.Array, Ints]:
    """Return the distinct values, in order of first occurrence, and each value's index in them."""
    if library.load() and pa.types.is_string(values.type) and not values.null_count:
        return native.factorize(values)
    encoded = values.dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy()


def offsets_of(sizes: Ints) -> Ints:
    """Convert row sizes to offsets (rows + 1,): the start of each row, then the total size."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=offsets[1:])
    return offsets


def sizes_of(offsets: Ints) -> Ints:
    """Convert offsets to row sizes. A call to `np.diff` costs several times as much."""
    return offsets[1:] - offsets[:-1]


def concat_ranges(starts: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Return the values and offsets of a ragged array whose rows are range(start, start + size)."""
    offsets = offsets_of(sizes)
    values = (starts - offsets[:-1]).repeat(sizes)
    values += np.arange(len(values))
    return values, offsets


def run_boundaries(values: Ints) -> Bools:
    """Return a mask (values + 1,), true where a run of equal values starts and at the very end."""
    boundaries = np.empty(len(values) + 1, np.bool_)
    boundaries[0] = boundaries[-1] = True
    np.not_equal(values[1:], values[:-1], out=boundaries[1:-1])
    return boundaries


def sort_by_key(values: Ints, keys: Ints, offsets: Ints, n_keys: int) -> tuple[Ints, Ints, Ints]:
    """Stably sort the entries of a ragged array by their keys, which lie in range(n_keys).

    Return the sorted values, the row that each came from, and the offsets of each key's entries.
    """
    if len(keys) < SMALL_INPUT:
        order, rows = keys.argsort(kind="stable"), np.arange(len(offsets) - 1, dtype=np.int32)
        sizes = np.bincount(keys, minlength=n_keys)
        return values[order], rows.repeat(sizes_of(offsets))[order], offsets_of(sizes)
    # Transposing a sparse matrix is a counting sort. It takes linear time on any processor, while
    # the speed of `np.sort` varies several-fold with the processor and NumPy's version.
    csr = values, keys, offsets.astype(np.int32, copy=False)
    grouped = scipy.sparse.csr_array(csr, (len(offsets) - 1, n_keys)).tocsc()
    return grouped.data, grouped.indices, grouped.indptr
