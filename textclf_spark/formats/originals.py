"""Read rows together with their whole records, so that they can be written back unchanged.

Each clean table gains three columns:

- `original`: the record as the file has it, in UTF-8, or for typed formats a struct of all columns.
- `shard`: the number of its file.
- `layout`: in the first row of a file, that file's pickled `Layout`. It is null elsewhere.
"""

import pickle
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from textclf_spark.formats.clean import clean_tables
from textclf_spark.formats.columnar_layouts import frame_layout, without_views
from textclf_spark.formats.files import File, max_record_length, open_text
from textclf_spark.formats.layouts import layout_of
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import (
    BATCH_BYTES,
    BATCH_ROWS,
    Original,
    RawBatch,
    Record,
    batch_records,
)
from textclf_spark.formats.registry import FORMATS, ColumnFormat, with_advice

_TEXT = pa.large_binary()


class _Rows(NamedTuple):
    """One record or one batch, with its originals."""

    parsed: Record | RawBatch
    originals: bytes | pa.Array
    shard: int
    layout: bytes | None


def read_files(files: list[File], options: Options) -> Iterator[pa.Table]:
    """Yield the tables of one task's files."""
    return _to_tables((rows for file in files for rows in _read(file, files, options)), options)


def read_frame(batches: Iterable[RawBatch], options: Options) -> Iterator[pa.Table]:
    """Yield the tables of a DataFrame's batches. They are all of one shard, in Parquet's layout."""

    def with_layout(raw: RawBatch) -> _Rows:
        assert raw.originals is not None
        layout = frame_layout(pa.schema(list(raw.originals.type)), options)
        return _Rows(raw, raw.originals, 0, pickle.dumps(layout))

    return _to_tables(map(with_layout, batches), options)


def _read(file: File, others: list[File], options: Options) -> Iterator[_Rows]:
    entry = FORMATS[file.format]
    records: Iterator[Record | RawBatch]
    if isinstance(entry, ColumnFormat):
        records = entry.read(file, options)
    else:
        records = with_advice((entry.read_part or entry.read)(file, options), file, others, options)
    needs_layout = not file.part
    for record in records:
        originals = record.originals if isinstance(record, RawBatch) else _text(record, options)
        if isinstance(originals, pa.Array):
            if not len(originals):
                continue
            originals = without_views(originals)
        layout = pickle.dumps(layout_of(file, options)) if needs_layout else None
        yield _Rows(record, originals, file.number, layout)
        needs_layout = False


def _text(record: Record, options: Options) -> bytes:
    if isinstance(record.position, Original):
        return record.position.text.encode()
    # The record is a whole file, which need not decode. Latin-1 preserves any bytes.
    with open_text(record.file, "latin-1") as stream:
        content = stream.read(max_record_length(options))
        if stream.read(1):
            raise options.too_large_error(record.file)
    return content.encode()


def _to_tables(all_rows: Iterable[_Rows], options: Options) -> Iterator[pa.Table]:
    """Gather rows into tables by the size of their originals, which may far exceed their text."""
    pending: list[_Rows] = []
    n_bytes, n_rows, pending_type = 0, 0, _TEXT
    for rows in all_rows:
        originals = rows.originals
        dtype = _TEXT if isinstance(originals, bytes) else originals.type
        if pending and (n_bytes >= BATCH_BYTES or n_rows >= BATCH_ROWS or dtype != pending_type):
            yield _to_table(pending, options)
            pending, n_bytes, n_rows = [], 0, 0
        pending.append(rows)
        n_bytes += len(originals) if isinstance(originals, bytes) else originals.nbytes
        n_rows, pending_type = n_rows + _count(rows), dtype
    if pending:
        yield _to_table(pending, options)


def _count(rows: _Rows) -> int:
    return 1 if isinstance(rows.originals, bytes) else len(rows.originals)


def _to_table(pending: list[_Rows], options: Options) -> pa.Table:
    batches = batch_records((rows.parsed for rows in pending), options)
    docs = pa.concat_tables(clean_tables(batches, options))
    chunks = []
    for are_bytes, group in groupby((r.originals for r in pending), lambda o: type(o) is bytes):
        originals = list(group)
        chunks += [pa.array(originals, _TEXT)] if are_bytes else originals
    sizes = np.array([_count(rows) for rows in pending])
    shards = np.array([rows.shard for rows in pending], np.int32).repeat(sizes)
    layouts = np.full(len(shards), None)
    layouts[sizes.cumsum() - sizes] = np.array([rows.layout for rows in pending], object)
    docs = docs.append_column("shard", pa.array(shards))
    docs = docs.append_column("layout", pa.array(layouts, pa.binary()))
    return docs.append_column("original", pa.chunked_array(chunks))
