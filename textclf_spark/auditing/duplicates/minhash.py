"""Find near-duplicates by MinHash (Broder 1997) and banding, without comparing all pairs.

A text is the set of its shingles (word bigrams). Two signatures agree on each hash with a
probability equal to the Jaccard similarity of those sets. Similar texts link their nodes (hashes
of a text or of its group). A cluster is a connected component, and its root is its smallest node.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import scipy
from numpy.typing import NDArray

from textclf_spark.core.arrays import Bools, Hashes, Ints, flat_values, indicator
from textclf_spark.core.buffers import run_boundaries
from textclf_spark.core.hashing import hash_strings, mix
from textclf_spark.features.tokenizers import TOKENIZERS
from textclf_spark.kernel import library, native_hashing

HASHES, BANDS = 64, 16
_SALTS = mix(np.arange(1, HASHES + 1, dtype=np.uint64))
_NEIGHBOURS = 3
_CHUNK_SHINGLES = 1 << 16  # Few enough to stay in the processor's cache through all the hashes.

NO_CLUSTERS = pa.schema({"node": pa.uint64(), "root": pa.uint64()}).empty_table()


def signatures(texts: pa.Array) -> tuple[Bools, NDArray[np.uint16]]:
    """Return which texts have any word, and the signatures (those texts, HASHES)."""
    words, ids, offsets = TOKENIZERS["words"].tokenize(texts.cast(pa.large_string()))
    has_words = np.diff(offsets) > 0
    starts = offsets[:-1][has_words]
    hashes = hash_strings(words)
    previous = np.roll(mix(hashes)[ids], 1)
    previous[starts] = 0  # The first word pairs with the text's start, so one word is a shingle.
    shingles = (mix(previous + hashes[ids]) >> np.uint64(32)).astype(np.uint32)
    return has_words, mix(_min_hashes(shingles, starts) + _SALTS).astype(np.uint16)


def _min_hashes(shingles: NDArray[np.uint32], starts: Ints) -> NDArray[np.uint32]:
    """Return (texts, HASHES): the least product of each factor with a text's shingles."""
    factors, bounds = _SALTS.astype(np.uint32) | np.uint32(1), np.append(starts, len(shingles))
    if library.load():
        return native_hashing.min_hashes(shingles, bounds, factors)
    minima = np.empty((HASHES, len(starts)), np.uint32)
    chunk_starts = np.flatnonzero(np.diff(starts // _CHUNK_SHINGLES, prepend=-1))
    for first, end in pairwise([*chunk_starts, len(starts)]):
        chunk = shingles[bounds[first] : bounds[end]]
        starts_in_chunk = starts[first:end] - starts[first]
        for row, odd_factor in zip(minima, factors, strict=True):
            row[first:end] = np.minimum.reduceat(chunk * odd_factor, starts_in_chunk)
    return np.ascontiguousarray(minima.T)


def band_rows(nodes: Hashes, signature: NDArray[np.uint16]) -> pa.Table:
    """Return a row for each text and band of four hashes. Similar texts likely share some band."""
    band = mix(signature.view("<u8") + _SALTS[:BANDS])
    # Drop repeats, or a million copies of one text would all go to the same task.
    _, distinct = np.unique(band.sum(axis=1) + nodes, return_index=True)
    band, nodes, signature = band[distinct].ravel(), nodes[distinct], signature[distinct]
    # A byte of each hash is enough to check a pair: by chance, one in 256 agree.
    low_bytes = signature.astype(np.uint8).repeat(BANDS, axis=0)
    return pa.table({"band": band, "node": nodes.repeat(BANDS), "signature": as_column(low_bytes)})


def as_column(matrix: NDArray[Any]) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def link_similar(rows: pa.Table, similarity: float) -> pa.Table:
    """Cluster the nodes of `band_rows` that share a band, and `similarity` of their signatures."""
    band = rows["band"].to_numpy()
    ordered = np.sort(band)
    rows = rows.filter(np.isin(band, ordered[1:][ordered[1:] == ordered[:-1]]))
    band, node = rows["band"].to_numpy(), rows["node"].to_numpy()
    signature = flat_values(rows["signature"]).reshape(-1, HASHES)
    order = np.lexsort((node, *signature.view("<u8").T[::-1], band))
    band, node, signature = band[order], node[order], signature[order]
    # A text comes once from each batch that has it. Its repeats would crowd out its neighbours.
    is_new = (run_boundaries(band) | run_boundaries(node))[:-1]
    is_new[1:] |= (signature[1:] != signature[:-1]).any(axis=1)
    band, node, signature = band[is_new], node[is_new], signature[is_new]
    # To avoid a band's n * n pairs, compare each text only with the first and the few before it.
    position, first = np.arange(len(band)), np.searchsorted(band, band)
    links = []
    for other in [first, *(position - step for step in range(1, _NEIGHBOURS + 1))]:
        compared = np.flatnonzero((other >= first) & (node[other.clip(0)] != node))
        agreement = (signature[compared] == signature[other[compared]]).mean(axis=1)
        similar = compared[agreement >= similarity]
        links.append(pa.table({"node": node[similar], "root": node[other[similar]]}))
    return merge_clusters(pa.concat_tables(links))


def merge_clusters(links: pa.Table) -> pa.Table:
    """Return each node of the (node, root) `links`, ascending, with the root of its cluster."""
    endpoints = np.concatenate([links["node"].to_numpy(), links["root"].to_numpy()])
    nodes, indices = np.unique(endpoints, return_inverse=True)
    graph = indicator(indices[: len(links)], indices[len(links) :], (len(nodes), len(nodes)))
    _, cluster = scipy.sparse.csgraph.connected_components(graph, directed=False)
    _, smallest = np.unique(cluster, return_index=True)
    return pa.table({"node": nodes, "root": nodes[smallest[cluster]]})


def find_roots(clusters: pa.Table, nodes: Hashes) -> tuple[Bools, Hashes]:
    """Return which `nodes` are in a cluster, and their roots. Any other node is its own root."""
    if not len(clusters):
        return np.zeros(len(nodes), bool), nodes
    members = clusters["node"].to_numpy()
    position = np.searchsorted(members[:-1], nodes)
    in_cluster = members[position] == nodes
    return in_cluster, np.where(in_cluster, clusters["root"].to_numpy()[position], nodes)
