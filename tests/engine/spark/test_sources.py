from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql.types import StructType

from textclf_spark.config.input import Input, Limits
from textclf_spark.engine.spark.sources import bounded_batches, open_source
from textclf_spark.errors import InputError, raised_on_executor
from textclf_spark.formats.located import locate


def opened(spark, source, *, labelled=True, **settings):
    return open_source(spark, locate(source, Input(**settings), Limits(), labelled=labelled))


def collect(source, ddl):
    """The clean columns in `ddl`, then the kept ones, through the caller's own mapInArrow."""
    schema = StructType()
    read = source.read
    fields = source.frame.sparkSession.createDataFrame([], ddl).schema.fields
    names = [field.name for field in fields] + [f"keep_{i}" for i in range(len(source.kept))]
    for name, field in zip(names, [*fields, *source.kept], strict=True):
        schema.add(name, field.dataType)

    def task(batches):
        for table in read(batches):
            yield from table.select(names).to_batches()

    return [tuple(row) for row in source.frame.mapInArrow(task, schema).collect()]


def test_a_dataframe_is_matched_loosely_and_cleaned(spark):
    noon = datetime(2024, 1, 1, 12, tzinfo=timezone.utc)
    frame = spark.createDataFrame(
        [(7, "good", 1.0, noon, [1, 2]), (8, None, 0.0, noon, None), (9, "x", None, noon, [])],
        "ID long, `review.text` string, ` Label` double, at timestamp, `a``b` array<int>",
    )
    source = opened(spark, frame, text="review.text", time="at", keep=["a`b"])
    assert source.kept.simpleString() == "struct<a`b:array<int>>"
    assert not source.multilabel
    assert collect(source, "id string, skip string, label string, time double, text_0 string") == [
        ("7", None, "1", 1_704_110_400.0, "good", [1, 2]),
        ("8", "no_text", "0", 1_704_110_400.0, None, None),
        ("9", "no_label", None, 1_704_110_400.0, "x", []),
    ]


def test_a_table_with_lists_of_labels_is_multilabel(spark):
    rows = [("a", ["x ", "x", "y"]), ("b", [])]
    spark.createDataFrame(rows, "text string, label array<string>").createOrReplaceTempView("tags")
    source = opened(spark, "table:tags")
    assert source.multilabel
    assert collect(source, "label array<string>") == [(["x", "y"],), ([],)]


def test_missing_tables_and_columns_are_refused_without_a_job(spark):
    with pytest.raises(InputError, match=r'no column "label".* or "text".*are: "id"'):
        opened(spark, spark.range(1))
    with pytest.raises(InputError, match="Cannot open the table not a name"):
        opened(spark, "not a name", format="table")


def test_kept_parquet_columns_come_back_with_spark_types(spark, tmp_path):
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
    source = opened(spark, tmp_path, labelled=False, keep=list(columns))
    assert source.kept.names == list(columns)
    at, day = datetime(1970, 1, 1, 0, 0, 1), date(2024, 2, 29)
    assert collect(source, "text_0 string") == [
        ("hi", 200, Decimal(2**64 - 1), at, day, "a", ["p"], None, "01:00:00")
    ]


def test_files_are_shared_among_tasks_and_read_once(spark, tmp_path):
    for number in range(1000):
        (tmp_path / f"{number:04}.csv").write_text(f"text,label\nt{number},a\n")
    source = opened(spark, tmp_path)
    assert source.frame.count() > 1
    assert collect(source, "text_0 string") == [(f"t{number}",) for number in range(1000)]


def test_a_fault_deep_in_a_file_comes_back_from_the_executor(spark, tmp_path):
    (tmp_path / "a.csv").write_text("text,label\n" + "fine,a\n" * 2000 + "one,too,many\n")
    source = opened(spark, tmp_path / "a.csv")
    with pytest.raises(Exception, match="InputError") as caught:
        collect(source, "text_0 string")
    assert "a.csv, line 2002, has 3 fields" in str(raised_on_executor(caught.value))


def test_a_dataframes_raw_messages_are_parsed(spark):
    raw = bytearray(b"From: jo@a.org\nContent-Type: text/plain; charset=latin-1\n\ncaf\xe9")
    frame = spark.createDataFrame([(raw, "ham")], "message binary, label string")
    source = opened(spark, frame, email="message", keep="sender")
    assert collect(source, "text_0 string, text_1 string, damaged boolean") == [
        (None, "café", False, "jo@a.org")
    ]


def test_spark_3_hands_over_few_rows_at_a_time_and_keeps_its_settings(spark, monkeypatch):
    monkeypatch.setattr(spark, "version", "3.5.0")
    frame = spark.range(0, 200, 1, 1).selectExpr("string(id) as text")
    located, before = locate(frame, Input(), Limits(), labelled=False), spark.sql("SET").collect()
    source = open_source(spark, located)

    def sizes(batches):
        batches = list(batches)
        cleaned = sum(map(len, source_read(iter(batches))))
        yield pa.RecordBatch.from_pydict({"most": [max(map(len, batches))], "cleaned": [cleaned]})

    source_read = source.read
    with bounded_batches(spark, located):
        (row,) = source.frame.mapInArrow(sizes, "most long, cleaned long").collect()
    assert tuple(row) == (64, 200)
    assert spark.sql("SET").collect() == before
