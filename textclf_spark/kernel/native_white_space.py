"""The functions of white_space.cpp. Call them only if `library.load()` succeeds."""

from ctypes import byref

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from textclf_spark.kernel.calls import call, to_strings
from textclf_spark.kernel.library import Strings
from textclf_spark.kernel.structures import address_of


def fingerprints(texts: pa.Array) -> NDArray[np.int64]:
    """Return the CRC-32 of each text without its ASCII white space."""
    checksums = np.empty(len(texts), np.int64)
    call("fingerprints", byref(Strings(texts)), address_of(checksums))
    return checksums


def single_space(texts: pa.Array) -> pa.Array:
    """Trim each non-null text, and replace each run of ASCII white space by one space."""
    view = Strings(texts)
    size = pc.sum(pc.binary_length(texts)).as_py() or 0
    # Arrow's pool reuses its pages, where NumPy would fault in new ones for every batch.
    data = np.frombuffer(pa.allocate_buffer(size), np.uint8)
    offsets = np.empty(len(texts) + 1, np.int64)
    call("single_space", byref(view), address_of(offsets), address_of(data))
    return to_strings(offsets, data[: offsets[-1]])
