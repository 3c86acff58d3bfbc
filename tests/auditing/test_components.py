"""Contracting a graph over many tasks gives SciPy's connected components."""

from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from textclf_spark.auditing.duplicates import components
from textclf_spark.engine.local.engine import LocalEngine
from textclf_spark.storage.location import Location

SIZE = 300


@pytest.mark.parametrize("limit", [100, 10_000], ids=["contracted", "in one task"])
@pytest.mark.parametrize("shape", ["path", "sparse", "dense"])
def test_each_node_gets_the_smallest_of_its_component(tmp_path, monkeypatch, shape, limit):
    monkeypatch.setattr(components, "MAX_TASK_LINKS", limit)
    random = np.random.default_rng(0)
    if shape == "path":
        path = random.permutation(SIZE)
        ends = np.array([path[1:], path[:-1]])
    else:
        ends = random.integers(0, SIZE, (2, 170 if shape == "sparse" else 900))
    links = pa.table(list(ends.astype(np.uint64)), names=["node", "root"])
    with closing(LocalEngine(Location.of(tmp_path), 2)) as engine:
        found = components.connected_components(engine.checkpoint_of([links[:50], links[50:]]))
        pairs = [tuple(row.values()) for table in found.collect() for row in table.to_pylist()]
    graph = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (SIZE, SIZE))
    _, component = connected_components(graph, directed=False)
    smallest = np.unique(component, return_index=True)[1][component]
    expected = [(node, root) for node, root in enumerate(smallest.tolist()) if node != root]
    assert sorted(pair for pair in pairs if pair[0] != pair[1]) == expected
