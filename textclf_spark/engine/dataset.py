"""A lazy collection of Arrow tables, divided into partitions. Every pass is written against it.

The functions that a dataset is given run in tasks. They must be picklable: module-level functions,
methods, or `functools.partial` objects of those.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import pyarrow as pa

from textclf_spark.engine.checkpoint_files import CheckpointReader
from textclf_spark.engine.partitioning import KeyedTables, Tables, reduce_tables
from textclf_spark.kernel.library import kernel_name
from textclf_spark.storage.location import Location

if TYPE_CHECKING:
    from textclf_spark.engine.base import Engine

T = TypeVar("T")
Items = Iterator[Any]
# The driver gets through this much of a quick pass in the time that a Spark job takes to start.
_DRIVER_BYTES = 32 << 20


class Partitions(Protocol):
    """The inputs of one stage's tasks. Each engine implements this in its own way."""

    def run(self, task: Callable[[Items], T]) -> list[T]:
        """Run `task` on each partition, and return one accepted result for each, in order."""

    def shuffle(self, partition: Callable[[Items], KeyedTables], count: int) -> Partitions:
        """Return `count` partitions of (key, table), each sorted by key. This is lazy."""


class Dataset:
    """Nothing runs until `checkpoint`, `collect` or `aggregate` is called, as in Spark."""

    def __init__(
        self, engine: Engine, partitions: Partitions, compute: Callable[[Items], Tables]
    ) -> None:
        self.engine, self.partitions, self.compute = engine, partitions, compute

    def map_partitions(self, function: Callable[[Tables], Tables]) -> Dataset:
        """Transform the tables. `function` is called once for each task."""
        return Dataset(self.engine, self.partitions, self.followed_by(function))

    def shuffle(
        self,
        partition: Callable[[Tables], KeyedTables],
        merge: Callable[[int, Tables], Tables],
        count: int,
    ) -> Dataset:
        """Regroup the tables by key, into `count` partitions.

        `partition` yields (key, table) pairs, and key k goes to partition k modulo `count`.
        `merge` is called once for each key, with all of that key's tables in any order.
        """
        shuffled = self.partitions.shuffle(self.followed_by(partition), count)
        return Dataset(self.engine, shuffled, partial(_merge_each_key, merge))

    def checkpoint(self, bulky: tuple[str, ...] = ()) -> Checkpoint:
        """Compute the tables now, into scratch files, since some managed platforms forbid `cache`.

        Columns whose names start with one of `bulky` move to the end, and can be left unread.
        """
        folder = self.engine.scratch_folder()
        return Checkpoint(self.engine, self.engine.write_checkpoint(self, folder, bulky), folder)

    def collect(self) -> Tables:
        """Stream the tables to the driver, one at a time, in the order of their partitions."""
        checkpoint = self.checkpoint()
        yield from checkpoint.collect()
        checkpoint.release()

    def aggregate(
        self, summarise: Callable[[Tables], Tables], combine: Callable[[pa.Table], pa.Table]
    ) -> pa.Table | None:
        """Reduce what `summarise` yields to one table, or to None if it yields nothing.

        `combine` shrinks concatenated summaries: first within each task, then on the driver.
        """
        reduce = partial(reduce_tables, combine=combine)
        by_task = self.map_partitions(summarise).map_partitions(reduce).checkpoint()
        # With a second round, the driver's share grows with the cluster and not with the corpus.
        many = len(by_task.reader) > 2 * self.engine.parallelism
        reduced = list(reduce((by_task.map_partitions(reduce) if many else by_task).collect()))
        by_task.release()
        return reduced[0] if reduced else None

    def run(self, function: Callable[[Tables], T]) -> list[T]:
        """Run `function` on each partition's tables now, and note which kernel each task used."""
        results = self.partitions.run(self.followed_by(partial(_with_kernel_name, function)))
        self.engine.kernels.update(kernel for _, kernel in results)
        return [result for result, _ in results]

    def followed_by(self, function: Callable[[Tables], T]) -> Callable[[Items], T]:
        """Return the task that computes a partition's tables and passes them to `function`."""
        return partial(_compose, self.compute, function)


class Checkpoint(Dataset):
    """A dataset that has been computed, so that every pass over it sees the same rows."""

    def __init__(self, engine: Engine, reader: CheckpointReader, folder: Location) -> None:
        self.engine, self.reader, self._folder = engine, reader, folder
        self.nbytes, self.num_rows = int(reader.sizes.sum()), reader.num_rows

    # Planned on first use, since many checkpoints are read only by the driver.
    @cached_property
    def _tables(self) -> Dataset:
        return self.engine.read_checkpoint(self.reader)

    @cached_property
    def partitions(self) -> Partitions:  # type: ignore[override]
        return self._tables.partitions

    @cached_property
    def compute(self) -> Callable[[Items], Tables]:  # type: ignore[override]
        return self._tables.compute

    def collect(self) -> Tables:
        return self.reader.read()

    def without_bulky_columns(self) -> Checkpoint:
        return Checkpoint(self.engine, self.reader.without_bulky_columns(), self._folder)

    def union(self, other: Checkpoint) -> Checkpoint:
        """Return the tables of both, without copying. Releasing it releases only the first."""
        reader = CheckpointReader.concat([self.reader, other.reader])
        return Checkpoint(self.engine, reader, self._folder)

    def on_driver_if_small(self) -> Checkpoint:
        """Hand at most 32 MB to the driver's own engine, for quick passes that use no broadcast."""
        if self.nbytes > _DRIVER_BYTES:
            return self
        return Checkpoint(self.engine.driver_engine, self.reader, self._folder)

    def release(self) -> None:
        """Delete the files now, rather than at the end of the run."""
        self._folder.delete()


def _with_kernel_name(function: Callable[[Tables], T], tables: Tables) -> tuple[T, str]:
    return function(tables), kernel_name()


def _compose(first: Callable[[Items], Tables], second: Callable[[Tables], T], items: Items) -> T:
    return second(first(items))


def _merge_each_key(merge: Callable[[int, Tables], Tables], keyed: KeyedTables) -> Tables:
    for key, pairs in groupby(keyed, lambda pair: pair[0]):
        yield from merge(key, (table for _, table in pairs))
