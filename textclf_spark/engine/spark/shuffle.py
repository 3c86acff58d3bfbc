"""Tables through Spark's shuffle, each as one row."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from textclf_spark.core.arrays import Ints
from textclf_spark.engine.scratch_files import Batches, decode, encode
from textclf_spark.engine.spark import platform

Keyed = Iterator[tuple[int, pa.Table]]

_SCHEMA = pa.schema({"route": pa.int32(), "key": pa.int32(), "parcel": pa.binary()})
_BATCH_BYTES = 4 << 20
# Spark 3 cuts a task's input at 10,000 rows, whatever they weigh. So each parcel is followed by a
# null row for each 2 kB of it, and a batch holds about 20 MB.
_PADDED = """inline(concat(
    array(struct(key, parcel)), array_repeat(null, int(length(parcel) / 2048))
))"""


def shuffled(frame: DataFrame, scatter: Callable[[Batches], Keyed], partitions: int) -> DataFrame:
    """Rows for `unwrap`, in order of key within each partition."""
    task = platform.task(partial(_wrap, scatter, routes(partitions)))
    rows = frame.mapInArrow(task, from_arrow_schema(_SCHEMA))
    rows = rows.repartition(partitions, "route").sortWithinPartitions("key")
    return rows.selectExpr(_PADDED) if frame.sparkSession.version.startswith("3.") else rows


def routes(partitions: int) -> Ints:
    """For each partition, a number that Spark sends there.

    Left to its hash, eight keys fill five of eight partitions. If a Spark hashed otherwise, tasks
    would be uneven, and results the same.
    """
    numbers = np.arange(32 * partitions, dtype=np.int32)
    found = np.zeros(partitions, np.int32)
    found[_murmur3(numbers) % partitions] = numbers
    return found


def _murmur3(numbers: Ints) -> Ints:
    """Spark's `hash` of 32-bit integers."""
    k = numbers.astype(np.uint32) * np.uint32(0xCC9E2D51)
    h = (k << 15 | k >> 17) * np.uint32(0x1B873593) ^ np.uint32(42)
    h = ((h << 13 | h >> 19) * np.uint32(5) + np.uint32(0xE6546B64)) ^ np.uint32(4)
    h = (h ^ h >> 16) * np.uint32(0x85EBCA6B)
    h = (h ^ h >> 13) * np.uint32(0xC2B2AE35)
    hashes: Ints = (h ^ h >> 16).astype(np.uint32).view(np.int32)
    return hashes


def _wrap(scatter: Callable[[Batches], Keyed], route: Ints, rows: Batches) -> Batches:
    keys: list[int] = []
    parcels: list[bytes] = []
    size = 0

    def batch() -> pa.RecordBatch:
        return pa.record_batch([route[np.mod(keys, len(route))], keys, parcels], schema=_SCHEMA)

    for key, table in scatter(rows):
        keys.append(key)
        parcels.append(encode(table).to_pybytes())
        if (size := size + len(parcels[-1])) >= _BATCH_BYTES:
            yield batch()
            keys, parcels, size = [], [], 0
    if keys:
        yield batch()


def unwrap(rows: Batches) -> Keyed:
    for batch in rows:
        for row in pc.indices_nonzero(batch["parcel"].is_valid()).to_pylist():
            yield batch["key"][row].as_py(), decode(batch["parcel"][row].as_buffer())
