"""Hashes that are the same on every machine, for whole arrays at a time."""

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Hashes, Ints
from textclf_spark.core.buffers import eight_bytes, ranges, sizes_of, string_buffers

# Strings hashed at a time: few enough that every temporary stays in the processor's cache.
_BLOCK = 8192
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def mix(values: Hashes) -> Hashes:
    """SplitMix64's finaliser: one to one, and each input bit reaches every output bit."""
    mixed = values ^ (values >> np.uint64(30))
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(27)
    mixed *= np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def hash_strings(strings: pa.Array) -> Hashes:
    """A 64-bit hash of all the bytes of each string. The strings hold no null."""
    hashes = np.empty(len(strings), np.uint64)
    for start in range(0, len(strings), _BLOCK):
        hashes[start : start + _BLOCK] = _hash_block(strings.slice(start, _BLOCK))
    return hashes


def short_hashes(strings: pa.Array) -> Ints:
    """31 bits of each string's hash."""
    return (hash_strings(strings) >> np.uint64(33)).astype(np.int32)


def _hash_block(strings: pa.Array) -> Hashes:
    """Sum a hash of each 8 bytes of a string, salted with how many bytes remain from there."""
    offsets, data = string_buffers(strings)
    loaded, ends, lengths = eight_bytes(data), offsets[1:], sizes_of(offsets)
    # Most terms end within 16 bytes, and those need no ragged rows.
    sums = _hash_piece(loaded, ends, lengths)
    sums += _hash_piece(loaded, ends, np.maximum(lengths - 8, 0))
    if len(long := (lengths > 16).nonzero()[0]):
        loads = (lengths[long] - 9) >> 3
        step, first_load = ranges(np.full(len(long), 2), loads)
        remaining = lengths[long].repeat(loads) - 8 * step
        pieces = _hash_piece(loaded, ends[long].repeat(loads), remaining)
        sums[long] += np.add.reduceat(pieces, first_load[:-1])
    sums += _GOLDEN
    return mix(sums)


def _hash_piece(loaded: Hashes, ends: Ints, remaining: Ints) -> Hashes:
    """Of the next 8 bytes of strings that have so many left. With none left it is 0."""
    pieces = loaded[ends - remaining]
    pieces &= _LOW_BYTES.take(remaining, mode="clip")
    # The salt tells "ab" from "ab\0", and two pieces from the same two swapped.
    pieces += remaining.view(np.uint64) * _GOLDEN
    return mix(pieces)
