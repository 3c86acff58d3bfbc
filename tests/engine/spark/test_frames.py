from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from textclf_spark.config.input import Input, Limits
from textclf_spark.engine.spark.engine import SparkEngine
from textclf_spark.engine.spark.frames import spark_schema
from textclf_spark.errors import InputError
from textclf_spark.formats.input_source import locate
from textclf_spark.storage.location import Location


@pytest.fixture
def opened(spark, tmp_path_factory):
    engine = SparkEngine(spark, Location.of(tmp_path_factory.mktemp("scratch")))

    def opened(source, *, labelled=True, **settings):
        return engine.read_input(locate(source, Input(**settings), Limits(), labelled=labelled))

    return opened


def collect(source, ddl):
    """The clean columns in `ddl`, then the passed-through ones, by way of a real DataFrame."""
    engine = source.docs.engine
    fields = list(engine._spark.createDataFrame([], ddl).toArrow().schema)
    names = [field.name for field in fields]
    names += [f"keep_{i}" for i in range(len(source.passthrough_schema))]
    rows = source.docs.map_partitions(lambda tables: (table.select(names) for table in tables))
    frame = engine.to_dataframe(rows, pa.schema([*fields, *source.passthrough_schema]))
    return [tuple(row) for row in frame.collect()]


def test_a_dataframe_is_matched_loosely_and_cleaned(spark, opened):
    noon = datetime(2024, 1, 1, 12, tzinfo=timezone.utc)
    frame = spark.createDataFrame(
        [(7, "good", 1.0, noon, [1, 2]), (8, None, 0.0, noon, None), (9, "x", None, noon, [])],
        "ID long, `review.text` string, ` Label` double, at timestamp, `a``b` array<int>",
    )
    source = opened(frame, text="review.text", time="at", keep=["a`b"])
    assert spark_schema(source.passthrough_schema).simpleString() == "struct<a`b:array<int>>"
    assert not source.multilabel
    assert collect(source, "id string, skip string, label string, time double, text_0 string") == [
        ("7", None, "1", 1_704_110_400.0, "good", [1, 2]),
        ("8", "no_text", "0", 1_704_110_400.0, None, None),
        ("9", "no_label", None, 1_704_110_400.0, "x", []),
    ]


def test_a_table_with_lists_of_labels_is_multilabel(spark, opened):
    rows = [("a", ["x ", "x", "y"]), ("b", [])]
    spark.createDataFrame(rows, "text string, label array<string>").createOrReplaceTempView("tags")
    source = opened("table:tags")
    assert source.multilabel
    assert collect(source, "label array<string>") == [(["x", "y"],), ([],)]


def test_missing_tables_and_columns_are_refused_without_a_job(spark, opened):
    with pytest.raises(InputError, match=r'no column "label".* or "text".*are: "id"'):
        opened(spark.range(1))
    with pytest.raises(InputError, match="Cannot open the table not a name"):
        opened("not a name", format="table")


def test_kept_parquet_columns_come_back_with_spark_types(spark, opened, tmp_path):
    columns = {
        "small": pa.array([200], pa.uint8()),
        "huge": pa.array([2**64 - 1], pa.uint64()),
        "at": pa.array([1_000_000_001], pa.timestamp("ns")),
        "day": [date(2024, 2, 29)],
        "kind": pa.array(["a"]).dictionary_encode(),
        "tags": pa.array([["p"]], pa.large_list(pa.large_string())),
        "nothing": pa.nulls(1),
        "clock": pa.array([3_600_000_000], pa.time64("us")),
    }
    pq.write_table(pa.table({"text": ["hi"], **columns}), tmp_path / "a [1].parquet")
    source = opened(tmp_path, labelled=False, keep=list(columns))
    assert source.passthrough_schema.names == list(columns)
    at, day = datetime(1970, 1, 1, 0, 0, 1), date(2024, 2, 29)
    assert collect(source, "text_0 string") == [
        ("hi", 200, Decimal(2**64 - 1), at, day, "a", ["p"], None, "01:00:00")
    ]


def test_a_fault_deep_in_a_file_comes_back_from_the_executor(opened, tmp_path):
    (tmp_path / "a.csv").write_text("text,label\n" + "fine,a\n" * 2000 + "one,too,many\n")
    with pytest.raises(InputError, match=r"a\.csv, line 2002, has 3 fields"):
        opened(tmp_path / "a.csv").docs.checkpoint()


def test_a_dataframes_raw_messages_are_parsed(spark, opened):
    raw = bytearray(b"From: jo@a.org\nContent-Type: text/plain; charset=latin-1\n\ncaf\xe9")
    frame = spark.createDataFrame([(raw, "ham")], "message binary, label string")
    source = opened(frame, email="message", keep="sender")
    assert collect(source, "text_0 string, text_1 string, damaged boolean") == [
        (None, "café", False, "jo@a.org")
    ]


def test_spark_3_hands_over_few_rows_at_a_time_and_keeps_its_settings(spark, opened, monkeypatch):
    monkeypatch.setattr(spark, "version", "3.5.0")
    frame = spark.range(0, 200, 1, 1).selectExpr("string(id) as text")
    before, docs = spark.sql("SET").collect(), opened(frame, labelled=False).docs
    assert docs.partitions.run(lambda batches: max(map(len, batches))) == [64]
    assert docs.checkpoint().num_rows == 200
    assert spark.sql("SET").collect() == before
