"""A batch's rows in a store: an ordinary Parquet table of the columns that training reads."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from textclf_spark.core.arrays import Bools
from textclf_spark.corpus.documents import Corpus, texts, usable
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.engine import parquet
from textclf_spark.engine.dataset import Tables
from textclf_spark.engine.spark import platform
from textclf_spark.features.analyser import batches as cut
from textclf_spark.storage.location import Location

FINGERPRINTS = pa.schema({"fingerprint": pa.int64()})


def schema(roles: Sequence[str], multilabel: bool) -> pa.Schema:
    special = {"time": pa.float64(), "label": pa.list_(pa.string()) if multilabel else pa.string()}
    own = {role: special.get(role, pa.string()) for role in roles}
    return pa.schema({"id": pa.string(), "fingerprint": pa.int64(), **own})


def write(corpus: Corpus, columns: pa.Schema, place: Location) -> None:
    parquet.write(corpus.docs.map(partial(_rows, columns)), from_arrow_schema(columns), place)


def write_without(
    corpus: Corpus, plan: FoldPlan, part: int, columns: pa.Schema, place: Location
) -> None:
    others = corpus.docs.map(partial(_without, plan, part))
    parquet.write(others.map(partial(_rows, columns)), from_arrow_schema(columns), place)


def read(
    spark: SparkSession, folders: Sequence[Location], columns: pa.Schema, scratch: Location
) -> Corpus:
    docs = parquet.read(spark, folders, columns.names).map(partial(_staged, columns))
    multilabel = pa.types.is_list(columns.field("label").type)
    return Corpus(spark, docs.keep(scratch / "corpus"), StructType([]), multilabel, scratch)


def digest(corpus: Corpus, roles: Sequence[str]) -> str:
    """The same for the same documents, whatever their order, ids and file format."""
    parts = corpus.docs.map(partial(_digests, sorted(roles))).keep(corpus.scratch("digest"))
    total = sum(int(table["sum"][0].as_py(), 16) for table in parts.fetch())
    return f"{total % 2**128:032x}"


def occur_in(corpus: Corpus, folders: Sequence[Location], docs: pa.Table) -> Bools:
    """Which of a few documents have a copy in stored rows."""
    wanted = platform.ship(corpus.spark, [docs.select(["fingerprint"])])
    found = parquet.read(corpus.spark, folders, FINGERPRINTS.names).map(partial(_among, wanted))
    tables = [FINGERPRINTS.empty_table(), *found.keep(corpus.scratch("copies")).fetch()]
    return np.isin(docs["fingerprint"], pa.concat_tables(tables)["fingerprint"])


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


def _among(wanted: platform.Broadcast, tables: Tables) -> Tables:
    sought = wanted.tables()[0]["fingerprint"].unique()
    found = np.zeros(len(sought), bool)
    for rows in tables:
        found[pc.index_in(rows["fingerprint"], sought).drop_null().to_numpy()] = True
    yield pa.table({"fingerprint": sought.filter(pa.array(found))})
