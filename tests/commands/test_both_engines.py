"""Both engines write the same tables, and can take turns at one store."""

import pytest

import textclf_spark
from scripts.compare_commits import Comparison
from tests.retraining.batches import week, weights
from tests.samples import plain, topical
from textclf_spark.engine import dataset
from textclf_spark.engine.local import engine as local


@pytest.fixture(autouse=True)
def with_workers(monkeypatch):
    monkeypatch.setattr(local, "_IN_PROCESS_BYTES", 0)


def assert_same_tables(first, second):
    comparison = Comparison()
    assert first.tables == second.tables
    for name in first.tables:
        comparison.compare_tables(name, first.table(name), second.table(name))
    assert not comparison.differences


def test_a_run_on_workers_on_executors_and_partly_on_the_driver(spark, corpus, out, monkeypatch):
    source = corpus(**topical(600), page=range(600))
    config = plain(input={"keep": "page"}, model={"alpha": [0.1, 1]}, evaluate={"holdout": 0.2})
    embedded = textclf_spark.run(source, out(), config, engine="local")
    assert embedded.manifest["calibrated"]
    for driver_bytes in (1 << 30, 0):
        monkeypatch.setattr(dataset, "_DRIVER_BYTES", driver_bytes)
        on_spark = textclf_spark.run(source, out(), config, engine="spark")
        assert_same_tables(embedded, on_spark)
    assert (embedded.manifest["engine"], on_spark.manifest["engine"]) == ("local", "spark")
    assert on_spark.manifest["versions"]["spark"] == spark.version


@pytest.mark.slow
def test_a_store_begun_by_one_is_continued_by_the_other(spark, corpus, out):
    batches, store, config = [corpus(**week(number)) for number in (1, 2, 3)], out(), plain()
    for number, engine in enumerate(["local", "spark", "local"]):
        outcome = textclf_spark.retrain(batches[number], store, str(number), config, engine=engine)
        assert (outcome.verdict, outcome.manifest["engine"]) == ("accepted", engine)
    assert weights(store) == weights(
        textclf_spark.train(batches, out(), config, engine="local").path
    )
