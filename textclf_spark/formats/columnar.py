"""Parquet and ORC.

Arrow reads them on the executors: the text then never passes through the JVM, batches are cut by
bytes on any Spark, and each file's columns are matched by its own names.
"""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from textclf_spark.formats.files import File
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import BATCH_BYTES, Raw, with_constants
from textclf_spark.formats.streams import open_bytes

# A footer understates the size of repeated texts, so rows are bounded too.
_MOST_ROWS = 4096


def read_parquet(file: File, options: Options) -> Iterator[Raw]:
    with open_bytes(file) as stream:
        # Spark writes INT96 times, which overflow as nanoseconds outside 1677 to 2262.
        reader = pq.ParquetFile(stream, buffer_size=2**20, coerce_int96_timestamp_unit="us")
        names, stored = _match(reader.schema_arrow.names, file, options)
        if options.peeking:
            yield from _raws([_no_rows(reader.schema_arrow)], names, file, "", 0)
            return
        groups = [reader.metadata.row_group(i) for i in range(reader.num_row_groups)]
        share = _share(len(groups), file)
        first = sum(group.num_rows for group in groups[: share.start])
        for index in share:
            group = groups[index]
            rows = BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
            size = min(max(rows, 1), _MOST_ROWS)
            batches = reader.iter_batches(size, [index], stored, use_threads=False)
            yield from _raws(batches, names, file, "", first)
            first += group.num_rows


def read_orc(file: File, options: Options) -> Iterator[Raw]:
    from pyarrow import orc  # not in every build of pyarrow

    with open_bytes(file) as stream:
        reader = orc.ORCFile(stream)
        names, stored = _match(reader.schema.names, file, options)
        if options.peeking:
            yield from _raws([_no_rows(reader.schema)], names, file, "", 0)
            return
        # Arrow takes a dot in a name for a path into a struct; then read every column.
        wanted = None if any("." in name for name in stored) else stored
        for index in _share(reader.nstripes, file):
            stripe = pa.Table.from_batches([reader.read_stripe(index, wanted)])
            yield from _raws(stripe.to_batches(_MOST_ROWS), names, file, f"stripe {index + 1}, ", 0)


def _no_rows(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema.names)


def _share(count: int, file: File) -> range:
    return range(count * file.part // file.parts, count * (file.part + 1) // file.parts)


def _match(own: Sequence[str], file: File, options: Options) -> tuple[dict[str, str], list[str]]:
    """The column for each role, and which of those the file itself stores."""
    names = with_constants(own, file)
    options.require(names, file)
    positions = zip(options.roles, options.positions(names, file), strict=True)
    found = {role: names[at] for role, at in positions if at is not None}
    return found, [name for name in own if name in found.values()]


def _raws(
    batches: Iterable[pa.RecordBatch], names: dict[str, str], file: File, within: str, first: int
) -> Iterator[Raw]:
    constants = dict(file.constants)
    for batch in batches:
        columns = {
            role: batch[name]
            if name in batch.schema.names
            else pa.repeat(pa.scalar(constants[name], pa.string()), len(batch))
            for role, name in names.items()
        }

        def where(row: int, first: int = first) -> str:
            return f"{file}, {within}row {first + row + 1},"

        yield Raw(columns, where)
        first += len(batch)
