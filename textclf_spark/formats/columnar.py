"""Read Parquet and ORC files.

Tasks read them with Arrow, not Spark: the text then never passes through the JVM, batches are cut
by bytes on any version of Spark, and each file's columns are matched by its own names.
"""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from textclf_spark.formats.files import File, open_bytes
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import BATCH_BYTES, RawBatch, with_path_columns

# A footer understates the size of repeated texts, so rows are bounded too.
_MAX_BATCH_ROWS = 4096


def read_parquet(file: File, options: Options) -> Iterator[RawBatch]:
    """Yield the row groups of this part of the file, in batches of about BATCH_BYTES."""
    with open_bytes(file) as stream:
        # Spark writes INT96 times, which overflow as nanoseconds outside 1677 to 2262.
        reader = pq.ParquetFile(stream, buffer_size=2**20, coerce_int96_timestamp_unit="us")
        names, in_file = _match_columns(reader.schema_arrow.names, file, options)
        if options.peeking:
            yield from _raw_batches([_empty_batch(reader.schema_arrow)], names, file, "", 0)
            return
        groups = [reader.metadata.row_group(i) for i in range(reader.num_row_groups)]
        indices = _indices_of_part(len(groups), file)
        first_row = sum(group.num_rows for group in groups[: indices.start])
        for index in indices:
            group = groups[index]
            fitting_rows = BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
            size = min(max(fitting_rows, 1), _MAX_BATCH_ROWS)
            batches = reader.iter_batches(size, [index], in_file, use_threads=False)
            yield from _raw_batches(batches, names, file, "", first_row)
            first_row += group.num_rows


def read_orc(file: File, options: Options) -> Iterator[RawBatch]:
    from pyarrow import orc  # not in every build of pyarrow

    with open_bytes(file) as stream:
        reader = orc.ORCFile(stream)
        names, in_file = _match_columns(reader.schema.names, file, options)
        if options.peeking:
            yield from _raw_batches([_empty_batch(reader.schema)], names, file, "", 0)
            return
        # Arrow reads a dot in a name as a path into a struct, so then read every column.
        columns = None if any("." in name for name in in_file) else in_file
        for index in _indices_of_part(reader.nstripes, file):
            stripe = pa.Table.from_batches([reader.read_stripe(index, columns)])
            batches = stripe.to_batches(_MAX_BATCH_ROWS)
            yield from _raw_batches(batches, names, file, f"stripe {index + 1}, ", 0)


def _empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema.names)


def _indices_of_part(count: int, file: File) -> range:
    """Return which of `count` row groups or stripes belong to `file.part`."""
    return range(count * file.part // file.parts, count * (file.part + 1) // file.parts)


def _match_columns(
    file_columns: Sequence[str], file: File, options: Options
) -> tuple[dict[str, str], list[str]]:
    """Return the column name for each role, and those of them that are stored in the file."""
    names = with_path_columns(file_columns, file)
    options.require(names, file)
    positions = zip(options.roles, options.positions(names, file), strict=True)
    by_role = {role: names[index] for role, index in positions if index is not None}
    return by_role, [name for name in file_columns if name in by_role.values()]


def _raw_batches(
    batches: Iterable[pa.RecordBatch], names: dict[str, str], file: File, prefix: str, first: int
) -> Iterator[RawBatch]:
    """Key each batch's columns by role. `prefix` and `first` locate its rows in messages."""
    path_columns = dict(file.path_columns)
    for batch in batches:
        columns = {
            role: batch[name]
            if name in batch.schema.names
            else pa.repeat(pa.scalar(path_columns[name], pa.string()), len(batch))
            for role, name in names.items()
        }

        def where(row: int, first: int = first) -> str:
            return f"{file}, {prefix}row {first + row + 1},"

        yield RawBatch(columns, where)
        first += len(batch)
