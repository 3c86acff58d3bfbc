"""The C structures that the kernel takes, built from arrays whose sizes and indices are checked."""

import ctypes
import threading
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, c_int32, c_int64, c_uint8, c_uint32, c_void_p
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from textclf_spark.kernel.library import Strings

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
_DESCRIBE = CFUNCTYPE(None, c_uint32, c_int32, POINTER(c_int32), POINTER(c_int32))
_FOLD = CFUNCTYPE(None, c_void_p, c_int64, c_int32, c_void_p, c_int64, POINTER(c_int64))
# An exception cannot pass through C, so a callback leaves it here.
callback_errors = threading.local()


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


class CountArrays(NamedTuple):
    """Term and document frequencies as a CSR matrix (terms, cells). Every term has an entry."""

    terms: pa.Array
    offsets: Ints  # (terms + 1,): where each term's entries start
    cells: Ints  # (entries,)
    tf: Ints  # (entries,)
    df: Ints  # (entries,)


class TokenizerSettings(ctypes.Structure):
    """`TokenizerSettings` in tokenizer.h."""

    _fields_ = (
        ("rule", c_int32),
        ("keep_case", c_int32),
        ("delete_joiners", c_int32),
        ("bytes", c_uint8 * 256),
        ("describe", _DESCRIBE),
        ("fold", _FOLD),
    )

    def __init__(
        self,
        rule: str,
        separators: bytes,
        keep_case: bool,
        delete_joiners: bool,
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
        super().__init__(
            rule_number, keep_case, delete_joiners, (c_uint8 * 256)(*table), *callbacks
        )


class TokensView(ctypes.Structure):
    """`TokensView` in counting.h."""

    _fields_ = (
        ("words", Strings),
        *((name, c_void_p) for name in ("ids", "text_offsets", "doc_offsets")),
        ("docs", c_int64),
    )

    def __init__(self, tokens: Tokens, doc_offsets: Ints) -> None:
        ids = checked_indices(tokens.ids, len(tokens.words))
        texts = checked_offsets(tokens.offsets, len(ids))
        docs = checked_offsets(doc_offsets, len(texts) - 1)
        self._arrays = Strings(tokens.words), ids, texts, docs
        super().__init__(self._arrays[0], *map(address_of, (ids, texts, docs)), len(docs) - 1)


class GroupsView(ctypes.Structure):
    """`GroupsView` in counting.h."""

    _fields_ = (("offsets", c_void_p), ("docs", c_void_p), ("count", c_int64))


class CountsView(ctypes.Structure):
    """`CountsView` in shuffling.cpp."""

    _fields_ = (
        ("terms", Strings),
        *((name, c_void_p) for name in ("offsets", "cells", "tf", "df")),
        ("count_bytes", c_int64),
    )

    def __init__(self, counts: CountArrays) -> None:
        cells = np.ascontiguousarray(counts.cells, np.int32)
        offsets = checked_offsets(counts.offsets, len(cells))
        dtype = np.int32 if counts.tf.dtype == counts.df.dtype == np.int32 else np.int64
        tf, df = (np.ascontiguousarray(a, dtype).reshape(len(cells)) for a in counts[3:])
        if len(offsets) != len(counts.terms) + 1 or (offsets[1:] == offsets[:-1]).any():
            raise ValueError("offsets do not give each term an entry")
        self._arrays = Strings(counts.terms), offsets, cells, tf, df
        super().__init__(self._arrays[0], *map(address_of, self._arrays[1:]), tf.itemsize)


class SubmatrixView(ctypes.Structure):
    """`Submatrix` in scoring.cpp."""

    _fields_ = (
        *((name, c_void_p) for name in ("offsets", "columns", "counts", "rows", "positions")),
        *((name, c_int64) for name in ("count_bytes", "row_count", "width")),
    )

    def __init__(self, x: sparse.csr_array, rows: Ints, positions: NDArray[np.int32]) -> None:
        """Borrow x[rows], of counts. The kernel skips a column that is past `positions`."""
        height, width = len(x.indptr) - 1, len(positions) - 1
        indices = np.ascontiguousarray(x.indices, np.int32)
        dtype = x.data.dtype if x.data.dtype in (np.uint8, np.uint16, np.int32) else np.uint32
        counts = np.ascontiguousarray(x.data, dtype).reshape(len(indices))
        offsets = checked_offsets(x.indptr, len(indices))
        self._arrays = offsets, indices, counts, checked_indices(rows, height), positions
        super().__init__(*map(address_of, self._arrays), counts.itemsize, len(rows), width)


class LinearModel(ctypes.Structure):
    """`LinearModel` in scoring.cpp."""

    _fields_ = (
        *((name, c_void_p) for name in ("index", "weights", "idf")),
        *((name, c_int32) for name in ("classes", "tf", "unit_length")),
    )


def _keeping_errors(callback: Callable[..., None]) -> Callable[..., None]:
    def call(*arguments: Any) -> None:
        try:
            callback(*arguments)
        except BaseException as error:
            callback_errors.error = error

    return call


def address_of(array: Any) -> c_void_p:
    return c_void_p(array.__array_interface__["data"][0])


def checked_indices(values: Ints, size: int) -> NDArray[np.int32]:
    """Return contiguous int32 indices, having checked that they are all in range(size)."""
    if len(values) >= 2**31 or (len(values) and not 0 <= values.min() <= values.max() < size):
        raise ValueError(f"indices are not all in range({size})")
    return np.ascontiguousarray(values, np.int32)


def checked_offsets(values: Ints, size: int) -> NDArray[np.int64]:
    """Return contiguous int64 offsets, having checked that they ascend from 0 to `size`."""
    offsets = np.ascontiguousarray(values, np.int64)
    if not len(offsets) or offsets[0] or offsets[-1] != size or (offsets[1:] < offsets[:-1]).any():
        raise ValueError(f"offsets do not ascend from 0 to {size}")
    return offsets
