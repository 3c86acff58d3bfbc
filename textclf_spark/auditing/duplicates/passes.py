"""Find copies and near-duplicates: to list them, or to keep them in one fold."""

from collections import Counter
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.duplicates import copies, minhash
from textclf_spark.auditing.duplicates.links import find_links, shuffle_size, signature_columns
from textclf_spark.auditing.excerpts import SHORT, excerpts
from textclf_spark.core.hashing import hash_strings
from textclf_spark.core.tables import tables_with_column
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.documents import TEXT_PREFIXES, Corpus, usable
from textclf_spark.corpus.fold_plan import TEST, FoldPlan
from textclf_spark.counting.term_counting import CountedCorpus
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.engine.partitioning import KeyedTables, Tables, hash_partition
from textclf_spark.storage.location import Location

_ALL_BUT_NODE = "has_words", "signature", "id", "label", "split", "text"
_MAX_DRIVER_NODES = 8_000_000  # Of 8 bytes each.


def write_duplicates(
    counted: CountedCorpus, similarity: float, quote: bool, results: Location
) -> dict[str, int]:
    """Write the `duplicates` table, with excerpts if `quote`, and return its totals."""
    corpus, plan, engine = counted.corpus, counted.plan, counted.corpus.engine
    to_signatures = partial(_text_signatures, plan, quote)
    signatures = corpus.docs.map_partitions(to_signatures).checkpoint(_ALL_BUT_NODE)
    n_docs = plan.size + plan.test_size
    clusters = _find_clusters(signatures, n_docs, similarity)
    n_keys, tasks = shuffle_size(engine, n_docs)
    copied = [_copied_texts(signatures)] if n_docs <= _MAX_DRIVER_NODES else []
    partition = partial(_partition_by_cluster, engine.broadcast([clusters, *copied]), n_keys)
    rows_and_totals = signatures.shuffle(partition, _rows_and_totals, tasks).checkpoint()
    signatures.release()
    rows = rows_and_totals.map_partitions(partial(tables_with_column, "kind"))
    engine.write_table(rows, copies.SCHEMA, results / "duplicates")
    totals = Counter(copies.Totals()._asdict())
    for table in rows_and_totals.map_partitions(partial(tables_with_column, "copies")).collect():
        totals.update(table.to_pylist()[0])
    return dict(totals)


def group_near_duplicates(corpus: Corpus, similarity: float) -> Corpus:
    """Give near-duplicates one `group`, and so one fold. Any groups that they were in merge."""
    signatures = corpus.docs.map_partitions(_group_signatures).checkpoint()
    clusters = _find_clusters(signatures, signatures.nbytes // (2 * minhash.HASHES), similarity)
    regroup = partial(_regroup, corpus.engine.broadcast([clusters]))
    return replace(corpus, docs=corpus.docs.map_partitions(regroup).checkpoint(TEXT_PREFIXES))


def _find_clusters(signatures: Dataset, n_docs: int, similarity: float) -> pa.Table:
    """Return (node, root) for each text with a near-duplicate: 16 bytes each, on the driver."""
    links = find_links(signatures, n_docs, similarity)
    return links.aggregate(iter, minhash.merge_clusters) or minhash.NO_CLUSTERS


def _copied_texts(signatures: Checkpoint) -> pa.Table:
    """Return (node, root) for each text that several documents have. It is its own root."""
    nodes = pa.concat_tables(signatures.without_bulky_columns().collect())["node"].to_numpy()
    repeated = minhash.repeated_values(nodes)
    return pa.table({"node": repeated, "root": repeated})


def _group_signatures(tables: Tables) -> Tables:
    """Yield each document's signature. Its node is its group, so that whole groups are linked."""
    for docs in filter(len, map(usable, tables)):
        nodes = label_counts.group_hash(docs)
        yield pa.table(signature_columns(nodes, copies.normalised_text(docs)))


def _text_signatures(plan: FoldPlan, quote: bool, tables: Tables) -> Tables:
    """Yield each document's signature and its columns of `duplicates`. Copies share a node."""
    for docs in filter(len, map(usable, tables)):
        texts = copies.normalised_text(docs)
        given_split = docs["split"] if "split" in docs.column_names else "train"
        labels = docs["label"] if "label" in docs.column_names else pa.nulls(len(docs), pa.string())
        columns = {
            "id": docs["id"],
            "label": copies.join_labels(labels),
            "split": pc.if_else(plan.parts(docs)[0] == TEST, "test", given_split),
            "text": excerpts(docs, texts, SHORT, quote),
        }
        yield pa.table(signature_columns(hash_strings(texts), texts) | columns)


def _partition_by_cluster(broadcast: Broadcast, n_keys: int, tables: Tables) -> KeyedTables:
    """Key documents by cluster. If the copied texts are known too, leave out the unique texts."""
    clusters, *copied = broadcast.tables()
    for docs in tables:
        nodes = docs["node"].to_numpy()
        in_cluster, root = minhash.find_roots(clusters, nodes)
        docs = docs.drop_columns(["has_words", "signature"]).append_column("root", pa.array(root))
        if copied:
            is_copied, _ = minhash.find_roots(copied[0], nodes)
            docs = docs.filter(in_cluster | is_copied)
        yield from hash_partition(docs, docs["root"].to_numpy(), n_keys)


def _rows_and_totals(key: int, tables: Tables) -> Tables:
    rows, totals = copies.list_duplicates(pa.concat_tables(tables))
    yield from (rows, pa.Table.from_pylist([totals._asdict()]))


def _regroup(broadcast: Broadcast, tables: Tables) -> Tables:
    """Set `group` to the document's cluster, if any. The user's group moves to `given_group`."""
    (clusters,) = broadcast.tables()
    for docs in tables:
        in_cluster, root = minhash.find_roots(clusters, label_counts.group_hash(docs))
        given = pa.nulls(len(docs), pa.string())
        if "group" in docs.column_names:
            given = docs["group"]
            docs = docs.drop_columns("group").append_column("given_group", given)
        yield docs.append_column("group", pc.if_else(in_cluster, copies.to_hex(root), given))
