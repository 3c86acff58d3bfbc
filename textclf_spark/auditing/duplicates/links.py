"""The pass that links similar texts, for the audit, for grouped folds and for `clean`."""

from functools import partial

import numpy as np
import pyarrow as pa

from textclf_spark.auditing.duplicates import minhash
from textclf_spark.core.arrays import Hashes, flat_values
from textclf_spark.engine.base import Engine
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.partitioning import KeyedTables, Tables, hash_partition

_KEY_DOCUMENTS = 2_500


def signature_columns(nodes: Hashes, texts: pa.Array) -> dict[str, object]:
    """Return the columns that `find_links` reads."""
    signature = np.zeros((len(texts), minhash.HASHES), np.uint16)
    has_words, computed = minhash.signatures(texts)
    signature[has_words] = computed
    return {"node": nodes, "has_words": has_words, "signature": minhash.as_column(signature)}


def shuffle_size(engine: Engine, n_docs: int) -> tuple[int, int]:
    """Return the number of keys and the number of tasks for a shuffle."""
    n_keys = 1 + n_docs // _KEY_DOCUMENTS
    # A key's rows must fit in memory, and a document's bands take 1.3 kB.
    tasks = max(min(engine.parallelism, n_keys), n_docs // 1_000_000)
    return min(n_keys, 16 * tasks), tasks


def find_links(signatures: Dataset, n_docs: int, similarity: float) -> Dataset:
    """Return links (node, root) whose connected components are the clusters of similar texts."""
    n_keys, tasks = shuffle_size(signatures.engine, n_docs)
    partition = partial(_partition_by_band, n_keys)
    return signatures.shuffle(partition, partial(_link_similar, similarity), tasks)


def _partition_by_band(n_keys: int, tables: Tables) -> KeyedTables:
    for docs in tables:
        docs = docs.select(["node", "signature"]).filter(docs["has_words"])
        signature = flat_values(docs["signature"]).reshape(-1, minhash.HASHES)
        rows = minhash.band_rows(docs["node"].to_numpy(), signature)
        yield from hash_partition(rows, rows["band"].to_numpy(), n_keys)


def _link_similar(similarity: float, key: int, tables: Tables) -> Tables:
    yield minhash.link_similar(pa.concat_tables(tables), similarity)
