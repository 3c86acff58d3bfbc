"""Near-duplicates by MinHash (Broder 1997) and banding. No step compares all pairs.

A text is the set of its pairs of neighbouring words. Two texts agree on each hash of their
signatures with a probability equal to the Jaccard similarity of those sets.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from textclf_spark.core.arrays import Bools, Hashes, flat_values, indicator
from textclf_spark.core.hashing import hash_strings, mix
from textclf_spark.features.tokenizers import TOKENIZERS

HASHES, BANDS = 64, 16
_SALTS = mix(np.arange(1, HASHES + 1, dtype=np.uint64))
_NEIGHBOURS = 3
# Word pairs at a time: few enough to stay in the processor's cache through all the hashes.
_RUN = 1 << 16

NO_LINKS = pa.schema({"node": pa.uint64(), "root": pa.uint64()}).empty_table()


def signatures(texts: pa.Array) -> tuple[Bools, NDArray[np.uint16]]:
    """Which texts have a word, and their signatures (texts, HASHES)."""
    words, ids, offsets = TOKENIZERS["words"].tokenize(texts.cast(pa.large_string()))
    worded = np.diff(offsets) > 0
    starts = offsets[:-1][worded]
    hashes = hash_strings(words)
    before = np.roll(mix(hashes)[ids], 1)
    # The first word pairs with the start of the text, so that one word makes a pair.
    before[starts] = 0
    pairs = (mix(before + hashes[ids]) >> np.uint64(32)).astype(np.uint32)
    least = np.empty((HASHES, len(starts)), np.uint32)
    firsts = np.flatnonzero(np.diff(starts // _RUN, prepend=-1))
    ends = np.append(starts, len(pairs))
    for first, last in zip(firsts, np.append(firsts, len(starts))[1:], strict=True):
        run, own = pairs[starts[first] : ends[last]], starts[first:last] - starts[first]
        for row, factor in zip(least, _SALTS.astype(np.uint32) | np.uint32(1), strict=True):
            row[first:last] = np.minimum.reduceat(run * factor, own)
    return worded, mix(np.ascontiguousarray(least.T) + _SALTS).astype(np.uint16)


def bands(nodes: Hashes, signature: NDArray[np.uint16]) -> pa.Table:
    """One row for each text and band of four hashes. Similar texts likely share some band."""
    band = mix(signature.view("<u8") + _SALTS[:BANDS])
    # A million copies of one text would all go to the same task.
    _, distinct = np.unique(band.sum(axis=1) + nodes, return_index=True)
    band, nodes, signature = band[distinct].ravel(), nodes[distinct], signature[distinct]
    # A byte of each hash is enough to check a pair: by chance, one in 256 agree.
    small = signature.astype(np.uint8).repeat(BANDS, axis=0)
    return pa.table({"band": band, "node": nodes.repeat(BANDS), "signature": as_column(small)})


def as_column(matrix: NDArray[Any]) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


def links(rows: pa.Table, similarity: float) -> pa.Table:
    """Pairs of nodes whose texts share a band, and enough of their signatures."""
    band = rows["band"].to_numpy()
    ordered = np.sort(band)
    rows = rows.filter(np.isin(band, ordered[1:][ordered[1:] == ordered[:-1]]))
    band, node = rows["band"].to_numpy(), rows["node"].to_numpy()
    signature = flat_values(rows["signature"]).reshape(-1, HASHES)
    order = np.lexsort((node, *signature.view("<u8").T[::-1], band))
    band, node, signature = band[order], node[order], signature[order]
    # A band of n texts has n * n pairs. Each text meets only the first, and the few before it.
    position, first = np.arange(len(band)), np.searchsorted(band, band)
    found = []
    for other in [first, *(position - step for step in range(1, _NEIGHBOURS + 1))]:
        own = np.flatnonzero((other >= first) & (node[other.clip(0)] != node))
        own = own[(signature[own] == signature[other[own]]).mean(axis=1) >= similarity]
        found.append(pa.table({"node": node[own], "root": node[other[own]]}))
    return clusters(pa.concat_tables(found))


def clusters(pairs: pa.Table) -> pa.Table:
    """Each linked node, ascending, with the least node that any chain of links reaches."""
    ends = np.concatenate([pairs["node"].to_numpy(), pairs["root"].to_numpy()])
    nodes, which = np.unique(ends, return_inverse=True)
    graph = indicator(which[: len(pairs)], which[len(pairs) :], (len(nodes), len(nodes)))
    _, cluster = connected_components(graph, directed=False)
    _, firsts = np.unique(cluster, return_index=True)
    return pa.table({"node": nodes, "root": nodes[firsts[cluster]]})


def roots(linked: pa.Table, nodes: Hashes) -> tuple[Bools, Hashes]:
    """Which of `nodes` are in the `clusters`, and their roots. Any other is its own root."""
    if not len(linked):
        return np.zeros(len(nodes), bool), nodes
    known = linked["node"].to_numpy()
    position = np.searchsorted(known[:-1], nodes)
    found = known[position] == nodes
    return found, np.where(found, linked["root"].to_numpy()[position], nodes)
