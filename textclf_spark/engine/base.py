"""The interface that both engines implement. Passes use this and `Dataset`, and nothing else."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from textclf_spark.engine import output_files, parquet
from textclf_spark.engine.checkpoint_files import CheckpointReader, write_tables
from textclf_spark.engine.dataset import Checkpoint, Dataset, Partitions
from textclf_spark.engine.kept_columns import settle_kept_columns
from textclf_spark.engine.partitioning import Tables, task_slices
from textclf_spark.formats.files import File
from textclf_spark.formats.input_source import InputSource
from textclf_spark.formats.tasks import plan_tasks, read_task
from textclf_spark.kernel.library import kernel_name
from textclf_spark.storage.location import Location

T = TypeVar("T")


class Broadcast(Protocol):
    """A small handle on tables that each machine fetches once, rather than with every task."""

    def tables(self) -> list[pa.Table]: ...


class InputRows(NamedTuple):
    """The cleaned rows of the input, not yet read."""

    docs: Dataset
    passthrough_schema: pa.Schema
    """The names and types of the `input.keep` columns, which `docs` calls keep_0, keep_1, ..."""
    multilabel: bool


class Engine(ABC):
    """Runs tasks, and owns their scratch storage, for the length of one command."""

    name: str
    spark_version: str | None = None
    io = "arrow"
    """It is "spark" once Spark has read or written any file on behalf of tasks."""

    def __init__(self, scratch: Location | None) -> None:
        """Whoever supplies `scratch` deletes it afterwards. With None, nothing can be run."""
        self._scratch, self._folder_numbers = scratch, itertools.count()
        self.kernels = {kernel_name()}  # Those of the driver, and of every task so far.

    @property
    @abstractmethod
    def parallelism(self) -> int:
        """How many tasks run at once. It may change a pass's speed, but never its result."""

    @property
    @abstractmethod
    def driver_engine(self) -> Engine:
        """The engine for work that is too small to be worth a job on a cluster."""

    @abstractmethod
    def broadcast(self, tables: Sequence[pa.Table]) -> Broadcast:
        """Make tables available to every task."""

    @abstractmethod
    def progress(self) -> tuple[int, int] | None:
        """Return the finished and the total tasks of the running stage, if they are known."""

    @abstractmethod
    def close(self) -> None:
        """Stop whatever this engine started for the command."""

    @abstractmethod
    def _partitions_of(self, items: Sequence[Any], nbytes: int) -> Partitions:
        """Return one partition for each item."""

    def parallelize(
        self, items: Sequence[T], read: Callable[[T], Tables], nbytes: int = 0
    ) -> Dataset:
        """Make a dataset with one task for each item. `nbytes` is about how much they read."""
        return Dataset(self, self._partitions_of(items, nbytes), partial(read_each, read))

    def read_files(
        self, files: Sequence[T], sizes: Sequence[int], read: Callable[[T], Tables]
    ) -> Dataset:
        """Make a dataset of what `read` yields for each file, in tasks of about equal size.

        A file is a `Location`, or a tuple that starts with one.
        """
        shares = [files[task] for task in task_slices(np.array(sizes), self.parallelism)]
        return self.parallelize(shares, partial(read_each, read), sum(sizes))

    def checkpoint_of(self, tables: Sequence[pa.Table], bulky: tuple[str, ...] = ()) -> Checkpoint:
        """Write tables that the driver holds to scratch storage, where tasks can read them."""
        folder = self.scratch_folder()
        return Checkpoint(self, write_tables(folder, bulky, iter(tables)), folder)

    def write_checkpoint(
        self, tables: Dataset, folder: Location, bulky: tuple[str, ...]
    ) -> CheckpointReader:
        """Compute the tables into a scratch folder. Passes call `Dataset.checkpoint`."""
        return CheckpointReader.concat(tables.run(partial(write_tables, folder, bulky)))

    def read_checkpoint(self, reader: CheckpointReader) -> Dataset:
        """Make a dataset of a checkpoint's tables, in tasks of about equal size."""
        shares = [reader[tables] for tables in task_slices(reader.sizes, self.parallelism)]
        return self.parallelize(shares, CheckpointReader.read, int(reader.sizes.sum()))

    def share(self, reader: CheckpointReader) -> CheckpointReader:
        """Return a reader of the same tables that works inside any task. This may copy them."""
        return reader

    def read_input(self, source: InputSource) -> InputRows:
        """Open the user's files. The Spark engine also opens DataFrames and catalog tables."""
        options, schema = settle_kept_columns(source, self._read_input_files)
        read = partial(read_task, options=options, passthrough_types=schema.types)
        docs = self._read_input_files(replace(source, options=options), read)
        return InputRows(docs, schema, options.multilabel)

    def _read_input_files(
        self, source: InputSource, read: Callable[[Iterable[File]], Tables]
    ) -> Dataset:
        return self.parallelize(plan_tasks(source.files), read, sum(f.size for f in source.files))

    def read_table(self, folders: Sequence[Location], columns: Sequence[str]) -> Dataset:
        """Read some columns of Parquet tables that `write_table` wrote."""
        files = [file for folder in folders for file in folder.parquet_files()]
        sizes = [file.info().size for file in files]
        return self.read_files(files, sizes, partial(parquet.read_row_groups, columns))

    def write_table(
        self, rows: Dataset, schema: pa.Schema, folder: Location, compression: str | None = None
    ) -> None:
        """Write a dataset as a Parquet table. Its columns match `schema` by position."""
        parquet.write(rows, schema, folder, compression or "snappy")

    def write_files(self, pieces: Dataset, folder: Location) -> list[str]:
        """Write files of any size from `output_files.piece` tables, and return their names."""
        return output_files.write(pieces.run, folder)

    def scratch_folder(self) -> Location:
        """Make a new folder that the driver and every task can reach."""
        assert self._scratch, "this engine has no scratch storage"
        folder = self._scratch / str(next(self._folder_numbers))
        folder.make_folder()
        return folder


def read_each(read: Callable[[T], Tables], items: Iterable[T]) -> Tables:
    for item in items:
        yield from read(item)
