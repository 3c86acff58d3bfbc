"""Soft hyphens and word joiners are invisible, so a word with one is the same word."""

import shutil
from pathlib import Path

import pytest

import textclf_spark
from tests.samples import plain
from textclf_spark import Model

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


@pytest.mark.parametrize("joiner", ["\u00ad", "\u2060", "\ufeff"])
@pytest.mark.parametrize(
    "features", [{}, {"tokenizer": "whitespace"}, {"token_pattern": r"\w+"}, {"char_n": 3}]
)
def test_a_joiner_changes_no_term(terms, joiner, features):
    texts = ["plain", f"Donau{joiner}dampf{joiner}schiff ⁴ fährt{joiner}", None, joiner, "é"]
    clean = [text and text.replace(joiner, "") for text in texts]
    assert terms(texts, **features) == terms(clean, **features)


def test_new_models_and_their_rules_join_the_word(corpus, out, tmp_path):
    (rules := tmp_path / "rules.toml").write_text('[[rule]]\nlabel = "a"\nwords = "refund"')
    source = corpus(text=["ap ple re fund", "ap\u00adple"], label=["b", "a"])
    model = textclf_spark.train(source, out(), plain()).model()
    assert model.predict(["apple", "app\u2060le", "ap ple"]) == ["a", "a", "b"]
    ruled = textclf_spark.train(source, out(), plain(model={"overrides": str(rules)})).model()
    assert ruled.predict(["re\u00adfund", "re fund"]) == ["a", "b"]


def test_a_model_of_analyser_1_still_splits_there():
    model = Model.load(FORMAT_1 / "multinomial")
    first, second = [t for t in model._predictor.terms.to_pylist() if t.isalnum()][:2]
    split, spaced = model.predict_table([f"{first}\u00ad{second}", f"{first} {second}"]).to_pylist()
    assert split == spaced
    assert split["known_terms"] >= 2


def test_a_store_of_analyser_1_keeps_it_until_its_features_change(corpus, tmp_path):
    store = shutil.copytree(FORMAT_1 / "store", tmp_path / "store")
    labels = list(Model.load(store).classes_) * 10

    def version_after(name, config=None):
        batch = corpus(
            text=[f"{name} {label} w{i}" for i, label in enumerate(labels)], label=labels
        )
        outcome = textclf_spark.retrain(batch, store, name, config, force=True)
        return outcome.model()._predictor.analyser.version

    assert version_after("same") == 1
    assert version_after("changed", {"features": {"keep_case": True}}) == 2
