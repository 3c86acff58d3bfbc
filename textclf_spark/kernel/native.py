"""The kernel's functions, on NumPy and Arrow arrays. Call them only if `library.load()` succeeds.

The C++ trusts its arguments, so every size and index is checked here first.
"""

from collections.abc import Sequence
from ctypes import byref, c_int32, c_int64, c_void_p
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.kernel.calls import call, loaded_library, to_strings
from textclf_spark.kernel.library import Owned, Result, Strings
from textclf_spark.kernel.structures import (
    CountArrays,
    Floats,
    GroupsView,
    Ints,
    LinearModel,
    NgramSpec,
    SubmatrixView,
    TokenizerSettings,
    Tokens,
    TokensView,
    address_of,
    checked_indices,
    checked_offsets,
)


def tokenize(settings: TokenizerSettings, texts: pa.Array) -> Tokens:
    dtypes = np.int64, np.uint8, np.int32, np.int64
    *words, ids, offsets = call("tokenize", byref(settings), byref(Strings(texts)), results=dtypes)
    return Tokens(to_strings(*words), ids, offsets)


def factorize(strings: pa.Array) -> tuple[pa.Array, Ints]:
    """Return the distinct strings, in order of first occurrence, and each string's index there."""
    dtypes = np.int64, np.uint8, np.int32
    *distinct, ids = call("factorize", byref(Strings(strings)), results=dtypes)
    return to_strings(*distinct).cast(strings.type), ids


def padded_sizes(tokens: Tokens, doc_offsets: Ints) -> Ints:
    """Return each document's tokens, plus the most padding that `count_ngrams` gives it."""
    return np.diff(tokens.offsets[doc_offsets] + doc_offsets) + 15


def count_ngrams(
    spec: NgramSpec, tokens: Tokens, doc_offsets: Ints, groups: sparse.csc_array
) -> CountArrays:
    """Count n-grams by group, given a matrix (documents, groups) that marks the members.

    Besides the result, each member takes 20 bytes of memory times its `padded_sizes`.
    """
    view = TokensView(tokens, doc_offsets)
    members = checked_indices(groups.indices, view.docs)
    offsets = checked_offsets(groups.indptr, len(members))
    by_group = GroupsView(address_of(offsets), address_of(members), len(offsets) - 1)
    arguments = byref(view), byref(by_group), *_spec_arguments(spec)
    dtypes = np.int64, np.uint8, np.int64, *[np.int32] * 3
    *terms, rows, columns, tf, df = call("count_ngrams", *arguments, results=dtypes)
    return CountArrays(to_strings(*terms), rows, columns, tf, df)


class NgramIndex:
    """Finds the n-grams of `spec` that are among `terms`. Threads may share it."""

    def __init__(self, terms: pa.Array, spec: NgramSpec) -> None:
        self.size, result = len(terms), Result()
        call("build_index", byref(Strings(terms)), *_spec_arguments(spec), byref(result))
        self._index = Owned(loaded_library(), result)
        self.address = c_void_p(self._index.address)

    def vectorise(self, tokens: Tokens, doc_offsets: Ints) -> sparse.csr_array:
        """Return the counts (documents, terms), with sorted indices."""
        view = byref(TokensView(tokens, doc_offsets))
        offsets, columns, counts = call("vectorise", self.address, view, results=[np.int32] * 3)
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
        call(
            "score",
            byref(self._model),
            byref(self._settings),
            byref(Strings(texts)),
            address_of(out),
        )
        return out[:, :-2], out[:, -2], out[:, -1].astype(np.int64)


def score_rows(
    blocks: Sequence[tuple[sparse.csr_array, Ints]], columns: Ints, weights: Floats, binary: bool
) -> tuple[Floats, Floats, Ints]:
    """Return what `LinearScorer` does, for counts or their presence.

    The counts are x[rows][:, columns], for each (x, rows) of `blocks` in turn.
    """
    weights = np.ascontiguousarray(weights, float)
    if weights.ndim != 2 or len(weights) != len(columns):
        raise ValueError(f"weights of shape {weights.shape} do not fit {len(columns)} terms")
    width = blocks[0][0].shape[1]
    positions = np.full(width + 1, -1, np.int32)
    positions[checked_indices(columns, width)] = np.arange(len(columns))
    out, start = np.empty((sum(len(rows) for _, rows in blocks), weights.shape[1] + 2)), 0
    model = address_of(weights), c_int64(weights.shape[1]), c_int32(binary)
    for x, rows in blocks:
        view = SubmatrixView(x, rows, positions)
        call("score_rows", byref(view), *model, address_of(out[start:]))
        start += len(rows)
    return out[:, :-2], out[:, -2], out[:, -1].astype(np.int64)


def _spec_arguments(spec: NgramSpec) -> tuple[Any, ...]:
    affixes = Strings(pa.array([spec.prefix, spec.separator], pa.large_string()))
    if not 1 <= spec.min_n <= spec.max_n < 2**31:
        raise ValueError(f"n-grams cannot have from {spec.min_n} to {spec.max_n} words")
    return byref(affixes), c_int32(spec.min_n), c_int32(spec.max_n)
