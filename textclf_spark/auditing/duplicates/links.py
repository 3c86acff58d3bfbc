"""The pass that links similar texts, for the audit, for grouped folds and for `clean`."""

from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from textclf_spark.auditing.duplicates import minhash
from textclf_spark.core.arrays import Hashes, flat_values
from textclf_spark.core.buffers import offsets_of, run_boundaries
from textclf_spark.engine.base import Engine
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.partitioning import KeyedTables, Tables

_KEY_DOCUMENTS = 2_500
# A document goes once to each key that has some of its bands, so few keys make a small shuffle.
# Each key then holds about 110 bytes for every document, which limits this to small corpora.
_FEW_KEYS, _MAX_DOCUMENTS_FOR_FEW_KEYS = 4, 2_000_000


def signature_columns(nodes: Hashes, texts: pa.Array) -> dict[str, object]:
    """Return the columns that `find_links` reads."""
    signature = np.zeros((len(texts), minhash.HASHES), np.uint16)
    has_words, computed = minhash.signatures(texts)
    signature[has_words] = computed
    return {"node": nodes, "has_words": has_words, "signature": minhash.as_column(signature)}


def shuffle_size(engine: Engine, n_docs: int) -> tuple[int, int]:
    """Return the number of keys and the number of tasks for a shuffle."""
    n_keys = 1 + n_docs // _KEY_DOCUMENTS
    # A key's rows must fit in memory, and a document's bands take up to 1.3 kB.
    tasks = max(min(engine.parallelism, n_keys), n_docs // 1_000_000)
    return min(n_keys, 16 * tasks), tasks


def find_links(signatures: Dataset, n_docs: int, similarity: float) -> Dataset:
    """Return links (node, root) whose connected components are the clusters of similar texts."""
    n_keys, tasks = shuffle_size(signatures.engine, n_docs)
    if n_docs <= _MAX_DOCUMENTS_FOR_FEW_KEYS:
        n_keys = min(n_keys, max(tasks, _FEW_KEYS))
    partition = partial(_partition_by_band, n_keys)
    return signatures.shuffle(partition, partial(_link_similar, similarity), tasks)


def _partition_by_band(n_keys: int, tables: Tables) -> KeyedTables:
    for docs in tables:
        docs = docs.select(["node", "signature"]).filter(docs["has_words"])
        signature = flat_values(docs["signature"]).reshape(-1, minhash.HASHES)
        rows = minhash.band_rows(docs["node"].to_numpy(), signature)
        yield from _split_bands(rows, n_keys)


def _split_bands(rows: pa.Table, n_keys: int) -> KeyedTables:
    """Divide the bands of `band_rows` among the keys. A text has one row for each of its keys."""
    bands = flat_values(rows["bands"])
    keys = (bands % np.uint64(n_keys)).astype(np.min_scalar_type(n_keys))
    order = np.argsort(keys, kind="stable")
    keys, texts = keys[order], order // minhash.BANDS
    offsets = np.flatnonzero(run_boundaries(keys) | run_boundaries(texts))
    lists = pa.ListArray.from_arrays(offsets.astype(np.int32), bands[order])
    rows = rows.drop_columns("bands").take(texts[offsets[:-1]]).append_column("bands", lists)
    key_offsets = offsets_of(np.bincount(keys[offsets[:-1]]))
    for key, (start, end) in enumerate(pairwise(key_offsets.tolist())):
        if end > start:
            yield key, rows.slice(start, end - start)


def _link_similar(similarity: float, key: int, tables: Tables) -> Tables:
    yield minhash.link_similar(pa.concat_tables(tables), similarity)
