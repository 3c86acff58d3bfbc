"""The embedded engine. It streams each task's tables, and spills every shuffle to scratch files."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa

from textclf_spark.engine import ipc
from textclf_spark.engine.base import Engine
from textclf_spark.engine.dataset import Items, Partitions
from textclf_spark.engine.local import spill
from textclf_spark.engine.local.pool import WorkerPool
from textclf_spark.engine.partitioning import MIN_TASK_BYTES, KeyedTables
from textclf_spark.storage.location import Location

T = TypeVar("T")
# Until a stage reads this much, its tasks finish sooner in this process than workers would start.
_IN_PROCESS_BYTES = MIN_TASK_BYTES


class LocalEngine(Engine):
    name = "local"

    def __init__(self, scratch: Location, workers: int, *, threads: bool = False) -> None:
        """With `threads`, the workers are threads of this process: only for small, quick passes."""
        self._cleanup = ExitStack()
        if scratch.scheme != "file":  # No other machine reads it, and a local disk is far faster.
            folder = tempfile.TemporaryDirectory(prefix="textclf-", ignore_cleanup_errors=True)
            scratch = Location.of(self._cleanup.enter_context(folder))
        super().__init__(scratch)
        self._workers, self._progress = workers, (0, 0)
        self._threads = (
            self._cleanup.enter_context(ThreadPoolExecutor(workers)) if threads else None
        )
        self._pool = WorkerPool(workers)
        self._cleanup.callback(self._pool.close)

    @property
    def parallelism(self) -> int:
        return self._workers

    @property
    def driver_engine(self) -> Engine:
        return self

    def broadcast(self, tables: Sequence[pa.Table]) -> FileBroadcast:
        file = self.scratch_folder() / "broadcast"
        with pa.OSFile(file.path, "wb") as sink:
            for table in tables:
                ipc.write(sink, table)
        return FileBroadcast(file.path, len(tables))

    def progress(self) -> tuple[int, int]:
        return self._progress

    def close(self) -> None:
        self._cleanup.close()

    def _partitions_of(self, items: Sequence[Any], nbytes: int) -> Partitions:
        return _ItemPartitions(self, items, nbytes)

    def run_tasks(self, task: Callable[[Any], T], inputs: Sequence[Any], nbytes: int) -> list[T]:
        """Return `task` of each input, in order. `nbytes` is about how much they read in all."""
        finished: Iterator[tuple[int, T]]
        if self._threads:
            finished = enumerate(self._threads.map(task, inputs))
        elif nbytes >= _IN_PROCESS_BYTES or self._pool.started:
            finished = self._pool.map_unordered(task, inputs)
        else:
            finished = enumerate(map(task, inputs))
        results: dict[int, T] = {}
        self._progress = 0, len(inputs)
        for position, result in finished:
            results[position] = result
            self._progress = len(results), len(inputs)
        return [results[position] for position in range(len(inputs))]


@dataclass(frozen=True)
class FileBroadcast:
    """Tables in a file that each worker maps into memory, so that all share one copy."""

    path: str
    count: int

    def tables(self) -> list[pa.Table]:
        source = pa.memory_map(self.path)
        return [ipc.decode(source) for _ in range(self.count)]


@dataclass(frozen=True)
class _ItemPartitions:
    """One partition for each item."""

    engine: LocalEngine
    items: Sequence[Any]
    nbytes: int

    def run(self, task: Callable[[Items], T]) -> list[T]:
        return self.engine.run_tasks(partial(_on_one_item, task), self.items, self.nbytes)

    def shuffle(self, partition: Callable[[Items], KeyedTables], count: int) -> Partitions:
        return _ShuffledPartitions(self.engine, self, partition, count)


@dataclass(frozen=True)
class _ShuffledPartitions:
    """The output of a shuffle. Running it spills the parent's tables, then reads them by key."""

    engine: LocalEngine
    parent: Partitions
    partition: Callable[[Items], KeyedTables]
    count: int

    def run(self, task: Callable[[Items], T]) -> list[T]:
        folder = self.engine.scratch_folder()
        files = self.parent.run(partial(spill.write, folder, self.partition))
        shares = spill.by_partition(files, self.count)
        nbytes = sum(share.nbytes for share in shares)
        results = self.engine.run_tasks(partial(_on_spilled_tables, task), shares, nbytes)
        folder.delete()
        return results

    def shuffle(self, partition: Callable[[Items], KeyedTables], count: int) -> Partitions:
        return _ShuffledPartitions(self.engine, self, partition, count)


def _on_one_item(task: Callable[[Items], T], item: Any) -> T:
    return task(iter([item]))


def _on_spilled_tables(task: Callable[[Items], T], share: spill.SpilledTables) -> T:
    return task(share.read())
