"""Look a batch's rows up in the store: each is new, unchanged, a correction, or erased."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools, Ints
from textclf_spark.core.tables import sum_by_key
from textclf_spark.corpus.documents import TEXT_PREFIXES, Corpus, usable
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.errors import InputError, listed
from textclf_spark.retraining import identity, joins, stored_rows
from textclf_spark.retraining.identity import is_in
from textclf_spark.retraining.stored_rows import CONTENT_HASH

if TYPE_CHECKING:  # It imports the settings, whose library executors may lack.
    from textclf_spark.retraining.update import StoreUpdate

UNSEEN, COPY, STORED = range(3)
"""The column `novelty`: whether the store lacks a row's text, has it, or has that very document."""
_KEY_COLUMNS = "id", "fingerprint", "label", CONTENT_HASH


@dataclass(frozen=True)
class MatchedBatch:
    to_store: Corpus  # The new rows, and those that a replaced batch keeps.
    corrections: dict[str, Dataset]  # The key columns with the new label, by original batch.
    tally: Counter[str]
    """Rows that are new, unchanged, corrected or erased. Also the new ones that are `copies` of a
    stored text or `erased_copies` of an erased one, and those `retained` from a replaced batch."""


def novelty(docs: pa.Table) -> Ints:
    if "novelty" not in docs.column_names:
        return np.full(len(docs), UNSEEN)
    return np.asarray(docs["novelty"])


def match_batch(update: StoreUpdate, corpus: Corpus, replaced: str | None) -> MatchedBatch:
    """Compare a batch with the accepted ones. `replaced` names the one whose place it takes."""
    names = update.state.current_version.accepted
    classify = partial(_classify, names.index(replaced) if replaced else -1)
    with update.context.step("match", "Looking for the batch's documents in the store"):
        incoming = corpus.docs.map_partitions(_as_incoming).checkpoint()
        stored = _stored_keys(update, names)
        results = joins.join(incoming.union(stored), classify).checkpoint(TEXT_PREFIXES)
        incoming.release()
        light = results.without_bulky_columns().on_driver_if_small()
        sums = light.aggregate(partial(_pick, "tally"), sum_by_key)
        tally, sources = Counter[str](), []
        for row in sums.to_pylist() if sums else []:
            tally[row["kind"]] += row["count"]
            sources += [row["source"]] if row["kind"] == "outdated" else []
        if tally["copies"] + tally["unchanged"] + tally["corrected"] + tally["erased"]:
            docs = results.map_partitions(partial(_pick, "store")).checkpoint(TEXT_PREFIXES)
            corpus = replace(corpus, docs=docs)
    picked = results.without_bulky_columns().map_partitions(partial(_pick, "correction"))
    corrections = {names[i]: picked.map_partitions(partial(_of_source, i)) for i in sorted(sources)}
    return MatchedBatch(corpus, corrections, tally)


def _stored_keys(update: StoreUpdate, names: list[str]) -> Checkpoint:
    """Read what identifies each stored document, and the tombstones of erased ones."""
    files = []
    for source, batch in enumerate(update.state.batches[name] for name in names):
        columns = _KEY_COLUMNS if CONTENT_HASH in batch.optional_columns else update.schema.names
        files += [(file, columns, source) for file in update.row_files(batch)]
    for table in update.state.tombstones:
        files += [
            (file, identity.TOMBSTONES.names, -1) for file in update.change.table_files(table)
        ]
    rows = stored_rows.read_tagged(update.context.engine, files)
    return rows.map_partitions(partial(_as_stored, update.schema.field("label").type)).checkpoint()


def _as_incoming(tables: Tables) -> Tables:
    for docs in map(usable, tables):
        yield joins.on_side("incoming", stored_rows.with_content_hash(docs))


def _as_stored(label_type: pa.DataType, tables: Tables) -> Tables:
    for rows in tables:
        if "id" not in rows.column_names:
            yield joins.on_side("tombstones", rows)
            continue
        rows = stored_rows.with_content_hash(rows).select([*_KEY_COLUMNS, "source"])
        labels = rows["label"].cast(label_type)
        yield joins.on_side("stored", rows.set_column(_KEY_COLUMNS.index("label"), "label", labels))


def _classify(replaced: int, sides: joins.Sides) -> Tables:
    """Yield one group's rows to store, its corrections, and its tally, each marked as such."""
    if "incoming" not in sides:
        return
    docs = sides["incoming"].sort_by([("id", "ascending"), (CONTENT_HASH, "ascending")])
    no_rows = docs.select(_KEY_COLUMNS)[:0].append_column("source", pa.array([], pa.int64()))
    stored = sides.get("stored", no_rows)
    tombstones = sides.get("tombstones", identity.TOMBSTONES.empty_table())
    is_erased, has_erased_text = identity.find_erased(docs, tombstones)
    keys, stored_keys = identity.document_keys(docs), identity.document_keys(stored)
    # Without ids a copy is another document, except between two editions of one batch.
    is_replaced = np.asarray(stored["source"]) == replaced
    can_match = identity.has_id(stored) | is_replaced
    stored, all_stored = stored.filter(can_match), stored
    is_retained = is_in(keys, pc.filter(stored_keys, is_replaced))
    is_stored = is_in(keys, pc.filter(stored_keys, can_match))
    is_erased &= ~is_stored
    is_new = ~is_stored & ~is_erased
    is_copy = is_new & is_in(docs["fingerprint"], all_stored["fingerprint"])

    is_corrected, corrections = _find_corrections(docs, is_stored, stored, is_retained)
    yield joins.on_side("correction", corrections)
    docs = docs.append_column("novelty", pa.array(STORED * is_stored + COPY * is_copy, pa.int8()))
    for chunk in stored_rows.in_chunks(docs.filter(is_new | is_retained)):
        yield joins.on_side("store", chunk)
    masks = {
        "new": is_new,
        "unchanged": is_stored & ~is_corrected,
        "corrected": is_corrected,
        "erased": is_erased,
        "copies": is_copy,
        "erased_copies": is_new & has_erased_text,
        "retained": is_retained,
    }
    rows = [{"kind": kind, "source": -1, "count": int(mask.sum())} for kind, mask in masks.items()]
    sources = corrections["source"].unique().to_pylist()
    rows += [{"kind": "outdated", "source": source, "count": 1} for source in sources]
    yield joins.on_side("tally", pa.Table.from_pylist(rows))


def _find_corrections(
    docs: pa.Table, is_stored: Bools, stored: pa.Table, is_retained: Bools
) -> tuple[Bools, pa.Table]:
    """Return which rows are corrections, and the stored rows that they correct, relabelled.

    Either side may have a document twice. It is unchanged if both have the same set of labels.
    """
    keys, stored_keys = identity.document_keys(docs), identity.document_keys(stored)
    pairs = pc.binary_join_element_wise(keys, identity.label_keys(docs["label"]), "\0")
    old_pairs = pc.binary_join_element_wise(stored_keys, identity.label_keys(stored["label"]), "\0")
    lost_a_label = is_in(keys, pc.filter(stored_keys, ~is_in(old_pairs, pairs)))
    is_corrected = is_stored & (
        lost_a_label | is_in(keys, pc.filter(keys, ~is_in(pairs, old_pairs)))
    )
    first_row = pc.index_in(keys, keys)
    conflicts = is_corrected & ~is_retained & np.asarray(pc.not_equal(pairs, pairs.take(first_row)))
    if conflicts.any():
        raise InputError(
            f"The batch gives the stored document {listed(docs['id'].filter(conflicts)[:1])} more "
            "than one label. Keep only the row that is right."
        )
    outdated = stored.filter(is_in(stored_keys, pc.filter(keys, is_corrected)))
    labels = docs["label"].take(pc.index_in(identity.document_keys(outdated), keys))
    return is_corrected, outdated.set_column(_KEY_COLUMNS.index("label"), "label", labels)


def _pick(side: str, tables: Tables) -> Tables:
    return (rows.remove_column(0) for rows in tables if rows.column_names[0] == side)


def _of_source(source: int, tables: Tables) -> Tables:
    return (rows.filter(pc.field("source") == source) for rows in tables)
