"""Give the located input to Spark, as a frame for tasks to start from and a way to read it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import ArrayType, DataType, StringType, StructField, StructType

from textclf_spark.engine.spark import platform
from textclf_spark.errors import InputError
from textclf_spark.formats.located import InputSource
from textclf_spark.formats.options import Options
from textclf_spark.formats.tasks import plan_tasks, read_batches, read_planned

_BATCH_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"
_FEW_ROWS = 64  # so many of the largest documents still fit an Arrow array


@dataclass(frozen=True)
class Source:
    frame: DataFrame
    """The selected columns of a table, or one row for each task's files."""
    read: Callable[[Iterator[pa.RecordBatch]], Iterator[pa.Table]]
    """Turns `frame`'s batches into clean tables. Call it inside `frame.mapInArrow`."""
    kept: StructType
    """The names and types of the clean tables' keep_0, keep_1, ..."""
    multilabel: bool


def open_source(spark: SparkSession, located: InputSource) -> Source:
    if located.files:
        return _from_files(spark, located)
    if located.table is None:
        return _from_frame(located.frame, "The DataFrame", located.options)
    try:
        frame = spark.table(located.table)
        frame.schema  # noqa: B018  (Connect looks the table up only now)
    except (AnalysisException, ParseException) as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(f"Cannot open the table {located.table}: {reason}") from error
    return _from_frame(frame, f"The table {located.table}", located.options)


@contextmanager
def bounded_batches(spark: SparkSession, located: InputSource) -> Iterator[None]:
    """Read the source within this. Spark 3 cuts a table's batches by rows alone, at 10,000."""
    with ExitStack() as undo:
        if not located.files and spark.version.startswith("3."):
            with suppress(Exception):  # Managed Spark may refuse; only huge documents need it.
                before = spark.conf.get(_BATCH_ROWS, None)
                spark.conf.set(_BATCH_ROWS, _FEW_ROWS)
                if before is None:
                    undo.callback(spark.conf.unset, _BATCH_ROWS)
                else:
                    undo.callback(spark.conf.set, _BATCH_ROWS, before)
        yield


def _from_files(spark: SparkSession, located: InputSource) -> Source:
    options, tasks = located.options, plan_tasks(located.files)
    kept = _kept(options, [_spark_type(kind) for kind in located.kept])
    types = platform.arrow_schema(kept).types
    # A range puts exactly one task in each partition, with no shuffle.
    frame = spark.range(0, len(tasks), 1, len(tasks))
    return Source(frame, partial(read_planned, tasks, options, types), kept, options.multilabel)


def _from_frame(frame: DataFrame, name: str, options: Options) -> Source:
    schema = frame.schema
    options.require(schema.names, name)
    positions = zip(options.roles, options.positions(schema.names, name), strict=True)
    found = {role: at for role, at in positions if at is not None}
    types = {role: schema[at].dataType for role, at in found.items()}
    if isinstance(types.get("label"), ArrayType):
        options = replace(options, multilabel=True)
    # By position, because Spark reads dots and backticks in a name as syntax.
    numbered = frame.toDF(*(f"c{at}" for at in range(len(schema))))
    selected = numbered.select(*(F.col(f"c{at}").alias(role) for role, at in found.items()))
    kept = _kept(options, [types[column.role] for column in options.named("keep")])
    return Source(selected, partial(read_batches, name, options), kept, options.multilabel)


def _kept(options: Options, types: list[DataType]) -> StructType:
    pairs = zip(options.named("keep"), types, strict=True)
    return StructType(
        [StructField(c.name, StringType() if c.message else kind) for c, kind in pairs]
    )


def _spark_type(kind: pa.DataType) -> DataType:
    """Text, for a type that Spark lacks."""
    if pa.types.is_unsigned_integer(kind):
        kind = pa.int64() if kind.bit_width < 64 else pa.decimal128(20)
    if pa.types.is_time(kind):
        return StringType()
    try:
        return from_arrow_type(kind, prefer_timestamp_ntz=True)
    except TypeError:
        return StringType()
