"""Count documents by label and key. Documents that share a key must stay in the same fold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from textclf_spark.core.arrays import Floats, Hashes, as_array
from textclf_spark.core.hashing import hash_strings, mix
from textclf_spark.core.sampling import bottom_k
from textclf_spark.core.tables import sum_by_key
from textclf_spark.corpus.documents import Corpus
from textclf_spark.corpus.label_modes import LabelMode
from textclf_spark.engine.partitioning import Tables
from textclf_spark.errors import InputError

Key = Callable[[pa.Table], pa.Array]
"""A function that returns each document's key. Distinct keys are few, even in a large corpus."""

BINS = 4096  # The number of keys when documents are binned by hash or by time.


def text_hash(docs: pa.Table) -> Hashes:
    """Return a pseudo-random hash of each document, which copies of a text share."""
    return mix(docs["fingerprint"].fill_null(0).to_numpy().astype(np.uint64))


def random_fraction(tables: Tables, fraction: float) -> Tables:
    """Keep about this share of the documents, by `text_hash`. No table is left empty."""
    if fraction < 1:
        tables = (docs.filter(text_hash(docs) < fraction * 2.0**64) for docs in tables)
    return filter(len, tables)


def group_hash(docs: pa.Table) -> Hashes:
    """Return a hash of each document's group, or of its text if it has no group."""
    if "group" not in docs.column_names:
        return text_hash(docs)
    group = as_array(docs["group"])
    return np.where(
        np.asarray(group.is_valid()), hash_strings(group.fill_null("")), text_hash(docs)
    )


def hash_key(seed: int, bins: int, docs: pa.Table) -> pa.Array:
    return pa.array((mix(group_hash(docs) + np.uint64(seed)) % np.uint64(bins)).astype(np.int64))


def constant_key(docs: pa.Table) -> pa.Array:
    return pa.repeat(0, len(docs))


def column_key(name: str, docs: pa.Table) -> pa.Array:
    return as_array(docs[name])


def time_key(edges: Floats, docs: pa.Table) -> pa.Array:
    return pa.array(np.searchsorted(edges, docs["time"].to_numpy()))


def time_edges(corpus: Corpus) -> Floats:
    """Return times that cut the corpus into a few thousand runs of about equal size."""
    take_sample = partial(bottom_k, BINS, ["draw", "time"])
    sample = corpus.without_text().aggregate(partial(map, _hash_times), take_sample)
    return np.unique(sample["time"].to_numpy() if sample else [])


def _hash_times(docs: pa.Table) -> pa.Table:
    docs = docs.filter(docs["time"].is_valid())
    bits = docs["time"].to_numpy().view(np.uint64)
    return pa.table({"draw": mix(group_hash(docs) + bits), "time": docs["time"]})


def count_by(corpus: Corpus, key: Key) -> LabelCounts:
    """Count the corpus's rows by label, split and key."""
    rows = corpus.without_text().aggregate(partial(map, partial(_count_table, key)), sum_by_key)
    if rows is None:
        raise InputError("The input has no rows.")
    return LabelCounts(rows, key, corpus.mode)


def _count_table(key: Key, docs: pa.Table) -> pa.Table:
    """Count one table's rows. If multi-label, a row with a null label counts the documents."""
    n_docs, names = len(docs), docs.column_names
    split = docs["split"] if "split" in names else pa.repeat("train", n_docs)
    labels = as_array(docs["label"]) if "label" in names else pa.nulls(n_docs, pa.string())
    ones = np.ones(n_docs, np.int64)
    table = pa.table({"skip": docs["skip"], "split": split, "key": key(docs), "docs": ones})
    if not pa.types.is_list(labels.type):
        return sum_by_key(table.add_column(0, "label", labels))
    by_label = table.take(pc.list_parent_indices(labels)).add_column(0, "label", labels.flatten())
    totals = table.add_column(0, "label", pa.nulls(n_docs, pa.string()))
    return sum_by_key(pa.concat_tables([totals, by_label.filter(by_label["skip"].is_null())]))


@dataclass(frozen=True)
class LabelCounts:
    """The number of documents for each label, skip reason, split and key."""

    rows: pa.Table
    key: Key
    mode: LabelMode

    @cached_property
    def usable(self) -> pa.Table:
        return self.rows.filter(self.rows["skip"].is_null())

    @cached_property
    def training(self) -> pa.Table:
        return self.usable.filter(pc.not_equal(self.usable["split"], "test"))

    @cached_property
    def keys(self) -> pa.Array:
        """The distinct keys of training documents, sorted."""
        return pc.unique(self.training["key"]).drop_null().sort()

    @cached_property
    def labels(self) -> list[str]:
        return sorted(pc.unique(self.usable["label"]).drop_null().to_pylist())

    @property
    def skipped(self) -> dict[str, int]:
        return _documents_by(self.rows.filter(self.rows["skip"].is_valid()), "skip")

    @property
    def splits(self) -> dict[str, int]:
        """The number of usable documents in each split."""
        rows = self.usable
        totals = rows.filter(rows["label"].is_null()) if self.mode.multilabel else rows
        return _documents_by(totals, "split")

    @property
    def training_size(self) -> int:
        return sum(size for split, size in self.splits.items() if split != "test")

    def matrix(self) -> sparse.csr_array:
        """Count training documents (keys, labels). If multi-label, a last column has the total."""
        rows, n_labels = self.training, len(self.labels)
        key = pc.index_in(rows["key"], self.keys).to_numpy()
        label = pc.index_in(rows["label"], pa.array(self.labels, pa.string())).fill_null(n_labels)
        shape = len(self.keys), len(self.mode.with_total(range(n_labels), n_labels))
        return sparse.csr_array((rows["docs"].to_numpy(), (key, label.to_numpy())), shape=shape)


def _documents_by(rows: pa.Table, column: str) -> dict[str, int]:
    sums = rows.group_by(column).aggregate([("docs", "sum")])
    return dict(sorted(zip(sums[column].to_pylist(), sums["docs_sum"].to_pylist(), strict=True)))
