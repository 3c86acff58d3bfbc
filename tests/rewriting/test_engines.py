"""The written files do not depend on the engine, on how tasks share the input, or on retries."""

import gzip
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import textclf_spark
from tests.rewriting.corpora import files_in, keep_good, lines_of_json, train_good_or_bad
from tests.samples import in_order
from textclf_spark.engine.local.engine import LocalEngine


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train_good_or_bad(tmp_path_factory.mktemp("model"))


@pytest.fixture
def shards(tmp_path):
    """Files of three formats. The last 300 rows of b repeat rows of a."""
    (folder := tmp_path / "in").mkdir()
    (folder / "a.jsonl").write_bytes(b"".join(lines_of_json(3000)))
    (folder / "b.jsonl.gz").write_bytes(gzip.compress(b"".join(lines_of_json(900, 2700)[::-1])))
    texts = [f"{'bad' if n % 4 else 'good'} p{n}" for n in range(1000)]
    pq.write_table(pa.table({"text": texts}), folder / "c.parquet", row_group_size=100)
    (folder / "d.csv").write_text("text\nbad d\n")
    return folder


@pytest.fixture
def in_small_parts(monkeypatch):
    """A function after which files are cut into many tasks, segments and pieces."""

    monkeypatch.setattr("textclf_spark.engine.local.engine._IN_PROCESS_BYTES", 2**40)

    def shrink():
        monkeypatch.setattr("textclf_spark.formats.tasks._MIN_TASK_BYTES", 10_000)
        monkeypatch.setattr("textclf_spark.engine.partitioning.MIN_TASK_BYTES", 10_000)
        monkeypatch.setattr("textclf_spark.rewriting.writing._SEGMENT_BYTES", 20_000)
        monkeypatch.setattr("textclf_spark.rewriting.writing._PIECE_BYTES", 100)
        monkeypatch.setattr("textclf_spark.filtering.cut.MAX_DRIVER_KEYS", 500)
        monkeypatch.setattr("textclf_spark.auditing.duplicates.links._KEY_DOCUMENTS", 1000)
        monkeypatch.setattr("textclf_spark.auditing.duplicates.components.MAX_TASK_LINKS", 50)

    return shrink


def outputs(source, model, out, **options):
    """Return what `filter` and `clean` write. Most scores tie, so the cut falls among ties."""
    filtered = keep_good(source, model, out(), top=0.1, min_probability=None, **options)
    cleaned = textclf_spark.clean(source, out(), dropped=True, **options)
    results = filtered, cleaned
    files = [files_in(result, name) for result in results for name in ("kept", "dropped")]
    return files, [in_order(result, name) for result in results for name in result.tables]


def test_files_that_many_tasks_share_come_out_whole_and_in_order(
    shards, model, out, in_small_parts
):
    expected = outputs(shards, model, out)
    assert expected[0][2]["a.jsonl"] == (shards / "a.jsonl").read_bytes()
    in_small_parts()
    assert outputs(shards, model, out) == expected


@pytest.mark.slow
def test_a_task_that_runs_twice_writes_each_row_once(shards, model, out, monkeypatch):
    expected, run_tasks = outputs(shards, model, out), LocalEngine.run_tasks

    def run_twice(self, task, inputs, nbytes):
        run_tasks(self, task, inputs, 0)
        return run_tasks(self, task, inputs, 0)

    monkeypatch.setattr(LocalEngine, "run_tasks", run_twice)
    assert outputs(shards, model, out) == expected


@pytest.mark.slow
@pytest.mark.parametrize("io", ["arrow", "spark"])
def test_spark_writes_what_the_local_engine_does(spark, shards, model, out, in_small_parts, io):
    expected = outputs(shards, model, out, engine="local")
    in_small_parts()
    assert outputs(shards, model, out, io=io) == expected


@pytest.mark.slow
def test_files_that_spark_reads_by_lines_keep_their_bytes(spark, shards, model, out, monkeypatch):
    monkeypatch.setattr("textclf_spark.engine.spark.input_files.WHOLE_FILE_BYTES", 0)
    expected = keep_good(shards, model, out(), engine="local")
    assert files_in(keep_good(shards, model, out(), io="spark"), "kept") == files_in(
        expected, "kept"
    )


def test_a_dataframe_is_written_as_parquet_with_all_its_columns(spark, model, out):
    rows = [(n, "bad" if n % 2 else "good", {"tags": [str(n)]}) for n in range(10)]
    frame = spark.createDataFrame(rows, "`a.b` long, text string, meta struct<tags array<string>>")
    result = keep_good(frame, model, out())
    kept = spark.read.parquet(str(Path(result.path, "kept")))
    assert (kept.schema, kept.collect()) == (frame.schema, frame.collect()[::2])
