"""The functions of hashing.cpp. Call them only if `library.load()` succeeds."""

from ctypes import byref

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from textclf_spark.kernel.calls import call
from textclf_spark.kernel.library import Strings
from textclf_spark.kernel.structures import TokenizerSettings, address_of


def hash_strings(strings: pa.Array) -> NDArray[np.uint64]:
    hashes = np.empty(len(strings), np.uint64)
    call("hash_strings", byref(Strings(strings)), address_of(hashes))
    return hashes


def min_hashes(
    settings: TokenizerSettings, texts: pa.Array, factors: NDArray[np.uint32]
) -> tuple[NDArray[np.bool_], NDArray[np.uint32]]:
    """Return which texts have any word, and their least products (those texts, 64 factors).

    The products are of each factor with the hashes of a text's word pairs, modulo 2**32.
    """
    factors = np.ascontiguousarray(factors, np.uint32).reshape(64)
    has_words, minima = np.empty(len(texts), bool), np.empty((len(texts), 64), np.uint32)
    arrays = map(address_of, (factors, has_words, minima))
    call("min_hashes", byref(settings), byref(Strings(texts)), *arrays)
    return has_words, minima[has_words]
