import json

import numpy as np
import pyarrow as pa
import pytest
from scipy import optimize, sparse

import textclf_spark
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.topics import TopicModel
from textclf_spark.selection.selected import SelectedTerms

THEMES = {
    "space": ["orbit", "rocket", "moon", "launch", "nasa", "star"],
    "food": ["bread", "cheese", "soup", "salt", "oven", "apple"],
    "sport": ["goal", "team", "match", "coach", "ball", "score"],
}
ONE_CANDIDATE = {"select": {"k": "all"}, "model": {"kind": "multinomial", "alpha": 1}}
TOPICS = {"words": False, "topics": 3, "min_df": 1}


def documents(count=60):
    random = np.random.default_rng(0)
    labels = [list(THEMES)[number % 3] for number in range(count)]
    texts = [" ".join([*random.choice(THEMES[t], 5), "the", f"n{i}"]) for i, t in enumerate(labels)]
    return {"text": texts, "label": labels}


def test_planted_themes_are_found_without_common_or_rare_words():
    model = TopicModel.fit(Analyser().batch([pa.array(documents()["text"])]), 3)
    actual = [sorted(np.array(model.words)[row > 0.01]) for row in model.matrix.toarray()]
    assert sorted(actual) == sorted(map(sorted, THEMES.values()))


def test_strengths_equal_scipys_non_negative_least_squares():
    model = TopicModel.fit(Analyser().batch([pa.array(documents()["text"])]), 6)
    x = np.random.default_rng(1).integers(0, 2, (8, len(model.words))).astype(float)
    expected = [optimize.nnls(model.matrix.toarray().T, row * model.idf)[0] for row in x]
    words = pa.array(model.words[::-1], pa.large_string())
    actual = model.strengths(words, sparse.csr_array(x[:, ::-1]))
    assert actual == pytest.approx(np.array(expected), abs=1e-4)


@pytest.fixture
def samples(monkeypatch):
    """The texts that each topic model is fitted on, in turn."""
    seen, fit = [], TopicModel.fit

    def recording(batch, topics):
        seen.append(set(batch.columns[0].to_pylist()))
        return fit(batch, topics)

    monkeypatch.setattr(TopicModel, "fit", recording)
    return seen


def test_each_model_sees_its_own_training_documents_only(corpus, out, samples):
    docs = documents()
    folds, splits = [n // 3 % 2 for n in range(60)], ["train"] * 48 + ["test"] * 12
    config = {"input": {"fold": "fold", "split": "split"}, "features": TOPICS, **ONE_CANDIDATE}
    textclf_spark.evaluate(corpus(**docs, fold=folds, split=splits), out(), config)
    training = list(zip(docs["text"][:48], folds, strict=False))
    assert samples == [{t for t, fold in training if fold != held} for held in (0, 1, None)]


def test_the_sample_is_bounded_and_ignores_the_order_of_rows(corpus, out, samples):
    config = {"features": TOPICS | {"topic_sample": 20}, "evaluate": {"folds": 2}, **ONE_CANDIDATE}
    for step in (1, -1):
        source = corpus(**{name: values[::step] for name, values in documents().items()})
        textclf_spark.evaluate(source, out(), config)
    assert [len(sample) for sample in samples] == [20] * 6
    assert samples[:3] == samples[3:]


@pytest.mark.parametrize("repeats", [1, 2])
def test_each_fold_and_the_saved_model_use_their_own_topics_only(corpus, out, monkeypatch, repeats):
    used, columns = {}, SelectedTerms.columns

    def recording(self, fold, selection):
        actual = columns(self, fold, selection)
        used[fold] = {term.split("：")[0] for term in self.counts.terms.take(actual[0]).to_pylist()}
        return actual

    monkeypatch.setattr(SelectedTerms, "columns", recording)
    config = {"features": TOPICS, "evaluate": {"folds": 3, "repeats": repeats}, **ONE_CANDIDATE}
    result = textclf_spark.run(corpus(**documents()), folder := out(), config)
    assert len(used) == 3 * repeats + 1
    for fold, prefixes in used.items():
        suffix = "＠" + "+".join(map(str, fold.train)) if fold.split == "cv" else ""
        assert prefixes == {f"topic{suffix}"}
    for table in set(result.tables) - {"predictions"}:
        assert "topic＠" not in str(result.table(table).to_pylist()), table
    assert result.table("terms")["df"].to_pylist() == [20] * 3
    assert result.table("candidates")["mean"].to_pylist() == [1]
    saved = json.loads((folder / "model" / "model.json").read_text(encoding="utf-8"))
    assert len(saved["analyser"]["families"]["topics"]["models"]) == 1
    assert result.model().predict(["moon star", "soup", "ball"]) == list(THEMES)


def test_documents_that_share_no_words_get_a_warning(corpus, out):
    source = corpus(text=["a", "b"], label=["x", "y"])
    result = textclf_spark.audit(source, out(), {"features": {"topics": 3, "min_df": 1}})
    assert "too few words for 3 topics" in " ".join(result.manifest["warnings"])
