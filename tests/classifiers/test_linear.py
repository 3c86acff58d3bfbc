import numpy as np
import pytest
from scipy import sparse

from textclf_spark.classifiers.linear import Linear


def test_common_and_rare_terms_add_up_as_in_a_dense_product():
    random = np.random.default_rng(0)
    weights = random.random((3000, 400)) * (
        random.random((3000, 400)) < 5 / np.arange(1, 3001)[:, None]
    )
    x = random.random((20, 3000)) * (random.random((20, 3000)) < 0.05)
    offset, bias = random.random((2, 400))
    scores = Linear(sparse.csr_array(weights), offset, bias, bias).scores(
        sparse.csr_array(x), x.sum(1)
    )
    assert scores == pytest.approx(x @ (weights + offset) + bias)
