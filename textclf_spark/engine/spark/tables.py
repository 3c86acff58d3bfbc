"""Write tables of results with Spark's own writer: as Parquet folders, and to the catalog."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from datetime import datetime
from functools import partial

import pyarrow as pa
from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from textclf_spark.engine.dataset import Items
from textclf_spark.engine.partitioning import Tables
from textclf_spark.engine.spark import frames, uris
from textclf_spark.engine.spark.partitions import Batches, Parts, SparkPartitions
from textclf_spark.errors import InputError, listed
from textclf_spark.storage.location import Location

_TIMESTAMP_TYPE = "spark.sql.parquet.outputTimestampType"
RUN, RUN_STARTED = "run", "run_started"


def as_frame(
    partitions: SparkPartitions, compute: Callable[[Items], Tables], schema: pa.Schema
) -> DataFrame:
    """Return the tables as a DataFrame. A column of nulls becomes text, which every format has."""
    fields = (pa.field(f.name, pa.string()) if pa.types.is_null(f.type) else f for f in schema)
    storable = pa.schema(fields)
    return partitions.transform(partial(_batches, compute, storable), frames.spark_schema(storable))


def _batches(compute: Callable[[Items], Tables], schema: pa.Schema, parts: Parts) -> Batches:
    for _, items in parts:
        for table in filter(len, compute(items)):
            yield from pa.table(table.columns, schema=schema).to_batches()


def write_parquet(
    partitions: SparkPartitions,
    compute: Callable[[Items], Tables],
    schema: pa.Schema,
    folder: Location,
    compression: str | None,
) -> None:
    """Write a table into a new folder, which then holds its Parquet files and nothing else."""
    frame = as_frame(partitions, compute, schema)
    has_instants = '"timestamp"' in frame.schema.json()
    instants = _standard_timestamps(frame.sparkSession) if has_instants else nullcontext()
    with partitions.running(), instants:
        frame.write.mode("append").parquet(uris.of(folder), compression=compression)
    for name in folder.names():
        if name.startswith((".", "_")):
            (folder / name).delete()


@contextmanager
def _standard_timestamps(spark: SparkSession) -> Iterator[None]:
    """Make Spark write instants as Arrow does. Its default, INT96, names no time zone."""
    with ExitStack() as undo:
        with suppress(Exception):  # Managed Spark may refuse. The instants are the same.
            before = spark.conf.get(_TIMESTAMP_TYPE, None)
            spark.conf.set(_TIMESTAMP_TYPE, "TIMESTAMP_MICROS")
            if before is None:
                undo.callback(spark.conf.unset, _TIMESTAMP_TYPE)
            else:
                undo.callback(spark.conf.set, _TIMESTAMP_TYPE, before)
        yield


def check_prefix(spark: SparkSession, prefix: str) -> str | None:
    """Refuse a prefix whose database does not exist. Return a warning if tables would not last."""
    if database := prefix.rpartition(".")[0]:
        with _refusing(f"Cannot save tables in {listed([database])} (--tables)"):
            spark.sql(f"DESCRIBE NAMESPACE {_quoted_name(database)}").collect()
    with suppress(Exception):  # Managed Spark may refuse to tell, and has a catalog that lasts.
        is_built_in = prefix.count(".") < 2 and spark.catalog.currentCatalog() == "spark_catalog"
        if is_built_in and spark.conf.get("spark.sql.catalogImplementation") == "in-memory":
            return (
                "Spark's catalog is in memory, so it forgets the tables when the session ends. "
                "To keep them, set spark.sql.catalogImplementation=hive."
            )
    return None


def save_run(frame: DataFrame, name: str, run: str, started: datetime) -> None:
    """Put `frame` in a catalog table as the rows of `run`, in place of any that it has already.

    The table is partitioned by run. It is created if need be, and gains any column that it lacks.
    """
    spark, table = frame.sparkSession, _quoted_name(name)
    if clashes := [column for column in frame.columns if column.lower() in (RUN, RUN_STARTED)]:
        raise InputError(f"--tables adds a column {listed(clashes)}. Rename the one in input.keep.")
    rows = frame.withColumn(RUN_STARTED, F.lit(started))
    with _refusing(f"Cannot save the table {listed([name])} (--tables)"):
        if not spark.catalog.tableExists(table):
            empty = rows.withColumn(RUN, F.lit(run)).limit(0)
            empty.write.partitionBy(RUN).mode("ignore").saveAsTable(table)
        existing = [column.lower() for column in spark.table(table).columns]
        if RUN not in existing or RUN_STARTED not in existing:
            raise InputError(
                f"The table {listed([name])} exists, and --tables did not make it. "
                "Choose another prefix."
            )
        if added := [field for field in rows.schema if field.name.lower() not in existing]:
            columns = (f"{_quoted(field.name)} {field.dataType.simpleString()}" for field in added)
            spark.sql(f"ALTER TABLE {table} ADD COLUMNS ({', '.join(columns)})")
        given = {column.lower() for column in rows.columns}
        values = [
            F.col(_quoted(column)) if column.lower() in given else F.lit(None).alias(column)
            for column in spark.table(table).columns
            if column.lower() != RUN
        ]
        # One statement on one named partition, which touches no other under any setting.
        statement = f"INSERT OVERWRITE TABLE {table} PARTITION ({RUN} = '{run}') SELECT * FROM"
        escaped = statement.replace("{", "{{").replace("}", "}}")
        spark.sql(escaped + " {rows}", rows=rows.select(*values))


def _quoted(part: str) -> str:
    return f"`{part.replace('`', '``')}`"


def _quoted_name(name: str) -> str:
    return ".".join(map(_quoted, name.split(".")))


@contextmanager
def _refusing(subject: str) -> Iterator[None]:
    try:
        yield
    except (AnalysisException, ParseException) as error:
        raise InputError(f"{subject}: {str(error).strip().splitlines()[0]}") from error
