"""The Arrow files of a checkpoint, which tasks write and read directly, never through the JVM."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from textclf_spark.core.arrays import Ints
from textclf_spark.engine import ipc
from textclf_spark.engine.attempts import AttemptFile
from textclf_spark.engine.partitioning import Tables
from textclf_spark.storage.location import Location

# The columns of an index. A table's bulky columns follow its others, so that they can be skipped.
_FILE, _START, _BULKY_START, _END, _ROWS = range(5)


@dataclass(frozen=True)
class CheckpointReader:
    """Reads a checkpoint's tables. It is small, so a task can be given one."""

    _files: Sequence[Location]
    _index: Ints
    """(tables, 5): each table's file, its offsets there, and its number of rows."""
    _read_bulky: bool = True

    @classmethod
    def concat(cls, readers: Sequence[CheckpointReader]) -> CheckpointReader:
        files: list[Location] = []
        indexes = [np.zeros((0, 5), np.int64)]
        for reader in readers:
            indexes.append(reader._index + np.array([len(files), 0, 0, 0, 0]))
            files += reader._files
        return cls(files, np.concatenate(indexes))

    def __len__(self) -> int:
        return len(self._index)

    def __getitem__(self, tables: slice) -> CheckpointReader:
        return replace(self, _index=self._index[tables])

    def without_bulky_columns(self) -> CheckpointReader:
        return replace(self, _read_bulky=False)

    @property
    def sizes(self) -> Ints:
        """The bytes that `read` takes from each table."""
        ends = self._index[:, _END if self._read_bulky else _BULKY_START]
        sizes: Ints = ends - self._index[:, _START]
        return sizes

    @property
    def num_rows(self) -> int:
        return int(self._index[:, _ROWS].sum())

    def read(self) -> Tables:
        for file, entries in groupby(self._index.tolist(), lambda entry: entry[_FILE]):
            system, path = self._files[file].resolve()
            with system.open_input_file(path) as source:
                for _, start, bulky_start, end, _ in entries:
                    source.seek(start)
                    table = ipc.decode(source.read_buffer(bulky_start - start))
                    if self._read_bulky and end > bulky_start:
                        bulky = ipc.decode(source.read_buffer(end - bulky_start))
                        for name in bulky.column_names:
                            table = table.append_column(name, bulky[name])
                    yield table


def write_tables(folder: Location, bulky: tuple[str, ...], tables: Tables) -> CheckpointReader:
    """Write one task's tables. `bulky` holds the prefixes of the bulky columns' names."""
    index = []
    with AttemptFile(folder) as file:
        for table in tables:
            bulky_names = [name for name in table.column_names if name.startswith(bulky)]
            start = file.stream.tell()
            ipc.write(file.stream, table.drop_columns(bulky_names))
            bulky_start = file.stream.tell()
            if bulky_names:
                ipc.write(file.stream, table.select(bulky_names))
            index.append((0, start, bulky_start, file.stream.tell(), len(table)))
    return CheckpointReader([file.location], np.array(index, np.int64).reshape(-1, 5))
