"""What only a real Spark can break: schemas, partitions and the order of rows."""

import pandas as pd
import pytest
from chispa import assert_df_equality

import textclf_spark
from tests.samples import in_order, plain, rows, topical


@pytest.mark.slow
def test_tables_do_not_depend_on_partitions_or_row_order(spark, out):
    data = pd.DataFrame(topical(400)).assign(split=["train"] * 300 + ["test"] * 100)
    config = {"input": {"split": "split"}, "select": {"k": [40, "all"]}}
    one = textclf_spark.run(spark.createDataFrame(data).coalesce(1), out(), config)
    seven = textclf_spark.run(spark.createDataFrame(data[::-1]).repartition(7), out(), config)
    assert one.tables == seven.tables
    for name in one.tables:
        assert in_order(one, name) == in_order(seven, name), name
    assert sorted(row["id"] for row in rows(seven, "predictions")) == list(data["id"])


def test_counts_merge_across_partitions(spark, out):
    data = [("Tea tea jam", "food"), ("tea", "food"), (None, "food"), ("tea cup", "ware")]
    frame = spark.createDataFrame(data, "text string, label string").repartition(3)
    result = textclf_spark.audit(frame, out(), plain())
    actual = spark.read.parquet(f"{result.path}/term_classes")
    expected = spark.createDataFrame(
        [
            ("tea", "food", 2, 0, 1, 0, 3),
            ("tea", "ware", 1, 0, 2, 0, 1),
            ("jam", "food", 1, 1, 0, 1, 1),
            ("cup", "ware", 1, 0, 0, 2, 1),
        ],
        "term string, label string, a long, b long, c long, d long, tf long",
    )
    assert_df_equality(actual.select(expected.columns), expected, ignore_row_order=True)
    assert result.manifest["skipped"] == {"no_text": 1}


def test_spark_and_the_model_give_the_same_answers(spark, corpus, out):
    learned = textclf_spark.train(corpus(**topical()), out(), plain())
    texts = [*topical(50, seed=1)["text"], None, "", "zzz"]
    frame = spark.createDataFrame(list(enumerate(texts)), "n int, text string").repartition(3)
    result = textclf_spark.predict(frame, learned.path, out(), {"input": {"keep": "n"}})
    actual = result.table("predictions").sort_by("n").drop_columns(["id", "n"])
    assert actual.to_pylist() == learned.model().predict_table(texts).to_pylist()


def test_bad_input_on_an_executor_is_one_plain_message(spark, out):
    frame = spark.createDataFrame([("a", "x", "later")], "text string, label string, part string")
    folder = out()
    with pytest.raises(textclf_spark.InputError, match=r'^The DataFrame.*"later" for input\.split'):
        textclf_spark.run(frame, folder, {"input": {"split": "part"}})
    assert not folder.exists()
