"""Passes over a batch's rows, which a store keeps as Parquet with the columns training reads."""

from collections.abc import Sequence
from functools import partial
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import as_array
from textclf_spark.core.values import to_text
from textclf_spark.corpus.documents import TEXT_PREFIXES, Corpus, texts, usable
from textclf_spark.corpus.label_modes import label_mode, mode_of
from textclf_spark.engine import parquet
from textclf_spark.engine.base import Engine
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.features.analyser import split_batches
from textclf_spark.formats.clean import default_ids
from textclf_spark.storage.location import Location

CONTENT_HASH = "content_hash"
"""An optional column: the id that the row has by default. Matching then need not read the text."""
KEPT = "keep:"
"""The prefix of the optional columns that hold the `input.keep` columns, as text."""


def schema(roles: Sequence[str], multilabel: bool) -> pa.Schema:
    special = {"time": pa.float64(), "label": label_mode(multilabel).label_type}
    types = {role: special.get(role, pa.string()) for role in roles}
    return pa.schema({"id": pa.string(), "fingerprint": pa.int64(), **types})


def with_optional(columns: pa.Schema, optional: Sequence[str]) -> pa.Schema:
    return pa.schema([*columns, *((name, pa.string()) for name in optional)])


def write(corpus: Corpus, columns: pa.Schema, folder: Location) -> list[str]:
    """Write a batch's usable rows. Return the names of the columns that follow `columns`."""
    optional = optional_columns(corpus)
    rows = corpus.docs.map_partitions(partial(_with_optional_columns, columns, optional))
    corpus.engine.write_table(rows, with_optional(columns, list(optional)), folder)
    return list(optional)


def optional_columns(corpus: Corpus) -> dict[str, str]:
    """Map the optional columns that a corpus is stored with to their names in its tables."""
    kept = {KEPT + name: f"keep_{i}" for i, name in enumerate(corpus.passthrough_schema.names)}
    return {CONTENT_HASH: CONTENT_HASH, **kept}


def read_tagged(engine: Engine, files: Sequence[tuple[Location, Sequence[str], int]]) -> Dataset:
    """Read each (file, columns, tag). The tag goes in a column `source`, to tell files apart."""
    return engine.read_files(files, [file.info().size for file, _, _ in files], _read_tagged)


def with_content_hash(rows: pa.Table) -> pa.Table:
    """Add the column `CONTENT_HASH` to rows that have their texts, unless they have it."""
    if CONTENT_HASH in rows.column_names:
        return rows
    names = [name for name in rows.column_names if name.startswith("text_")]
    return rows.append_column(CONTENT_HASH, default_ids([as_array(rows[name]) for name in names]))


def training_rows(rows: pa.Table) -> pa.Table:
    """Return the rows that `input.split` does not mark as test."""
    return rows.filter(pc.field("split") != "test") if "split" in rows.column_names else rows


def read(engine: Engine, folders: Sequence[Location], columns: pa.Schema) -> Corpus:
    return as_corpus(engine.read_table(folders, columns.names), columns)


def as_corpus(rows: Dataset, columns: pa.Schema) -> Corpus:
    """Make a corpus of stored rows, with only these of their columns."""
    docs = rows.map_partitions(partial(_to_documents, columns)).checkpoint(TEXT_PREFIXES)
    return Corpus(docs, pa.schema([]), mode_of(columns.field("label")))


def digest(corpus: Corpus, roles: Sequence[str]) -> str:
    """Return a digest of the documents that ignores their order, ids and file format."""
    parts = corpus.docs.map_partitions(partial(_sum_row_hashes, sorted(roles)))
    total = sum(int(table["sum"][0].as_py(), 16) for table in parts.collect())
    return f"{total % 2**128:032x}"


def in_chunks(docs: pa.Table) -> Tables:
    """Cut documents into tables that are small enough to analyse at once."""
    start = 0
    for chunk in split_batches(texts(docs)) if len(docs) else ():
        yield docs.slice(start, len(chunk[0]))
        start += len(chunk[0])


def _read_tagged(item: tuple[Location, Sequence[str], int]) -> Tables:
    file, columns, tag = item
    for rows in filter(len, parquet.read_row_groups(columns, file)):
        yield rows.append_column("source", pa.array(np.full(len(rows), tag)))


def _with_optional_columns(columns: pa.Schema, optional: dict[str, str], tables: Tables) -> Tables:
    for docs in map(with_content_hash, map(usable, tables)):
        rows = docs.select(columns.names).cast(columns)
        for name, source in optional.items():
            rows = rows.append_column(name, _as_text(docs[source]))
        yield rows


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    if column.type == pa.string():
        return column
    cells = (c.decode(errors="replace") if isinstance(c, bytes) else c for c in column.to_pylist())
    return pa.array(map(to_text, cells), pa.string())


def _to_documents(columns: pa.Schema, tables: Tables) -> Tables:
    """Yield stored rows as a corpus's tables: in chunks, and with an empty `skip` column."""
    for table in tables:
        docs = table.select(columns.names).cast(columns)
        yield from in_chunks(docs.append_column("skip", pa.nulls(len(docs), pa.string())))


def _sum_row_hashes(roles: Sequence[str], tables: Tables) -> Tables:
    total = 0
    for docs in map(usable, tables):
        for row in zip(*(_cells_as_bytes(docs[role]) for role in roles), strict=True):
            # 0xFF occurs in no UTF-8 text. A file's line endings are not its content.
            content = b"\xff".join(row).replace(b"\r\n", b"\n")
            total += int.from_bytes(blake2b(content, digest_size=16).digest(), "big")
    yield pa.table({"sum": [f"{total:x}"]})


def _cells_as_bytes(column: pa.ChunkedArray) -> list[bytes]:
    if pa.types.is_list(column.type):
        return [b"\xfe".join(sorted(map(str.encode, labels))) for labels in column.to_pylist()]
    if pa.types.is_floating(column.type):
        return [time.hex().encode() for time in column.to_pylist()]
    cells: list[bytes] = column.cast(pa.binary()).fill_null(b"").to_pylist()
    return cells
