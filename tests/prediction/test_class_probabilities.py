import numpy as np
import pytest

import textclf_spark
from tests.samples import tagged, topical
from textclf_spark import InputError, Model

NEW = topical(40, seed=1)
BOTH = {"predict": {"top": 2, "probabilities": True}}


def assert_columns_agree(rows, p):
    for row, expected in zip(rows, p, strict=True):
        assert [row[f"probability_c{c}"] for c in range(3)] == pytest.approx(expected)
        ranked = sorted(zip(-expected, ["c0", "c1", "c2"], strict=True))[:2]
        assert row["top_labels"] == [label for _, label in ranked]
        assert row["top_probabilities"] == pytest.approx([-p for p, _ in ranked])


def test_the_textbook_posterior_is_listed(train, corpus, out):
    """Manning, Raghavan and Schütze (2008), example 13.1."""
    texts = ["Chinese Beijing Chinese", "Chinese Chinese Shanghai", "Chinese Macao"]
    path = train({"text": [*texts, "Tokyo Japan Chinese"], "label": ["yes"] * 3 + ["no"]})
    source = corpus(text=["Chinese Chinese Chinese Tokyo Japan"])
    result = textclf_spark.predict(source, path, out(), {"predict": {"top": 9}})
    yes, no = 3 / 4 * (3 / 7) ** 3 / 14**2, 1 / 4 * (2 / 9) ** 5
    (row,) = result.table("predictions").to_pylist()
    assert row["top_labels"] == ["yes", "no"]
    assert row["top_probabilities"] == pytest.approx([yes / (yes + no), no / (yes + no)])
    assert "not calibrated" in result.manifest["warnings"][0]


def test_rejected_rows_have_their_likeliest_classes(train, corpus, out):
    path = train(topical(), decision={"min_probability": 0.8})
    rows = textclf_spark.predict(corpus(**NEW), path, out(), BOTH).table("predictions").to_pylist()
    assert {row["predicted"] is None for row in rows} == {True, False}
    assert_columns_agree(rows, Model.load(path).predict_proba(NEW["text"]))
    assert all(row["top_probabilities"][0] == row["probability"] for row in rows)


def test_each_label_of_a_multilabel_model_has_its_own_probability(tagger):
    model, texts = Model.load(tagger), tagged(20)["text"]
    rows = model.predict_table(texts, top=2, probabilities=True).to_pylist()
    assert_columns_agree(rows, model.predict_proba(texts))
    assert max(sum(row["top_probabilities"]) for row in rows) > 1.5


def test_a_malformed_record_has_nulls_and_a_kept_column_gives_way(model, tmp_path, out):
    (source := tmp_path / "a.jsonl").write_text('{"text": "w1", "probability_c0": 7}\n{oops\n')
    config = BOTH | {"input": {"on_error": "skip", "keep": "probability_c0"}}
    good, bad = textclf_spark.predict(source, model, out(), config).table("predictions").to_pylist()
    assert good["input_probability_c0"] == "7"
    assert set(bad.values()) == {None}


def test_labels_that_differ_in_case_get_columns_that_spark_can_tell_apart(train):
    path = train({"text": ["x", "y"], "label": ["A", "a"]}, input={"exact_labels": True})
    table = Model.load(path).predict_table(["y"], probabilities=True)
    assert table.column_names[-2:] == ["probability_A", "probability_a_"]
    assert table["probability_a_"][0].as_py() == pytest.approx(2 / 3)


def test_no_documents_give_an_empty_table_and_a_bad_count_is_refused(model):
    table = Model.load(model).predict_table([], top=np.int64(2), probabilities=True)
    assert (len(table), table.num_columns) == (0, 9)
    with pytest.raises(InputError, match="whole number"):
        Model.load(model).predict_table(["a"], top=-1)


def test_a_lazy_dataframe_has_the_columns(spark, model):
    frame = spark.createDataFrame(list(zip(NEW["id"], NEW["text"], strict=True)), ["id", "text"])
    rows = sorted(textclf_spark.predict(frame, model, config=BOTH).collect())
    assert_columns_agree(rows, Model.load(model).predict_proba(NEW["text"]))
