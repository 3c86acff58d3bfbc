"""What holds for every classifier. A kind is checked here from the moment that it is listed."""

from pathlib import Path

import numpy as np
import pytest

import textclf_spark
from tests.samples import in_order, metric, plain, rows, tagged, topical
from tests.tiny_encoder import write_encoder
from textclf_spark import InputError, Model
from textclf_spark.classifiers.kinds import KINDS

RULES = """
default = "c0"
[[rule]]
label = "c1"
words = ["w30", "w31", "w32", "w33", "w34", "w35", "w36", "w37", "w38", "w39"]
[[rule]]
label = "c2"
words = ["w50", "w51", "w52", "w53", "w54", "w55", "w56", "w57", "w58", "w59"]
"""
VARIANTS = {
    "rennie": {"kind": "complement", "weighting": "tfidf", "weight_norm": True},
    "normalised": {"kind": "complement", "weight_norm": True},
    "overridden": {"kind": "svm", "overrides": "rules.toml"},
    "embedding": {"kind": "embedding", "encoder": "encoder"},
    "semi_supervised": {"kind": "semi_supervised", "unlabelled": True},
    "rules": {"kind": "rules", "rules": "rules.toml"},
    "vader": {"kind": "vader", "positive": "c1", "negative": "c0"},
}
MODELS = {kind: {"kind": kind} for kind in KINDS} | VARIANTS
LEARNERS = [name for name, model in MODELS.items() if not KINDS[model["kind"]].rule_based]
every_model = pytest.mark.parametrize("name", MODELS)


@pytest.fixture(autouse=True)
def model_files(tmp_path, monkeypatch):
    (tmp_path / "rules.toml").write_text(RULES)
    write_encoder(tmp_path / "encoder")
    monkeypatch.chdir(tmp_path)


def config(name, **sections):
    return plain(model=MODELS[name], evaluate={"folds": 2, "metric": "accuracy"}, **sections)


def with_test_split(data):
    for number in range(0, len(data["text"]), 2):
        data["text"][number] += " great" if data["label"][number] == "c1" else " awful"
    return data | {"split": ["train", "train", "test"] * (len(data["text"]) // 3)}


@pytest.mark.slow
@every_model
def test_a_saved_model_gives_the_answers_that_were_evaluated(corpus, out, name):
    data = with_test_split(topical(signal=0.6))
    result = textclf_spark.run(corpus(**data), out(), config(name, input={"split": "split"}))
    assert metric(result, "accuracy", "test") > 0.5
    evaluated = sorted(rows(result, "predictions", split="test"), key=lambda row: row["id"])
    answers = Model.load(result.path).predict_table(data["text"][2::3]).to_pylist()
    for answer, row in zip(answers, evaluated, strict=True):
        assert answer == pytest.approx({column: row[column] for column in answer})


@pytest.mark.slow
@pytest.mark.parametrize("name", LEARNERS)
def test_shuffled_labels_score_at_chance(corpus, out, name):
    data = topical(400, shares=(1 / 3,) * 3)
    data["label"] = np.random.default_rng(1).permutation(data["label"]).tolist()
    settings = config(name, select={"k": 40}, decision={"calibrate": False})
    assert metric(textclf_spark.evaluate(corpus(**data), out(), settings), "accuracy") < 0.41


@pytest.mark.slow
@every_model
def test_a_seed_repeats_in_any_order_of_rows(corpus, out, name):
    data, settings = topical(90), config(name)
    backwards = {column: values[::-1] for column, values in data.items()}
    first, second = (
        in_order(textclf_spark.evaluate(corpus(**ordering), out(), settings), "predictions")
        for ordering in (data, backwards)
    )
    assert all(a == pytest.approx(b) for a, b in zip(first, second, strict=True))


@pytest.mark.slow
@every_model
def test_class_weights_act(corpus, out, name):
    data = topical(150)
    given = [
        textclf_spark.train(
            corpus(**data), out(), config(name, decision={"class_weights": weights})
        )
        .model()
        .predict(topical(100, seed=1)["text"])
        .count("c1")
        for weights in ("equal", {"c1": 50})
    ]
    assert given[1] > given[0]


@pytest.mark.slow
@every_model
def test_lists_of_labels_are_learned_or_refused(corpus, out, name):
    data = tagged()
    if name == "overridden" or not KINDS[MODELS[name]["kind"]].multilabel:
        with pytest.raises(InputError, match="needs one label per document"):
            textclf_spark.train(corpus(**data), out(), config(name))
        return
    settings = config(name, select={"k": 12})
    model = textclf_spark.train(corpus(**data), out(), settings).model()
    right = [a == b for a, b in zip(model.predict(data["text"]), data["label"], strict=True)]
    assert np.mean(right) > 0.8
    assert model.explain("c1x1 c1x2 c1x3").label == "c1"


@pytest.mark.slow
@pytest.mark.parametrize("name", LEARNERS)
def test_a_fold_may_lack_a_class_or_every_term(corpus, out, name):
    data = {
        "text": ["red red", "red", "blue", "", "green"],
        "label": ["c0", "c0", "c1", "c1", "c2"],
        "fold": [0, 0, 1, 1, 1],
    }
    settings = config(name, input={"fold": "fold"}, features={"min_df": 2})
    result = textclf_spark.run(corpus(**data), out(), settings)
    assert metric(result, "accuracy") == 0
    assert len(result.model().predict(["red", "", None, "unheard"])) == 4
    assert result.model().predict([]) == []


@pytest.mark.slow
def test_spark_and_model_agree_for_every_kind(spark, corpus, out):
    data = with_test_split(topical(150))
    saved = [textclf_spark.train(corpus(**data), out(), config(n), engine="local") for n in MODELS]
    for result in saved:
        predictions = textclf_spark.predict(corpus(**data), result.path, out()).table("predictions")
        assert predictions.sort_by("id").drop_columns("id") == result.model().predict_table(
            data["text"]
        )


@pytest.mark.slow
def test_all_kinds_in_one_grid_score_on_spark_as_they_do_alone(spark, corpus, out, monkeypatch):
    source, kinds = corpus(**topical(150)), [kind for kind in KINDS if kind in LEARNERS]
    settings = config("svm")
    settings["model"] |= {"kind": kinds, "encoder": "encoder", "unlabelled": True}
    together = rows(textclf_spark.evaluate(source, out(), settings), "candidates")
    monkeypatch.setenv("TEXTCLF_ENGINE", "local")
    alone = [rows(textclf_spark.evaluate(source, out(), config(k)), "candidates")[0] for k in kinds]
    assert {row["candidate"]: row["mean"] for row in together} == {
        row["candidate"]: row["mean"] for row in alone
    }


@pytest.mark.slow
@pytest.mark.parametrize(("name", "candidates"), [("families", 17), ("best", 6), ("rules", 6)])
def test_an_example_in_conf_runs(corpus, out, monkeypatch, name, candidates):
    monkeypatch.chdir(Path(__file__).parents[2])
    data = topical(60, shares=(0.5, 0.5))
    data["label"] = [{"c0": "ham", "c1": "spam"}[label] for label in data["label"]]
    result = textclf_spark.evaluate(corpus(**data), out(), f"conf/{name}.toml")
    assert len(result.table("candidates")) == candidates
