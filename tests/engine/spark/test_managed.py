"""What schedulers and managed Spark need of a run, and prediction with no `out`."""

import runpy
import sys
from pathlib import Path

import pytest

import textclf_spark
from textclf_spark import InputError, Model

JOBS = Path(__file__).parents[3] / "jobs"
FRUIT = {"text": ["red apple", "green pear", "blue plum"], "label": ["a", "b", "c"]}
PLAIN = {
    "features": {"max_n": 1, "min_df": 1},
    "select": {"k": "all"},
    "model": {"kind": "multinomial", "alpha": 1},
}


def test_a_job_returns_on_success_and_raises_on_failure(corpus, out, monkeypatch):
    """Databricks takes any SystemExit for a failure, and others look only at the status."""

    def submit(source):
        results = out()
        words = [source, "--out", results, "--set", "features.min_df=1"]
        monkeypatch.setattr(sys, "argv", ["audit.py", *map(str, words)])
        runpy.run_path(str(JOBS / "audit.py"), run_name="__main__")
        return results

    assert (submit(corpus(**FRUIT)) / "manifest.json").exists()
    with pytest.raises(SystemExit) as stopped:
        submit(out() / "absent.csv")
    assert stopped.value.code == 2


@pytest.mark.parametrize("version", [None, pytest.param("3.5.0", marks=pytest.mark.slow)])
def test_a_run_needs_no_cache_rdd_context_or_options(spark, version, out, monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError("Managed Spark does not allow this.")

    def only_for_pyspark(session, context=spark.sparkContext):
        caller = sys._getframe(1).f_globals["__name__"]
        return context if caller.startswith("pyspark.") else refuse()

    frame = spark.createDataFrame(zip(*FRUIT.values(), strict=True), "text string, label string")
    for name in ("cache", "persist", "checkpoint", "localCheckpoint"):
        monkeypatch.setattr(type(frame), name, refuse)
    monkeypatch.setattr(type(frame), "rdd", property(refuse))
    monkeypatch.setattr(type(spark), "sparkContext", property(only_for_pyspark))
    monkeypatch.setattr(spark, "version", version or spark.version)
    monkeypatch.setattr(type(spark.conf), "set", refuse)
    monkeypatch.setattr(type(spark.conf), "unset", refuse)
    model = textclf_spark.train(frame, out(), PLAIN).model()
    assert model.predict_proba(["plum"])[0] == pytest.approx([0.25, 0.25, 0.5])


@pytest.fixture
def saved(corpus, out):
    return textclf_spark.train(corpus(**FRUIT), out(), PLAIN, engine="local").path


def test_without_out_nothing_runs_until_the_frame_is_used(spark, saved):
    doomed = spark.sql("select cast(raise_error('read too early') as string) as text")
    lazy = textclf_spark.predict(doomed, saved)
    assert lazy.columns == ["id", *Model.load(saved).predict_table([]).column_names]
    with pytest.raises(InputError, match='no column "text"'):
        textclf_spark.predict(doomed.toDF("body"), saved)


def test_a_file_and_a_stream_of_it_get_the_same_answers(spark, saved, corpus, tmp_path):
    path = corpus(id=["1", "2", "3"], text=["plum", None, "Green pear"], page=[7, 8, 9])
    config = {"input": {"keep": ["page"]}}
    lazy = textclf_spark.predict(path, saved, config=config)
    assert [tuple(row) for row in lazy.select("predicted", "known_terms", "page").collect()] == [
        ("c", 1, 7),
        ("a", 0, 8),
        ("b", 2, 9),
    ]
    stream = spark.readStream.schema("id string, text string, page long")
    stream = stream.parquet(str(tmp_path / "*.parquet")).where("page is not null")
    writer = textclf_spark.predict(stream, saved, config=config).writeStream.format("memory")
    writer.queryName("answers").trigger(availableNow=True).start().awaitTermination()
    assert sorted(spark.table("answers").collect()) == sorted(lazy.collect())
    with pytest.raises(InputError, match="is a stream"):
        textclf_spark.predict(stream, saved, tmp_path / "never")
    assert not (tmp_path / "never").exists()
