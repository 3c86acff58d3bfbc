import numpy as np
import pyarrow as pa

from textclf_spark.auditing.duplicates import minhash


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
