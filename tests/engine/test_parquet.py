from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type

import textclf_spark
from tests.samples import plain
from textclf_spark.engine.parquet import portable_type

ZONED = pa.timestamp("ms", "Asia/Tokyo")


@pytest.mark.parametrize(
    "given",
    [
        *(pa.bool_(), pa.int8(), pa.float16(), pa.float32(), pa.date32(), pa.date64()),
        *(pa.large_string(), pa.binary(3), pa.large_binary(), pa.decimal256(9, 2)),
        *(ZONED, pa.timestamp("ns"), pa.duration("s"), pa.dictionary(pa.int8(), pa.string())),
        *(pa.large_list(ZONED), pa.list_(pa.int8(), 2), pa.list_(pa.uint8()), pa.list_(pa.null())),
        pa.map_(pa.large_string(), pa.list_(ZONED)),
        pa.struct([pa.field("a", pa.large_string(), nullable=False), ("b", ZONED)]),
    ],
    ids=str,
)
def test_a_portable_type_is_what_spark_makes_of_it(given):
    try:
        expected = to_arrow_type(from_arrow_type(given, True), timezone="UTC")
    except TypeError:
        expected = pa.string()
    assert portable_type(given) == expected


def test_spark_reads_kept_columns_back_as_they_were(spark, corpus, out):
    source = corpus(text=["red", "blue"], label=["a", "b"])
    model = textclf_spark.train(source, out(), plain()).path
    noon = datetime(2024, 1, 1, 12, 0, 0, 5)
    kept = {
        "at timestamp": noon.replace(tzinfo=timezone.utc),
        "local timestamp_ntz": noon,
        "day date": date(2024, 2, 29),
        "wait interval day to second": timedelta(days=1, microseconds=3),
        "price decimal(9, 2)": Decimal("1.25"),
        "tiny tinyint": -3,
        "raw binary": b"\xff",
        "tags map<string, array<int>>": {"a": [1, None]},
        "pair struct<x: float, y: boolean>": (0.5, True),
    }
    rows = [("red", *kept.values()), ("blue", *[None] * len(kept))]
    frame = spark.createDataFrame(rows, ", ".join(["text string", *kept]))
    names = frame.columns
    result = textclf_spark.predict(frame, model, out(), {"input": {"keep": names}})
    written = spark.read.parquet(f"{result.path}/predictions").select(names)
    assert written.schema == frame.schema
    assert written.sort("text").collect() == frame.sort("text").collect()


def test_a_files_times_keep_their_instant(corpus, out):
    times = pa.array([0, 86_400_000], pa.timestamp("ms", "Asia/Tokyo"))
    source = corpus(text=["red", "blue"], label=["a", "b"], at=times)
    model = textclf_spark.train(source, out(), plain()).path
    result = textclf_spark.predict(source, model, out(), {"input": {"keep": "at"}})
    assert result.table("predictions")["at"].to_pylist() == times.to_pylist()
