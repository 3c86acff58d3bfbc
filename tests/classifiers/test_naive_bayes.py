import numpy as np
import pytest

from tests.samples import trained

CHINA = [
    "Chinese Beijing Chinese",
    "Chinese Chinese Shanghai",
    "Chinese Macao",
    "Tokyo Japan Chinese",
]
HELLO = ["hello"] * 3 + ["prize"]


@pytest.mark.parametrize(("kind", "p"), [("multinomial", 0.689759), ("bernoulli", 0.191067)])
def test_the_textbooks_example(corpus, out, kind, p):
    """Manning, Raghavan and Schütze (2008), examples 13.1 and 13.2."""
    model = trained(corpus, out, CHINA, list("cccj"), model={"kind": kind})
    probabilities = model.predict_proba(["Chinese Chinese Chinese Tokyo Japan"])
    assert probabilities[0] == pytest.approx([p, 1 - p], abs=1e-6)


def test_a_text_with_no_known_term_gets_the_prior_and_says_so(corpus, out):
    model = trained(corpus, out, HELLO, ["ham"] * 3 + ["spam"])
    answers = model.predict_table([None, "", "zzz", "prize"]).to_pydict()
    assert answers["predicted"] == ["ham", "ham", "ham", "spam"]
    assert answers["known_terms"] == [0, 0, 0, 1]
    assert np.exp(answers["score"]) == pytest.approx([0.75, 0.75, 0.75, 10 / 19])
    assert answers["probability"] == [None] * 4


def test_long_texts_saturate_without_nan_and_keep_their_order(corpus, out):
    model = trained(corpus, out, ["good fun", "bad dull"], ["pos", "neg"])
    repeats = np.array([1, 10, 60, 2000])
    log_p = model.predict_log_proba(["good " * k for k in repeats])
    assert np.exp(log_p[:, 1]) == pytest.approx([2 / 3, 1024 / 1025, 1, 1])
    assert log_p[:, 1] - log_p[:, 0] == pytest.approx(repeats * np.log(2))


def test_complement_falls_back_on_the_larger_class(corpus, out):
    model = trained(corpus, out, HELLO, ["work"] * 3 + ["ads"], model={"kind": "complement"})
    assert model.predict(["zzz", "prize"]) == ["work", "ads"]


@pytest.mark.parametrize("step", [1, -1])
def test_the_order_of_rows_does_not_matter(corpus, out, step):
    model = trained(
        corpus, out, ["red apple", "green pear", "blue plum"][::step], list("abc")[::step]
    )
    assert list(model.classes_) == ["a", "b", "c"]
    assert model.predict_proba(["plum"])[0] == pytest.approx([0.25, 0.25, 0.5])


def test_equal_scores_go_to_the_first_label_by_code_point(corpus, out):
    model = trained(corpus, out, ["x", "y", "z"], ["a", "é", "Z"])
    assert model.predict(["x y z", "x y", ""]) == ["Z", "a", "Z"]
