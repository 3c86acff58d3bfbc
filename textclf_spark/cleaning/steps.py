"""The steps of `clean`: group the copies, choose what to remove, and write the rest back.

Every join is a shuffle of two kinds of table, which their columns tell apart.
"""

from __future__ import annotations

from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.duplicates import copies, minhash
from textclf_spark.auditing.duplicates.components import connected_components
from textclf_spark.auditing.duplicates.links import find_links, shuffle_size, signature_columns
from textclf_spark.auditing.excerpts import SHORT, excerpts
from textclf_spark.cleaning.removal import choose_removals, with_reason
from textclf_spark.context import RunContext
from textclf_spark.core.arrays import as_array
from textclf_spark.core.hashing import hash_strings
from textclf_spark.core.tables import sum_by_key
from textclf_spark.core.text import pluralise
from textclf_spark.corpus.documents import text_names
from textclf_spark.engine.dataset import Checkpoint
from textclf_spark.engine.partitioning import KeyedTables, Tables, hash_partition
from textclf_spark.rewriting.shards import Positions, ShardedCorpus
from textclf_spark.rewriting.writing import write_back

_REMOVED = pa.schema(
    {"id": pa.string(), "file": pa.string(), "row": pa.int64()}
    | dict.fromkeys(["reason", "duplicate_of", "label", "kept_label"], pa.string())
    | dict.fromkeys(["suggested_label", "split", "text", "kept_text"], pa.string())
)
# A row that is skipped for any other reason, such as having no label, is still a document.
_UNUSABLE = pa.array(["malformed", "where", "no_text"])


def add_signatures(quote: bool, keep_text: bool, tables: Tables) -> Tables:
    """Add what finding copies needs, as the input is read. The text itself may then be let go."""
    for docs in tables:
        texts = copies.normalised_text(docs)
        # A file beside the class folders is not read, so it is a copy of nothing.
        is_read = np.any([docs[name].is_valid().to_numpy() for name in text_names(docs)], axis=0)
        columns = signature_columns(hash_strings(texts), texts)
        columns |= {"is_read": is_read, "excerpt": excerpts(docs, texts, SHORT, quote)}
        docs = pa.table(dict(zip(docs.column_names, docs.columns, strict=True)) | columns)
        yield docs if keep_text else docs.drop_columns(text_names(docs))


def find_removals(
    context: RunContext, sharded: ShardedCorpus, similarity: float, errors: Checkpoint | None
) -> Checkpoint:
    """Return the rows to remove. `errors` has the columns node, position and suggested_label."""
    docs = sharded.corpus.docs.without_bulky_columns()
    n_keys, tasks = shuffle_size(context.engine, docs.num_rows)
    with context.step("duplicates", "Looking for copies and near-copies"):
        clusters = connected_components(find_links(docs, docs.num_rows, similarity))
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
    by_reason, conflicts = Counter[str](), 0
    for row in counts.sort_by("reason").to_pylist() if counts else ():
        by_reason[row["reason"]] += row["rows"]
        conflicts += row["rows"] * (row["label_differs"] and row["reason"] != "copy")
    if conflicts:
        context.log.warn(
            f"The label of {pluralise(conflicts, 'removed row')} differs from that of the similar "
            "row that is kept, so the two may differ in meaning. See label and kept_label in the "
            "table removed. To keep more such rows, raise audit.similarity."
        )
    kept = docs.num_rows - removals.num_rows
    return {"files": len(sharded.shards), "kept": kept, "removed": dict(by_reason)}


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
    differs = pc.not_equal(removals["label"], removals["kept_label"]).fill_null(False)
    keys = {"reason": removals["reason"], "label_differs": differs}
    return sum_by_key(pa.table(keys | {"rows": rows}))
