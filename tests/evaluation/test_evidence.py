"""Intervals and counts in the tables do not overstate the evidence."""

import pytest
from scipy.stats import binomtest

import textclf_spark
from tests.samples import plain, rows, topical
from textclf_spark.storage.location import Location
from textclf_spark.storage.store import log


@pytest.mark.slow
def test_copies_in_a_group_do_not_narrow_an_interval(corpus, out):
    data = {name: values * 16 for name, values in topical(300).items()}
    config = plain(input={"group": "id"}, evaluate={"holdout": 0.3})
    result = textclf_spark.evaluate(corpus(**data), out(), config)
    (row,) = rows(result, "metrics", split="test", metric="accuracy")
    size = result.manifest["test_documents"]
    low, high = binomtest(round(row["value"] * size), size).proportion_ci(method="wilson")
    # The rows hold a sixteenth of the evidence, so on average the interval is four times as wide.
    assert row["high"] - row["low"] > 2 * (high - low)


def test_a_zero_width_interval_is_reported_as_null(corpus, out):
    data = {"text": [f"{'ab'[i % 2]} {i}" for i in range(60)], "label": ["a", "b"] * 30}
    result = textclf_spark.evaluate(corpus(**data), out(), plain(evaluate={"holdout": 0.3}))
    (row,) = rows(result, "metrics", split="test", metric="macro_f1")
    assert (row["value"], row["low"], row["high"]) == (1, None, None)
    assert "macro_f1" in str(result)


@pytest.mark.slow
def test_repeats_count_each_mistake_once(corpus, out):
    source, config = corpus(**topical()), plain(evaluate={"repeats": 3})
    result = textclf_spark.run(source, out(), config)
    wrong = sum(row["label"] != row["predicted"] for row in rows(result, "predictions"))
    assert sum(result.table("confused_pairs")["count"].to_pylist()) == wrong
    textclf_spark.retrain(source, store := out(), "first", config)
    state = log.require_head(Location.of(store)).state
    assert [
        sum(side) for side in zip(*state.current_version.error_counts.values(), strict=True)
    ] == [wrong, 300]


@pytest.mark.slow
def test_a_margin_is_not_given_as_a_probability(corpus, out):
    config = plain(model={"kind": "svm"}, decision={"calibrate": False})
    suspects = textclf_spark.run(corpus(**topical()), out(), config).table("suspects")
    assert suspects["label_probability"].null_count == len(suspects) > 0


def test_balanced_weights_give_a_risk_even_if_classes_are_equal(corpus, out):
    data = {"text": [f"{'ab'[i % 2]} {i}" for i in range(20)], "label": ["a", "b"] * 10}
    config = plain(decision={"class_weights": "balanced"})
    model = textclf_spark.train(corpus(**data), out(), config).model()
    assert "risk" in model.predict_table(["a"]).column_names


def test_rules_are_counted_on_held_out_documents_alone(corpus, out, tmp_path):
    (file := tmp_path / "rules.toml").write_text('default = "c0"')
    data = topical(100) | {"split": ["train"] * 70 + ["validation"] * 30}
    config = {"input": {"split": "split"}, "model": {"kind": "rules", "rules": file}}
    (row,) = rows(textclf_spark.evaluate(corpus(**data), out(), config), "rules")
    assert (row["fired"], row["right"]) == (30, data["label"][70:].count("c0"))
