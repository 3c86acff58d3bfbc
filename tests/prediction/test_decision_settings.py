"""[decision] at predict time must do what it does in training, or say why it cannot."""

import json
import logging
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import textclf_spark
from tests.retraining.batches import week
from tests.samples import plain, tagged, topical
from textclf_spark import InputError, Model
from textclf_spark.decision.thresholds import PrecisionCurve, precision_threshold

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASED = FIXTURES / "format-1"
NEW = topical(300, seed=1)


@pytest.mark.parametrize(
    "decision",
    [
        {"min_probability": 0.7},
        {"target_precision": 0.9},
        {"target_precision": 0.85, "reject_cost": 0.3},
        {"costs": {"c2": {"c0": 8}}, "reject_cost": 0.5},
        {"priors": {"c0": 1, "c1": 1, "c2": 8}},
        {"class_weights": "balanced", "priors": "uniform"},
    ],
    ids=str,
)
def test_a_setting_acts_as_if_the_model_were_trained_with_it(train, model, corpus, out, decision):
    expected = Model.load(train(topical(600), decision=decision)).predict_table(NEW["text"])
    loaded = Model.load(model)
    assert loaded.with_decision(**decision).predict_table(NEW["text"]) == expected
    assert loaded.predict(NEW["text"]) != expected["predicted"].to_pylist()
    result = textclf_spark.predict(corpus(**NEW), model, out(), {"decision": decision})
    assert result.table("predictions").drop_columns("id") == expected
    assert result.manifest["warnings"] == []


def test_priors_follow_bayes_rule(model):
    loaded, labels = Model.load(model), topical(600)["label"]
    odds = loaded.predict_proba(NEW["text"]) / [labels.count(c) for c in loaded.classes_]
    adjusted = loaded.with_decision(priors="uniform").predict_proba(NEW["text"])
    assert adjusted == pytest.approx(odds / odds.sum(axis=1, keepdims=True))


def test_a_target_is_met_on_new_documents(model):
    new = topical(3000, seed=2)
    answers = Model.load(model).with_decision(target_precision=0.9).predict(new["text"])
    right = [a == label for a, label in zip(answers, new["label"], strict=True) if a is not None]
    assert np.mean(right) >= 0.9
    assert 0.2 < len(right) / 3000 < 1


def test_other_settings_stay_and_none_turns_a_limit_off(train, model, corpus, out):
    path = train(topical(600), decision={"target_precision": 0.9, "min_probability": 0.6})
    only_floor = Model.load(model).with_decision(min_probability=0.6).predict(NEW["text"])
    assert Model.load(path).with_decision(target_precision=None).predict(NEW["text"]) == only_floor
    config = {"decision": {"target_precision": "", "min_probability": ""}}
    table = textclf_spark.predict(corpus(**NEW), path, out(), config).table("predictions")
    assert table["predicted"].to_pylist() == Model.load(model).predict(NEW["text"])


def test_a_threshold_that_new_costs_would_outdate_is_refused(train, model):
    costs = {"c2": {"c0": 8}}
    with pytest.raises(InputError, match="costs, class weights and priors of training"):
        Model.load(model).with_decision(costs=costs, target_precision=0.9)
    with pytest.raises(InputError, match="needs a record of held-out answers"):
        Model.load(model).with_decision(costs=costs).with_decision(target_precision=0.9)
    with_costs = Model.load(train(topical(600), decision={"costs": costs}))
    both = Model.load(train(topical(600), decision={"costs": costs, "target_precision": 0.9}))
    again = with_costs.with_decision(costs=costs, target_precision=0.9)
    assert again.predict(NEW["text"]) == both.predict(NEW["text"])
    with pytest.raises(InputError, match="these differ"):
        both.with_decision(priors="uniform")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min_probability": 2}, "decision.min_probability"),
        ({"threshold": 0.5}, "no setting decision.threshold"),
        ({"costs": {"c9": {"c0": 2}}}, '"c9", which no training document has'),
    ],
)
def test_bad_settings_are_refused(model, settings, message):
    with pytest.raises(InputError, match=message):
        Model.load(model).with_decision(**settings)


def test_a_target_out_of_reach_says_what_is_in_reach(model, corpus, out):
    config = {"decision": {"target_precision": 0.9999}}
    result = textclf_spark.predict(corpus(**NEW), model, out(), config)
    assert set(result.table("predictions")["predicted"].to_pylist()) == {None}
    highest = float(result.manifest["warnings"][0].split()[-1].rstrip("."))
    assert any(Model.load(model).with_decision(target_precision=highest).predict(NEW["text"]))


def test_a_multilabel_model_takes_one_threshold_for_all_labels(tagger):
    model, texts = Model.load(tagger), tagged(50)["text"]
    expected = [list(model.classes_[p >= 0.99]) for p in model.predict_proba(texts)]
    assert model.with_decision(min_probability=0.99).predict(texts) == expected
    assert expected != model.predict(texts)
    with pytest.raises(InputError, match="needs one label per document"):
        model.with_decision(target_precision=0.9)


def test_a_released_model_takes_what_it_can_and_names_what_it_lacks():
    model = Model.load(RELEASED / "multinomial")
    expected = [
        None if p.max() < 0.8 else f"c{p.argmax()}" for p in model.predict_proba(NEW["text"])
    ]
    assert model.with_decision(min_probability=0.8).predict(NEW["text"]) == expected
    for settings in (
        {"target_precision": 0.9},
        {"priors": "uniform"},
        {"class_weights": "balanced"},
    ):
        with pytest.raises(InputError, match=r"release 0\.1\.0.*Train it again"):
            model.with_decision(**settings)


def test_a_released_model_still_takes_the_settings_that_it_was_trained_with(caplog):
    model = Model.load(RELEASED / "costs")
    with caplog.at_level(logging.WARNING, "textclf_spark"):
        again = model.with_decision(costs={"c0": {"c1": 5}}, reject_cost=0.3, priors="uniform")
    assert again.predict_table(NEW["text"]) == model.predict_table(NEW["text"])
    assert "keeps the priors" in caplog.text


def test_a_stored_curve_and_stored_shares_keep_working():
    folder = FIXTURES / "adjustable-model"
    model = Model.load(folder)
    for case in json.loads((folder / "expected.json").read_text()):
        assert model.with_decision(**case["decision"]).predict(case["texts"]) == case["labels"]


def test_a_store_keeps_its_curve_up_to_date(corpus, out):
    store, curves = out(), []
    for number in (1, 2):
        source = corpus(**week(number, 400))
        result = textclf_spark.retrain(source, store, str(number), plain(), force=True)
        curves.append(result.model()._predictor.rule.precision_curve)
    assert None not in curves
    assert curves[0] != curves[1]


@pytest.mark.parametrize("size", [500, 40_000])
def test_the_curve_gives_a_valid_threshold_close_to_the_lowest(size):
    random = np.random.default_rng(0)
    confidence = random.normal(2, 2, size).round(3)
    correct = random.random(size) < 1 / (1 + np.exp(-confidence))
    curve = PrecisionCurve.of(confidence, correct)
    assert len(curve.thresholds) < 1000
    for target in (0.8, 0.85, 0.9, 0.95):
        passes = confidence >= curve.threshold(target)
        test = stats.binomtest(correct[passes].sum(), passes.sum(), alternative="greater")
        assert test.proportion_ci().low >= target
        errors = (~correct[confidence >= precision_threshold(confidence, correct, target)]).sum()
        assert errors - (~correct[passes]).sum() <= (errors // 199 if errors > 200 else 0)
