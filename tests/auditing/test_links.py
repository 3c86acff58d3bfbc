import numpy as np
import pyarrow as pa
import pytest

from textclf_spark.auditing.duplicates import links, minhash
from textclf_spark.core.arrays import flat_values


def test_links_do_not_depend_on_how_many_batches_hold_a_text():
    # All four share the first band. Only the second and the last are similar, and the third sorts
    # between them.
    signatures = np.random.default_rng(0).integers(256, size=(4, minhash.HASHES), dtype=np.uint16)
    signatures[3] = signatures[1]
    signatures[3, ::4] ^= 1
    signatures[:, :4], signatures[:, 4], signatures[:, 5:8] = 0, np.arange(4), 0
    nodes = np.arange(4, dtype=np.uint64)
    once, repeat = (
        minhash.band_rows(nodes, signatures),
        minhash.band_rows(nodes[2:3], signatures[2:3]),
    )
    for n_repeats in (0, 5):
        clusters = minhash.link_similar(pa.concat_tables([once, *[repeat] * n_repeats]), 0.7)
        assert clusters.to_pydict() == {"node": [1, 3], "root": [1, 1]}


@pytest.mark.parametrize("n_keys", [1, 4, 300])
def test_links_do_not_depend_on_how_bands_are_divided(monkeypatch, n_keys):
    random = np.random.default_rng(0)
    signatures = random.integers(2**16, size=(50, minhash.HASHES), dtype=np.uint16).repeat(3, 0)
    signatures[random.random(signatures.shape) < 0.15] ^= 1
    rows = minhash.band_rows(np.arange(150, dtype=np.uint64), signatures)
    expected = minhash.link_similar(rows, 0.7)
    assert 50 < len(expected) < 150
    monkeypatch.setattr(minhash, "_CHUNK_BANDS", 16)
    keyed = dict(links._split_bands(rows, n_keys))
    for key, of_key in keyed.items():
        assert (flat_values(of_key["bands"]) % np.uint64(n_keys) == key).all()
    found = [minhash.link_similar(of_key, 0.7) for of_key in keyed.values()]
    assert minhash.merge_clusters(pa.concat_tables(found)) == expected
