"""Call a function of the kernel, and turn its results into arrays and its status into errors."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from textclf_spark.errors import InputError
from textclf_spark.kernel import library
from textclf_spark.kernel.library import Owned, Result
from textclf_spark.kernel.structures import Ints, callback_errors

_OUT_OF_MEMORY, _CALLBACK_FAILED, _TERMS_TOO_LARGE, _MALFORMED = 1, 2, 3, 4
TERMS_TOO_LARGE = (
    "The terms of one batch take over 2 GB. Lower features.max_n, or split the longest documents."
)


def loaded_library() -> ctypes.CDLL:
    loaded = library.load()
    assert loaded, "the caller uses the NumPy reference where there is no library"
    return loaded


def call(name: str, *arguments: Any, results: Sequence[DTypeLike] = ()) -> list[NDArray[Any]]:
    """Call a function, raise what its status stands for, and return its results as arrays."""
    loaded, slots = loaded_library(), (Result * len(results))() if results else None
    status = getattr(loaded, name)(*arguments, *[slots] if slots else [])
    owned = [Owned(loaded, slot) for slot in slots or ()]
    if status == _CALLBACK_FAILED:
        # With none kept, Ctrl-C came just as the callback was entered.
        raise vars(callback_errors).pop("error", KeyboardInterrupt())
    if status == _TERMS_TOO_LARGE:
        raise InputError(TERMS_TOO_LARGE)
    if status == _MALFORMED:
        raise ValueError(f"{name} was given malformed data")
    if status == _OUT_OF_MEMORY:
        raise MemoryError(f"The kernel ran out of memory in {name}.")
    return [result.array(dtype) for result, dtype in zip(owned, results, strict=True)]


def to_strings(offsets: Ints, data: NDArray[np.uint8]) -> pa.Array:
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, *map(pa.py_buffer, (offsets, data)))
