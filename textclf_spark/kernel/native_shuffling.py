"""The functions of shuffling.cpp. Call them only if `library.load()` succeeds."""

from collections.abc import Sequence
from ctypes import byref, c_double, c_int32, c_int64

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.kernel.calls import call, to_strings
from textclf_spark.kernel.library import Strings
from textclf_spark.kernel.structures import (
    CountArrays,
    CountsView,
    Floats,
    Ints,
    address_of,
    checked_indices,
)


def encode_counts(counts: CountArrays, bucket_of_term: Ints, buckets: int) -> list[pa.Array]:
    """Return the three columns of `counting.shuffle_format`, with a row for each bucket."""
    keys = checked_indices(bucket_of_term, buckets).reshape(len(counts.terms))
    arguments = byref(CountsView(counts)), address_of(keys), c_int32(buckets)
    parts = call("encode_counts", *arguments, results=[np.int64, np.uint8] * 3)
    return [to_strings(*parts[i : i + 2]).view(pa.large_binary()) for i in (0, 2, 4)]


def sum_counts(
    columns: Sequence[pa.Array], cell_weights: Floats, min_df: float, sort: bool
) -> tuple[pa.Array, sparse.csr_array]:
    """Return the terms whose weighted df reaches `min_df`, and their sums as tf + df*i."""
    weights = np.ascontiguousarray(cell_weights, float)
    terms, keys, counts = (byref(Strings(column)) for column in columns)
    options = address_of(weights), c_int64(weights.size), c_double(min_df), c_int32(sort)
    dtypes = np.int64, np.uint8, np.int32, np.int32, np.complex128
    *kept, offsets, cells, sums = call("sum_counts", terms, keys, counts, *options, results=dtypes)
    matrix = sparse.csr_array((sums, cells, offsets), (len(offsets) - 1, weights.size))
    return to_strings(*kept).cast(pa.string()), matrix
