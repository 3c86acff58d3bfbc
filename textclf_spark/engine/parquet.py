"""Read and write Parquet tables in tasks, with Arrow, which is faster than a trip through a JVM."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from textclf_spark.engine.attempts import AttemptFile
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.partitioning import Tables, chunk_by_size
from textclf_spark.storage.location import Location

_ROW_GROUP_BYTES = 32 << 20
_SHARED_TYPES = [pa.null(), pa.bool_(), pa.float32(), pa.float64(), pa.date32(), pa.string()]
_SHARED_TYPES += [pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.binary()]


def read_row_groups(columns: Sequence[str], file: Location) -> Tables:
    system, path = file.resolve()
    with system.open_input_file(path) as stream:
        reader = pq.ParquetFile(stream)
        for group in range(reader.num_row_groups):
            yield reader.read_row_group(group, columns, use_threads=False).select(columns)


def write(rows: Dataset, schema: pa.Schema, folder: Location, compression: str) -> None:
    """Write one file for each task that has rows, or else one empty file that holds the schema."""
    attempts = folder / "_attempts"
    attempts.make_folder()
    written = rows.run(partial(_write_file, schema, compression, attempts))
    for number, file in enumerate(filter(None, written)):
        file.move_to(folder / f"part-{number:05}.parquet")
    if not any(written):
        folder.write_table(pa.Table.from_batches([], schema))
    attempts.delete()


def _write_file(
    schema: pa.Schema, compression: str, folder: Location, tables: Tables
) -> Location | None:
    writer = None
    with AttemptFile(folder) as file:
        for chunk in chunk_by_size(filter(len, tables), lambda t: t.nbytes, _ROW_GROUP_BYTES):
            writer = writer or file.enter_context(
                pq.ParquetWriter(file.stream, schema, compression=compression)
            )
            writer.write_table(pa.concat_tables(pa.table(t.columns, schema=schema) for t in chunk))
    return file.location if writer else None


def portable_type(file_type: pa.DataType) -> pa.DataType:
    """Return the nearest type that Spark also has, or text if it has none.

    Both engines convert the columns that they pass through, so that they write the same tables.
    """
    if types.is_unsigned_integer(file_type):
        return pa.int64() if file_type.bit_width < 64 else pa.decimal128(20)
    try:
        return _as_spark_has_it(file_type)
    except TypeError:
        return pa.string()


def _as_spark_has_it(given: pa.DataType) -> pa.DataType:
    def convert(name: str, field: pa.Field) -> pa.Field:
        return pa.field(name, _as_spark_has_it(field.type), field.nullable)

    if given in _SHARED_TYPES:
        return given
    if types.is_large_string(given):
        return pa.string()
    if types.is_large_binary(given) or types.is_fixed_size_binary(given):
        return pa.binary()
    if types.is_decimal(given) and given.precision <= 38:
        return pa.decimal128(given.precision, given.scale)
    if types.is_timestamp(given):
        return pa.timestamp("us", given.tz and "UTC")
    if types.is_duration(given):
        return pa.duration("us")
    if types.is_dictionary(given):
        return _as_spark_has_it(given.value_type)
    if types.is_map(given):
        return pa.map_(convert("key", given.key_field), convert("value", given.item_field))
    if isinstance(given, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return pa.list_(convert("element", given.value_field))
    if types.is_struct(given):
        return pa.struct([convert(field.name, field) for field in given])
    raise TypeError(f"Spark has no type like {given}.")
