"""Copy a checkpoint to every task, where tasks cannot open its files."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from pyspark.sql import SparkSession

from textclf_spark.engine import ipc
from textclf_spark.engine.checkpoint_files import CheckpointReader, Span, read_spans
from textclf_spark.engine.partitioning import Tables, chunk_by_size
from textclf_spark.engine.spark import artifacts

# Less than this travels with its job. More is sent as files, which executors keep for the session.
_INLINE_BYTES = 32 << 20
_FILE_BYTES = 64 << 20


@dataclass(frozen=True)
class _InlineFile:
    content: pa.Buffer

    def read(self, spans: Iterable[Span]) -> Tables:
        return read_spans(pa.BufferReader(self.content), spans)


@dataclass(frozen=True)
class _SentFile:
    name: str

    def read(self, spans: Iterable[Span]) -> Tables:
        return read_spans(artifacts.open_sent_file(self.name), spans)


def copy_to_tasks(spark: SparkSession, reader: CheckpointReader) -> CheckpointReader:
    """Return a reader of the same tables that needs no storage. The driver holds one file's."""
    copy = partial(_copy, spark, reader.sizes.sum() <= _INLINE_BYTES)
    chunks = chunk_by_size(map(_encode, reader.read()), lambda pair: len(pair[0]), _FILE_BYTES)
    return CheckpointReader.concat([copy(chunk) for chunk in chunks])


def _encode(table: pa.Table) -> tuple[pa.Buffer, int]:
    return ipc.encode(table), len(table)


def _copy(
    spark: SparkSession, inline: bool, chunk: list[tuple[pa.Buffer, int]]
) -> CheckpointReader:
    sink, entries = pa.BufferOutputStream(), []
    for encoded, rows in chunk:
        start = sink.tell()
        sink.write(encoded)
        entries.append((start, sink.tell(), sink.tell(), rows))
    content = sink.getvalue()
    if inline:
        return CheckpointReader.of(_InlineFile(content), entries)
    return CheckpointReader.of(_SentFile(artifacts.send_file(spark, content, ".arrow")), entries)
