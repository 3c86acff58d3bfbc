"""Connected components of a graph that need not fit on one machine.

A graph is a dataset of links (node, root). While it is large, it is contracted by the large-star
and small-star steps of Kiveris and others (2014), each of which links a node's neighbours to the
smallest of them. Once it is small, one task finishes it.
"""

from functools import partial

import numpy as np
import pyarrow as pa

from textclf_spark.auditing.duplicates import minhash
from textclf_spark.core.arrays import Hashes
from textclf_spark.core.buffers import run_boundaries
from textclf_spark.core.hashing import mix
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.engine.partitioning import KeyedTables, Tables, hash_partition

MAX_TASK_LINKS = 2_000_000


def connected_components(graph: Dataset) -> Checkpoint:
    """Return one link from each node to the smallest of its component. That one may have none."""
    links, checksum = graph.checkpoint(), None
    while links.num_rows > MAX_TASK_LINKS:
        n_keys = max(links.engine.parallelism, 2 * links.num_rows // MAX_TASK_LINKS)
        large = links.shuffle(partial(_by_node, n_keys, True), partial(_star, True), n_keys)
        small = large.shuffle(partial(_by_node, n_keys, False), partial(_star, False), n_keys)
        contracted = small.checkpoint()
        links.release()
        links, before = contracted, checksum
        checksum = links.aggregate(partial(map, _hash_links), _sum_hashes)
        if before is not None and checksum is not None and checksum.equals(before):
            return links
    return links.shuffle(_to_one_task, _merge_all, 1).checkpoint()


def _links(nodes: Hashes, roots: Hashes) -> pa.Table:
    return pa.table({"node": nodes, "root": roots})


def _by_node(n_keys: int, both_ways: bool, tables: Tables) -> KeyedTables:
    """Send each link to its larger end, and if `both_ways` to its smaller end too."""
    for links in tables:
        ends = links["node"].to_numpy(), links["root"].to_numpy()
        larger, smaller = np.maximum(*ends), np.minimum(*ends)
        if both_ways:
            larger, smaller = np.append(larger, smaller), np.append(smaller, larger)
        yield from hash_partition(_links(larger, smaller), mix(larger), n_keys)


def _star(is_large: bool, key: int, tables: Tables) -> Tables:
    """Link each node's larger neighbours, or else it and its smaller ones, to the least of all."""
    links = pa.concat_tables(tables)
    node, neighbour = links["node"].to_numpy(), links["root"].to_numpy()
    order = np.lexsort((neighbour, node))
    node, neighbour = node[order], neighbour[order]
    is_first = run_boundaries(node)[:-1]
    is_distinct = is_first | run_boundaries(neighbour)[:-1]
    least = np.minimum(node, neighbour[is_first][is_first.cumsum() - 1])
    if is_large:
        wanted = is_distinct & (neighbour > node)
        yield _links(neighbour[wanted], least[wanted])
    else:
        # The first neighbour is the least, so its row links the node itself.
        source = np.where(is_first, node, neighbour)
        wanted = is_distinct & (source != least)
        yield _links(source[wanted], least[wanted])


def _hash_links(links: pa.Table) -> pa.Table:
    hashes = mix(mix(links["node"].to_numpy()) + links["root"].to_numpy())
    return _sum_hashes(pa.table({"hash": hashes}))


def _sum_hashes(hashes: pa.Table) -> pa.Table:
    return pa.table({"hash": hashes["hash"].to_numpy().sum(dtype=np.uint64, keepdims=True)})


def _to_one_task(tables: Tables) -> KeyedTables:
    return ((0, links) for links in tables if len(links))


def _merge_all(key: int, tables: Tables) -> Tables:
    yield minhash.merge_clusters(pa.concat_tables(tables))
