"""The kernel's functions, on NumPy and Arrow arrays. Call them only if `library.load()` succeeds.

The C++ trusts its arguments, so every size and index is checked here first.
"""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_int32, c_int64, c_void_p
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from textclf_spark.errors import InputError
from textclf_spark.kernel import library
from textclf_spark.kernel.library import Owned, Result, Strings
from textclf_spark.kernel.structures import (
    Floats,
    GroupsView,
    Ints,
    LinearModel,
    NgramSpec,
    TokenizerSettings,
    Tokens,
    TokensView,
    address_of,
    callback_errors,
    checked_indices,
    checked_offsets,
)

_OUT_OF_MEMORY, _CALLBACK_FAILED, _TERMS_TOO_LARGE = 1, 2, 3
TERMS_TOO_LARGE = (
    "The terms of one batch take over 2 GB. Lower features.max_n, or split the longest documents."
)


def tokenize(settings: TokenizerSettings, texts: pa.Array) -> Tokens:
    dtypes = np.int64, np.uint8, np.int32, np.int64
    *words, ids, offsets = _call("tokenize", byref(settings), byref(Strings(texts)), results=dtypes)
    return Tokens(_strings(*words), ids, offsets)


def factorize(strings: pa.Array) -> tuple[pa.Array, Ints]:
    """Return the distinct strings, in order of first occurrence, and each string's index there."""
    dtypes = np.int64, np.uint8, np.int32
    *distinct, ids = _call("factorize", byref(Strings(strings)), results=dtypes)
    return _strings(*distinct).cast(strings.type), ids


def count_ngrams(
    spec: NgramSpec, tokens: Tokens, doc_offsets: Ints, groups: sparse.csc_array
) -> tuple[pa.Array, Ints, Ints, Ints, Ints]:
    """Count n-grams by group, given a matrix (documents, groups) that marks the members.

    Return the terms that occur, and a CSR matrix (terms, groups) as offsets, groups, tf and df.
    """
    view = TokensView(tokens, doc_offsets)
    members = checked_indices(groups.indices, view.docs)
    offsets = checked_offsets(groups.indptr, len(members))
    by_group = GroupsView(address_of(offsets), address_of(members), len(offsets) - 1)
    arguments = byref(view), byref(by_group), *_spec_arguments(spec)
    dtypes = np.int64, np.uint8, *[np.int32] * 4
    *terms, rows, columns, tf, df = _call("count_ngrams", *arguments, results=dtypes)
    return _strings(*terms).cast(pa.string()), rows, columns, tf, df


class NgramIndex:
    """Finds the n-grams of `spec` that are among `terms`. Threads may share it."""

    def __init__(self, terms: pa.Array, spec: NgramSpec) -> None:
        self.size, result = len(terms), Result()
        _call("build_index", byref(Strings(terms)), *_spec_arguments(spec), byref(result))
        self._index = Owned(_library(), result)
        self.address = c_void_p(self._index.address)

    def vectorise(self, tokens: Tokens, doc_offsets: Ints) -> sparse.csr_array:
        """Return the counts (documents, terms), with sorted indices."""
        view = byref(TokensView(tokens, doc_offsets))
        offsets, columns, counts = _call("vectorise", self.address, view, results=[np.int32] * 3)
        return sparse.csr_array((counts, columns, offsets), (len(offsets) - 1, self.size))


class LinearScorer:
    """Goes from texts to the product of their weighted counts with `weights` (terms, classes)."""

    def __init__(
        self,
        index: NgramIndex,
        settings: TokenizerSettings,
        weights: Floats,
        tf: str,
        idf: Floats | None,
        unit_length: bool,
    ) -> None:
        weights = np.ascontiguousarray(weights, float)
        idf = None if idf is None else np.ascontiguousarray(idf, float)
        if weights.ndim != 2 or len(weights) != index.size or not weights.shape[1]:
            raise ValueError(f"weights of shape {weights.shape} do not fit {index.size} terms")
        if idf is not None and idf.shape != (index.size,):
            raise ValueError(f"idf of shape {idf.shape} does not fit {index.size} terms")
        self._alive, self._settings, self._classes = (
            (index, weights, idf),
            settings,
            weights.shape[1],
        )
        addresses = index.address, address_of(weights), None if idf is None else address_of(idf)
        tf_number = ("binary", "raw", "log", "sublinear").index(tf)
        self._model = LinearModel(*addresses, self._classes, tf_number, unit_length)

    def __call__(self, texts: pa.Array) -> tuple[Floats, Floats, Ints]:
        """Return each text's product, the sum of its values, and its number of known terms."""
        out = np.empty((len(texts), self._classes + 2))
        _call(
            "score",
            byref(self._model),
            byref(self._settings),
            byref(Strings(texts)),
            address_of(out),
        )
        return out[:, :-2], out[:, -2], out[:, -1].astype(np.int64)


def hash_strings(strings: pa.Array) -> NDArray[np.uint64]:
    hashes = np.empty(len(strings), np.uint64)
    _call("hash_strings", byref(Strings(strings)), address_of(hashes))
    return hashes


def min_hashes(
    values: NDArray[np.uint32], offsets: Ints, factors: NDArray[np.uint32]
) -> NDArray[np.uint32]:
    """Return, for each row of ragged values and each of 64 factors, the least product mod 2**32."""
    values, offsets = np.ascontiguousarray(values, np.uint32), checked_offsets(offsets, len(values))
    factors = np.ascontiguousarray(factors, np.uint32).reshape(64)
    minima = np.empty((len(offsets) - 1, 64), np.uint32)
    rows = c_int64(len(minima))
    _call(
        "min_hashes", *map(address_of, (values, offsets)), rows, *map(address_of, (factors, minima))
    )
    return minima


def _library() -> ctypes.CDLL:
    loaded = library.load()
    assert loaded, "the caller uses the NumPy reference where there is no library"
    return loaded


def _call(name: str, *arguments: Any, results: Sequence[DTypeLike] = ()) -> list[NDArray[Any]]:
    """Call a function, raise what its status stands for, and return its results as arrays."""
    loaded, slots = _library(), (Result * len(results))() if results else None
    status = getattr(loaded, name)(*arguments, *[slots] if slots else [])
    owned = [Owned(loaded, slot) for slot in slots or ()]
    if status == _CALLBACK_FAILED:
        # With none kept, Ctrl-C came just as the callback was entered.
        raise vars(callback_errors).pop("error", KeyboardInterrupt())
    if status == _TERMS_TOO_LARGE:
        raise InputError(TERMS_TOO_LARGE)
    if status == _OUT_OF_MEMORY:
        raise MemoryError(f"The kernel ran out of memory in {name}.")
    return [result.array(dtype) for result, dtype in zip(owned, results, strict=True)]


def _spec_arguments(spec: NgramSpec) -> tuple[Any, ...]:
    affixes = Strings(pa.array([spec.prefix, spec.separator], pa.large_string()))
    if not 1 <= spec.min_n <= spec.max_n < 2**31:
        raise ValueError(f"n-grams cannot have from {spec.min_n} to {spec.max_n} words")
    return byref(affixes), c_int32(spec.min_n), c_int32(spec.max_n)


def _strings(offsets: Ints, data: NDArray[np.uint8]) -> pa.Array:
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, *map(pa.py_buffer, (offsets, data)))
