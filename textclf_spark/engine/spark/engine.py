"""The Spark engine. Spark runs the tasks and shuffles whole tables: it never sees a token.

Tasks open files with pyarrow where they can. Elsewhere Spark reads and writes on their behalf.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from textclf_spark.engine import ipc, output_files, parquet
from textclf_spark.engine.base import Engine, InputRows, read_each
from textclf_spark.engine.checkpoint_files import CheckpointReader
from textclf_spark.engine.dataset import Dataset, Items
from textclf_spark.engine.local.engine import LocalEngine
from textclf_spark.engine.partitioning import Tables
from textclf_spark.engine.spark import artifacts, checkpoints, frames, input_files, sharing, tables
from textclf_spark.engine.spark.access import Access
from textclf_spark.engine.spark.fetching import Fetch, fetch, plan_own_file
from textclf_spark.engine.spark.partitions import Batches, Parts, SparkPartitions
from textclf_spark.engine.spark.session import get_session, spark_context
from textclf_spark.errors import InputError
from textclf_spark.formats.files import File
from textclf_spark.formats.input_source import InputSource
from textclf_spark.formats.tasks import read_batches
from textclf_spark.storage.location import Location

T = TypeVar("T")
# Where Spark's Parquet reader looks for its own types, such as those of passed-through columns.
_SPARK_TYPES = "org.apache.spark.sql.parquet.row.metadata"
_CONNECT_CORES = 16  # A guess: Connect does not tell its size.
_MAX_PROBE_TASKS = 64


class SparkEngine(Engine):
    name = "spark"

    def __init__(
        self,
        spark: SparkSession,
        scratch: Location | None,
        results: Location | None = None,
        io: str = "auto",
    ) -> None:
        """Tasks will write to `scratch` and `results`. `io` is auto, arrow or spark."""
        super().__init__(scratch)
        artifacts.send_package(spark)
        self._spark, self._context, self.spark_version = spark, spark_context(spark), spark.version
        self._marker = self.scratch_folder() if scratch and scratch.scheme == "file" else None
        self._access = Access(io, self.run_on_executors)
        # One choice for both, since the tasks that write a checkpoint also write a store's counts.
        self._spark_io = any(
            map(self._access.writing_needs_spark, filter(None, [scratch, results]))
        )
        if self._spark_io:
            self.io = "spark"

    @classmethod
    def start(
        cls,
        scratch: Location | None,
        frame: DataFrame | None = None,
        results: Location | None = None,
        io: str = "auto",
    ) -> SparkEngine:
        """Use the input DataFrame's session if there is one, or else find or start a session."""
        if frame is not None and frame.isStreaming and scratch:
            raise InputError(
                "The DataFrame is a stream, which only predict takes, and only with no `out`. "
                "Write the DataFrame that predict returns with writeStream."
            )
        return cls(get_session(frame), scratch, results, io)

    @property
    def parallelism(self) -> int:
        return int(self._context.defaultParallelism) if self._context else _CONNECT_CORES

    @cached_property
    def driver_engine(self) -> Engine:
        return LocalEngine(self.scratch_folder(), workers=2, threads=True)

    def broadcast(self, tables: Sequence[pa.Table]) -> artifacts.SparkBroadcast:
        file_name = artifacts.send_file(self._spark, ipc.encode(*tables), ".arrow")
        return artifacts.SparkBroadcast(file_name, len(tables))

    def progress(self) -> tuple[int, int] | None:
        if not self._context:
            return None
        tracker = self._context.statusTracker()
        stages = [s for s in map(tracker.getStageInfo, tracker.getActiveStageIds()) if s]
        return sum(s.numCompletedTasks for s in stages), sum(s.numTasks for s in stages)

    def close(self) -> None:
        """Leave the session running: it may be the user's, and the next command reuses it."""
        if "driver_engine" in vars(self):
            self.driver_engine.close()

    def _partitions_of(self, items: Sequence[Any], nbytes: int) -> SparkPartitions:
        # A range puts exactly one number in each partition, with no shuffle.
        numbers = self._spark.range(0, len(items), 1, max(len(items), 1))
        return SparkPartitions(numbers, partial(_numbered_items, items), self._marker)

    def run_on_executors(self, task: Callable[[Items], T]) -> list[T]:
        """Run a task about once for each core, so that it is likely to reach every machine."""
        return self._partitions_of(range(min(self.parallelism, _MAX_PROBE_TASKS)), 0).run(task)

    def write_checkpoint(
        self, tables: Dataset, folder: Location, bulky: tuple[str, ...]
    ) -> CheckpointReader:
        if not self._spark_io:
            return super().write_checkpoint(tables, folder, bulky)
        return checkpoints.write(tables, _partitions(tables), folder, bulky)

    def read_checkpoint(self, reader: CheckpointReader) -> Dataset:
        if len(reader) and all(isinstance(file, checkpoints.SparkFile) for file in reader.files):
            partitions = checkpoints.read(self._spark, reader)
            return Dataset(self, replace(partitions, marker=self._marker), iter)
        return super().read_checkpoint(self.share(reader))

    def share(self, reader: CheckpointReader) -> CheckpointReader:
        return sharing.copy_to_tasks(self._spark, reader) if self._spark_io else reader

    def read_files(
        self, files: Sequence[T], sizes: Sequence[int], read: Callable[[T], Tables]
    ) -> Dataset:
        if not (self._spark_io and files):
            return super().read_files(files, sizes, read)
        fetches = list(map(plan_own_file, files, sizes))
        return self._fetch(fetches, partial(read_each, read))

    def read_table(self, folders: Sequence[Location], columns: Sequence[str]) -> Dataset:
        files = [file for folder in folders if self._spark_io for file in folder.parquet_files()]
        if not files:
            return super().read_table(folders, columns)
        fetches = [plan_own_file(file, file.info().size, columns) for file in files]
        return self._fetch(fetches, partial(read_each, partial(parquet.read_row_groups, columns)))

    def _fetch(self, files: Sequence[Fetch], read: Callable[[Items], Tables]) -> Dataset:
        self.io = "spark"
        partitions = fetch(self._spark, files, self.parallelism)
        return Dataset(self, replace(partitions, marker=self._marker), read)

    def read_input(self, source: InputSource) -> InputRows:
        if source.files:
            return super().read_input(source)
        frame, name = source.frame, "The DataFrame"
        if source.table is not None:
            frame, name = frames.open_table(self._spark, source.table), f"The table {source.table}"
        elif source.spark_format:
            frame, name = input_files.open_as_frame(self._spark, source), source.description
            self.io = "spark"
        columns, options, passthrough = frames.select_columns(frame, name, source.options)
        settings = partial(frames.small_batches, self._spark)
        partitions = SparkPartitions(columns, iter, self._marker, settings)
        docs = Dataset(self, partitions, partial(read_batches, name, options))
        return InputRows(docs, passthrough, options.multilabel)

    def _read_input_files(
        self, source: InputSource, read: Callable[[Iterable[File]], Tables]
    ) -> Dataset:
        needs_spark = self._access.reading_needs_spark
        if not any(file.has_spark_codec or needs_spark(file.location) for file in source.files):
            return super()._read_input_files(source, read)
        return self._fetch([input_files.plan_fetch(f, source.options) for f in source.files], read)

    def write_table(
        self, rows: Dataset, schema: pa.Schema, folder: Location, compression: str | None = None
    ) -> None:
        metadata = {_SPARK_TYPES: frames.spark_schema(schema).json()}
        plain = pa.schema([field.remove_metadata() for field in schema], metadata)
        folder.make_folder()
        if rows.engine is not self:  # A pass on `driver_engine`.
            super().write_table(rows, plain, folder, compression)
            return
        partitions = _partitions(rows)
        if folder.scheme == "file":  # Tasks may see --scratch, and not the output folder.
            partitions = replace(partitions, marker=folder)
        if self._spark_io:
            tables.write_parquet(partitions, rows.compute, schema, folder, compression)
        else:
            super().write_table(Dataset(self, partitions, rows.compute), plain, folder, compression)

    def write_files(self, pieces: Dataset, folder: Location) -> list[str]:
        if self._spark_io:  # Spark writes only its own formats, so the driver copies each piece.
            return output_files.write(lambda task: [task(pieces.collect())], folder)
        if folder.scheme == "file":
            pieces = Dataset(self, replace(_partitions(pieces), marker=folder), pieces.compute)
        return super().write_files(pieces, folder)

    def check_table_prefix(self, prefix: str) -> str | None:
        """Refuse a prefix for catalog tables that cannot work. Return a warning, if any is due."""
        return tables.check_prefix(self._spark, prefix)

    def save_table(self, folder: Location, name: str, run: str, started: datetime) -> None:
        """Save a Parquet table of results in the catalog, as the rows of `run`."""
        system, path = folder.parquet_files()[0].resolve()
        stored = pq.read_schema(path, filesystem=system)
        schema = pa.schema((field.name, parquet.portable_type(field.type)) for field in stored)
        rows = self.read_table([folder], schema.names)
        frame = tables.as_frame(_partitions(rows), rows.compute, schema)
        tables.save_run(frame, name, run, started)

    def to_dataframe(self, rows: Dataset, schema: pa.Schema) -> DataFrame:
        """Return a dataset as a lazy DataFrame, which is a stream if its input is one."""
        work = partial(_as_batches, rows.compute)
        return _partitions(rows).transform(work, frames.spark_schema(schema), artifacts.for_streams)


def _partitions(dataset: Dataset) -> SparkPartitions:
    assert isinstance(dataset.partitions, SparkPartitions)
    return dataset.partitions


def _numbered_items(items: Sequence[Any], batches: Batches) -> Items:
    return (items[number] for batch in batches for number in batch.column(0).to_pylist())


def _as_batches(compute: Callable[[Items], Tables], parts: Parts) -> Batches:
    return (batch for _, items in parts for table in compute(items) for batch in table.to_batches())
