"""The Spark engine. Spark runs the tasks and shuffles whole tables: it never sees a token."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from textclf_spark.engine import ipc
from textclf_spark.engine.base import Engine, InputRows
from textclf_spark.engine.dataset import Dataset, Items
from textclf_spark.engine.local.engine import LocalEngine
from textclf_spark.engine.partitioning import Tables
from textclf_spark.engine.spark import artifacts, frames
from textclf_spark.engine.spark.partitions import Batches, SparkPartitions
from textclf_spark.engine.spark.session import get_session, spark_context
from textclf_spark.errors import InputError
from textclf_spark.formats.input_source import InputSource
from textclf_spark.formats.tasks import read_batches
from textclf_spark.storage.location import Location

# Where Spark's Parquet reader looks for its own types, such as those of passed-through columns.
_SPARK_TYPES = "org.apache.spark.sql.parquet.row.metadata"
_CONNECT_CORES = 16  # A guess: Connect does not tell its size.


class SparkEngine(Engine):
    name = "spark"

    def __init__(self, spark: SparkSession, scratch: Location | None) -> None:
        super().__init__(scratch)
        artifacts.send_package(spark)
        self._spark, self._context, self.spark_version = spark, spark_context(spark), spark.version
        self._marker = self.scratch_folder() if scratch and scratch.scheme == "file" else None

    @classmethod
    def start(cls, scratch: Location | None, frame: DataFrame | None = None) -> SparkEngine:
        """Use the input DataFrame's session if there is one, or else find or start a session."""
        if frame is not None and frame.isStreaming and scratch:
            raise InputError(
                "The DataFrame is a stream, which only predict takes, and only with no `out`. "
                "Write the DataFrame that predict returns with writeStream."
            )
        # Spark says so at its start and at each mapInArrow, though no data passes through pandas.
        warnings.filterwarnings(
            "ignore", "PySpark does not yet fully support pandas", FutureWarning
        )
        return cls(get_session() if frame is None else frame.sparkSession, scratch)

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

    def read_input(self, source: InputSource) -> InputRows:
        if source.files:
            return super().read_input(source)
        frame, name = source.frame, "The DataFrame"
        if source.table is not None:
            frame, name = frames.open_table(self._spark, source.table), f"The table {source.table}"
        columns, options, passthrough = frames.select_columns(frame, name, source.options)
        settings = partial(frames.small_batches, self._spark)
        partitions = SparkPartitions(columns, iter, self._marker, settings)
        docs = Dataset(self, partitions, partial(read_batches, name, options))
        return InputRows(docs, passthrough, options.multilabel)

    def write_table(self, rows: Dataset, schema: pa.Schema, folder: Location) -> None:
        metadata = {_SPARK_TYPES: frames.spark_schema(schema).json()}
        plain = pa.schema([field.remove_metadata() for field in schema], metadata)
        super().write_table(rows, plain, folder)

    def to_dataframe(self, rows: Dataset, schema: pa.Schema) -> DataFrame:
        """Return a dataset as a lazy DataFrame, which is a stream if its input is one."""
        assert isinstance(rows.partitions, SparkPartitions)
        task = partial(_as_batches, rows.partitions.to_items, rows.compute)
        frame = rows.partitions.frame
        return frame.mapInArrow(artifacts.for_streams(task), frames.spark_schema(schema))


def _numbered_items(items: Sequence[Any], batches: Batches) -> Items:
    return (items[number] for batch in batches for number in batch.column(0).to_pylist())


def _as_batches(to_items: Any, compute: Any, batches: Batches) -> Batches:
    tables: Tables = compute(to_items(batches))
    return (batch for table in tables for batch in table.to_batches())
