"""Write rows of Parquet and ORC files back, with their types, metadata and codec."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from textclf_spark.formats.files import File, open_bytes
from textclf_spark.formats.options import Options
from textclf_spark.formats.paths import is_list, normalise_name
from textclf_spark.formats.text_layouts import taken_name_error

_ROW_GROUP_BYTES = 32 << 20
# Spark takes a file's columns from this key, so it would not see one that was added.
_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_PARQUET_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4", "UNKNOWN": "LZ4"}


@dataclass(frozen=True)
class ColumnarLayout:
    schema: pa.Schema
    has_score: bool  # as the schema's last column
    open_writer: Callable[[Any, pa.Schema], Any]
    may_be_empty: bool = True

    @contextmanager
    def writer(self, sink: Any) -> Iterator[Callable[[pa.Table], None]]:
        pending: list[pa.Table] = []
        n_bytes, is_empty = 0, True

        def append(rows: pa.Table) -> None:
            nonlocal n_bytes, is_empty
            columns = rows["original"].flatten() + ([rows["score"]] if self.has_score else [])
            pending.append(pa.Table.from_arrays(columns, schema=self.schema))
            n_bytes, is_empty = n_bytes + pending[-1].nbytes, False
            if n_bytes >= _ROW_GROUP_BYTES:
                file.write(pa.concat_tables(pending))
                n_bytes, pending[:] = 0, []

        with closing(self.open_writer(sink, self.schema)) as file:
            yield append
            if pending or is_empty:  # ORC learns its columns only from a table.
                file.write(pa.concat_tables(pending or [pa.Table.from_batches([], self.schema)]))


def without_views(rows: pa.Array) -> pa.Array:
    """Cast string and binary views, which Arrow cannot filter. The writer casts them back."""
    return rows.cast(_viewless(rows.type)) if "_view" in str(rows.type) else rows


def _viewless(dtype: pa.DataType) -> pa.DataType:
    fields = [dtype.field(index) for index in range(dtype.num_fields)]
    fields = [field.with_type(_viewless(field.type)) for field in fields]
    if pa.types.is_struct(dtype):
        return pa.struct(fields)
    if pa.types.is_map(dtype):
        return pa.map_(*fields[0].type)
    if is_list(dtype):
        return pa.large_list(*fields)
    return {"string_view": pa.large_string(), "binary_view": pa.large_binary()}.get(
        str(dtype), dtype
    )


def parquet_layout(file: File, options: Options) -> ColumnarLayout:
    with open_bytes(file) as stream:
        reader = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
        schema, footer = reader.schema_arrow, reader.metadata
    codec = footer.row_group(0).column(0).compression if footer.num_row_groups else "SNAPPY"
    open_writer = partial(
        pq.ParquetWriter,
        compression=_PARQUET_CODECS.get(codec, codec),
        # In any other form, Spark would read its own timestamps back as having no time zone.
        use_deprecated_int96_timestamps=any(c.physical_type == "INT96" for c in footer.schema),
    )
    return _layout(schema, open_writer, file, options)


def frame_layout(schema: pa.Schema, options: Options) -> ColumnarLayout:
    """The layout for rows that come from no file, such as a DataFrame's: Parquet."""
    return _layout(schema, pq.ParquetWriter, "The input", options)


def orc_layout(file: File, options: Options) -> ColumnarLayout:
    from pyarrow import orc  # not in every build of pyarrow

    with open_bytes(file) as stream:
        reader = orc.ORCFile(stream)
        return _layout(reader.schema, partial(_orc_writer, reader.compression), file, options)


def _orc_writer(codec: str, sink: Any, schema: pa.Schema) -> Any:
    from pyarrow import orc

    return orc.ORCWriter(sink, compression=codec)


def _layout(
    schema: pa.Schema,
    open_writer: Callable[[Any, pa.Schema], Any],
    source: object,
    options: Options,
) -> ColumnarLayout:
    if name := options.score_column:
        if normalise_name(name) in map(normalise_name, schema.names):
            raise taken_name_error(source, name)
        metadata = {k: v for k, v in (schema.metadata or {}).items() if k != _SPARK_SCHEMA}
        schema = pa.schema([*schema, pa.field(name, pa.float64())], metadata)
    return ColumnarLayout(schema, bool(name), open_writer)
