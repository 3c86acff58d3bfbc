"""Load the kernel's shared library, and pass arrays to and from it."""

import ctypes
import os
import platform
import sys
from ctypes import c_int64, c_void_p
from functools import cache
from importlib import resources
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

# The platform is in the name, so that an executor of another kind finds no library to load.
FILE_NAME = f"libkernel-{sys.platform}-{platform.machine()}.so"
_LARGE_STRING, _LARGE_BINARY = pa.large_string(), pa.large_binary()


def load() -> ctypes.CDLL | None:
    """Return the library, or None if this process must use the NumPy reference."""
    return _try_loading()[0]


def kernel_name() -> str:
    """Return "native" or "numpy": the kernel that this process uses."""
    return "native" if load() else "numpy"


def fallback_warning(kernels: set[str]) -> str | None:
    """Return the warning for a run whose processes used these kernels, if one is due."""
    if "numpy" not in kernels or os.environ.get("TEXTCLF_KERNEL") == "numpy":
        return None
    reason = _try_loading()[1] or "some executors could not load the driver's build"
    return (
        f"The compiled kernel did not run everywhere ({reason}). Results are the same, but take "
        "longer. Install the package with a C++ compiler, on a machine like those that run it."
    )


@cache
def _try_loading() -> tuple[ctypes.CDLL | None, str]:
    if os.environ.get("TEXTCLF_KERNEL") == "numpy":
        return None, "TEXTCLF_KERNEL is numpy"
    file = resources.files("textclf_spark.kernel") / FILE_NAME
    if not file.is_file():
        return None, f"this installation has no {FILE_NAME}"
    try:
        # From a zip this makes a temporary copy, which the process no longer needs once loaded.
        with resources.as_file(file) as path:
            library = ctypes.CDLL(str(path))
    except OSError as error:
        return None, str(error)
    library.release.argtypes = [c_void_p]
    return library, ""


class Strings(ctypes.Structure):
    """`StringsView` in tables.h. It keeps the array that it points into alive."""

    _fields_ = (("offsets", c_void_p), ("data", c_void_p), ("count", c_int64))

    def __init__(self, strings: pa.Array) -> None:
        """Borrow strings that hold no null. Their offsets are checked, but not their UTF-8."""
        if not len(strings):  # Arrow lets an empty array do without buffers.
            strings = pa.array([""], pa.large_string())[:0]
        as_bytes = strings.view if strings.type == _LARGE_STRING else strings.cast  # For speed.
        self._array = array = as_bytes(_LARGE_BINARY)
        array.validate(full=True)
        _, offsets, data = array.buffers()
        start = None if data is None else data.address
        super().__init__(offsets.address + 8 * array.offset, start, len(array))


class Result(ctypes.Structure):
    """`Result` in interface.h: memory that the kernel allocated."""

    _fields_ = (("data", c_void_p), ("bytes", c_int64), ("owner", c_void_p))


class Owned:
    """Frees a result when the last array that uses it is gone."""

    def __init__(self, library: ctypes.CDLL, result: Result) -> None:
        self._release, self._owner, self.address = library.release, result.owner, result.data
        self._bytes = result.bytes

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return {"shape": (self._bytes,), "typestr": "|u1", "data": (self.address, False)}

    def array(self, dtype: DTypeLike) -> NDArray[Any]:
        return np.asarray(self).view(dtype) if self._bytes else np.zeros(0, dtype)

    def __del__(self) -> None:
        self._release(self._owner)
