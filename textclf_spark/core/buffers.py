"""Moving between Arrow's string buffers and numpy, and working on ragged rows."""

from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse
from numpy.typing import NDArray

from textclf_spark.core.arrays import Bools, Ints

# Under this many values, building a sparse matrix takes longer than sorting them.
FEW = 1000
_LARGE = pa.large_string()


def string_buffers(strings: pa.Array) -> tuple[Ints, NDArray[np.uint8]]:
    """The offsets (strings + 1,), from 0, and the UTF-8 bytes of strings that hold no null."""
    if not len(strings):
        # Arrow lets an empty array do without buffers.
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    _, offset_buffer, data_buffer = strings.buffers()
    width = np.int64 if pa.types.is_large_string(strings.type) else np.int32
    offsets = np.frombuffer(offset_buffer, width, strings.offset + len(strings) + 1)
    offsets = offsets[strings.offset :].astype(np.int64, copy=False)
    data = np.frombuffer(data_buffer or b"", np.uint8)
    return offsets - offsets[0], data[offsets[0] : offsets[-1]]


def strings_from(offsets: Ints, data: bytes | NDArray[np.uint8]) -> pa.Array:
    """The inverse of `string_buffers`. Large strings, so that no step can overflow 2 GB."""
    offset_buffer = pa.py_buffer(np.ascontiguousarray(offsets, np.int64))
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, offset_buffer, pa.py_buffer(data))


def eight_bytes(data: NDArray[np.uint8]) -> NDArray[np.uint64]:
    """(bytes + 1,): the eight bytes from each position as one integer, with zeros past the end."""
    padded = np.concatenate([data, np.zeros(8, np.uint8)])
    return np.ndarray(len(data) + 1, "<u8", padded, strides=(1,))


def joined(*parts: pa.Array | str) -> pa.Array:
    """Large strings and constants, end to end in each row."""
    cells = [_constant(part) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*cells)


@lru_cache
def _constant(text: str) -> pa.Scalar:
    return pa.scalar(text, _LARGE)


def large_strings(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array of large strings with no null."""
    texts = column if column.type == _LARGE else column.cast(_LARGE)
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    return texts.fill_null("") if texts.null_count else texts


def number(values: pa.Array) -> tuple[pa.Array, Ints]:
    """The distinct values, and the index among them of each value."""
    encoded = values.dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy()


def offsets_of(sizes: Ints) -> Ints:
    """Where rows of these sizes start when laid end to end, then their total: (rows + 1,)."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=offsets[1:])
    return offsets


def sizes_of(offsets: Ints) -> Ints:
    """The inverse of `offsets_of`. A call to `np.diff` costs several times as much."""
    return offsets[1:] - offsets[:-1]


def ranges(starts: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Each `range(start, start + size)` laid end to end, and the offsets of those rows."""
    offsets = offsets_of(sizes)
    values = (starts - offsets[:-1]).repeat(sizes)
    values += np.arange(len(values))
    return values, offsets


def changes(values: Ints) -> Bools:
    """Set where a run of equal values starts, and past the end: (values + 1,)."""
    edges = np.empty(len(values) + 1, np.bool_)
    edges[0] = edges[-1] = True
    np.not_equal(values[1:], values[:-1], out=edges[1:-1])
    return edges


def transposed(values: Ints, keys: Ints, offsets: Ints, groups: int) -> tuple[Ints, Ints, Ints]:
    """Sort the entries of ragged rows stably by their keys in `range(groups)`.

    It gives their values, the rows that they were in, and the offsets of the groups.
    """
    if len(keys) < FEW:
        order, rows = keys.argsort(kind="stable"), np.arange(len(offsets) - 1, dtype=np.int32)
        sizes = np.bincount(keys, minlength=groups)
        return values[order], rows.repeat(sizes_of(offsets))[order], offsets_of(sizes)
    # Transposing a sparse matrix is a counting sort. It takes linear time on any processor, while
    # the speed of `np.sort` varies several-fold with the processor and numpy's version.
    csr = values, keys, offsets.astype(np.int32, copy=False)
    grouped = scipy.sparse.csr_array(csr, (len(offsets) - 1, groups)).tocsc()
    return grouped.data, grouped.indices, grouped.indptr
