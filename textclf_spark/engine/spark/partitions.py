"""A stage's tasks on Spark: one `mapInArrow` over a DataFrame. A shuffled table is a single row."""

from __future__ import annotations

import gc
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from typing import TypeVar
from zipimport import zipimporter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from textclf_spark.core.arrays import Ints
from textclf_spark.engine import ipc
from textclf_spark.engine.dataset import Items
from textclf_spark.engine.partitioning import KeyedTables, chunk_by_size
from textclf_spark.errors import InputError, find_input_error
from textclf_spark.storage.location import Location

T = TypeVar("T")
Batches = Iterator[pa.RecordBatch]

_RESULT = pa.schema({"result": pa.binary()})
_SHUFFLED = pa.schema({"route": pa.int32(), "key": pa.int32(), "content": pa.binary()})
_SHUFFLE_BATCH_BYTES = 4 << 20
# Spark 3 cuts a task's input at 10,000 rows, whatever they weigh. So each table is followed by a
# null row for each 2 kB of it, and a batch holds about 20 MB.
_PADDED = """inline(concat(
    array(struct(key, content)), array_repeat(null, int(length(content) / 2048))
))"""


@dataclass(frozen=True)
class SparkPartitions:
    frame: DataFrame
    to_items: Callable[[Batches], Items]
    """Turns a partition of `frame` into what its task is given."""
    marker: Location | None
    """A folder that the driver made on its own file system, and that every task must see."""
    session_settings: Callable[[], AbstractContextManager[None]] = nullcontext
    """A context that holds the settings which `frame` needs while it is read."""

    def run(self, task: Callable[[Items], T]) -> list[T]:
        work = _tuned(partial(_run_task, self.marker, self.to_items, task))
        try:
            with self.session_settings():
                rows = self.frame.mapInArrow(work, from_arrow_schema(_RESULT)).collect()
        except Exception as error:
            if refusal := find_input_error(error):
                raise refusal from None
            raise
        return [pickle.loads(result) for (result,) in rows]

    def shuffle(self, partition: Callable[[Items], KeyedTables], count: int) -> SparkPartitions:
        work = _tuned(partial(_to_rows, self.to_items, partition, routes(count)))
        rows = self.frame.mapInArrow(work, from_arrow_schema(_SHUFFLED))
        rows = rows.repartition(count, "route").sortWithinPartitions("key")
        if self.frame.sparkSession.version.startswith("3."):
            rows = rows.selectExpr(_PADDED)
        return SparkPartitions(rows, _from_rows, self.marker, self.session_settings)


def routes(partitions: int) -> Ints:
    """Return, for each partition, a number that Spark's hash sends there.

    Left to its hash, eight keys fill five of eight partitions. If a Spark hashed otherwise, tasks
    would be uneven, and results the same.
    """
    numbers = np.arange(32 * partitions, dtype=np.int32)
    route_of_partition = np.zeros(partitions, np.int32)
    route_of_partition[_murmur3(numbers) % partitions] = numbers
    return route_of_partition


def _murmur3(numbers: Ints) -> Ints:
    """Compute Spark's `hash` of 32-bit integers."""
    k = numbers.astype(np.uint32) * np.uint32(0xCC9E2D51)
    h = (k << 15 | k >> 17) * np.uint32(0x1B873593) ^ np.uint32(42)
    h = ((h << 13 | h >> 19) * np.uint32(5) + np.uint32(0xE6546B64)) ^ np.uint32(4)
    h = (h ^ h >> 16) * np.uint32(0x85EBCA6B)
    h = (h ^ h >> 13) * np.uint32(0xC2B2AE35)
    hashes: Ints = (h ^ h >> 16).astype(np.uint32).view(np.int32)
    return hashes


def _run_task(
    marker: Location | None,
    to_items: Callable[[Batches], Items],
    task: Callable[[Items], object],
    batches: Batches,
) -> Batches:
    # Otherwise each executor would write to its own disk, and the driver would find only the rows
    # of the executors on its machine, with no error.
    if marker and not marker.exists():
        raise InputError(
            "An executor cannot see the output folder, which is on the driver's disk. On a "
            "cluster, write to a URI such as hdfs:// or s3a://, or to a folder that every "
            "machine mounts at the same path."
        )
    yield pa.record_batch([[pickle.dumps(task(to_items(batches)))]], schema=_RESULT)


def _to_rows(
    to_items: Callable[[Batches], Items],
    partition: Callable[[Items], KeyedTables],
    route_of_partition: Ints,
    batches: Batches,
) -> Batches:
    rows = ((key, ipc.encode(table).to_pybytes()) for key, table in partition(to_items(batches)))
    for chunk in chunk_by_size(rows, lambda row: len(row[1]), _SHUFFLE_BATCH_BYTES):
        keys, contents = map(list, zip(*chunk, strict=True))
        route = route_of_partition[np.mod(keys, len(route_of_partition))]
        yield pa.record_batch([route, keys, contents], schema=_SHUFFLED)


def _from_rows(batches: Batches) -> KeyedTables:
    for batch in batches:
        for row in pc.indices_nonzero(batch["content"].is_valid()).to_pylist():
            yield batch["key"][row].as_py(), ipc.decode(batch["content"][row].as_buffer())


def _tuned(work: Callable[[Batches], Batches]) -> Callable[[Batches], Batches]:
    """Wrap a task so that it spares a reused Python worker two costs between tasks."""

    def run(batches: Batches) -> Batches:
        yield from work(batches)
        # Before each task, a worker reads the index of every zip that it has imported from, once
        # for each package in it. That takes longer than most of our tasks.
        finders = sys.path_importer_cache
        for path in [path for path, finder in finders.items() if isinstance(finder, zipimporter)]:
            del finders[path]
        _freeze_imports()

    return run


@cache
def _freeze_imports() -> None:
    """Hide the libraries from the garbage collection that follows each task, which saves 40 ms."""
    gc.freeze()
