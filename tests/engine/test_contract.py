"""What every pass may assume of an engine. Each test runs on both."""

from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.engine import tasks
from textclf_spark import InputError
from textclf_spark.config.input import Input, Limits
from textclf_spark.engine import parquet
from textclf_spark.formats.input_source import locate
from textclf_spark.storage.location import Location


def values(dataset, column="n"):
    return [value for table in dataset.collect() for value in table[column].to_pylist()]


def numbers(engine, count):
    return engine.parallelize(range(count), tasks.number)


def test_mapping_is_lazy_and_per_task_and_collecting_keeps_the_order(engine):
    engine.parallelize([0], tasks.divide).map_partitions(iter)
    assert values(numbers(engine, 5)) == [0, 1, 2, 3, 4]
    pairs = engine.parallelize(range(3), tasks.with_text)
    assert values(pairs.map_partitions(tasks.count_tables)) == [2, 2, 2]


def test_a_checkpoint_is_computed_once_and_can_be_read_inside_a_task(engine):
    checkpoint = engine.parallelize(range(2), tasks.random_number).checkpoint()
    first = values(checkpoint)
    assert len(set(first)) == checkpoint.num_rows == 2
    assert values(checkpoint.map_partitions(iter)) == first
    shared = engine.share(checkpoint.reader)
    assert values(engine.parallelize([0], partial(tasks.read_all, shared))) == first
    extra = engine.checkpoint_of([pa.table({"n": ["more"]})])
    assert values(checkpoint.union(extra)) == [*first, "more"]
    checkpoint.release()
    with pytest.raises(FileNotFoundError):
        values(checkpoint)


def test_bulky_columns_can_be_left_unread(engine):
    whole = engine.parallelize(range(3), tasks.with_text).checkpoint(bulky=("text",))
    slim = whole.without_bulky_columns()
    assert slim.nbytes < 10_000 < 1_200_000 < whole.nbytes
    assert values(whole, "text") == ["x" * 200_000] * 6
    rows = [table.to_pylist() for table in slim.map_partitions(iter).collect()]
    assert rows == [[{"n": n // 2}] for n in range(6)]


def test_a_shuffle_merges_each_key_once_in_its_own_partition(engine):
    merged = numbers(engine, 7).shuffle(partial(tasks.by_remainder, 5), tasks.listed, 2)
    assert values(merged, "members") == [[0, 5], [2], [4], [1, 6], [3]]
    assert values(merged.map_partitions(tasks.keys_of_task), "keys") == [[0, 2, 4], [1, 3]]


def test_shuffles_chain_and_may_be_empty(engine):
    once = numbers(engine, 4).shuffle(partial(tasks.by_remainder, 2), tasks.summed, 3)
    assert values(once.shuffle(partial(tasks.by_remainder, 1), tasks.listed, 1), "members") == [
        [0 + 2, 1 + 3]
    ]
    assert values(numbers(engine, 2).shuffle(tasks.nothing, tasks.listed, 2)) == []


def test_aggregate_reduces_any_number_of_tasks(engine):
    many = 2 * engine.parallelism + 1
    assert numbers(engine, many).aggregate(iter, tasks.add)["n"].to_pylist() == [sum(range(many))]
    assert numbers(engine, 2).aggregate(tasks.nothing, tasks.add) is None


def test_a_broadcast_reaches_every_task(engine):
    broadcast = engine.broadcast([pa.table({"n": [10]}), pa.table({"n": [1]})])
    assert values(numbers(engine, 3).map_partitions(partial(tasks.times, broadcast))) == [1, 11, 21]


def test_a_table_is_written_by_position_and_read_back(engine, tmp_path):
    schema = pa.schema({"number": pa.int64()})
    full, empty = Location.of(tmp_path / "full"), Location.of(tmp_path / "empty")
    engine.write_table(numbers(engine, 3), schema, full)
    engine.write_table(numbers(engine, 1).map_partitions(tasks.nothing), schema, empty)
    assert [name[:10] for name in full.names()] == [f"part-0000{n}" for n in range(3)]
    assert pq.read_table(empty.path).to_pydict() == {"number": []}
    assert values(engine.read_table([full, empty], ["number"]), "number") == [0, 1, 2]


def test_files_are_shared_among_tasks_and_read_once(engine, tmp_path):
    (folder := tmp_path / "input").mkdir()
    for number in range(1000):
        (folder / f"{number:04}.csv").write_text(f"text,label\nt{number},a\n")
    docs = engine.read_input(locate(folder, Input(), Limits(), labelled=True)).docs
    assert len(values(docs.map_partitions(tasks.count_tables))) > 1
    texts = values(docs, "text_0")
    if engine.io == "spark":  # Spark shares out small files by size, not by name.
        texts.sort(key=lambda text: int(text[1:]))
    assert texts == [f"t{number}" for number in range(1000)]


def test_bad_input_in_a_task_comes_back_as_itself(engine):
    with pytest.raises(InputError, match=r"^Row 7 is bad\.$"):
        engine.parallelize(range(2), tasks.refuse).checkpoint()
    with pytest.raises(Exception, match=r"division or modulo by zero|division by zero"):
        engine.parallelize(range(2), tasks.divide).checkpoint()
    assert values(numbers(engine, 2)) == [0, 1]


def test_a_task_can_have_a_file_written_beside_its_checkpoint(engine, tmp_path):
    (folder := Location.of(tmp_path / "a [b] %20")).make_folder()
    assert values(engine.parallelize(range(3), partial(tasks.with_file, folder))) == [0, 1, 2]
    files = [folder / name for name in (*folder.names(), "2.txt")]
    read_back = engine.read_files(files, [file.info().size for file in files], tasks.read_file)
    assert values(read_back) == ["file 0", "file 1", "file 2", "file 2"]


class Retrying:
    """Runs a failed stage again, into the same folder, as Spark runs a failed task again."""

    def __init__(self, partitions):
        self._partitions, self.failures = partitions, 0

    def run(self, task):
        try:
            return self._partitions.run(task)
        except Exception as error:
            assert "The disk failed" in str(error)
            self.failures += 1
            return self._partitions.run(task)


def failing_once(engine, mark):
    if engine.io == "spark":
        pytest.skip("Spark's committer picks the attempt: see tests/cluster.")
    dataset = engine.parallelize(range(3), partial(tasks.fail_after_writing, str(mark)))
    dataset.partitions = Retrying(dataset.partitions)
    return dataset


def test_what_a_failed_attempt_wrote_is_not_in_the_checkpoint(engine, tmp_path):
    dataset = failing_once(engine, tmp_path / "mark")
    assert values(dataset.checkpoint()) == [0, 10, 1, 11, 2, 12]
    assert dataset.partitions.failures == 1
    assert sum(path.is_file() for path in (tmp_path / "scratch").rglob("*")) > 3


def test_what_a_failed_attempt_wrote_is_not_in_the_table(engine, tmp_path):
    dataset, table = failing_once(engine, tmp_path / "mark"), tmp_path / "table"
    parquet.write(dataset, pa.schema({"n": pa.int64()}), Location.of(table), "snappy")
    assert dataset.partitions.failures == 1
    assert pq.read_table(table)["n"].to_pylist() == [0, 10, 1, 11, 2, 12]
    assert len(list(table.rglob("*"))) == 3
