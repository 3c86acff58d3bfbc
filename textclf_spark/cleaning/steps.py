"""The steps of `clean`: group the copies, choose what to remove, and write the rest back.

Every join is a shuffle of two kinds of table, which their columns tell apart.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.duplicates import copies, minhash
from textclf_spark.cleaning.components import connected_components
from textclf_spark.cleaning.removal import choose_removals, with_reason
from textclf_spark.context import RunContext
from textclf_spark.core.arrays import as_array, flat_values
from textclf_spark.core.hashing import hash_strings
from textclf_spark.core.tables import sum_by_key
from textclf_spark.corpus.documents import text_names
from textclf_spark.engine.dataset import Checkpoint
from textclf_spark.engine.partitioning import KeyedTables, Tables, hash_partition
from textclf_spark.rewriting.shards import Positions, ShardedCorpus
from textclf_spark.rewriting.writing import write_back

_REMOVED = pa.schema(
    {"id": pa.string(), "file": pa.string(), "row": pa.int64()}
    | dict.fromkeys(["reason", "duplicate_of", "label", "suggested_label"], pa.string())
    | dict.fromkeys(["split", "text", "kept_text"], pa.string())
)
# A row that is skipped for any other reason, such as having no label, is still a document.
_UNUSABLE = pa.array(["malformed", "where", "no_text"])
# A shuffle key's rows must fit in memory, and a document's bands take 1.3 kB.
_KEY_DOCUMENTS, _TASK_KEYS = 60_000, 16


def add_signatures(quote: bool, keep_text: bool, tables: Tables) -> Tables:
    """Add what finding copies needs, as the input is read. The text itself may then be let go."""
    for docs in tables:
        texts = copies.normalised_text(docs)
        has_words, signatures = minhash.signatures(texts)
        signature = minhash.as_column(signatures).take(
            pa.array(has_words.cumsum() - 1, mask=~has_words)
        )
        # A file beside the class folders is not read, so it is a copy of nothing.
        is_read = np.any([docs[name].is_valid().to_numpy() for name in text_names(docs)], axis=0)
        columns = {"node": hash_strings(texts), "signature": signature, "is_read": is_read}
        columns["excerpt"] = copies.excerpts(texts, quote)
        docs = pa.table(dict(zip(docs.column_names, docs.columns, strict=True)) | columns)
        yield docs if keep_text else docs.drop_columns(text_names(docs))


def find_removals(
    context: RunContext, sharded: ShardedCorpus, similarity: float, errors: Checkpoint | None
) -> Checkpoint:
    """Return the rows to remove. `errors` has the columns node, position and suggested_label."""
    docs = sharded.corpus.docs.without_bulky_columns()
    n_keys = 1 + docs.num_rows // _KEY_DOCUMENTS
    tasks = max(min(context.engine.parallelism, n_keys), n_keys // _TASK_KEYS)
    with context.step("duplicates", "Looking for copies and near-copies"):
        bands = partial(_by_band, n_keys)
        clusters = connected_components(docs.shuffle(bands, partial(_link, similarity), tasks))
        tables = docs.union(clusters) if errors is None else docs.union(clusters).union(errors)
        rows = sharded.numbered(tables.without_bulky_columns())
        members = rows.shuffle(partial(_by_node, n_keys), _join_by_node, tasks)
        return members.shuffle(partial(_by_root, n_keys), _remove, tasks).checkpoint()


def write_clean_corpus(
    context: RunContext, sharded: ShardedCorpus, removals: Checkpoint, dropped: bool
) -> dict[str, Any]:
    """Write the kept rows and the table `removed`, and return their counts for the manifest."""
    docs = sharded.corpus.docs
    with context.step("write", "Writing the kept rows"):
        write_back(context, sharded, sharded.numbered(docs.union(removals)), dropped)
        rows = removals.map_partitions(partial(map, partial(_removed_rows, sharded.positions)))
        context.engine.write_table(rows, _REMOVED, context.results / "removed")
        counts = removals.on_driver_if_small().aggregate(partial(map, _count), sum_by_key)
    by_reason = dict(sorted(zip(*counts.to_pydict().values(), strict=True))) if counts else {}
    kept = docs.num_rows - removals.num_rows
    return {"files": len(sharded.shards), "kept": kept, "removed": by_reason}


def _by_band(n_keys: int, tables: Tables) -> KeyedTables:
    for docs in tables:
        docs = docs.select(["node", "signature"]).drop_null()
        signatures = flat_values(docs["signature"]).reshape(-1, minhash.HASHES)
        rows = minhash.band_rows(docs["node"].to_numpy(), signatures)
        yield from hash_partition(rows, rows["band"].to_numpy(), n_keys)


def _link(similarity: float, key: int, tables: Tables) -> Tables:
    rows = pa.concat_tables(tables)
    # Which repeats of a text get here depends on the batches, and they would change the links.
    _, distinct = np.unique(rows["band"].to_numpy() + rows["node"].to_numpy(), return_index=True)
    yield minhash.link_similar(rows.take(distinct), similarity)


def _by_node(n_keys: int, tables: Tables) -> KeyedTables:
    """Send documents, their clusters and their label errors to the same task."""
    for rows in tables:
        if "signature" in rows.column_names:
            rows = _describe(rows)
        yield from hash_partition(rows, rows["node"].to_numpy(), n_keys)


def _describe(docs: pa.Table) -> pa.Table:
    """Return what `choose_removals` needs, with a `skip` only where that removes the row."""
    is_unusable, nulls = pc.is_in(docs["skip"], _UNUSABLE), pa.nulls(len(docs), pa.string())
    # Unusable rows join no group. Their positions spread them over the tasks.
    node = pc.if_else(is_unusable, docs["position"].cast(pa.uint64()), docs["node"])
    columns = {
        "position": docs["position"],
        "id": docs["id"],
        "label": _labels(docs["label"]) if "label" in docs.column_names else nulls,
        "split": docs["split"] if "split" in docs.column_names else nulls,
        "text": docs["excerpt"],
        "node": node,
        "skip": pc.if_else(is_unusable, docs["skip"], nulls),
    }
    return pa.table(columns).filter(pc.or_(docs["is_read"], is_unusable))


def _labels(labels: pa.ChunkedArray) -> pa.Array:
    valid = as_array(labels).is_valid()
    joined = copies.join_labels(labels.drop_null())
    return pc.replace_with_mask(pa.nulls(len(labels), pa.string()), valid, joined)


def _join_by_node(key: int, tables: Tables) -> Tables:
    """Give each document its `root`, and its `suggested_label` if it is a label error."""
    received = list(tables)

    def having(column: str) -> pa.Table | None:
        found = [table for table in received if column in table.column_names]
        return pa.concat_tables(found) if found else None

    if (docs := having("skip")) is None:
        return
    clusters = (having("root") or minhash.NO_CLUSTERS).sort_by("node")
    _, root = minhash.find_roots(clusters, docs["node"].to_numpy())
    suggested = pa.nulls(len(docs), pa.string())
    if errors := having("suggested_label"):
        at = pc.index_in(docs["position"], as_array(errors["position"]))
        suggested = errors["suggested_label"].take(at)
    yield docs.append_column("root", pa.array(root)).append_column("suggested_label", suggested)


def _by_root(n_keys: int, tables: Tables) -> KeyedTables:
    for docs in tables:
        yield from hash_partition(docs, docs["root"].to_numpy(), n_keys)


def _remove(key: int, tables: Tables) -> Tables:
    docs = pa.concat_tables(tables)
    unusable = docs.filter(docs["skip"].is_valid())
    removals = choose_removals(docs.filter(docs["skip"].is_null()))
    yield pa.concat_tables([removals, with_reason(unusable, unusable["skip"])])


def _removed_rows(positions: Positions, removals: pa.Table) -> pa.Table:
    return positions.locate(removals).select(_REMOVED.names)


def _count(removals: pa.Table) -> pa.Table:
    rows = np.ones(len(removals), np.int64)
    return sum_by_key(pa.table({"reason": removals["reason"], "rows": rows}))
