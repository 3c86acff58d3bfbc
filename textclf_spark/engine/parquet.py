"""Parcels to and from ordinary Parquet tables.

Tasks use Arrow, which is several times as fast as handing rows through the JVM.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from textclf_spark.engine.dataset import Batches, Dataset, Tables, chunk_by_size, task_boundaries
from textclf_spark.engine.spark import platform
from textclf_spark.storage.location import Location

_RECEIPT = pa.schema({"file": pa.string()})
_ROW_GROUP_BYTES = 32 << 20
# Where Spark's reader looks for its own types, such as those of columns that were passed through.
_SPARK_TYPES = "org.apache.spark.sql.parquet.row.metadata"


def read(spark: SparkSession, folders: Sequence[Location], columns: Sequence[str]) -> Dataset:
    """Some columns of what `write` wrote."""
    files = [file for folder in folders for file in folder.parquet_files()]
    edges = task_boundaries(np.array([file.info().size for file in files]), platform.cores(spark))
    shares = [files[start:end] for start, end in pairwise(edges)]
    return Dataset.numbered(spark, len(shares), partial(_row_groups, shares, columns))


def _row_groups(shares: Sequence[Sequence[Location]], columns: Sequence[str], task: int) -> Tables:
    for file in shares[task]:
        system, path = file.resolve()
        with system.open_input_file(path) as stream:
            reader = pq.ParquetFile(stream)
            for group in range(reader.num_row_groups):
                yield reader.read_row_group(group, columns, use_threads=False).select(columns)


def write(rows: Dataset, schema: StructType, place: Location) -> None:
    """Columns match `schema` by position.

    Each attempt writes a file of its own, and only those that Spark accepts enter the table.
    """
    columns = platform.arrow_schema(schema).with_metadata({_SPARK_TYPES: schema.json()})
    attempts = place / "_attempts"
    attempts.make_folder()
    task = platform.task(partial(_put, rows.make, columns, attempts))
    accepted = rows.frame.mapInArrow(task, from_arrow_schema(_RECEIPT)).collect()
    for number, (name,) in enumerate(accepted):
        (attempts / name).move_to(place / f"part-{number:05}.parquet")
    if not accepted:
        place.write_table(pa.Table.from_batches([], columns))
    attempts.delete()


def _put(
    make: Callable[[Batches], Tables], columns: pa.Schema, place: Location, share: Batches
) -> Batches:
    name, writer = f"{uuid.uuid4().hex}.parquet", None
    with ExitStack() as closing:
        for lot in chunk_by_size(
            filter(len, make(share)), lambda table: table.nbytes, _ROW_GROUP_BYTES
        ):
            if writer is None:
                system, path = (place / name).resolve()
                writer = closing.enter_context(pq.ParquetWriter(path, columns, filesystem=system))
            writer.write_table(
                pa.concat_tables(pa.table(own.columns, schema=columns) for own in lot)
            )
    if writer is not None:
        yield pa.record_batch([[name]], schema=_RECEIPT)
