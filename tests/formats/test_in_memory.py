"""A table in memory gives the results of a Parquet file with the same rows."""

import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import textclf_spark
from tests.samples import in_order, plain, tagged, topical
from textclf_spark import InputError
from textclf_spark.engine.partitioning import MIN_TASK_BYTES
from textclf_spark.formats import in_memory

TABLES = {
    "pandas": pd.DataFrame,
    "categorical": lambda data: pd.DataFrame(data).astype("category").set_index("id"),
    "polars": pl.DataFrame,
    "lazy": lambda data: pl.LazyFrame(data).with_columns(pl.col("label").cast(pl.Categorical)),
    "arrow": pa.table,
    "batch": pa.RecordBatch.from_pydict,
}


@pytest.fixture
def small_files(monkeypatch):
    monkeypatch.setattr(in_memory, "_FILE_BYTES", 4000)


def classes(table, out, **settings):
    result = textclf_spark.train(table, out(), plain(input=settings, decision={"calibrate": False}))
    return {row["label"]: row["documents"] for row in result.table("classes").to_pylist()}


@pytest.mark.parametrize("name", TABLES)
def test_each_kind_of_table_is_read_as_its_parquet_file(name, corpus, out, small_files):
    data = topical(120)
    table, file = TABLES[name](data), corpus(**data)
    ours, expected = (textclf_spark.evaluate(source, out(), plain()) for source in (table, file))
    assert ours.manifest["engine"] == "local"
    assert in_order(ours, "predictions") == in_order(expected, "predictions")


@pytest.mark.slow
def test_every_function_takes_a_table(corpus, out, small_files):
    data, store = topical(), out()
    frame, file = pd.DataFrame(data), corpus(**data)
    model = textclf_spark.run(frame, out(), plain())
    assert model.manifest["input"] == "pandas DataFrame"
    assert in_order(textclf_spark.audit(frame, out(), plain()), "classes") == in_order(
        model, "classes"
    )
    ours, expected = (textclf_spark.predict(source, model.path, out()) for source in (frame, file))
    assert ours.table("predictions") == expected.table("predictions")
    assert textclf_spark.retrain(frame, store, "a", plain()).verdict == "accepted"
    assert textclf_spark.retrain(file, store, "a").verdict == "unchanged"


def test_rows_are_written_back_whole_and_in_order(corpus, out, small_files):
    data = topical() | {"meta": [{"n": n} for n in range(300)]}
    frame, file = pl.DataFrame(data), corpus(**data)
    model = textclf_spark.train(frame, out(), plain()).path
    ours, expected = (
        pq.read_table(
            f"{textclf_spark.filter(source, model, out(), label='c1', top=0.2).path}/kept"
        )
        for source in (frame, file)
    )
    assert len(ours) == 60
    assert ours.to_pylist() == expected.to_pylist()
    cleaned = textclf_spark.clean(pl.concat([frame, frame[:9]]), out())
    assert pq.read_table(f"{cleaned.path}/kept").to_pydict() == data
    answers = textclf_spark.predict(frame, model, out(), {"input": {"keep": "*"}})
    assert answers.table("predictions")["meta"].to_pylist() == data["meta"]


@pytest.mark.slow
@pytest.mark.parametrize("io", ["auto", "spark"])
def test_spark_reads_a_table_as_the_local_engine_does(spark, io, corpus, out, small_files):
    data = topical()
    frame, model = pl.DataFrame(data), textclf_spark.train(corpus(**data), out(), engine="local")
    expected = textclf_spark.predict(frame, model.path, out(), engine="local")
    ours = textclf_spark.predict(frame, model.path, out(), io=io)
    assert ours.manifest["engine"] == "spark"
    assert in_order(ours, "predictions") == in_order(expected, "predictions")
    filtered = textclf_spark.filter(frame, model.path, out(), label="c0", top=1, io=io)
    assert pq.read_table(f"{filtered.path}/kept").to_pydict() == data
    lazy = textclf_spark.predict(frame, model.path, io=io).orderBy("id").collect()
    assert [row.asDict() for row in lazy] == in_order(expected, "predictions")


def test_worker_processes_read_their_share(out):
    frame = pd.DataFrame(topical(10_000))
    assert sum(file.size for file in in_memory.as_files(frame)) > MIN_TASK_BYTES
    assert classes(frame, out) == frame["label"].value_counts().to_dict()


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([1, 2, 2, np.nan], {"1": 1, "2": 2}),
        (pd.array([1, 2, 2, None], "Int64"), {"1": 1, "2": 2}),
        ([1, "1", "b", None], {"1": 2, "b": 1}),
        ([True, np.False_, "maybe", pd.NA], {"true": 1, "false": 1, "maybe": 1}),
        ([2**70, 2**70, 1, 1], {str(2**70): 2, "1": 2}),
        ([["ab", "c"], "ab", ("c",), None], {"ab": 2, "c": 2}),
        (["ab", ["ab", "c"], {"c"}, np.nan], {"ab": 2, "c": 2}),
        (pd.period_range("2024-01", periods=2, freq="M").repeat(2), {"2024-01": 2, "2024-02": 2}),
        (pd.cut([1, 1, 9, 9], [0, 5, 10]), {"(0, 5]": 2, "(5, 10]": 2}),
    ],
)
def test_labels_of_awkward_types_are_read_as_they_print(labels, expected, out):
    frame = pd.DataFrame({"text": ["a b", "b c", 404, "d e"], "label": labels})
    assert classes(frame, out) == expected


def test_columns_that_are_not_read_cannot_stop_a_run(out):
    odd = {
        "objects": [object(), 1j],
        "complex": np.array([1j, 2j]),
        "empty": [{}, {}],
        "mixed": [{"a": 1}, datetime.date(2024, 1, 1)],
        "broken": pd.Series(["\ud800", "a"], dtype=object),
        7: [np.zeros((2, 2)), np.zeros(3)],
    }
    frame = pd.DataFrame({"text": ["a", "b"], "label": ["x", "y"], **odd})
    assert classes(frame, out) == {"x": 1, "y": 1}


def test_polars_objects_are_read_by_value(out):
    frame = pl.DataFrame({"text": ["a", "b"], "label": pl.Series(["x", 1], dtype=pl.Object)})
    assert classes(frame, out) == {"x": 1, "1": 1}


def test_lists_and_nested_values_are_read(corpus, out):
    data = tagged(60)
    nested = {"doc": [{"body": text} for text in data["text"]], "label": data["label"]}
    expected = classes(corpus(**data), out)
    for table in (pd.DataFrame(nested), pl.DataFrame(nested)):
        assert classes(table, out, text="doc.body") == expected


def test_hugging_face_class_names_are_kept(out):
    features = {"label": {"_type": "ClassLabel", "names": ["neg", "pos"]}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pa.table({"text": ["a", "b"], "label": [0, 1]}, metadata=metadata)
    assert classes(table, out, label_names=True) == {"neg": 1, "pos": 1}


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        (
            pd.DataFrame({"review": ["a"], "label": ["x"]}),
            {},
            'pandas DataFrame has no column "text"',
        ),
        (pl.DataFrame({"text": ["a"]}), {}, 'Polars DataFrame has no column "label"'),
        (pd.DataFrame(), {}, "has no column"),
        (pd.DataFrame({"text": [], "label": []}), {}, "no rows"),
        (pa.table({"text": ["a"]}), {"label_from": "file"}, "has no paths"),
        (pd.Series(["a"]), {}, "not pandas.Series"),
        (
            pd.DataFrame({"text": pd.Series(["a", "\ud800"], dtype=object), "label": ["x", "y"]}),
            {},
            "The pandas DataFrame, row 2, has bytes that are not utf-8",
        ),
    ],
)
def test_a_bad_table_is_refused(source, settings, message, out):
    with pytest.raises(InputError, match=message):
        classes(source, out, **settings)
