from collections import Counter

import numpy as np
import pytest

import textclf_spark
from tests.samples import rows, topical
from textclf_spark import InputError

NOTICE = "This is one of the messages that we send: if you have had it in error, tell us"


@pytest.fixture
def audit(corpus, out):
    def call(columns, input=(), **config):
        config["input"] = {"labelled": False, **dict(input)}
        return textclf_spark.audit(corpus(**columns), out(), config)

    return call


def with_boilerplate(size=600):
    """Texts with a notice inside, a short signature, and phrases that are only common."""
    texts = []
    for number, text in enumerate(topical(size, signal=0)["text"]):
        first, rest = text.split(" ", 1)
        middle = [NOTICE, "one of the", "of one the", "if you have", "you if have", "have"][
            number % 6
        ]
        texts.append(f"{first} {middle} {rest}" + "\n-- Sent from Acme" * (number % 10 == 0))
    return texts


def test_frequencies_and_lengths_are_exact_and_no_label_is_needed(audit):
    texts = ["Tea, tea and jam", "jam", "", None, "jam"]
    result = audit({"text": texts}, features={"max_n": 1, "min_df": 1})
    terms = {row["term"]: (row["df"], row["tf"]) for row in rows(result, "terms")}
    assert terms == {"tea": (1, 2), "and": (1, 1), "jam": (3, 3)}
    lengths = {(row["unit"], row["length"]): row["documents"] for row in rows(result, "lengths")}
    expected = [("words", n) for n in (4, 1, 0, 1)] + [("characters", n) for n in (16, 3, 0, 3)]
    assert lengths == Counter(expected)
    assert [(r["kind"], r["label"]) for r in rows(result, "duplicates")] == [("exact", None)] * 2
    assert sorted(result.tables) == ["boilerplate", "duplicates", "lengths", "terms"]
    assert (result.manifest["documents"], result.manifest["skipped"]) == (4, {"no_text": 1})
    assert "classes" not in result.manifest


def test_boilerplate_is_found_in_a_sample_and_counted_in_full(audit):
    result = audit({"text": with_boilerplate()}, select={"sample": 300})
    assert rows(result, "boilerplate") == [
        {"text": NOTICE, "words": 18, "documents": 100},
        {"text": "Sent from Acme", "words": 3, "documents": 60},
    ]
    assert result.manifest["findings"]["boilerplate"] == 2


def test_copies_are_not_boilerplate_and_a_passage_stays_within_a_column(audit):
    data = topical(200, signal=0)
    title = [f"{text} alpha beta" for text in data["text"]]
    body = [f"gamma {text}" for text in data["text"]]
    title[:50], body[:50] = [NOTICE] * 50, [NOTICE] * 50
    result = audit({"title": title, "body": body}, input={"text": ["title", "body"]})
    assert rows(result, "boilerplate") == []
    assert result.manifest["findings"]["copies"] == 49


def test_an_idiom_is_not_boilerplate_and_a_part_of_a_passage_is_not_listed_again(audit):
    middles = [NOTICE] * 6 + [NOTICE.partition(":")[0], "in spite of"]
    texts = topical(400, signal=0)["text"]
    texts = [text.replace(" ", f" {middles[n % 8]} ", 1) for n, text in enumerate(texts)]
    assert rows(audit({"text": texts}), "boilerplate") == [
        {"text": NOTICE, "words": 18, "documents": 300}
    ]


def test_a_label_column_is_ignored_but_a_split_is_read(audit):
    columns = {"text": ["a b", "a b", "c"], "label": ["x", "y", None]}
    result = audit(columns | {"part": ["train", "test", "train"]}, input={"split": "part"})
    assert set(result.table("duplicates")["kind"].to_pylist()) == {"across_splits"}
    assert result.manifest["documents"] == 3


def test_without_examples_no_passage_is_quoted(audit):
    result = audit({"text": with_boilerplate()}, audit={"examples": False})
    assert result.table("boilerplate")["text"].to_pylist() == [None, None]


@pytest.mark.parametrize("texts", [[""], ["?", "!"], ["one"]])
def test_texts_with_next_to_no_words(audit, texts):
    result = audit({"text": texts})
    assert result.manifest["warnings"] == []
    assert np.sum(result.table("lengths")["documents"].to_numpy()) == 2 * len(texts)
    assert f"{len(texts)} document" in str(result)


@pytest.mark.parametrize("command", ["run", "evaluate", "train", "retrain"])
def test_commands_that_learn_refuse_it(corpus, out, command):
    arguments = {"batch": "first"} if command == "retrain" else {}
    with pytest.raises(InputError, match=f"{command} learns from labels"):
        getattr(textclf_spark, command)(
            corpus(**topical(20)), out(), config={"input": {"labelled": False}}, **arguments
        )


def test_two_corpora_are_compared_by_their_folders(tmp_path, out):
    for name, word in {"old": "fax", "new": "chat"}.items():
        (tmp_path / name).mkdir()
        lines = [f"{text} {word}" for text in topical(40, signal=0, seed=len(word))["text"]]
        (tmp_path / name / "part.csv").write_text("\n".join(["text", *lines]))
    config = {"input": {"label_from": "folder"}}
    result = textclf_spark.audit([tmp_path / "old", tmp_path / "new"], out(), config)
    best = {name: rows(result, "top_terms", label=name)[0]["term"] for name in ("old", "new")}
    assert best == {"old": "fax", "new": "chat"}
    with pytest.raises(InputError, match="Set only one"):
        textclf_spark.Config(input={"label_from": "folder", "labelled": False})


def test_an_audit_that_finds_no_label_column_names_the_setting(corpus, out):
    with pytest.raises(InputError, match=r"set input\.labelled = false"):
        textclf_spark.audit(corpus(text=["a", "b"]), out())
