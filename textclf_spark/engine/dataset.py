"""Arrow tables spread over a cluster.

Spark runs the tasks, and shuffles whole tables as single cells. It never sees a term or a token.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import BinaryType, StringType, StructType

from textclf_spark.core.arrays import Ints
from textclf_spark.engine.scratch_files import Batches, Shelf, Tables, put, text_names
from textclf_spark.engine.spark import platform, shuffle
from textclf_spark.engine.spark.shuffle import Keyed
from textclf_spark.storage.location import Location

__all__ = [
    "Batches",
    "Dataset",
    "Keyed",
    "Tables",
    "chunk_by_size",
    "reduce_tables",
    "task_boundaries",
    "text_names",
]

T = TypeVar("T")
_RECEIPT = StructType().add("file", StringType()).add("offsets", BinaryType())
# A task is worth starting for the first, and the second bounds what a failure costs.
_TASK_BYTES = 256 << 10, 256 << 20
_LIGHT_BYTES = 32 << 20


def chunk_by_size(items: Iterable[T], size: Callable[[T], int], most: int) -> Iterator[list[T]]:
    """Consecutive items, a lot ending once its size reaches `most`."""
    lot: list[T] = []
    total = 0
    for item in items:
        lot.append(item)
        total += size(item)
        if total >= most:
            yield lot
            lot, total = [], 0
    if lot:
        yield lot


def reduce_tables(tables: Iterable[pa.Table], add: Callable[[pa.Table], pa.Table]) -> Tables:
    """One table, or none of none. `add` shrinks concatenated tables, which bounds memory."""
    total: list[pa.Table] = []
    for lot in chunk_by_size(tables, lambda table: table.nbytes, 32 << 20):
        total = [add(pa.concat_tables(total + lot))]
    yield from total


@dataclass(frozen=True)
class Dataset:
    """Lazy, like the DataFrame. Each function that it is given runs once for each task."""

    frame: DataFrame
    make: Callable[[Batches], Tables]
    """From a task's share of the frame."""
    kept: Shelf | None = None

    @classmethod
    def numbered(cls, spark: SparkSession, tasks: int, make: Callable[[int], Tables]) -> Dataset:
        """A range puts exactly one number in each partition, with no shuffle."""
        return cls(spark.range(0, tasks, 1, tasks), partial(_each_number, make))

    @classmethod
    def _on(cls, spark: SparkSession, shelf: Shelf) -> Dataset:
        edges = task_boundaries(shelf.sizes, platform.cores(spark))
        read = partial(_share, shelf, edges)
        return replace(cls.numbered(spark, len(edges) - 1, read), kept=shelf)

    @property
    def shelf(self) -> Shelf:
        assert self.kept, "they have not been kept"
        return self.kept

    def map(self, change: Callable[[Tables], Tables]) -> Dataset:
        return Dataset(self.frame, partial(_then, self.make, change))

    def without_text(self) -> Dataset:
        return self._on(self.frame.sparkSession, replace(self.shelf, with_text=False))

    def shuffle(
        self,
        scatter: Callable[[Tables], Keyed],
        merge: Callable[[int, Tables], Tables],
        partitions: int,
    ) -> Dataset:
        """`merge` is called once for each key, with all the tables scattered to it.

        Key k goes to task k modulo `partitions`.
        """
        rows = shuffle.shuffled(self.frame, partial(_then, self.make, scatter), partitions)
        return Dataset(rows, partial(_merged, merge))

    def keep(self, place: Location) -> Dataset:
        """Compute them now, into scratch. Managed Spark forbids `cache`."""
        place.make_folder()
        task = platform.task(partial(_then, self.make, partial(put, place)))
        receipts = self.frame.mapInArrow(task, _RECEIPT).collect()
        return self._on(self.frame.sparkSession, Shelf.of(place, receipts))

    @property
    def size(self) -> int:
        """The bytes of kept parcels."""
        return int(self.shelf.sizes.sum())

    @property
    def few(self) -> bool:
        """Whether the driver would be through kept parcels by the time that a job had started."""
        return self.size <= _LIGHT_BYTES

    def fetch(self) -> Tables:
        """Bring kept parcels to the driver, one at a time."""
        return self.shelf.read()

    def total(
        self,
        parts: Callable[[Tables], Tables],
        add: Callable[[pa.Table], pa.Table],
        place: Location,
        *,
        light: bool = False,
    ) -> pa.Table | None:
        """The sum of all `parts`, taken within each task and then on the driver.

        `light` parts are quick and need nothing shipped, so the driver may take them itself.
        """
        if light and self.few:
            return next(reduce_tables(parts(self.fetch()), add), None)
        adding = partial(reduce_tables, add=add)
        sums = self.map(parts).map(adding).keep(place)
        if len(sums.shelf.index) > 2 * platform.cores(self.frame.sparkSession):
            # The driver's share then grows with the cluster, and not with the corpus.
            sums = sums.map(adding).keep(place / "again")
        return next(reduce_tables(sums.fetch(), add), None)


def _then(first: Callable[[Batches], Tables], second: Callable[[Tables], T], rows: Batches) -> T:
    return second(first(rows))


def _each_number(make: Callable[[int], Tables], batches: Batches) -> Tables:
    for batch in batches:
        for number in batch.column(0).to_pylist():
            yield from make(number)


def _share(shelf: Shelf, edges: list[int], task: int) -> Tables:
    return shelf.read(slice(edges[task], edges[task + 1]))


def task_boundaries(sizes: Ints, cores: int) -> list[int]:
    """Where each task's tables start, then their number. Tasks are even, and fill every core."""
    total, (least, most) = int(sizes.sum()), _TASK_BYTES
    tasks = min(cores * math.ceil(total / (cores * most)), math.ceil(total / least))
    middles = sizes.cumsum() - sizes / 2
    cuts = np.searchsorted(middles, np.arange(1, tasks) * total / max(tasks, 1))
    return [0, *sorted(set(cuts.tolist()) - {0, len(sizes)}), len(sizes)]


def _merged(merge: Callable[[int, Tables], Tables], rows: Batches) -> Tables:
    for key, group in itertools.groupby(shuffle.unwrap(rows), lambda keyed: keyed[0]):
        yield from merge(key, (table for _, table in group))
