"""The files of a shuffle on one machine. Each task writes one, and the driver holds the index."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Ints
from textclf_spark.engine import ipc
from textclf_spark.engine.attempts import AttemptFile
from textclf_spark.engine.dataset import Items
from textclf_spark.engine.partitioning import KeyedTables
from textclf_spark.storage.location import Location

_KEY, _FILE, _START, _SIZE = range(4)


class SpilledTables(NamedTuple):
    paths: Sequence[str]
    entries: Ints
    """(tables, 4): each table's key, its file among `paths`, and its offset and size there."""

    @property
    def nbytes(self) -> int:
        return int(self.entries[:, _SIZE].sum())

    def read(self) -> KeyedTables:
        for key, file, start, size in self.entries.tolist():
            # Opened for each table, since there may be more files than a process can hold open.
            with pa.OSFile(self.paths[file]) as source:
                source.seek(start)
                content = source.read_buffer(size)
            yield key, ipc.decode(content)


def write(
    folder: Location, partition: Callable[[Items], KeyedTables], items: Items
) -> SpilledTables:
    """Write one task's keyed tables as they come, so that it never holds more than one."""
    entries = []
    with AttemptFile(folder) as file:
        for key, table in partition(items):
            start = file.stream.tell()
            ipc.write(file.stream, table)
            entries.append((key, 0, start, file.stream.tell() - start))
    return SpilledTables([file.location.path], np.array(entries, np.int64).reshape(-1, 4))


def by_partition(written: Sequence[SpilledTables], count: int) -> list[SpilledTables]:
    """Regroup what the tasks wrote into `count` partitions, each sorted by key."""
    paths = [task.paths[0] for task in written]
    entries = np.concatenate([np.zeros((0, 4), np.int64), *(task.entries for task in written)])
    entries[:, _FILE] = np.repeat(np.arange(len(written)), [len(task.entries) for task in written])
    partitions = entries[:, _KEY] % count
    entries = entries[np.lexsort((entries[:, _KEY], partitions))]
    ends = np.bincount(partitions, minlength=count).cumsum()
    return [SpilledTables(paths, share) for share in np.split(entries, ends[:-1])]
