"""Find copies and near-duplicates: to list them, or to keep them in one fold."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.duplicates import copies, minhash
from textclf_spark.core.arrays import Hashes, flat_values
from textclf_spark.core.hashing import hash_strings
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.documents import TEXT_PREFIXES, Corpus, usable
from textclf_spark.corpus.fold_plan import TEST, FoldPlan
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.partitioning import KeyedTables, Tables, hash_partition
from textclf_spark.storage.location import Location


def write_duplicates(
    corpus: Corpus, plan: FoldPlan, similarity: float, quote: bool, place: Location
) -> dict[str, int]:
    """Returns how many there are, of each kind."""
    sketches = corpus.docs.map_partitions(partial(_sketches, plan, quote)).checkpoint()
    documents = plan.size + plan.test_size
    linked = _clusters(corpus, sketches, documents, similarity)
    keys, tasks = _spread(corpus, documents)
    scatter = partial(_by_cluster, corpus.engine.broadcast([linked]), keys)
    found = sketches.shuffle(scatter, _findings, tasks).checkpoint()
    corpus.engine.write_table(found.map_partitions(partial(_having, "kind")), copies.SCHEMA, place)
    totals: Counter[str] = Counter()
    for table in found.map_partitions(partial(_having, "copies")).collect():
        totals.update(table.to_pylist()[0])
    return dict(totals)


def group_near_duplicates(corpus: Corpus, similarity: float) -> Corpus:
    """Where near-duplicates are in different groups of the user's, those groups merge."""
    signed = corpus.docs.map_partitions(_identities).checkpoint()
    linked = _clusters(corpus, signed, signed.nbytes // (2 * minhash.HASHES), similarity)
    regroup = partial(_regrouped, corpus.engine.broadcast([linked]))
    return replace(corpus, docs=corpus.docs.map_partitions(regroup).checkpoint(TEXT_PREFIXES))


def _spread(corpus: Corpus, documents: int) -> tuple[int, int]:
    """The keys of a shuffle, and its tasks."""
    keys = 1 + documents // 2_500
    # A key's rows must fit in memory, and a document's bands take 1.3 kB.
    tasks = max(min(corpus.engine.parallelism, keys), documents // 1_000_000)
    return min(keys, 16 * tasks), tasks


def _clusters(corpus: Corpus, signed: Dataset, documents: int, similarity: float) -> pa.Table:
    """The driver holds 16 bytes for each text that has a near-duplicate, and nothing of others."""
    keys, tasks = _spread(corpus, documents)
    links = signed.shuffle(partial(_by_band, keys), partial(_links, similarity), tasks)
    return links.aggregate(iter, minhash.clusters) or minhash.NO_LINKS


def _signed(nodes: Hashes, texts: pa.Array) -> dict[str, object]:
    worded, found = minhash.signatures(texts)
    signature = np.zeros((len(texts), minhash.HASHES), np.uint16)
    signature[worded] = found
    return {"copy": nodes, "worded": worded, "signature": minhash.as_column(signature)}


def _identities(tables: Tables) -> Tables:
    for docs in filter(len, map(usable, tables)):
        yield pa.table(_signed(label_counts.identity(docs), copies.plain_text(docs)))


def _sketches(plan: FoldPlan, quote: bool, tables: Tables) -> Tables:
    for docs in filter(len, map(usable, tables)):
        texts = copies.plain_text(docs)
        given = docs["split"] if "split" in docs.column_names else "train"
        about = {
            "id": docs["id"],
            "label": copies.one_label(docs["label"]),
            "split": pc.if_else(plan.parts(docs)[0] == TEST, "test", given),
            "text": copies.excerpts(texts, quote),
        }
        yield pa.table(_signed(hash_strings(texts), texts) | about)


def _by_band(keys: int, tables: Tables) -> KeyedTables:
    for signed in tables:
        signed = signed.select(["copy", "signature"]).filter(signed["worded"])
        signature = flat_values(signed["signature"]).reshape(-1, minhash.HASHES)
        rows = minhash.bands(signed["copy"].to_numpy(), signature)
        yield from hash_partition(rows, rows["band"].to_numpy(), keys)


def _links(similarity: float, key: int, tables: Tables) -> Tables:
    yield minhash.links(pa.concat_tables(tables), similarity)


def _by_cluster(broadcast: Broadcast, keys: int, tables: Tables) -> KeyedTables:
    (linked,) = broadcast.tables()
    for docs in tables:
        _, root = minhash.roots(linked, docs["copy"].to_numpy())
        docs = docs.drop_columns(["worded", "signature"]).append_column("root", pa.array(root))
        yield from hash_partition(docs, root, keys)


def _findings(key: int, tables: Tables) -> Tables:
    rows, totals = copies.findings(pa.concat_tables(tables))
    yield rows
    yield pa.Table.from_pylist([totals])


def _having(column: str, tables: Tables) -> Tables:
    return (table for table in tables if column in table.column_names)


def _regrouped(broadcast: Broadcast, tables: Tables) -> Tables:
    (linked,) = broadcast.tables()
    for docs in tables:
        found, root = minhash.roots(linked, label_counts.identity(docs))
        given = pa.nulls(len(docs), pa.string())
        if "group" in docs.column_names:
            given = docs["group"]
            docs = docs.drop_columns("group").append_column("given_group", given)
        yield docs.append_column("group", pc.if_else(found, copies.hexadecimal(root), given))
