"""Published values: UVa CS 6501's lecture, and Manning, Raghavan and Schütze (2008), 13.5."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.metrics import mutual_info_score

from textclf_spark.counting.counts import ClassCounts
from textclf_spark.selection.global_statistics import benjamini_hochberg
from textclf_spark.selection.term_scores import (
    METHODS,
    SCORES,
    ContingencyTable,
    chi2,
    critical_chi2,
    log_p,
)
from textclf_spark.selection.term_strength import related_pairs, strength

LECTURE, POULTRY = (36, 30, 14, 25), (49, 141, 27_652, 774_106)


def contingency(*table):
    return ContingencyTable(*np.array(table, float)[:, None])


def counts(df, docs):
    return ClassCounts.from_arrays(np.array(df), np.array(df), np.array(docs, float))


@pytest.mark.parametrize(
    ("name", "lecture", "poultry"),
    [
        ("chi2", 3.417673, 284.286318),
        ("ig", 0.023722655, 0.000110535586),
        ("pmi", 0.195920, 2.900353),
        ("weighted_pmi", 0.067173, 0.000177215),
        ("odds_ratio", 2.104579, 9.792985),
        ("joint_odds", 3.391304, 0.001711027),
        ("bns", 0.475387, 1.168712),
    ],
)
def test_scores_match_the_published_tables(name, lecture, poultry):
    assert SCORES[name](contingency(*LECTURE)) == pytest.approx(lecture, abs=5e-7)
    assert SCORES[name](contingency(*POULTRY)) == pytest.approx(poultry, rel=3e-6)


def test_odds_ratio_tends_to_the_plain_one_as_counts_grow():
    for table, plain in [(LECTURE, 2.142857), (POULTRY, 9.728611)]:
        assert SCORES["odds_ratio"](contingency(*np.multiply(table, 1e7))) == pytest.approx(plain)


def test_log_p_stays_finite_where_p_is_below_the_smallest_double():
    statistics = np.concatenate(
        [chi2(contingency(*LECTURE)), chi2(contingency(*POULTRY)), [1e5, 0]]
    )
    assert log_p(statistics) == pytest.approx([-2.741061, -145.197429, -50005.982, 0])
    assert math.exp(log_p(statistics)[0]) == pytest.approx(0.064502, abs=5e-7)
    assert critical_chi2(0.05) == pytest.approx(3.841, abs=5e-4)


def test_chi2_of_a_billion_documents_does_not_overflow():
    assert METHODS["chi2"](counts([[500_000_000, 0]], [500_000_000] * 2)) == pytest.approx(1e9)


def test_information_gain_of_the_lectures_splits():
    gains = METHODS["ig"](counts([[2, 8], [6, 8]], [15, 15]))
    assert gains == pytest.approx([0.136645, 0.012921], abs=5e-7)


def test_bns_sees_a_term_in_400_of_a_million_documents():
    expected = stats.norm.ppf(400e-6) - stats.norm.ppf(0.5e-6)
    assert SCORES["bns"](contingency(400, 999_600, 0, 1e6)) == pytest.approx(expected)


def test_bns_has_formans_bound_on_small_classes():
    assert SCORES["bns"](contingency(50, 50, 0, 100)) == pytest.approx(-stats.norm.ppf(0.0005))


def reference_score(name, a, b, c, d):
    n = a + b + c + d
    if name == "chi2":
        tested = min(a + c, b + d) > 0
        return stats.chi2_contingency([[a, b], [c, d]], correction=False)[0] if tested else 0
    if name == "bns":
        inside, outside = stats.norm.ppf(np.clip([a / (a + b), c / (c + d)], 0.0005, 0.9995))
        return abs(inside - outside)
    pmi, other = math.log2(a * n / (a + b) / (a + c)) if a else 0, (c or 0.5) / n
    return {
        "pmi": pmi,
        "weighted_pmi": a / n * pmi,
        "odds_ratio": (a + 0.5) * (d + 0.5) / (b + 0.5) / (c + 0.5),
        "joint_odds": a / n / (1 - a / n) / (other / (1 - other)),
    }[name]


classes = st.integers(1, 30).flatmap(
    lambda size: st.tuples(st.just(size), st.just(0) | st.integers(0, size))
)


@given(st.lists(classes, min_size=2, max_size=4).filter(lambda drawn: any(a for _, a in drawn)))
def test_methods_combine_every_class_even_those_without_the_term(drawn):
    docs, df = np.array(drawn).T
    tables = [(a, n - a, df.sum() - a, docs.sum() - n - df.sum() + a) for n, a in drawn]
    actual = {name: method(counts([df], docs))[0] for name, method in METHODS.items()}
    for name in set(SCORES) - {"ig"}:
        scores = [reference_score(name, *table) for table in tables]
        assert actual[name] == pytest.approx(max(scores), abs=1e-9)
        assert actual[f"{name}_avg"] == pytest.approx(np.average(scores, weights=docs), abs=1e-9)
    nats = mutual_info_score(None, None, contingency=np.array([df, docs - df]))
    assert actual["ig"] == pytest.approx(nats / math.log(2), abs=1e-9)
    assert actual["df"] == df.sum()


@pytest.mark.parametrize("name", METHODS)
def test_degenerate_terms_and_classes_get_finite_scores(name):
    assert np.isfinite(METHODS[name](counts([[3, 5, 0], [0, 0, 0], [3, 0, 0]], [3, 5, 0]))).all()
    if name != "df":
        assert METHODS[name](counts([[2], [3]], [3])) == pytest.approx([0, 0])


def test_expected_counts_under_five_are_low():
    tables = [(5, 5, 5, 5), (9, 0, 0, 11), LECTURE, (3, 187, 2, 10_000)]
    assert [contingency(*table).low_expected[0] for table in tables] == [False, True, False, True]


def test_term_strength_of_two_related_pairs():
    x = sparse.csr_array([[term in doc for term in "abc"] for doc in ["ab", "ac", "bd", "be"]])
    assert strength(x, np.array([0, 2]), np.array([1, 3])) == pytest.approx([1, 2 / 3, 0])


def test_related_pairs_are_those_with_the_highest_cosines():
    x = np.random.default_rng(0).random((600, 30)) ** 8
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    cosines = np.triu(x @ x.T, 1)
    expected = np.argwhere(cosines >= np.sort(cosines, axis=None)[-500])
    assert np.column_stack(related_pairs(sparse.csr_array(x), 500)).tolist() == expected.tolist()


@given(st.lists(st.integers(0, 16), min_size=1), st.sampled_from([2, 3]))
def test_benjamini_hochberg_accepts_what_scipy_does(statistics, classes):
    values, terms = np.unique(np.array(statistics, float), return_counts=True)
    adjusted = stats.false_discovery_control(stats.chi2.sf(statistics, 1))
    accepted = np.array(statistics) >= benjamini_hochberg(values, terms, classes, 0.05)
    assert list(accepted) == list(adjusted * (3 if classes == 3 else 1) <= 0.05)
