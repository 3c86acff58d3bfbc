import numpy as np
import pyarrow as pa
import pytest

import textclf_spark
from benchmarks.label_errors import measure
from tests.samples import plain, rows, topical
from textclf_spark.auditing.mistakes import confident_learning, label_errors, passes
from textclf_spark.core.tables import sum_by_key

ONLY_SUSPECTS = {"leaks": False, "duplicates": False, "term_strength": False}


def with_flips(size, share=0.05, signal=0.6):
    """Return a corpus of three classes, and the ids of the documents whose label was changed."""
    data = topical(size, signal=signal)
    flipped = np.random.default_rng(1).choice(size, round(share * size), replace=False)
    for row in flipped:
        data["label"][row] = f"c{(int(data['label'][row][1]) + 1 + row % 2) % 3}"
    return data, {data["id"][row] for row in flipped}


@pytest.fixture
def run(corpus, out):
    return lambda data, **sections: textclf_spark.run(
        corpus(**data), out(), plain(audit=ONLY_SUSPECTS, **sections)
    )


def test_the_estimate_scales_the_confident_error_rate_to_each_class():
    """Class 0's threshold is 0.8: 1 of its 5 confident documents is wrong, and it has 15 in all."""
    right = confident_learning.count_right_answers(np.zeros(8, int), np.repeat([0.6, 0.8], 4))
    classes = confident_learning.RightAnswers.of(right, 2)
    # Class 1 was never right, so its mistakes show nothing.
    mistakes = pa.table({"chosen": [0] * 7 + [1] * 5, "confidence": [0.85] + [0.75] * 6 + [1] * 5})
    assert classes.estimate_label_errors(sum_by_key(classes.count_mistakes(mistakes))) == 3


@pytest.mark.slow
def test_about_as_many_are_flagged_as_were_flipped(run):
    data, flipped = with_flips(2000)
    result = run(data)
    suspects = {row["id"] for row in rows(result, "suspects")}
    mistakes = {r["id"] for r in rows(result, "predictions") if r["predicted"] != r["label"]}
    assert suspects < mistakes
    assert len(suspects) == result.manifest["findings"]["suspects"]
    assert 80 <= len(suspects) <= 130
    assert len(suspects & flipped) >= 80


def test_hard_documents_with_right_labels_are_mostly_not_flagged(run):
    result = run(topical(2000, signal=0.35))
    mistakes = sum(row["predicted"] != row["label"] for row in rows(result, "predictions"))
    assert len(result.table("suspects")) < mistakes / 3


def test_ranks_do_not_depend_on_how_the_sort_is_divided(run, monkeypatch):
    data, _ = with_flips(1000, share=0.1)
    whole = rows(run(data), "suspects")
    monkeypatch.setattr(label_errors, "_ROWS_PER_TASK", 7)
    monkeypatch.setattr(passes, "MAX_QUOTED", 10)
    divided = rows(run(data), "suspects")
    assert [row["rank"] for row in whole] == list(range(1, len(whole) + 1))
    assert whole == sorted(whole, key=lambda row: row["label_probability"])
    assert divided == whole[:10] + [row | {"text": None} for row in whole[10:]]


def test_suspects_agree_with_the_predictions_and_include_the_test_split(run):
    result = run(with_flips(1000)[0], evaluate={"holdout": 0.3})
    predictions = {row["id"]: row for row in rows(result, "predictions")}
    suspects = rows(result, "suspects")
    assert {row["split"] for row in suspects} == {"cv", "test"}
    for row in suspects:
        for name in ("label", "predicted", "probability", "score", "split"):
            assert row[name] == predictions[row["id"]][name]
        assert row["label_probability"] <= 1 - row["probability"] + 1e-12


def test_a_class_too_small_to_learn_is_not_flagged(run):
    data, _ = with_flips(1000)
    data["label"][0] = data["label"][1] = "rare"
    assert "rare" not in run(data).table("suspects")["label"].to_pylist()


def test_no_mistake_gives_an_empty_table(run):
    result = run({"text": [f"w{i % 2} x{i}" for i in range(40)], "label": ["a", "b"] * 20})
    assert len(result.table("suspects")) == result.manifest["findings"]["suspects"] == 0


@pytest.mark.slow
def test_there_is_no_cap(run):
    data, flipped = with_flips(15_000, share=0.1)
    assert len(flipped & set(run(data).table("suspects")["id"].to_pylist())) > 1200


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ag_news_test", "banking77", "sms_spam"])
def test_flipped_labels_are_found_at_least_as_well_as_by_cleanlab(corpora, name):
    _, _, ours, _, default, _, _ = measure(corpora / f"{name}.parquet", 0.05, seed=0)
    assert ours >= default
