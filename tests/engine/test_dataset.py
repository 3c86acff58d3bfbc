from types import SimpleNamespace

import pyarrow as pa
import pytest

from textclf_spark.counting import buckets
from textclf_spark.engine import dataset
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.spark import platform, shuffle
from textclf_spark.storage.location import Location


def test_spark_3_hands_a_task_its_parcels_some_megabytes_at_a_time(spark, monkeypatch):
    """It cuts batches by rows alone. Spark 4 would not cut these 60 MB either."""
    monkeypatch.setattr(spark, "version", "3.5.0")

    def large(rows):
        return ((number, pa.table({"text": ["x" * 5_000_000]})) for number in range(12))

    def numbers(batches):
        for batch in batches:
            found = [key for key, _ in shuffle.unwrap([batch])]
            yield pa.record_batch({"numbers": pa.array([found], pa.list_(pa.int64()))})

    rows = shuffle.shuffled(spark.range(0, 1, 1, 1), large, 1)
    batches = [row.numbers for row in rows.mapInArrow(numbers, "numbers array<long>").collect()]
    assert [number for batch in batches for number in batch] == list(range(12))
    assert max(map(len, batches)) <= 5


@pytest.mark.parametrize("partitions", [1, 8, 1000])
def test_each_partition_has_a_route(spark, partitions):
    routes = ", ".join(map(str, shuffle.routes(partitions)))
    (row,) = spark.sql(
        f"select transform(array({routes}), x -> pmod(hash(x), {partitions}))"
    ).first()
    assert row == list(range(partitions))


def test_what_a_failed_attempt_wrote_is_not_read(standin, tmp_path):
    def tables(number):
        return (pa.table({"n": [number], "text_0": ["x" * 200_000]}) for _ in range(2))

    first = Dataset.numbered(standin, 3, tables).keep(Location.of(tmp_path))
    kept = Dataset.numbered(standin, 3, tables).keep(Location.of(tmp_path))
    assert len(list(tmp_path.iterdir())) == 2 * len(first.shelf.files)
    again = kept.without_text().map(iter).keep(Location.of(tmp_path / "again"))
    assert [table.to_pylist() for table in again.fetch()] == [[{"n": n // 2}] for n in range(6)]


def add(table):
    return pa.table({"n": [sum(table["n"].to_pylist())]})


def numbers(spark):
    return Dataset.numbered(spark, 40, lambda n: iter([pa.table({"n": [n]})]))


def test_the_sums_of_many_tasks_are_added_before_they_reach_the_driver(standin, tmp_path):
    assert numbers(standin).total(iter, add, Location.of(tmp_path))["n"].to_pylist() == [780]
    assert len(list((tmp_path / "again").iterdir())) == 1


@pytest.mark.parametrize(("limit", "jobs"), [(1 << 20, False), (0, True)])
def test_the_driver_takes_a_light_sum_only_of_little(standin, tmp_path, monkeypatch, limit, jobs):
    monkeypatch.setattr(dataset, "_LIGHT_BYTES", limit)
    kept = numbers(standin).keep(Location.of(tmp_path / "kept"))
    total = kept.total(iter, add, Location.of(tmp_path / "sums"), light=True)
    assert total["n"].to_pylist() == [780]
    assert (tmp_path / "sums").exists() == jobs


@pytest.mark.parametrize("cores", [2, 3, 200])
@pytest.mark.parametrize("megabytes", [1_300, 5_000, 100_000])
def test_counts_are_merged_in_whole_rounds_of_tasks(monkeypatch, cores, megabytes):
    monkeypatch.setattr(platform, "cores", lambda spark: cores)
    partitions, count = buckets._spread(SimpleNamespace(spark=None), megabytes << 20)
    assert partitions % cores == count % partitions == 0
    assert megabytes / partitions <= 256


def test_what_has_been_shuffled_is_freed():
    """Arrow never lets go of a memoryview that it has made an array from."""

    def tables(rows):
        return ((key, pa.table({"text": ["x" * 5_000_000]})) for key in range(8))

    before = pa.total_allocated_bytes()
    assert sum(map(len, shuffle._wrap(tables, shuffle.routes(1), iter([])))) == 8
    assert pa.total_allocated_bytes() - before < 5_000_000
