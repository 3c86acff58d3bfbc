"""Find near-duplicates by MinHash (Broder 1997) and banding, without comparing all pairs.

A text is the set of its shingles (word bigrams). Two signatures agree on each hash with a
probability equal to the Jaccard similarity of those sets. Similar texts link their nodes (hashes
of a text or of its group). A cluster is a connected component, and its root is its smallest node.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy
from numpy.typing import NDArray

from textclf_spark.core.arrays import Bools, Hashes, Ints, flat_values, indicator
from textclf_spark.core.buffers import run_boundaries
from textclf_spark.core.hashing import hash_strings, mix
from textclf_spark.features.tokenizers import TOKENIZERS
from textclf_spark.kernel import library, native_hashing
from textclf_spark.kernel.structures import Tokens

HASHES, BANDS = 64, 16
_SALTS = mix(np.arange(1, HASHES + 1, dtype=np.uint64))
_FACTORS = _SALTS.astype(np.uint32) | np.uint32(1)
_NEIGHBOURS = 3
_CHUNK_SHINGLES = 1 << 16  # Few enough to stay in the processor's cache through all the hashes.
_CHUNK_BANDS = 1 << 18

NO_CLUSTERS = pa.schema({"node": pa.uint64(), "root": pa.uint64()}).empty_table()


def signatures(texts: pa.Array) -> tuple[Bools, NDArray[np.uint16]]:
    """Return which texts have any word, and the signatures (those texts, HASHES)."""
    tokenizer, texts = TOKENIZERS["words"], texts.cast(pa.large_string())
    if library.load():
        settings = tokenizer.native_settings(keep_case=False)
        has_words, minima = native_hashing.min_hashes(settings, texts, _FACTORS)
    else:
        has_words, shingles, starts = _shingles(tokenizer.tokenize(texts))
        minima = _min_hashes(shingles, starts)
    return has_words, mix(minima + _SALTS).astype(np.uint16)


def _shingles(tokens: Tokens) -> tuple[Bools, NDArray[np.uint32], Ints]:
    """Return which texts have any word, all the shingles' hashes, and where those texts start."""
    words, ids, offsets = tokens
    has_words = np.diff(offsets) > 0
    starts = offsets[:-1][has_words]
    hashes = hash_strings(words)
    previous = np.roll(mix(hashes)[ids], 1)
    previous[starts] = 0  # The first word pairs with the text's start, so one word is a shingle.
    return has_words, (mix(previous + hashes[ids]) >> np.uint64(32)).astype(np.uint32), starts


def _min_hashes(shingles: NDArray[np.uint32], starts: Ints) -> NDArray[np.uint32]:
    """Return (texts, HASHES): the least product of each factor with a text's shingles."""
    bounds = np.append(starts, len(shingles))
    minima = np.empty((HASHES, len(starts)), np.uint32)
    chunk_starts = np.flatnonzero(np.diff(starts // _CHUNK_SHINGLES, prepend=-1))
    for first, end in pairwise([*chunk_starts, len(starts)]):
        chunk = shingles[bounds[first] : bounds[end]]
        starts_in_chunk = starts[first:end] - starts[first]
        for row, odd_factor in zip(minima, _FACTORS, strict=True):
            row[first:end] = np.minimum.reduceat(chunk * odd_factor, starts_in_chunk)
    return np.ascontiguousarray(minima.T)


def band_rows(nodes: Hashes, signature: NDArray[np.uint16]) -> pa.Table:
    """Return a row for each text, with its bands of four hashes. Similar texts likely share one."""
    bands = mix(signature.view("<u8") + _SALTS[:BANDS])
    # Drop repeats, or a million copies of one text would all go to the same task.
    _, distinct = np.unique(bands.sum(axis=1) + nodes, return_index=True)
    # A byte of each hash is enough to check a pair: by chance, one in 256 agree.
    low_bytes = as_column(signature[distinct].astype(np.uint8))
    return pa.table(
        {"node": nodes[distinct], "signature": low_bytes, "bands": as_column(bands[distinct])}
    )


def as_column(matrix: NDArray[Any]) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def link_similar(rows: pa.Table, similarity: float) -> pa.Table:
    """Cluster the nodes of `band_rows` that share a band, and `similarity` of their signatures."""
    rows = rows.combine_chunks()
    bands, nodes = flat_values(rows["bands"]), rows["node"].to_numpy()
    signatures = flat_values(rows["signature"]).reshape(-1, HASHES)
    ends = pc.list_value_length(rows["bands"]).to_numpy().cumsum()
    shared = _possible_repeats(bands)
    # Each shared band gets a copy of its signature, so they are compared a chunk at a time.
    n_chunks = 1 + len(shared) // _CHUNK_BANDS
    chunk_of = (bands[shared] >> np.uint64(32)) % np.uint64(n_chunks)
    links = []
    for chunk in range(n_chunks):
        positions = shared[chunk_of == chunk]
        texts = np.searchsorted(ends, positions, "right")
        links.append(
            _link_within_bands(bands[positions], nodes[texts], signatures[texts], similarity)
        )
    return merge_clusters(pa.concat_tables(links))


def _link_within_bands(
    band: Hashes, node: Hashes, signature: NDArray[np.uint8], similarity: float
) -> pa.Table:
    """Cluster the nodes that have equal bands and similar signatures."""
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


def _possible_repeats(hashes: Hashes) -> Ints:
    """Return the indices of all the hashes that occur more than once, and of a few others."""
    repeated = repeated_values(hashes)
    # A table of their top bits is several times as fast as `np.isin`.
    bits = len(repeated).bit_length() + 5
    is_repeated, shift = np.zeros(1 << bits, bool), np.uint64(64 - bits)
    is_repeated[repeated >> shift] = True
    return np.flatnonzero(is_repeated[(hashes >> shift).view(np.int64)])


def repeated_values(hashes: Hashes) -> Hashes:
    """Return the distinct values that occur more than once, ascending."""
    ordered = np.sort(hashes)
    repeats: Hashes = ordered[1:][ordered[1:] == ordered[:-1]]
    return repeats[run_boundaries(repeats)[:-1]]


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
