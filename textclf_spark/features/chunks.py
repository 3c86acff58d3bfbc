"""Cut texts at separating bytes, and number the chunks between them."""

from functools import cache

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Ints
from textclf_spark.core.buffers import (
    FEW,
    eight_bytes,
    joined,
    number,
    string_buffers,
    strings_from,
)

_SPACES = np.uint64(0x2020202020202020)


def cut(texts: pa.Array, separators: bytes) -> tuple[pa.Array, Ints, Ints]:
    """The distinct chunks, the index among them of every chunk, and where each text starts there.

    The texts are large strings that hold no null, and the space is one of the separators.
    """
    offsets, data = string_buffers(joined(" ", texts, " "))
    inside = np.frombuffer(data.tobytes().translate(_marking(separators)), np.bool_)
    edges = (inside[1:] != inside[:-1]).nonzero()[0]
    if not len(edges):
        return texts[:0], edges, np.zeros_like(offsets)
    # Chunks stand at the even positions, and what separates them at the odd ones.
    pieces, starts = strings_from(edges, data[1:]), edges[::2]
    sizes, text_starts = edges[1::2] - starts, edges.searchsorted(offsets) >> 1
    if len(starts) < FEW:
        return *number(pieces.take(np.arange(0, len(edges), 2))), text_starts

    # Most chunks fit one integer, which is numbered several times as fast as a string. It is
    # padded with zeros that stand for spaces, so its top byte is never zero.
    keys = eight_bytes(data[1:])[starts]
    keys ^= _SPACES
    keys <<= (64 - 8 * np.minimum(sizes, 8)).view(np.uint64)
    if len(long := (sizes > 8).nonzero()[0]):
        keys[long] = number(pieces.take(2 * long))[1]
    ids = number(pa.array(keys))[1]
    # Ids count up from each first occurrence.
    highest = np.maximum.accumulate(ids)
    firsts = highest.searchsorted(np.arange(highest[-1] + 1, dtype=ids.dtype))
    return pieces.take(2 * firsts), ids, text_starts


@cache
def _marking(separators: bytes) -> bytes:
    return bytes(byte not in separators for byte in range(256))
