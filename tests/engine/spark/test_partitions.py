import shutil

import pyarrow as pa
import pytest

from tests.engine import tasks
from textclf_spark import InputError
from textclf_spark.engine import dataset
from textclf_spark.engine.spark import partitions
from textclf_spark.engine.spark.engine import SparkEngine
from textclf_spark.engine.spark.partitions import SparkPartitions
from textclf_spark.storage.location import Location


def test_spark_3_hands_a_task_its_tables_some_megabytes_at_a_time(spark, monkeypatch):
    """It cuts batches by rows alone. Spark 4 would not cut these 60 MB either."""
    monkeypatch.setattr(spark, "version", "3.5.0")

    def large(rows):
        return ((number, pa.table({"text": ["x" * 5_000_000]})) for number in range(12))

    def numbers(batches):
        for batch in batches:
            keys = [key for key, _ in partitions._from_rows([batch])]
            yield pa.record_batch({"numbers": pa.array([keys], pa.list_(pa.int64()))})

    rows = SparkPartitions(spark.range(0, 1, 1, 1), iter, None).shuffle(large, 1).frame
    batches = [row.numbers for row in rows.mapInArrow(numbers, "numbers array<long>").collect()]
    assert [number for batch in batches for number in batch] == list(range(12))
    assert max(map(len, batches)) <= 5


@pytest.mark.parametrize("count", [1, 8, 1000])
def test_each_partition_has_a_route(spark, count):
    routes = ", ".join(map(str, partitions.routes(count)))
    (row,) = spark.sql(f"select transform(array({routes}), x -> pmod(hash(x), {count}))").first()
    assert row == list(range(count))


@pytest.mark.parametrize(("limit", "name"), [(1 << 20, "local"), (0, "spark")])
def test_the_driver_takes_over_only_a_small_checkpoint(spark, tmp_path, monkeypatch, limit, name):
    monkeypatch.setattr(dataset, "_DRIVER_BYTES", limit)
    engine = SparkEngine(spark, Location.of(tmp_path))
    moved = engine.parallelize(range(3), tasks.number).checkpoint().on_driver_if_small()
    assert moved.engine.name == name
    assert moved.aggregate(iter, tasks.add)["n"].to_pylist() == [3]


def test_a_folder_that_executors_do_not_share_is_refused(spark, tmp_path):
    engine = SparkEngine(spark, Location.of(tmp_path / "scratch"))
    shutil.rmtree(tmp_path / "scratch")
    with pytest.raises(InputError, match="An executor cannot see the output folder"):
        engine.parallelize([0], tasks.number).checkpoint()


def test_what_has_been_shuffled_is_freed():
    """Arrow never lets go of a memoryview that it has made an array from."""

    def tables(rows):
        return ((key, pa.table({"text": ["x" * 5_000_000]})) for key in range(8))

    before = pa.total_allocated_bytes()
    parts = iter([((0,), iter([]))])
    assert sum(map(len, partitions._to_rows(tables, partitions.routes(1), parts))) == 8
    assert pa.total_allocated_bytes() - before < 5_000_000
