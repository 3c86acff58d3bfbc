"""DataFrames and catalog tables as input, and Spark's schemas to and from Arrow's."""

import inspect
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa
from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_schema
from pyspark.sql.types import ArrayType, MapType, StringType, StructField, StructType

from textclf_spark.errors import InputError
from textclf_spark.formats import kept_columns, paths
from textclf_spark.formats.json_files import KEY_SAMPLE_SIZE
from textclf_spark.formats.label_cells import settle_label_form
from textclf_spark.formats.options import Options
from textclf_spark.formats.peeking import may_hold_lists
from textclf_spark.formats.schemas import match_columns

_BATCH_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"
_FEW_ROWS = 64  # So many of the largest documents still fit an Arrow array.
# An Arrow field keeps Spark's own type under this key, since Arrow has no type for some of them.
_SPARK_FIELD = b"spark_field"


def open_table(spark: SparkSession, name: str) -> DataFrame:
    try:
        frame = spark.table(name)
        frame.schema  # noqa: B018  (Connect looks the table up only now)
    except (AnalysisException, ParseException) as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(f"Cannot open the table {name}: {reason}") from error
    return frame


def select_columns(
    frame: DataFrame, name: str, options: Options
) -> tuple[DataFrame, Options, pa.Schema]:
    """Return the columns that the settings name, the options to read them, and `input.keep`'s."""
    schema = frame.schema
    nested = _nested_columns(schema)
    options = kept_columns.expand(options, kept_columns.numbered(schema.names))
    matched = match_columns(nested, schema.names, options, name)
    columns = [replace(c, path=matched.get(c.role, (0, ""))[1]) for c in options.columns]
    options = replace(options, columns=tuple(columns))
    # By position, because Spark reads dots and backticks in a name as syntax.
    numbered = frame.toDF(*(f"c{position}" for position in range(len(schema))))
    wanted = [F.col(f"c{at}").alias(role) for role, (at, _) in matched.items()]
    if options.originals:
        named = (F.col(f"c{at}").alias(field.name) for at, field in enumerate(schema))
        wanted.append(F.struct(*named).alias("original"))
    selected = numbered.select(*wanted)
    passthrough = []
    for column in options.columns_for("keep"):
        dtype = StringType() if column.email_column else schema[matched[column.role][0]].dataType
        if column.path:
            dtype = from_arrow_type(paths.type_at(nested, column.name), prefer_timestamp_ntz=True)
        passthrough.append(StructField(column.name, dtype))
    if "label" in matched:
        options = _settle_labels(selected.select("label"), name, options)
    return selected, options, _arrow_schema(StructType(passthrough))


def _nested_columns(schema: StructType) -> pa.Schema:
    """Return the columns that a path can lead into. Arrow lacks some of Spark's types."""
    fields = []
    for field in schema:
        if isinstance(field.dataType, ArrayType | MapType | StructType):
            with suppress(TypeError, NotImplementedError):
                fields += list(_arrow_schema(StructType([field])))
    return pa.schema(fields)


def _settle_labels(labels: DataFrame, name: str, options: Options) -> Options:
    """Look at the first labels if their type does not tell their form, as is done for files."""
    (column,), schema = options.columns_for("label"), _nested_columns(labels.schema)
    dtype = paths.type_at(schema, f"label.{column.path}") or pa.string()
    cells: list[Any] = [[]] if paths.is_list(dtype) else []
    # Lists of strings are usual, and are names, so they are spared a second run of the query.
    has_names = paths.is_list(dtype) and pa.types.is_string(dtype.value_type)
    if may_hold_lists(dtype, options) and not has_names and not column.email_column:
        is_collection = isinstance(labels.schema["label"].dataType, ArrayType | MapType)
        is_filled = F.size("label") > 0 if is_collection else F.col("label").isNotNull()
        for row in labels.where(is_filled).limit(KEY_SAMPLE_SIZE).collect():
            with suppress(LookupError):
                cell = paths.follow_value(row.asDict(recursive=True)["label"], column.path)
                is_nested = isinstance(cell, list) and list in map(type, cell)
                cells.append(paths.flat_values(cell) if is_nested else cell)
    return settle_label_form(options, cells, name)


@contextmanager
def small_batches(spark: SparkSession) -> Iterator[None]:
    """Make Spark 3 hand over few rows at a time. It cuts batches by rows alone, at 10,000."""
    with ExitStack() as undo:
        if spark.version.startswith("3."):
            with suppress(Exception):  # Managed Spark may refuse; only huge documents need it.
                before = spark.conf.get(_BATCH_ROWS, None)
                spark.conf.set(_BATCH_ROWS, _FEW_ROWS)
                if before is None:
                    undo.callback(spark.conf.unset, _BATCH_ROWS)
                else:
                    undo.callback(spark.conf.set, _BATCH_ROWS, before)
        yield


def spark_schema(schema: pa.Schema) -> StructType:
    """Convert an Arrow schema. A column that came from a DataFrame gets its own type back."""
    converted = StructType()
    for field in schema:
        if saved := (field.metadata or {}).get(_SPARK_FIELD):
            converted.add(field.name, StructField.fromJson(json.loads(saved)).dataType)
        else:
            converted.add(field.name, from_arrow_type(field.type, prefer_timestamp_ntz=True))
    return converted


def _arrow_schema(schema: StructType) -> pa.Schema:
    # Newer releases of Spark must be told the time zone, and older ones cannot be.
    takes_zone = "timezone" in inspect.signature(to_arrow_schema).parameters
    zone: dict[str, Any] = {"timezone": "UTC"} if takes_zone else {}
    fields = zip(to_arrow_schema(schema, **zone), schema, strict=True)
    return pa.schema(arrow.with_metadata({_SPARK_FIELD: spark.json()}) for arrow, spark in fields)
