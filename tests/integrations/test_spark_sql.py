"""A model as a SQL function gives the table that `predict` writes."""

import pandas as pd
import pytest

import textclf_spark
from tests.samples import in_order, plain, tagged, topical
from tests.tiny_encoder import write_encoder


def train(data, out, **sections):
    return textclf_spark.train(pd.DataFrame(data), out(), plain(**sections), engine="local")


def assert_as_predict(spark, out, model, rows, schema, call, config=None):
    frame = spark.createDataFrame(rows, schema)
    frame.createOrReplaceTempView("documents")
    textclf_spark.register_udf(spark, "classify", model, config)
    ours = spark.sql(f"SELECT id, a.* FROM (SELECT id, {call} AS a FROM documents) ORDER BY id")
    table = pd.DataFrame(rows, columns=frame.columns)
    expected = textclf_spark.predict(table, model, out(), config, engine="local")
    assert [row.asDict() for row in ours.collect()] == in_order(expected, "predictions")


def test_it_answers_every_row_as_predict_does(spark, out):
    model = train(topical(), out, decision={"min_probability": 0.7, "costs": {"c0": {"c1": 2}}})
    new = topical(40, seed=1)
    rows = [*zip(new["id"], new["text"], strict=True), ("e", ""), ("f", None), ("g", "猫 w1\\nw2")]
    config = {"input": {"unescape": True}, "predict": {"top": 2, "probabilities": True}}
    config["decision"] = {"min_probability": 0.9}
    assert_as_predict(
        spark, out, model.path, rows, "id string, text string", "classify(text)", config
    )


def test_several_columns_and_several_labels(spark, out):
    data = tagged(120)
    data |= {"words": [text.split() for text in data["text"]], "shop": [1, 2, None] * 40}
    sections = {"input": {"text": ["text", "words"]}, "features": {"categorical": "shop"}}
    rows = list(zip(data["id"], data["text"], data["words"], data["shop"], strict=True))
    schema, call = (
        "id string, text string, words array<string>, shop int",
        "classify(text, words, shop)",
    )
    assert_as_predict(spark, out, train(data, out, **sections).path, rows, schema, call)
    with pytest.raises(Exception, match=r"reads 3 column\(s\), .* and was given 1"):
        spark.sql("SELECT classify(text) FROM documents").collect()


def test_a_model_of_email_takes_the_raw_message(spark, out):
    data = topical(100)
    data["raw"] = [f"From: a@b.example\nSubject: {text[:9]}\n\n{text}" for text in data.pop("text")]
    model = train(data, out, input={"email": "raw"})
    rows = [*zip(data["id"], map(str.encode, data["raw"]), strict=True), ("e", None)]
    assert_as_predict(spark, out, model.path, rows, "id string, raw binary", "classify(raw)")


def test_a_blend_with_an_encoder(spark, out, tmp_path):
    data = topical(120)
    model = train(data, out, model={"encoder": write_encoder(tmp_path / "encoder"), "blend": True})
    frame = spark.createDataFrame([(text,) for text in data["text"]], "text string")
    classify = textclf_spark.register_udf(spark, "classify", model.path)
    answers = frame.select(classify("text").predicted).collect()
    assert [label for (label,) in answers] == model.model().predict(data["text"])


def test_the_model_is_a_file_that_is_sent_once(spark, out):
    model, context = train(topical(seed=7), out).model(), spark.sparkContext
    before = len(context.listFiles)
    first, second = (textclf_spark.register_udf(spark, name, model) for name in ("one", "two"))
    assert len(context.listFiles) == before + 1
    frame = spark.createDataFrame([("w1 w2", "w65 w66")], "a string, b string")
    (row,) = frame.select(first("a").predicted, second("b").predicted).collect()
    assert list(row) == model.predict(["w1 w2", "w65 w66"]) == ["c0", "c2"]
