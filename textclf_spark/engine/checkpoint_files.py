"""A checkpoint's index, and the Arrow files that tasks write and read directly."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Ints
from textclf_spark.engine import ipc
from textclf_spark.engine.attempts import AttemptFile
from textclf_spark.engine.partitioning import Tables
from textclf_spark.storage.location import Location

# The columns of an index. A table's bulky columns follow its others, so that they can be skipped.
_FILE, _START, _BULKY_START, _END, _ROWS = range(5)

Span = tuple[int, int, int]
"""Where a table starts in its file, where its bulky columns start, and where reading ends."""


class OutputFile(NamedTuple):
    """A file for the engine to write, which a task yields among the tables of a checkpoint.

    Name it so that a task which runs again replaces its own file.
    """

    location: Location
    content: pa.Buffer


class CheckpointFile(Protocol):
    """Holds some of a checkpoint's tables."""

    def read(self, spans: Iterable[Span]) -> Tables: ...


@dataclass(frozen=True)
class ArrowFile:
    location: Location

    def read(self, spans: Iterable[Span]) -> Tables:
        system, path = self.location.resolve()
        with system.open_input_file(path) as source:
            yield from read_spans(source, spans)


@dataclass(frozen=True)
class CheckpointReader:
    """Reads a checkpoint's tables. Pass it through `Engine.share` before giving it to a task."""

    files: Sequence[CheckpointFile]
    index: Ints
    """(tables, 5): each table's file, its offsets there, and its number of rows."""
    read_bulky: bool = True

    @classmethod
    def of(cls, file: CheckpointFile, entries: Sequence[tuple[int, ...]]) -> CheckpointReader:
        """Make the reader of one file, given each table's span and number of rows."""
        index = np.array([(0, *entry) for entry in entries], np.int64)
        return cls([file], index.reshape(-1, 5))

    @classmethod
    def concat(cls, readers: Sequence[CheckpointReader]) -> CheckpointReader:
        files: list[CheckpointFile] = []
        indexes = [np.zeros((0, 5), np.int64)]
        for reader in readers:
            indexes.append(reader.index + np.array([len(files), 0, 0, 0, 0]))
            files += reader.files
        return cls(files, np.concatenate(indexes))

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, tables: slice) -> CheckpointReader:
        return replace(self, index=self.index[tables])

    def without_bulky_columns(self) -> CheckpointReader:
        return replace(self, read_bulky=False)

    @property
    def sizes(self) -> Ints:
        """The bytes that `read` takes from each table."""
        ends = self.index[:, _END if self.read_bulky else _BULKY_START]
        sizes: Ints = ends - self.index[:, _START]
        return sizes

    @property
    def num_rows(self) -> int:
        return int(self.index[:, _ROWS].sum())

    @property
    def starts(self) -> list[tuple[CheckpointFile, int]]:
        """Each table's file, and where it starts there."""
        return [(self.files[file], start) for file, start in self.index[:, :2].tolist()]

    def read(self) -> Tables:
        columns = [_FILE, _START, _BULKY_START, _END if self.read_bulky else _BULKY_START]
        for file, entries in groupby(self.index[:, columns].tolist(), lambda entry: entry[_FILE]):
            yield from self.files[file].read((start, mid, end) for _, start, mid, end in entries)


def read_spans(source: pa.NativeFile, spans: Iterable[Span]) -> Tables:
    for start, bulky_start, end in spans:
        source.seek(start)
        yield join_columns(
            source.read_buffer(bulky_start - start), source.read_buffer(end - bulky_start)
        )


def split_columns(table: pa.Table, bulky: tuple[str, ...]) -> tuple[pa.Table, pa.Table | None]:
    """Return a table's other columns, and those whose names start with one of `bulky`, if any."""
    names = [name for name in table.column_names if name.startswith(bulky)]
    return table.drop_columns(names), table.select(names) if names else None


def join_columns(encoded: pa.Buffer, encoded_bulky: pa.Buffer | None) -> pa.Table:
    """Decode what `split_columns` returned."""
    table = ipc.decode(encoded)
    if encoded_bulky is not None and len(encoded_bulky):
        bulky = ipc.decode(encoded_bulky)
        for name in bulky.column_names:
            table = table.append_column(name, bulky[name])
    return table


def write_tables(folder: Location, bulky: tuple[str, ...], tables: Tables) -> CheckpointReader:
    """Write one task's tables. `bulky` holds the prefixes of the bulky columns' names."""
    entries = []
    with AttemptFile(folder) as file:
        for table in tables:
            if isinstance(table, OutputFile):
                table.location.write_bytes(table.content)
                continue
            others, bulky_columns = split_columns(table, bulky)
            start = file.stream.tell()
            ipc.write(file.stream, others)
            bulky_start = file.stream.tell()
            if bulky_columns is not None:
                ipc.write(file.stream, bulky_columns)
            entries.append((start, bulky_start, file.stream.tell(), len(table)))
    return CheckpointReader.of(ArrowFile(file.location), entries)
