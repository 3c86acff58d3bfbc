"""The functions of hashing.cpp. Call them only if `library.load()` succeeds."""

from ctypes import byref, c_int64

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from textclf_spark.kernel.calls import call
from textclf_spark.kernel.library import Strings
from textclf_spark.kernel.structures import (
    Ints,
    address_of,
    checked_offsets,
)


def hash_strings(strings: pa.Array) -> NDArray[np.uint64]:
    hashes = np.empty(len(strings), np.uint64)
    call("hash_strings", byref(Strings(strings)), address_of(hashes))
    return hashes


def min_hashes(
    values: NDArray[np.uint32], offsets: Ints, factors: NDArray[np.uint32]
) -> NDArray[np.uint32]:
    """Return, for each row of ragged values and each of 64 factors, the least product mod 2**32."""
    values, offsets = np.ascontiguousarray(values, np.uint32), checked_offsets(offsets, len(values))
    factors = np.ascontiguousarray(factors, np.uint32).reshape(64)
    minima = np.empty((len(offsets) - 1, 64), np.uint32)
    rows = c_int64(len(minima))
    call(
        "min_hashes", *map(address_of, (values, offsets)), rows, *map(address_of, (factors, minima))
    )
    return minima
