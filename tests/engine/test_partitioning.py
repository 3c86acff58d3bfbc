"""Rows are split among shuffle keys as the remainders of their hashes say."""

import numpy as np
import pyarrow as pa
import pytest

from textclf_spark.engine import partitioning


@pytest.mark.parametrize("sort_rows", [1, 7, 1000])
@pytest.mark.parametrize("keys", [1, 5, 300])
def test_each_key_gets_one_table_of_its_rows_in_order(monkeypatch, sort_rows, keys):
    monkeypatch.setattr(partitioning, "_SORT_ROWS", sort_rows)
    hashes = np.random.default_rng(0).integers(2**64, size=100, dtype=np.uint64)
    rows = [{"text": "é" * n, "numbers": list(range(n % 4))} for n in range(100)]
    expected = {}
    for row, row_hash in zip(rows, hashes.tolist(), strict=True):
        expected.setdefault(row_hash % keys, []).append(row)
    keyed = partitioning.hash_partition(pa.Table.from_pylist(rows), hashes, keys)
    assert [(key, table.to_pylist()) for key, table in keyed] == sorted(expected.items())
