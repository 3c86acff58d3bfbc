"""The compact form in which counts are shuffled, with the functions that write and sum it.

Most shuffled terms occur once, so Arrow's offsets and integers would outweigh them. A row here has
three binary columns, and rows can be joined end to end. An entry is a term's counts in one cell.

- `terms`: the terms, end to end.
- `keys`: two varints (LEB128) for each entry. The first is 1 + the term's size in bytes, or 0 if
  the entry before has the same term. The second is twice the cell, plus 1 if it is in `counts`.
- `counts`: tf and df as varints, for each entry in which they are not both 1.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from textclf_spark.core import buffers
from textclf_spark.core.arrays import Floats, Ints, as_array
from textclf_spark.core.buffers import offsets_of, sizes_of
from textclf_spark.counting.counts import Counts, bucket_of_terms
from textclf_spark.kernel import library, native_shuffling
from textclf_spark.kernel.structures import CountArrays

_COLUMNS = ["terms", "keys", "counts"]


def encode(counts: CountArrays, buckets: int = 1) -> pa.Table:
    """Return a row for each bucket, with the counts of its terms."""
    encoder = native_shuffling.encode_counts if library.load() else _encode
    return pa.table(encoder(counts, bucket_of_terms(counts.terms, buckets), buckets), _COLUMNS)


def add(rows: Sequence[pa.Table], n_cells: int) -> Counts:
    """Sum encoded rows by term and cell. The terms come in no particular order."""
    return _add(rows, np.zeros(n_cells), 0, sort=False)


def add_frequent(rows: Sequence[pa.Table], cell_weights: Floats, min_df: float) -> Counts:
    """Sum encoded rows. Return, sorted, the terms whose df, weighted by cell, reaches `min_df`."""
    return _add(rows, cell_weights, min_df, sort=True)


def _add(rows: Sequence[pa.Table], cell_weights: Floats, min_df: float, *, sort: bool) -> Counts:
    columns = list(map(as_array, pa.concat_tables(rows).columns))
    if library.load():
        terms, sums = native_shuffling.sum_counts(columns, cell_weights, min_df, sort)
        return Counts(sums, terms)
    counts = _decode(columns, len(cell_weights)).sum_duplicates(cell_weights, min_df)
    return counts.sorted() if sort else counts


def _encode(counts: CountArrays, bucket_of_term: Ints, buckets: int) -> list[pa.Array]:
    order = np.argsort(bucket_of_term, kind="stable")
    first_terms = offsets_of(np.bincount(bucket_of_term, minlength=buckets))
    term_offsets, term_bytes = buffers.string_buffers(counts.terms.take(order))
    entries, offsets = buffers.concat_ranges(counts.offsets[order], sizes_of(counts.offsets)[order])
    heads = np.zeros(len(entries), np.int64)
    heads[offsets[:-1]] = 1 + sizes_of(term_offsets)
    cells, tf, df = (values[entries].astype(np.int64) for values in counts[2:])
    has_counts, first_entries = (tf != 1) | (df != 1), offsets[first_terms]
    key_offsets, key_bytes = _to_varints(np.column_stack([heads, 2 * cells + has_counts]).ravel())
    count_offsets, count_bytes = _to_varints(np.column_stack([tf, df])[has_counts].ravel())
    columns = [
        buffers.from_buffers(term_offsets[first_terms], term_bytes),
        buffers.from_buffers(key_offsets[2 * first_entries], key_bytes),
        buffers.from_buffers(
            count_offsets[2 * offsets_of(has_counts.view(np.uint8))[first_entries]], count_bytes
        ),
    ]
    return [column.view(pa.large_binary()) for column in columns]


def _decode(columns: Sequence[pa.Array], n_cells: int) -> Counts:
    term_bytes, key_bytes, count_bytes = (
        buffers.string_buffers(column.view(pa.large_string()))[1] for column in columns
    )
    heads, cells_and_flags = _from_varints(key_bytes).reshape(-1, 2).T
    cells, has_counts = np.divmod(cells_and_flags, 2)
    counts = np.ones((len(heads), 2), np.int64)
    counts[has_counts > 0] = _from_varints(count_bytes).reshape(-1, 2)
    tf, df = counts.T
    starts = np.flatnonzero(heads)
    strings = buffers.from_buffers(offsets_of(heads[starts] - 1), term_bytes).cast(pa.string())
    offsets = np.append(starts, len(heads)).astype(np.int32)
    return Counts.from_arrays(strings, tf, df, cells.astype(np.int32), offsets, n_cells)


def _to_varints(numbers: Ints) -> tuple[Ints, NDArray[np.uint8]]:
    """Return each number's offset, and the bytes: 7 bits in each, and an eighth if more follow."""
    large = np.flatnonzero(numbers >= 0x80)
    extra_bytes = np.searchsorted(1 << np.arange(7, 63, 7, dtype=np.int64), numbers[large], "right")
    places, _ = buffers.concat_ranges(np.zeros_like(large), extra_bytes)
    low_bytes = (numbers[large].repeat(extra_bytes) >> 7 * places).astype(np.uint8) | 0x80
    last_bytes, sizes = numbers.astype(np.uint8), np.ones(len(numbers), np.uint8)
    last_bytes[large], sizes[large] = numbers[large] >> 7 * extra_bytes, 1 + extra_bytes
    return offsets_of(sizes), np.insert(last_bytes, large.repeat(extra_bytes), low_bytes)


def _from_varints(data: NDArray[np.uint8]) -> Ints:
    is_last = data < 0x80
    numbers, low = data[is_last].astype(np.int64), np.flatnonzero(~is_last)
    owners = low - np.arange(len(low))
    large, extra_bytes = np.unique(owners, return_counts=True)
    places, _ = buffers.concat_ranges(np.zeros_like(large), extra_bytes)
    numbers[large] <<= 7 * extra_bytes
    np.add.at(numbers, owners, (data[low] & 0x7F).astype(np.int64) << 7 * places)
    return numbers
