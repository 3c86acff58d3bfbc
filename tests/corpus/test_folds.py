from collections import Counter

import numpy as np
import pytest

import textclf_spark
from tests.samples import in_order, metric, plain, rows, topical
from textclf_spark import InputError


@pytest.fixture
def evaluate(corpus, out):
    return lambda data, **sections: textclf_spark.evaluate(corpus(**data), out(), plain(**sections))


def folds_by(result, column):
    return {(row[column], row["fold"]) for row in rows(result, "predictions")}


def test_folds_are_stratified(evaluate):
    result = evaluate(
        {"text": [f"w{i} x" for i in range(100)], "label": ["common"] * 95 + ["rare"] * 5}
    )
    sizes = Counter((row["fold"], row["label"]) for row in rows(result, "predictions"))
    assert sizes == {(f, label): n for f in range(5) for label, n in [("common", 19), ("rare", 1)]}


def test_the_seed_decides_the_folds(evaluate):
    folds = [folds_by(evaluate(topical(40), evaluate={"seed": seed}), "id") for seed in (0, 0, 1)]
    assert folds[0] == folds[1] != folds[2]


def test_copies_share_a_fold(evaluate):
    texts = [f"w{i}" for i in range(8)]
    data = {"text": texts + [f"{text}\r\n" for text in texts], "label": ["a", "b"] * 8}
    assert metric(evaluate(data, evaluate={"folds": 2}), "accuracy") == 0.5


def test_groups_share_a_fold(evaluate):
    data = topical() | {"author": [number % 23 for number in range(300)]}
    result = evaluate(data, input={"group": "author", "keep": "author"})
    assert len(folds_by(result, "author")) == 23


def test_selection_is_redone_in_each_fold(evaluate):
    """Selecting first scores 0.96 on this noise."""
    noise = np.random.default_rng(0).random((100, 2000)) < 0.1
    texts = [" ".join(f"t{term:04}" for term in np.flatnonzero(row)) for row in noise]
    data = {"text": texts, "label": ["a", "b"] * 50, "fold": np.arange(100) // 20}
    result = evaluate(data, input={"fold": "fold"}, select={"k": 50})
    assert metric(result, "accuracy") == pytest.approx(0.5, abs=0.05)


@pytest.mark.slow
def test_test_rows_do_not_affect_training(corpus, out):
    train, test = topical(200), topical(100, shares=(0.1, 0.1, 0.8), seed=1)
    both = {name: train[name] + test[name] for name in train} | {
        "split": ["train"] * 200 + ["test"] * 100
    }
    alone = textclf_spark.run(corpus(**train), out())
    beside = textclf_spark.run(corpus(**both), out(), {"input": {"split": "split"}})
    for name in ("terms", "term_classes", "candidates"):
        assert in_order(alone, name) == in_order(beside, name)
    assert alone.model().predict_table(test["text"]) == beside.model().predict_table(test["text"])
    correct = np.equal(alone.model().predict(test["text"]), test["label"])
    (row,) = rows(beside, "metrics", split="test", metric="accuracy")
    assert row["low"] < row["value"] == correct.mean() < row["high"]
    assert row["majority_baseline"] == test["label"].count("c0") / 100


def test_a_test_label_never_seen_in_training_is_an_error(evaluate):
    data = {
        "text": ["red", "red 1", "blue", "blue 1", "red", "green", "blue"],
        "label": list("aaccabc"),
        "split": ["train"] * 4 + ["test"] * 3,
    }
    result = evaluate(data, input={"split": "split"}, evaluate={"folds": 2})
    assert metric(result, "accuracy", "test") == pytest.approx(2 / 3)
    assert metric(result, "recall", "test", "b") == 0
    assert any('never saw: "b"' in warning for warning in result.manifest["warnings"])


@pytest.mark.parametrize("kind", ["multinomial", "complement", "bernoulli"])
def test_a_class_that_its_fold_cannot_train_on_is_an_error(evaluate, kind):
    data = topical(150)
    data["label"][0] = "alone"
    result = evaluate(data, model={"kind": kind})
    assert rows(result, "predictions", label="alone")[0]["predicted"] != "alone"
    assert any('cannot train on: "alone"' in warning for warning in result.manifest["warnings"])


def test_each_repeat_assigns_new_folds(evaluate):
    once, thrice = (evaluate(topical(), evaluate={"repeats": n}) for n in (1, 3))
    values = [row["value"] for row in rows(thrice, "metrics", metric="macro_f1")]
    assert len(values) == 15
    assert values[:5] == [row["value"] for row in rows(once, "metrics", metric="macro_f1")]
    assert values[:5] != values[5:10]
    assert len(rows(thrice, "predictions")) == 300


def test_a_holdout_is_a_stratified_test_split(evaluate):
    data = topical()
    held_out = Counter(
        r["label"]
        for r in rows(evaluate(data, evaluate={"holdout": 0.2}), "predictions", split="test")
    )
    for label, size in Counter(data["label"]).items():
        assert held_out[label] == pytest.approx(0.2 * size, abs=1)


def predict_after_training_on(corpus, out, data, train, held_out):
    """Predict the `held_out` rows with a new model trained on only the `train` rows."""
    subset = {name: data[name][train] for name in ("text", "label")}
    return (
        textclf_spark.train(corpus(**subset), out(), plain())
        .model()
        .predict(data["text"][held_out])
    )


def test_a_validation_split_takes_the_place_of_folds(evaluate, corpus, out):
    data = topical() | {"split": ["train"] * 200 + ["validation"] * 100}
    result = evaluate(data, input={"split": "split"})
    predicted = [row["predicted"] for row in in_order(result, "predictions")]
    assert predicted == predict_after_training_on(corpus, out, data, slice(200), slice(200, 300))
    assert rows(result, "candidates")[0]["std"] is None


def test_forward_validation_trains_on_the_past_alone(evaluate, corpus, out):
    data = topical() | {"day": [f"2024-01-{1 + number // 10:02}" for number in range(300)]}
    result = evaluate(data, input={"time": "day"}, evaluate={"folds": 2})
    assert [row["predicted"] for row in in_order(result, "predictions")] == [
        *predict_after_training_on(corpus, out, data, slice(100), slice(100, 200)),
        *predict_after_training_on(corpus, out, data, slice(200), slice(200, 300)),
    ]


def test_a_learning_curve_trains_on_fewer_folds(evaluate, corpus, out):
    data = topical() | {"fold": np.arange(300) // 100}
    result = evaluate(
        data, input={"fold": "fold"}, evaluate={"learning_curve": True, "metric": "accuracy"}
    )
    first, second = rows(result, "learning_curve", fold=2)
    assert (first["documents"], second["documents"]) == (100, 200)
    predicted = predict_after_training_on(corpus, out, data, slice(100, 200), slice(200, 300))
    assert first["value"] == np.equal(predicted, data["label"][200:]).mean()


def test_fewer_documents_than_folds_is_refused(evaluate):
    with pytest.raises(InputError, match="Cannot make 5 folds from 4"):
        evaluate({"text": list("wxyz"), "label": list("aabb")})


def test_one_class_is_refused_and_the_earlier_model_stays(corpus, out):
    folder = out()
    textclf_spark.train(corpus(text=["x", "y"], label=["a", "b"]), folder, plain())
    with pytest.raises(InputError, match='only one class, "a"'):
        textclf_spark.train(
            corpus(text=list("wxyz"), label=["a"] * 4), folder, plain(), overwrite=True
        )
    assert textclf_spark.Model.load(folder).predict(["y"]) == ["b"]


@pytest.mark.parametrize("command", [textclf_spark.train, textclf_spark.run])
def test_a_holdout_that_leaves_one_class_is_refused(corpus, out, command):
    source = corpus(text=list("abcdefghij"), label=["old"] * 8 + ["new"] * 2, day=list(range(10)))
    settings = plain(input={"time": "day"}, evaluate={"holdout": 0.2})
    with pytest.raises(InputError, match='leaves only one class to train on, "old"'):
        command(source, out(), settings)


def test_texts_with_no_usable_term_are_refused(evaluate):
    with pytest.raises(InputError, match="No term occurs in 2"):
        evaluate({"text": list("abcdefghij"), "label": ["a", "b"] * 5}, features={"min_df": 2})
