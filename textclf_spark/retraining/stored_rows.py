"""Passes over a batch's rows, which a store keeps as Parquet with the columns training reads."""

from collections.abc import Sequence
from functools import partial
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools
from textclf_spark.core.sampling import bottom_k
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.documents import TEXT_PREFIXES, Corpus, texts, usable
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.corpus.label_modes import label_mode, mode_of
from textclf_spark.engine.base import Broadcast, Engine
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.features.analyser import split_batches
from textclf_spark.storage.location import Location

_SAMPLE_BYTES = 32 << 20


def schema(roles: Sequence[str], multilabel: bool) -> pa.Schema:
    special = {"time": pa.float64(), "label": label_mode(multilabel).label_type}
    types = {role: special.get(role, pa.string()) for role in roles}
    return pa.schema({"id": pa.string(), "fingerprint": pa.int64(), **types})


def write(corpus: Corpus, columns: pa.Schema, folder: Location) -> None:
    corpus.engine.write_table(
        corpus.docs.map_partitions(partial(_to_stored, columns)), columns, folder
    )


def read(engine: Engine, folders: Sequence[Location], columns: pa.Schema) -> Corpus:
    return _as_corpus(engine.read_table(folders, columns.names), columns)


def drop_part(corpus: Corpus, plan: FoldPlan, part: int, columns: pa.Schema) -> Corpus:
    """Return the documents outside one part of the plan, as `write` and `read` would give them."""
    others = corpus.docs.map_partitions(partial(_outside_part, plan, part))
    return _as_corpus(others.map_partitions(partial(_to_stored, columns)), columns)


def _as_corpus(rows: Dataset, columns: pa.Schema) -> Corpus:
    docs = rows.map_partitions(partial(_to_documents, columns)).checkpoint(TEXT_PREFIXES)
    return Corpus(docs, pa.schema([]), mode_of(columns.field("label")))


def digest(corpus: Corpus, roles: Sequence[str]) -> str:
    """Return a digest of the documents that ignores their order, ids and file format."""
    parts = corpus.docs.map_partitions(partial(_sum_row_hashes, sorted(roles)))
    total = sum(int(table["sum"][0].as_py(), 16) for table in parts.collect())
    return f"{total % 2**128:032x}"


def sample_part(corpus: Corpus, plan: FoldPlan, part: int, max_size: int) -> pa.Table | None:
    """Return a part's documents in random order, or a sample of them that fits the driver."""
    bytes_each = corpus.docs.nbytes / (plan.size + plan.test_size)
    size = max(1, min(max_size, int(_SAMPLE_BYTES / bytes_each)))
    rate = 1.2 * size / max(plan.layout.size([part]), 1)  # a surplus, which bottom_k trims
    task = partial(_draw_documents, plan, part, rate)
    sample = corpus.docs.aggregate(task, partial(bottom_k, size, ["draw", "id"]))
    return sample and sample.drop_columns("draw")


def have_copies(
    docs: pa.Table, folders: Sequence[Location], corpus: Corpus, plan: FoldPlan, part: int
) -> Bools:
    """Return which of a few documents have a copy in stored rows, or in `corpus` outside `part`."""
    stored = corpus.engine.read_table(folders, ["fingerprint"])
    others = corpus.docs.without_bulky_columns().map_partitions(partial(_outside_part, plan, part))
    match = partial(_matching_fingerprints, corpus.engine.broadcast([docs.select(["fingerprint"])]))
    copies = [table for rows in (stored, others) for table in rows.map_partitions(match).collect()]
    return np.isin(docs["fingerprint"], pa.concat_tables(copies)["fingerprint"])


def _draw_documents(plan: FoldPlan, part: int, rate: float, tables: Tables) -> Tables:
    for docs in map(usable, tables):
        draw = label_counts.text_hash(docs)
        chosen = (plan.parts(docs)[0] == part) & (draw <= rate * 2.0**64)
        if chosen.any():
            yield docs.append_column("draw", pa.array(draw)).filter(chosen)


def _to_stored(columns: pa.Schema, tables: Tables) -> Tables:
    return (usable(docs).select(columns.names).cast(columns) for docs in tables)


def _outside_part(plan: FoldPlan, part: int, tables: Tables) -> Tables:
    for docs in map(usable, tables):
        yield docs.filter(plan.parts(docs)[0] != part)


def _to_documents(columns: pa.Schema, tables: Tables) -> Tables:
    """Yield stored rows as a corpus's tables: in chunks, and with an empty `skip` column."""
    for table in tables:
        docs, start = table.cast(columns), 0
        docs = docs.append_column("skip", pa.nulls(len(docs), pa.string()))
        for chunk in split_batches(texts(docs)):
            yield docs.slice(start, len(chunk[0]))
            start += len(chunk[0])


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


def _matching_fingerprints(wanted: Broadcast, tables: Tables) -> Tables:
    sought = wanted.tables()[0]["fingerprint"].unique()
    seen = np.zeros(len(sought), bool)
    for rows in tables:
        seen[pc.index_in(rows["fingerprint"], sought).drop_null().to_numpy()] = True
    yield pa.table({"fingerprint": sought.filter(pa.array(seen))})
