"""Divide tables among tasks, chunks and shuffle keys."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import TypeVar

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Hashes, Ints
from textclf_spark.core.buffers import offsets_of

T = TypeVar("T")
Tables = Iterator[pa.Table]
KeyedTables = Iterator[tuple[int, pa.Table]]

# A smaller task is not worth starting, and a larger one costs too much when it fails.
MIN_TASK_BYTES, _MAX_TASK_BYTES = 256 << 10, 256 << 20
_REDUCE_BYTES = 32 << 20
# Rows are sorted in blocks that fit the processor's cache, which is twice as fast as all at once.
_SORT_ROWS = 1 << 17


def chunk_by_size(items: Iterable[T], size: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Group consecutive items into lists. A list ends once its total size reaches `limit`."""
    chunk: list[T] = []
    total = 0
    for item in items:
        chunk.append(item)
        total += size(item)
        if total >= limit:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk


def reduce_tables(tables: Iterable[pa.Table], combine: Callable[[pa.Table], pa.Table]) -> Tables:
    """Reduce the tables with `combine`. Yield one table, or nothing if there is no input.

    `combine` shrinks concatenated tables. It gets about 32 MB at a time, which bounds memory.
    """
    reduced: list[pa.Table] = []
    for chunk in chunk_by_size(tables, lambda table: table.nbytes, _REDUCE_BYTES):
        reduced = [combine(pa.concat_tables(reduced + chunk))]
    yield from reduced


def task_slices(sizes: Ints, cores: int) -> list[slice]:
    """Split consecutive items of these sizes into even tasks, in numbers that fill every core."""
    total = int(sizes.sum())
    rounds = math.ceil(total / (cores * _MAX_TASK_BYTES))
    tasks = min(cores * rounds, math.ceil(total / MIN_TASK_BYTES))
    middles = sizes.cumsum() - sizes / 2
    cuts = np.searchsorted(middles, np.arange(1, tasks) * total / max(tasks, 1))
    starts = sorted(set(cuts.tolist()) - {0, len(sizes)})
    return list(map(slice, [0, *starts], [*starts, len(sizes)]))


def hash_partition(rows: pa.Table, hashes: Hashes, keys: int) -> KeyedTables:
    """Split rows among `keys` shuffle keys, so that rows with equal hashes get the same key."""
    key_of_row = (hashes % np.uint64(keys)).astype(np.min_scalar_type(keys))
    slices: defaultdict[int, list[pa.Table]] = defaultdict(list)
    for start in range(0, len(rows), _SORT_ROWS):
        some_keys = key_of_row[start : start + _SORT_ROWS]
        ordered = rows.slice(start, _SORT_ROWS).take(np.argsort(some_keys, kind="stable"))
        for key, (first, end) in enumerate(pairwise(offsets_of(np.bincount(some_keys)).tolist())):
            if end > first:
                slices[key].append(ordered.slice(first, end - first))
    for key in sorted(slices):
        yield key, pa.concat_tables(slices.pop(key)).combine_chunks()
