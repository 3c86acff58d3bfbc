"""Bring together the rows of two datasets that may be the same document."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa

from textclf_spark.corpus.label_counts import text_hash
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.engine.partitioning import KeyedTables, Tables, hash_partition

_BYTES_PER_KEY = 16 << 20
_BYTES_PER_TASK = 256 << 20

Sides = dict[str, pa.Table]


def on_side(side: str, rows: pa.Table) -> pa.Table:
    """Mark rows as one side of a join. The mark is a column's name, so it survives a shuffle."""
    return rows.add_column(0, side, pa.nulls(len(rows)))


def join(rows: Checkpoint, combine: Callable[[Sides], Tables]) -> Dataset:
    """Group marked rows by their fingerprints' hashes, and pass each group's sides to `combine`.

    A side with no rows in a group is absent.
    """
    keys, cores = 1 + rows.nbytes // _BYTES_PER_KEY, rows.engine.parallelism
    tasks = min(keys, max(cores, rows.nbytes // _BYTES_PER_TASK))
    return rows.shuffle(partial(_scatter, keys), partial(_gather, combine), tasks)


def _scatter(keys: int, tables: Tables) -> KeyedTables:
    for rows in filter(len, tables):
        yield from hash_partition(rows, text_hash(rows), keys)


def _gather(combine: Callable[[Sides], Tables], _key: int, tables: Tables) -> Tables:
    by_side: dict[str, list[pa.Table]] = {}
    for rows in tables:
        by_side.setdefault(rows.column_names[0], []).append(rows.remove_column(0))
    return combine({side: pa.concat_tables(parts) for side, parts in by_side.items()})
