"""A batch's rows in a store: an ordinary Parquet table of the columns that training reads."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools
from textclf_spark.corpus.documents import TEXT_PREFIXES, Corpus, texts, usable
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.corpus.label_modes import label_mode, mode_of
from textclf_spark.engine.base import Broadcast, Engine
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.features.analyser import split_batches as cut
from textclf_spark.storage.location import Location


def schema(roles: Sequence[str], multilabel: bool) -> pa.Schema:
    special = {"time": pa.float64(), "label": label_mode(multilabel).label_type}
    own = {role: special.get(role, pa.string()) for role in roles}
    return pa.schema({"id": pa.string(), "fingerprint": pa.int64(), **own})


def write(corpus: Corpus, columns: pa.Schema, folder: Location) -> None:
    corpus.engine.write_table(corpus.docs.map_partitions(partial(_rows, columns)), columns, folder)


def read(engine: Engine, folders: Sequence[Location], columns: pa.Schema) -> Corpus:
    return _as_corpus(engine.read_table(folders, columns.names), columns)


def without_part(corpus: Corpus, plan: FoldPlan, part: int, columns: pa.Schema) -> Corpus:
    """Return the documents outside one part of the plan, as `write` and `read` would give them."""
    others = corpus.docs.map_partitions(partial(_without, plan, part))
    return _as_corpus(others.map_partitions(partial(_rows, columns)), columns)


def _as_corpus(rows: Dataset, columns: pa.Schema) -> Corpus:
    docs = rows.map_partitions(partial(_staged, columns)).checkpoint(TEXT_PREFIXES)
    return Corpus(docs, pa.schema([]), mode_of(columns.field("label")))


def digest(corpus: Corpus, roles: Sequence[str]) -> str:
    """The same for the same documents, whatever their order, ids and file format."""
    parts = corpus.docs.map_partitions(partial(_digests, sorted(roles)))
    total = sum(int(table["sum"][0].as_py(), 16) for table in parts.collect())
    return f"{total % 2**128:032x}"


def have_copies(
    docs: pa.Table, folders: Sequence[Location], corpus: Corpus, plan: FoldPlan, part: int
) -> Bools:
    """Return which of a few documents have a copy in stored rows, or in `corpus` outside `part`."""
    stored = corpus.engine.read_table(folders, ["fingerprint"])
    others = corpus.docs.without_bulky_columns().map_partitions(partial(_without, plan, part))
    among = partial(_among, corpus.engine.broadcast([docs.select(["fingerprint"])]))
    copies = [table for rows in (stored, others) for table in rows.map_partitions(among).collect()]
    return np.isin(docs["fingerprint"], pa.concat_tables(copies)["fingerprint"])


def _rows(columns: pa.Schema, tables: Tables) -> Tables:
    return (usable(docs).select(columns.names).cast(columns) for docs in tables)


def _without(plan: FoldPlan, part: int, tables: Tables) -> Tables:
    for docs in map(usable, tables):
        yield docs.filter(plan.parts(docs)[0] != part)


def _staged(columns: pa.Schema, tables: Tables) -> Tables:
    for table in tables:
        docs, start = table.cast(columns), 0
        docs = docs.append_column("skip", pa.nulls(len(docs), pa.string()))
        for piece in cut(texts(docs)):
            yield docs.slice(start, len(piece[0]))
            start += len(piece[0])


def _digests(roles: Sequence[str], tables: Tables) -> Tables:
    total = 0
    for docs in map(usable, tables):
        for row in zip(*(_encoded(docs[role]) for role in roles), strict=True):
            # 0xFF occurs in no UTF-8 text. A file's line endings are not its content.
            content = b"\xff".join(row).replace(b"\r\n", b"\n")
            total += int.from_bytes(blake2b(content, digest_size=16).digest(), "big")
    yield pa.table({"sum": [f"{total:x}"]})


def _encoded(column: pa.ChunkedArray) -> list[bytes]:
    if pa.types.is_list(column.type):
        return [b"\xfe".join(sorted(map(str.encode, labels))) for labels in column.to_pylist()]
    if pa.types.is_floating(column.type):
        return [time.hex().encode() for time in column.to_pylist()]
    cells: list[bytes] = column.cast(pa.binary()).fill_null(b"").to_pylist()
    return cells


def _among(wanted: Broadcast, tables: Tables) -> Tables:
    sought = wanted.tables()[0]["fingerprint"].unique()
    found = np.zeros(len(sought), bool)
    for rows in tables:
        found[pc.index_in(rows["fingerprint"], sought).drop_null().to_numpy()] = True
    yield pa.table({"fingerprint": sought.filter(pa.array(found))})
