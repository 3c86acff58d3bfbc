"""Which rows `clean` removes, and why."""

import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import textclf_spark
from tests.samples import plain, rows, tagged, topical
from textclf_spark import InputError, cli


def text(name, last="end"):
    """Return a text of 60 words that shares none but the last with one of another name."""
    return " ".join([*(f"{name}{number}" for number in range(59)), last])


def kept(result, column="id"):
    return pq.read_table(Path(result.path, "kept"))[column].to_pylist()


def removals(result):
    return {row["id"]: (row["reason"], row["duplicate_of"]) for row in rows(result, "removed")}


def test_one_of_each_group_stays_and_the_test_split_comes_first(corpus, out):
    documents = {
        "first": (text("a"), "x", "train"),
        "spaced": (text("a").replace(" ", "  "), "x", "train"),
        "edited": (text("a", "other"), "x", "train"),
        "leaked": (text("b"), "x", "train"),
        "nearly leaked": (text("b", "other"), "x", "validation"),
        "test": (text("b"), None, "test"),
        "test again": (text("b"), None, "test"),
        "outvoted": (text("c"), "x", "train"),
        "majority": (text("c"), "y", "train"),
        "seconder": (text("c"), "y", "train"),
        "no label": (text("d"), None, "train"),
        "no text": (None, "x", "train"),
    }
    texts, labels, splits = zip(*documents.values(), strict=True)
    source = corpus(id=list(documents), text=texts, label=labels, split=splits)
    result = textclf_spark.clean(source, out(), {"input": {"split": "split"}})
    assert kept(result) == ["first", "test", "majority", "no label"]
    assert removals(result) == {
        "spaced": ("copy", "first"),
        "edited": ("near_copy", "first"),
        "leaked": ("in_test", "test"),
        "nearly leaked": ("in_test", "test"),
        "test again": ("copy", "test"),
        "outvoted": ("copy", "majority"),
        "seconder": ("copy", "majority"),
        "no text": ("no_text", None),
    }
    (edited,) = rows(result, "removed", id="edited")
    assert (edited["file"], edited["row"], edited["label"]) == (source.name, 3, "x")
    assert edited["kept_text"] == text("a")
    counts = {"copy": 4, "in_test": 2, "near_copy": 1, "no_text": 1}
    assert result.manifest["clean"]["removed"] == counts
    assert "Removed 8 of 12 rows" in Path(result.path, "report.html").read_text()


def test_a_corpus_needs_neither_labels_nor_ids(tmp_path, capsys):
    given = [("a", "train"), ("b", "train"), ("a", "test"), ("b", "train")]
    lines = [json.dumps({"text": text(name), "part": split}) + "\n" for name, split in given]
    (source := tmp_path / "a.jsonl").write_text("".join(lines))
    cli.main(["clean", str(source), "--out", f"{tmp_path}/out", "--set", "input.split=part"])
    assert (tmp_path / "out/kept/a.jsonl").read_text() == lines[1] + lines[2]
    assert "Removed 2 of 4 rows (50.0%)." in capsys.readouterr().out


@pytest.mark.parametrize("data", [topical(), tagged()], ids=["single-label", "multi-label"])
def test_a_clean_corpus_comes_back_unchanged(corpus, out, data):
    result = textclf_spark.clean(source := corpus(**data), out())
    assert pq.read_table(Path(result.path, "kept")) == pq.read_table(source)
    assert (len(result.table("removed")), result.manifest["warnings"]) == (0, [])


def test_labels_that_were_asked_for_must_be_there(corpus, out):
    source = corpus(text=["a", "b"])
    with pytest.raises(InputError, match='no column "topic"'):
        textclf_spark.clean(source, out(), {"input": {"label": "topic"}})
    with pytest.raises(InputError, match='no column "label"'):
        textclf_spark.clean(source, out(), label_errors=True)


@pytest.mark.slow
def test_flipped_labels_are_removed_from_training_only(corpus, out):
    data = topical(800, shares=(0.5, 0.5), signal=0.9)
    flipped = np.arange(800) % 20 == 7
    data["label"] = [f"c{int(c[1]) ^ flip}" for c, flip in zip(data["label"], flipped, strict=True)]
    data["split"] = ["train"] * 600 + ["test"] * 200
    data["id"] = ["the same"] * 800
    config = plain(input={"split": "split"})
    result = textclf_spark.clean(corpus(**data), out(), config, label_errors=True)
    errors = rows(result, "removed", reason="label_error")
    found, planted = {row["row"] - 1 for row in errors}, set(np.flatnonzero(flipped[:600]))
    assert len(found & planted) >= 0.8 * max(len(found), len(planted))
    assert all(row["split"] == "train" and row["suggested_label"] != row["label"] for row in errors)
    assert kept(result, "text") == [t for n, t in enumerate(data["text"]) if n not in found]
    assert result.tables == ["removed"]


@pytest.mark.slow
def test_an_audit_finds_no_copies_in_a_real_corpus_once_it_is_clean(corpora, out):
    config = {"input": {"split": "split"}, "audit": {"leaks": False, "term_strength": False}}
    before = textclf_spark.audit(corpora / "banking77.parquet", out(), config).manifest["findings"]
    result = textclf_spark.clean(corpora / "banking77.parquet", out(), config)
    after = textclf_spark.audit(Path(result.path, "kept"), out(), config).manifest["findings"]
    assert min(before["copies"], before["test_copies"], before["near_groups"]) > 0
    assert (after["copies"], after["test_copies"], after["near_groups"]) == (0, 0, 0)


def test_removing_a_near_copy_that_has_another_label_draws_a_warning(corpus, out):
    texts = [text("a"), text("a", "other"), text("a", "third"), text("b"), text("b")]
    result = textclf_spark.clean(corpus(text=texts, label=["x", "y", "x", "x", "y"]), out())
    (warning,) = result.manifest["warnings"]
    assert "The label of 1 removed row differs" in warning
    (row,) = rows(result, "removed", label="y", reason="near_copy")
    assert row["kept_label"] == "x"


def test_output_settings_draw_a_warning_since_the_format_is_the_inputs(corpus, out):
    result = textclf_spark.clean(corpus(text=["a"]), out(), {"output": {"compression": "gzip"}})
    assert "[output] is for predict" in result.manifest["warnings"][0]
