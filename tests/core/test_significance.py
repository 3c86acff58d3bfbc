import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from textclf_spark.core import significance

DIFFERENCES = np.subtract([0.20, 0.21, 0.22, 0.19, 0.18], [0.18, 0.19, 0.21, 0.20, 0.37])
shares = st.integers(1, 300).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


def test_paired_t_matches_the_lecture():
    """Hongning Wang, UVa CS 6501, "Text Categorization"."""
    assert significance.paired_t(DIFFERENCES) == pytest.approx((-0.743066, 0.498713), abs=1e-6)
    assert significance.paired_t(DIFFERENCES, tails=1)[1] == pytest.approx(0.498713 / 2, abs=1e-6)


def test_nadeau_bengio_widens_the_error():
    actual = significance.paired_t(DIFFERENCES, overlap=1 / 4)
    assert actual == pytest.approx((-0.495377, 0.646313), abs=1e-6)


def test_equal_candidates_do_not_differ():
    assert significance.paired_t(np.zeros(5)) == (0, 1)


def test_holm_steps_down_and_never_falls():
    # Sorted: 0.005 * 4, 0.01 * 3, 0.03 * 2, and 0.04 * 1 raised to the one before it.
    adjusted = significance.holm(np.array([0.01, 0.04, 0.03, 0.005]))
    assert adjusted == pytest.approx([0.03, 0.06, 0.06, 0.02])


@given(shares)
def test_proportions_match_scipy(share):
    hits, trials = share
    test = stats.binomtest(hits, trials)
    assert significance.mcnemar(hits, trials - hits) == pytest.approx(test.pvalue)
    assert significance.wilson(*share) == pytest.approx(tuple(test.proportion_ci(method="wilson")))
    bound = stats.binomtest(hits, trials, alternative="greater").proportion_ci().low
    assert significance.precision_bound(*share) == pytest.approx(bound, abs=1e-9)


def test_the_jackknife_of_a_mean_is_students_interval():
    values = np.random.default_rng(0).normal(size=20)
    leave_one_out = (values.sum() - values) / 19
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert significance.jackknife(values.mean(), leave_one_out) == pytest.approx(tuple(expected))
