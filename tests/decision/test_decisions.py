import numpy as np
import pytest

import textclf_spark
from tests.samples import metric, plain, rows, topical, trained
from textclf_spark import InputError
from textclf_spark.evaluation.metrics import OVERALL

HELLO = ["hello"] * 3 + ["prize"], ["ham"] * 3 + ["spam"]
TEXTS = ["zzz", "prize", "prize prize"]
# The odds of spam: the prior, times the likelihood ratio of each "prize".
ODDS = (1 / 3) * ((2 / 3) / (1 / 5)) ** np.arange(3)
SPAM = ODDS / (1 + ODDS)


@pytest.mark.parametrize(
    ("decision", "expected"),
    [
        ({}, ["ham", "spam", "spam"]),
        ({"costs": {"ham": {"spam": 2}}}, ["ham", "ham", "spam"]),
        ({"costs": {"ham": {"spam": 10}}}, ["ham", "ham", "ham"]),
        ({"class_weights": {"spam": 4}}, ["spam", "spam", "spam"]),
        ({"min_probability": 0.76}, [None, None, "spam"]),
        ({"reject_cost": 0.3}, ["ham", None, "spam"]),
        ({"priors": {"ham": 0.9, "spam": 0.1}}, ["ham", "ham", "spam"]),
    ],
)
def test_a_saved_rule_takes_the_least_expected_loss(corpus, out, decision, expected):
    assert trained(corpus, out, *HELLO, decision=decision).predict(TEXTS) == expected


def test_the_risk_is_the_answers_expected_cost(corpus, out):
    model = trained(corpus, out, *HELLO, decision={"costs": {"ham": {"spam": 2}}})
    risk = model.predict_table(TEXTS)["risk"].to_pylist()
    assert risk == pytest.approx([SPAM[0], SPAM[1], 2 * (1 - SPAM[2])])


def test_uniform_priors_leave_the_likelihoods(corpus, out):
    model = trained(corpus, out, *HELLO, decision={"priors": "uniform"})
    assert model.predict_proba(TEXTS)[:, 1] == pytest.approx(3 * ODDS / (1 + 3 * ODDS))


def test_balanced_weights_raise_the_rare_class_recall(corpus, out):
    source = corpus(**topical(1000, shares=(0.93, 0.07), signal=0.2))
    equal, balanced = (
        metric(
            textclf_spark.evaluate(source, out(), plain(decision={"class_weights": weights})),
            "recall",
            label="c1",
        )
        for weights in ("equal", "balanced")
    )
    assert balanced > equal + 0.2


def test_a_cost_for_an_unknown_label_is_refused(corpus, out):
    with pytest.raises(InputError, match=r'decision\.costs names "Spam".*"ham", "spam"'):
        trained(corpus, out, *HELLO, decision={"costs": {"ham": {"Spam": 10}}})


def test_too_little_data_leaves_probability_null_with_a_warning(corpus, out):
    result = textclf_spark.run(corpus(**topical(40)), out())
    assert {row["probability"] for row in rows(result, "predictions")} == {None}
    assert any("to calibrate" in warning for warning in result.manifest["warnings"])
    assert not result.model().calibrated


@pytest.mark.slow
def test_a_target_precision_holds_on_new_documents(corpus, out):
    result = textclf_spark.run(
        corpus(**topical(3000)), out(), plain(decision={"target_precision": 0.95})
    )
    new = topical(3000, seed=1)
    pairs = zip(result.model().predict(new["text"]), new["label"], strict=True)
    right = [answer == label for answer, label in pairs if answer]
    assert np.mean(right) >= 0.945
    assert 0.3 < len(right) / 3000 < 0.95
    assert rows(result, "coverage")[-1]["coverage"] == 1


@pytest.mark.parametrize("name", ["log_loss", "macro_pr_auc", "expected_cost", "balanced_accuracy"])
def test_any_overall_metric_can_pick_the_winner(corpus, out, name):
    config = plain(select={"k": [2, "all"]}, evaluate={"metric": name})
    result = textclf_spark.evaluate(corpus(**topical()), out(), config)
    assert "k=all" in result.manifest["winner"]
    assert rows(result, "candidates", rank=1)[0]["mean"] == pytest.approx(metric(result, name))
    assert {
        r["metric"]
        for r in rows(result, "metrics", candidate=result.manifest["winner"], label=None)
    } == set(OVERALL)


@pytest.mark.parametrize(("kind", "warned"), [("svm", True), ("logistic", False)])
def test_margins_taken_for_probabilities_are_a_warning(corpus, out, kind, warned):
    settings = plain(model={"kind": kind}, decision={"calibrate": False, "min_probability": 0.9})
    warnings = textclf_spark.train(corpus(**topical(40)), out(), settings).manifest["warnings"]
    assert any("not probabilities" in warning for warning in warnings) == warned


@pytest.mark.parametrize(
    ("kinds", "unused"),
    [("multinomial", ["model.tf, model.c"]), (["multinomial", "svm"], ["model.tf"])],
)
def test_a_setting_that_no_candidate_uses_is_a_warning(corpus, out, kinds, unused):
    settings = plain(model={"kind": kinds, "c": 10, "tf": "raw"}, decision={"calibrate": False})
    warnings = textclf_spark.train(corpus(**topical(40)), out(), settings).manifest["warnings"]
    assert [text.split(". ")[0].removeprefix("No candidate uses ") for text in warnings] == unused
