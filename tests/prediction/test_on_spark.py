"""Spark must write what the local engine does, whoever opens the files."""

import json
from datetime import datetime, timezone
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import textclf_spark
from tests.prediction.test_exports import csv_rows, lines_of
from tests.samples import topical
from textclf_spark import Model

NEW = topical(60, seed=1)
RECORDS = [
    {"id": id, "text": text, "n": n, "meta": {"odd": True} if n % 2 else {"tags": [n / 4]}}
    for n, (id, text) in enumerate(zip(NEW["id"], NEW["text"], strict=True))
]
CONFIG = {
    "input": {"keep": "*"},
    "predict": {"top": 2, "probabilities": True},
    "decision": {"target_precision": 0.9},
}


@pytest.mark.slow
@pytest.mark.parametrize("io", ["arrow", "spark"])
@pytest.mark.parametrize("name", ["parquet", "jsonl", "csv"])
def test_both_engines_write_the_same(spark, model, shards, out, name, io):
    source = shards(a_jsonl=RECORDS[:30], b_parquet=[{"text": "w1", "p": 1}], c_jsonl=RECORDS[30:])
    output = {"format": name, "compression": "gzip" if name == "parquet" else None}
    config = CONFIG | {"output": output, "predict": {"top": 2, "to_label": 3}}
    ours = textclf_spark.predict(source, model, out(), config, io=io)
    local = textclf_spark.predict(source, model, out(), config, engine="local")
    assert ours.manifest["outputs"] == local.manifest["outputs"]
    for table in ("predictions", "to_label"):
        rows = [
            sorted(r.table(table).to_pylist(), key=lambda row: row["id"]) for r in (ours, local)
        ]
        assert rows[0] == rows[1] != []
        if read := {"jsonl": lines_of, "csv": csv_rows}.get(name):
            assert read(ours, table) == read(local, table)
    if name == "parquet":
        files = Path(ours.path, "predictions").glob("*.parquet")
        groups = (f.row_group(0) for f in map(pq.read_metadata, files) if f.num_rows)
        assert {group.column(0).compression for group in groups} == {"GZIP"}
    if name == "jsonl":
        assert spark.read.json(f"{ours.path}/predictions").count() == 61


@pytest.mark.slow
def test_a_dataframe_is_exported_with_all_its_columns(spark, model, out):
    at = datetime(2024, 1, 2, 3, tzinfo=timezone.utc)
    columns = "text string, `a.b` int, at timestamp, m map<string, array<int>>, n int, n string"
    frame = spark.createDataFrame([("w1", 1, at, {"k": [2]}, 3, "x")], columns)
    result = textclf_spark.predict(frame, model, out(), CONFIG | {"output": {"format": "jsonl"}})
    (line,) = lines_of(result)
    kept = {"text": "w1", "a.b": 1, "at": at.isoformat(), "m": {"k": [2]}, "n": 3, "input_n": "x"}
    assert dict(list(json.loads(line).items())[-6:]) == kept


@pytest.mark.slow
def test_lazy_files_and_streams_take_the_same_settings(spark, model, shards, tmp_path):
    source = shards(a_jsonl=RECORDS)
    expected = Model.load(model).with_decision(target_precision=0.9).predict(NEW["text"])
    stream = spark.readStream.schema("id string, text string, n long, meta struct<odd: boolean>")
    answers = textclf_spark.predict(stream.json(str(source)), model, config=CONFIG)
    writer = answers.writeStream.option("checkpointLocation", str(tmp_path / "checkpoint"))
    writer.trigger(availableNow=True).start(str(tmp_path / "answers")).awaitTermination()
    streamed = spark.read.parquet(str(tmp_path / "answers"))
    for frame in (streamed, textclf_spark.predict(source, model, config=CONFIG)):
        rows = sorted(frame.collect(), key=lambda row: row.id)
        assert [row.predicted for row in rows] == expected
        assert [(row.n, row.meta.odd) for row in rows[:2]] == [(0, None), (1, True)]
        assert all(row.top_probabilities[0] == row.probability for row in rows)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["jsonl", "xlsx"])
def test_the_catalog_gets_the_whole_table(spark, model, shards, out, tmp_path, name):
    database, config = f"exports_{name}", {"input": {"keep": "*"}, "output": {"format": name}}
    spark.sql(f"CREATE DATABASE {database} LOCATION '{tmp_path / 'warehouse'}'")
    try:
        source = shards(a_jsonl=RECORDS)
        result = textclf_spark.predict(source, model, out(), config, tables=f"{database}.t_")
        saved = spark.table(f"{database}.t_predictions").collect()
    finally:
        spark.sql(f"DROP DATABASE {database} CASCADE")
    assert (
        sorted(row.n for row in saved)
        == result.table("predictions")["n"].to_pylist()
        == [*range(60)]
    )
