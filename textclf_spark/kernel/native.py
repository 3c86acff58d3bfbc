"""The kernel's functions, on NumPy and Arrow arrays. Call them only if `library.load()` succeeds.

The C++ trusts its arguments, so every size and index is checked here first.
"""

import ctypes
import threading
from collections.abc import Callable, Sequence
from ctypes import CFUNCTYPE, POINTER, byref, c_int32, c_int64, c_uint8, c_uint32, c_void_p
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from textclf_spark.errors import InputError
from textclf_spark.kernel import library
from textclf_spark.kernel.library import Owned, Result, Strings

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
_OUT_OF_MEMORY, _CALLBACK_FAILED, _TERMS_TOO_LARGE = 1, 2, 3
_DESCRIBE = CFUNCTYPE(None, c_uint32, c_int32, POINTER(c_int32), POINTER(c_int32))
_FOLD = CFUNCTYPE(None, c_void_p, c_int64, c_int32, c_void_p, c_int64, POINTER(c_int64))
# An exception cannot pass through C, so a callback leaves it here.
_pending = threading.local()
TERMS_TOO_LARGE = (
    "The terms of one batch take over 2 GB. Lower features.max_n, or split the longest documents."
)


class Tokens(NamedTuple):
    words: pa.Array  # distinct large strings, each of which occurs
    ids: Ints  # (tokens,): indices into `words`, in reading order
    offsets: Ints  # (texts + 1,): where each text starts in `ids`


class NgramSpec(NamedTuple):
    """Which n-grams of some tokens are terms, and how they are spelled."""

    prefix: str
    separator: str
    min_n: int
    max_n: int


class TokenizerSettings(ctypes.Structure):
    """`TokenizerSettings` in tokenizer.h."""

    _fields_ = (
        ("rule", c_int32),
        ("keep_case", c_int32),
        ("bytes", c_uint8 * 256),
        ("describe", _DESCRIBE),
        ("fold", _FOLD),
    )

    def __init__(
        self,
        rule: str,
        separators: bytes,
        keep_case: bool,
        describe: Callable[[int, bool], tuple[int, int | None]],
        fold: Callable[[bytes, bool], str],
    ) -> None:
        """`describe` gives a code point's class and what it folds to; `fold` folds a chunk."""

        def on_describe(code: int, keep_case: int, char_class: Any, folded: Any) -> None:
            found_class, replacement = describe(code, bool(keep_case))
            folded[0] = folded[0] if replacement is None else replacement
            char_class[0] = found_class

        def on_fold(start: int, size: int, keep_case: int, out: int, room: int, count: Any) -> None:
            codes = fold(ctypes.string_at(start, size), bool(keep_case)).encode("utf-32-le")
            ctypes.memmove(out, codes, min(len(codes), 4 * room))
            count[0] = len(codes) // 4

        plain = bytes(range(256)) if keep_case else bytes(range(256)).lower()
        table = [0 if b in separators else b if bytes([b]).isalnum() else 0x80 for b in plain]
        rule_number = ("words", "whitespace", "punctuation").index(rule)
        callbacks = _DESCRIBE(_keeping_errors(on_describe)), _FOLD(_keeping_errors(on_fold))
        super().__init__(rule_number, keep_case, (c_uint8 * 256)(*table), *callbacks)


class _TokensView(ctypes.Structure):
    """`TokensView` in counting.h."""

    _fields_ = (
        ("words", Strings),
        *((name, c_void_p) for name in ("ids", "text_offsets", "doc_offsets")),
        ("docs", c_int64),
    )

    def __init__(self, tokens: Tokens, doc_offsets: Ints) -> None:
        ids = _indices(tokens.ids, len(tokens.words))
        texts = _offsets(tokens.offsets, len(ids))
        docs = _offsets(doc_offsets, len(texts) - 1)
        self._arrays = Strings(tokens.words), ids, texts, docs
        super().__init__(self._arrays[0], *map(_address, (ids, texts, docs)), len(docs) - 1)


class _GroupsView(ctypes.Structure):
    _fields_ = (("offsets", c_void_p), ("docs", c_void_p), ("count", c_int64))


class _LinearModel(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("index", "weights", "idf")),
        *((name, c_int32) for name in ("classes", "tf", "unit_length")),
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
    view = _TokensView(tokens, doc_offsets)
    members = _indices(groups.indices, view.docs)
    offsets = _offsets(groups.indptr, len(members))
    by_group = _GroupsView(_address(offsets), _address(members), len(offsets) - 1)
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
        view = byref(_TokensView(tokens, doc_offsets))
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
        addresses = index.address, _address(weights), None if idf is None else _address(idf)
        tf_number = ("binary", "raw", "log", "sublinear").index(tf)
        self._model = _LinearModel(*addresses, self._classes, tf_number, unit_length)

    def __call__(self, texts: pa.Array) -> tuple[Floats, Floats, Ints]:
        """Return each text's product, the sum of its values, and its number of known terms."""
        out = np.empty((len(texts), self._classes + 2))
        _call(
            "score", byref(self._model), byref(self._settings), byref(Strings(texts)), _address(out)
        )
        return out[:, :-2], out[:, -2], out[:, -1].astype(np.int64)


def hash_strings(strings: pa.Array) -> NDArray[np.uint64]:
    hashes = np.empty(len(strings), np.uint64)
    _call("hash_strings", byref(Strings(strings)), _address(hashes))
    return hashes


def min_hashes(
    values: NDArray[np.uint32], offsets: Ints, factors: NDArray[np.uint32]
) -> NDArray[np.uint32]:
    """Return, for each row of ragged values and each of 64 factors, the least product mod 2**32."""
    values, offsets = np.ascontiguousarray(values, np.uint32), _offsets(offsets, len(values))
    factors = np.ascontiguousarray(factors, np.uint32).reshape(64)
    minima = np.empty((len(offsets) - 1, 64), np.uint32)
    rows = c_int64(len(minima))
    _call("min_hashes", *map(_address, (values, offsets)), rows, *map(_address, (factors, minima)))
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
        raise vars(_pending).pop("error", KeyboardInterrupt())
    if status == _TERMS_TOO_LARGE:
        raise InputError(TERMS_TOO_LARGE)
    if status == _OUT_OF_MEMORY:
        raise MemoryError(f"The kernel ran out of memory in {name}.")
    return [result.array(dtype) for result, dtype in zip(owned, results, strict=True)]


def _keeping_errors(callback: Callable[..., None]) -> Callable[..., None]:
    def call(*arguments: Any) -> None:
        try:
            callback(*arguments)
        except BaseException as error:
            _pending.error = error

    return call


def _spec_arguments(spec: NgramSpec) -> tuple[Any, ...]:
    affixes = Strings(pa.array([spec.prefix, spec.separator], pa.large_string()))
    if not 1 <= spec.min_n <= spec.max_n < 2**31:
        raise ValueError(f"n-grams cannot have from {spec.min_n} to {spec.max_n} words")
    return byref(affixes), c_int32(spec.min_n), c_int32(spec.max_n)


def _strings(offsets: Ints, data: NDArray[np.uint8]) -> pa.Array:
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, *map(pa.py_buffer, (offsets, data)))


def _address(array: Any) -> c_void_p:
    return c_void_p(array.__array_interface__["data"][0])


def _indices(values: Ints, size: int) -> NDArray[np.int32]:
    """Return contiguous int32 indices, having checked that they are all in range(size)."""
    if len(values) >= 2**31 or (len(values) and not 0 <= values.min() <= values.max() < size):
        raise ValueError(f"indices are not all in range({size})")
    return np.ascontiguousarray(values, np.int32)


def _offsets(values: Ints, size: int) -> NDArray[np.int64]:
    """Return contiguous int64 offsets, having checked that they ascend from 0 to `size`."""
    offsets = np.ascontiguousarray(values, np.int64)
    if not len(offsets) or offsets[0] or offsets[-1] != size or (offsets[1:] < offsets[:-1]).any():
        raise ValueError(f"offsets do not ascend from 0 to {size}")
    return offsets
