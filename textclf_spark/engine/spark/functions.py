"""Vectorised SQL functions that run this package's code, on executors that may not have it."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.pandas.functions import pandas_udf

from textclf_spark.engine.spark import artifacts, frames
from textclf_spark.formats.in_memory import to_array

Task = Callable[[Iterator[list[pa.Array]]], Iterator[pa.Table]]
"""Takes batches of a function's arguments, and yields a table of as many rows for each."""


def vectorised_function(spark: SparkSession, task: Task, schema: pa.Schema) -> Any:
    """Return a function of any number of columns, whose value is a struct with this schema.

    It is a pandas UDF, since Spark has Arrow UDFs only from 4.1.
    """
    artifacts.send_package(spark)
    run = artifacts.for_streams(lambda batches: _through_arrow(task, batches))

    # Nested, so that it is pickled by value. Spark reads the kind of UDF from its annotations.
    def textclf(batches: Iterator[pd.Series]) -> Iterator[pd.DataFrame]:
        yield from run(batches)

    return pandas_udf(textclf, frames.spark_schema(schema))  # type: ignore[call-overload]


def _through_arrow(task: Task, batches: Iterator[Any]) -> Iterator[pd.DataFrame]:
    arguments = (batch if isinstance(batch, tuple) else (batch,) for batch in batches)
    for table in task([*map(_to_arrow, columns)] for columns in arguments):
        yield table.to_pandas(maps_as_pydicts="strict")


def _to_arrow(column: pd.Series | pd.DataFrame) -> pa.Array:
    is_struct = isinstance(column, pd.DataFrame)
    return to_array(column.to_dict("records") if is_struct else column)
