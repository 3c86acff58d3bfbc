"""Vectorised hashes that are the same on every machine. Folds depend on their exact values."""

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Hashes, Ints
from textclf_spark.core.buffers import concat_ranges, sizes_of, sliding_uint64, string_buffers
from textclf_spark.kernel import library, native_hashing

# Strings hashed at a time: few enough that every temporary stays in the processor's cache.
_BLOCK_SIZE = 8192
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_LOW_BYTE_MASKS = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def mix(values: Hashes) -> Hashes:
    """Apply SplitMix64's finaliser: a bijection in which each input bit affects all output bits."""
    mixed = values ^ (values >> np.uint64(30))
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(27)
    mixed *= np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def hash_strings(strings: pa.Array) -> Hashes:
    """Return a 64-bit hash of all the bytes of each string. No string may be null."""
    if library.load():
        return native_hashing.hash_strings(strings)
    hashes = np.empty(len(strings), np.uint64)
    for start in range(0, len(strings), _BLOCK_SIZE):
        hashes[start : start + _BLOCK_SIZE] = _hash_block(strings.slice(start, _BLOCK_SIZE))
    return hashes


def short_hashes(strings: pa.Array) -> Ints:
    """Return the top 31 bits of each string's hash, as a non-negative int32."""
    return (hash_strings(strings) >> np.uint64(33)).astype(np.int32)


def _hash_block(strings: pa.Array) -> Hashes:
    """Hash each string as the sum of the hashes of its 8-byte groups."""
    offsets, data = string_buffers(strings)
    windows, ends, lengths = sliding_uint64(data), offsets[1:], sizes_of(offsets)
    # Most terms end within 16 bytes, so the first two groups are hashed without a ragged array.
    sums = _hash_group(windows, ends, lengths)
    sums += _hash_group(windows, ends, np.maximum(lengths - 8, 0))
    if len(long := (lengths > 16).nonzero()[0]):
        extra_groups = (lengths[long] - 9) >> 3
        group_numbers, group_offsets = concat_ranges(np.full(len(long), 2), extra_groups)
        remaining = lengths[long].repeat(extra_groups) - 8 * group_numbers
        group_hashes = _hash_group(windows, ends[long].repeat(extra_groups), remaining)
        sums[long] += np.add.reduceat(group_hashes, group_offsets[:-1])
    sums += _GOLDEN_RATIO
    return mix(sums)


def _hash_group(windows: Hashes, ends: Ints, remaining: Ints) -> Hashes:
    """Hash up to 8 bytes, starting `remaining` bytes before each end. No bytes hash to 0."""
    groups = windows[ends - remaining]
    groups &= _LOW_BYTE_MASKS.take(remaining, mode="clip")
    # Salting with `remaining` tells "ab" from "ab\0", and two groups from the same two swapped.
    groups += remaining.view(np.uint64) * _GOLDEN_RATIO
    return mix(groups)
