from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql.types import StructType

import textclf_spark
from tests import standin as stand_in
from tests.samples import plain
from textclf_spark.engine import parquet
from textclf_spark.engine.dataset import Dataset
from textclf_spark.storage.location import Location


def test_only_accepted_attempts_enter_the_table(standin, monkeypatch, tmp_path):
    collect = stand_in.Frame.collect
    monkeypatch.setattr(stand_in.Frame, "collect", lambda frame: collect(frame) and collect(frame))
    rows = Dataset.numbered(standin, 3, lambda number: iter([pa.table({"n": [number]})]))
    parquet.write(rows, StructType().add("number", "long"), Location.of(tmp_path))
    assert pq.read_table(tmp_path).to_pydict() == {"number": [0, 1, 2]}
    assert len(list(tmp_path.rglob("*"))) == 3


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


def test_a_files_times_keep_their_instant(standin, corpus, out):
    times = pa.array([0, 86_400_000], pa.timestamp("ms", "Asia/Tokyo"))
    source = corpus(text=["red", "blue"], label=["a", "b"], at=times)
    model = textclf_spark.train(source, out(), plain()).path
    result = textclf_spark.predict(source, model, out(), {"input": {"keep": "at"}})
    assert result.table("predictions")["at"].to_pylist() == times.to_pylist()
