"""A stage's tasks on Spark: one `mapInArrow` over a DataFrame. A shuffled table is a single row."""

from __future__ import annotations

import gc
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial, reduce
from typing import Any, TypeVar
from zipimport import zipimporter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from textclf_spark.core.arrays import Ints
from textclf_spark.engine import ipc
from textclf_spark.engine.dataset import Items
from textclf_spark.engine.partitioning import KeyedTables, chunk_by_size
from textclf_spark.errors import InputError, find_input_error
from textclf_spark.storage.location import Location

T = TypeVar("T")
Batches = Iterator[pa.RecordBatch]
Order = tuple[int, ...]
Parts = Iterator[tuple[Order, Iterator[Any]]]
"""What one task works on, part by part. Each part has a key that sorts it among all parts."""
Wrap = Callable[[Callable[[Batches], Batches]], Callable[[Batches], Batches]]

_RESULT = pa.schema({"result": pa.binary()})
_SHUFFLED = pa.schema({"route": pa.int32(), "key": pa.int32(), "content": pa.binary()})
_SHUFFLE_BATCH_BYTES = 4 << 20
_PADDING_BYTES = 2048


def _whole(batches: Batches) -> Parts:
    context = TaskContext.get()
    assert context
    yield (context.partitionId(),), batches


@dataclass(frozen=True)
class SparkPartitions:
    frame: DataFrame
    to_items: Callable[[Batches], Items]
    """Turns a part of `frame` into what its task is given."""
    marker: Location | None = None
    """A folder that the driver made on its own file system, and that every task must see."""
    session_settings: Callable[[], AbstractContextManager[None]] = nullcontext
    """A context that holds the settings which `frame` needs while it is read."""
    divide: Callable[[Batches], Parts] = _whole
    """Divides one of Spark's partitions into parts, which a pass sees as its partitions."""
    others: Sequence[SparkPartitions] = ()
    """More partitions, from DataFrames of other shapes."""

    def run(self, task: Callable[[Items], T]) -> list[T]:
        results = self.transform(partial(_run_task, task), from_arrow_schema(_RESULT))
        with self.running():
            pairs = [pickle.loads(result) for (result,) in results.collect()]
        return [result for _, result in sorted(pairs, key=lambda pair: pair[0])]

    def shuffle(self, partition: Callable[[Items], KeyedTables], count: int) -> SparkPartitions:
        work = partial(_to_rows, partition, routes(count))
        rows = self.transform(work, from_arrow_schema(_SHUFFLED))
        rows = rows.repartition(count, "route").sortWithinPartitions("key")
        return SparkPartitions(
            padded(rows, ["content"]), _from_rows, self.marker, self.session_settings
        )

    def transform(
        self, work: Callable[[Parts], Batches], schema: StructType, wrap: Wrap | None = None
    ) -> DataFrame:
        """Return the lazy DataFrame of what `work` yields, given each task's parts as items."""
        frames = []
        for each in (self, *self.others):
            task = partial(_on_parts, self.marker, each.divide, each.to_items, work)
            frames.append(each.frame.mapInArrow((wrap or _tuned)(task), schema))
        return reduce(lambda first, second: first.union(second), frames)

    @contextmanager
    def running(self) -> Iterator[None]:
        """The context for an action on what `transform` returns. A task's refusal comes through."""
        try:
            with self.session_settings():
                yield
        except Exception as error:
            if refusal := find_input_error(error):
                raise refusal from None
            raise


def padded(rows: DataFrame, large_columns: Sequence[str]) -> DataFrame:
    """Keep the batches of large rows small on Spark 3, which cuts them only at 10,000 rows.

    Each row is followed by a null row for each 2 kB of it, so that a batch holds about 20 MB.
    """
    if not rows.sparkSession.version.startswith("3."):
        return rows
    size = " + ".join(f"coalesce(length({name}), 0)" for name in large_columns)
    nulls = f"array_repeat(null, int(({size}) / {_PADDING_BYTES}))"
    return rows.selectExpr(f"inline(concat(array(struct({', '.join(rows.columns)})), {nulls}))")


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


def _on_parts(
    marker: Location | None,
    divide: Callable[[Batches], Parts],
    to_items: Callable[[Batches], Items],
    work: Callable[[Parts], Batches],
    batches: Batches,
) -> Batches:
    # Otherwise each executor would write to its own disk, and the driver would find only the rows
    # of the executors on its machine, with no error.
    if marker and not marker.exists():
        raise InputError(
            "An executor cannot see the output folder, or --scratch, on the driver's disk. On a "
            "cluster, write to a URI such as hdfs:// or s3a://, or to a folder that every "
            "machine mounts at the same path."
        )
    return work((order, to_items(part)) for order, part in divide(batches))


def _run_task(task: Callable[[Items], object], parts: Parts) -> Batches:
    for order, items in parts:
        yield pa.record_batch([[pickle.dumps((order, task(items)))]], schema=_RESULT)


def _to_rows(
    partition: Callable[[Items], KeyedTables], route_of_partition: Ints, parts: Parts
) -> Batches:
    keyed = (pair for _, items in parts for pair in partition(items))
    rows = ((key, ipc.encode(table).to_pybytes()) for key, table in keyed)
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
