"""`model.encoder` from the commands. tests/classifiers/test_kinds.py has what all kinds share."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.svm import LinearSVC

import textclf_spark
from tests.samples import in_order, plain, rows, topical
from tests.tiny_encoder import WORDS, word_vectors, write_encoder
from textclf_spark import InputError, Model
from textclf_spark.embedding.encoder import Runtime

STORED = Path(__file__).parents[1] / "fixtures" / "embedding-model"


@pytest.fixture
def encoder(tmp_path):
    return write_encoder(tmp_path / "encoder")


def alone(encoder, **sections):
    return {"model": {"kind": "embedding", "encoder": encoder}, "evaluate": {"folds": 2}} | sections


def vectors(texts):
    means = [word_vectors()[[WORDS.index(w) for w in text.split()]].mean(axis=0) for text in texts]
    return means / np.linalg.norm(means, axis=1, keepdims=True)


@pytest.mark.parametrize("matrix_mb", [500, 0.001], ids=["one task", "distributed"])
def test_it_is_scikit_learns_svm_on_the_vectors(corpus, out, encoder, matrix_mb):
    data, new = topical(120), topical(40, seed=1)["text"]
    config = alone(encoder, limits={"matrix_mb": matrix_mb}, decision={"calibrate": False})
    model = textclf_spark.train(corpus(**data), out(), config).model()
    reference = LinearSVC(tol=1e-8).fit(vectors(data["text"]), data["label"])
    margins = reference.decision_function(vectors(new)).max(axis=1)
    assert model.predict_table(new)["score"].to_pylist() == pytest.approx(margins, abs=0.01)


def test_it_joins_the_grid_and_each_text_is_encoded_once(corpus, out, encoder, monkeypatch):
    encoded, run = [], Runtime.batches
    monkeypatch.setattr(Runtime, "batches", lambda s, texts: encoded.extend(texts) or run(s, texts))
    texts, labels = topical(60)["text"], topical(60)["label"]
    config = plain(model={"encoder": encoder, "c": [1, 3]})
    result = textclf_spark.run(corpus(text=texts * 2, label=labels * 2), out(), config)
    kinds = sorted(row["candidate"].split()[0] for row in rows(result, "candidates"))
    assert kinds == ["embedding", "embedding", "multinomial"]
    assert sorted(encoded) == sorted(texts)


@pytest.mark.slow
def test_a_blend_predicts_without_the_encoders_folder(corpus, out, encoder):
    data = topical(240) | {"split": ["train", "train", "test"] * 80}
    config = {"input": {"split": "split"}, "model": {"encoder": encoder, "blend": True}}
    result = textclf_spark.run(corpus(**data), out(), config, preset="accurate")
    weights = {row["member"].split()[0]: row["weight"] for row in rows(result, "blend")}
    assert weights["embedding"] > 0
    shutil.rmtree(encoder)
    model = pickle.loads(pickle.dumps(Model.load(result.path)))
    evaluated = sorted(rows(result, "predictions", split="test"), key=lambda row: row["id"])
    answers = model.predict_table(data["text"][2::3]).to_pylist()
    for answer, row in zip(answers, evaluated, strict=True):
        assert answer == pytest.approx({name: row[name] for name in answer})
    why = model.explain("w150 w65 w61 w62")
    assert (why.label, why.base) == ("c2", None)


def test_a_word_contributes_the_lead_that_is_lost_without_it(corpus, out, encoder):
    data = topical(120, shares=(0.5, 0.5))
    model = textclf_spark.train(corpus(**data), out(), alone(encoder)).model()
    why, without = model.explain("w41 w150 w45 w41"), model.explain("w150 w45")
    assert why.label == without.label == "c1"
    (row,) = (row for row in why.terms.to_pylist() if row["term"] == "w41")
    assert row == {
        "term": "w41",
        "count": 2,
        "contribution": pytest.approx(why.lead - without.lead),
    }
    assert len(model.explain("").terms) == 0


def test_text_columns_are_read_as_one(corpus, out, encoder):
    data = topical(60)
    title, body = zip(*(text.split(" ", 1) for text in data["text"]), strict=True)
    source = corpus(title=[*title, None], body=[*body, "w1"], label=[*data["label"], "c0"])
    config = alone(encoder, input={"text": ["title", "body"]})
    model = textclf_spark.train(source, out(), config).model()
    split, whole = {"title": "w1", "body": "w45 w3"}, {"title": None, "body": "w1 w45 w3"}
    assert np.array_equal(*model.predict_proba([split, whole]))


def test_its_answers_can_be_checked_for_drift(corpus, out, encoder):
    trained = textclf_spark.train(corpus(**topical(300)), out(), alone(encoder))
    new, config = corpus(**topical(300, seed=1)), {"predict": {"drift": True}}
    result = textclf_spark.predict(new, trained.path, out(), config)
    assert result.manifest["drift"]["verdict"] == "stable"


@pytest.mark.parametrize(("signal", "winner"), [(0.3, "embedding"), (0, "multinomial")])
def test_a_store_keeps_to_its_winner(corpus, tmp_path, encoder, signal, winner):
    def batch(seed):
        data = topical(120, signal=signal, seed=seed)
        # The encoder has no vector for these words.
        marks = [f" {label}" * (not signal) for label in data["label"]]
        return corpus(text=list(map(str.__add__, data["text"], marks)), label=data["label"])

    config = plain(model={"encoder": encoder}, evaluate={"folds": 2})
    first = textclf_spark.retrain(batch(0), tmp_path / "store", "1", config)
    second = textclf_spark.retrain(batch(1), tmp_path / "store", "2", force=True)
    assert first.manifest["winner"] == second.manifest["winner"]
    assert second.manifest["winner"].startswith(winner)
    assert ("encode" in second.manifest["seconds"]) == (winner == "embedding")


def test_the_kind_needs_an_encoder():
    with pytest.raises(InputError, match=r"needs model\.encoder"):
        textclf_spark.Config(model={"kind": "embedding"})


def test_a_stored_model_keeps_opening():
    assert Model.load(STORED).predict(["w1 w5", "w33 w35", "w61 w65"]) == ["c0", "c1", "c2"]


@pytest.mark.slow
@pytest.mark.parametrize("io", ["arrow", "spark"])
def test_the_engines_agree(spark, corpus, out, encoder, io):
    source = corpus(**topical(1500))
    on_spark = textclf_spark.run(source, out(), alone(encoder), io=io)
    local = textclf_spark.run(source, out(), alone(encoder), engine="local")
    pairs = zip(in_order(on_spark, "predictions"), in_order(local, "predictions"), strict=True)
    assert all(first == pytest.approx(second) for first, second in pairs)
    shutil.rmtree(encoder)
    predicted = textclf_spark.predict(source, on_spark.path, out(), io=io).table("predictions")
    expected = local.model().predict(topical(1500)["text"])
    assert predicted.sort_by("id")["predicted"].to_pylist() == expected
