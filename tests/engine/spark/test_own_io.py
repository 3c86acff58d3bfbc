"""Input that Spark reads on behalf of tasks gives the rows that tasks read by themselves."""

import gzip
import json
import zlib
from contextlib import closing
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs, orc

import textclf_spark
from tests.engine import tasks
from textclf_spark import InputError
from textclf_spark.config.input import Input, Limits
from textclf_spark.engine.local.engine import LocalEngine
from textclf_spark.formats.input_source import locate
from textclf_spark.storage import spark_paths
from textclf_spark.storage.location import Location

pytestmark = pytest.mark.slow
CSV = '\ufefftext,label\r\n"two\r\n\r\nlines, ""quoted""",a\r\ncafé,b\r\n'.encode()


def rows_of(engine, source, **settings):
    with closing(engine):
        docs = engine.read_input(locate(source, Input(**settings), Limits(), labelled=True)).docs
        rows = [row for table in docs.collect() for row in table.to_pylist()]
    return sorted(rows, key=str)


@pytest.fixture
def on_spark(spark, tmp_path):
    from textclf_spark.engine.spark.engine import SparkEngine

    return lambda io="spark": SparkEngine(spark, Location.of(tmp_path / "scratch"), io=io)


@pytest.mark.parametrize("whole_file_bytes", [2**20, 0], ids=["whole", "by lines or rows"])
def test_awkward_files(on_spark, tmp_path, monkeypatch, whole_file_bytes):
    monkeypatch.setattr("textclf_spark.engine.spark.input_files.WHOLE_FILE_BYTES", whole_file_bytes)
    (folder := tmp_path / "in put").mkdir()
    names = ["a [1] {x,y} 50%25+é#?.csv", *(["_b.csv", "10:30.csv"] if whole_file_bytes else [])]
    for name in names:
        (folder / name).write_bytes(CSV)
    (folder / "empty.jsonl").touch()
    (folder / "c.csv.gz").write_bytes(gzip.compress(CSV))
    pq.write_table(pa.table({"label": [1], "x.y": [2], "Text": ["p"]}), folder / "d.parquet")
    orc.write_table(pa.table({"text": ["o"], "label": ["a"]}), folder / "e.orc")
    (folder / "label=z").mkdir()
    pq.write_table(pa.table({"text": ["q", None]}), folder / "label=z/f.parquet")
    expected = rows_of(LocalEngine(Location.of(tmp_path / "local"), 1), folder)
    assert len(expected) == 2 * len(names) + 6
    assert rows_of(on_spark(), folder) == expected


def test_a_file_that_spark_splits_is_parsed_whole(on_spark, spark, tmp_path, monkeypatch):
    monkeypatch.setattr("textclf_spark.engine.spark.input_files.WHOLE_FILE_BYTES", 0)
    texts = [f"{n}\n\n{n}" for n in range(300)]
    (file := tmp_path / "a.csv").write_text("text,label\n" + "".join(f'"{t}",a\n' for t in texts))
    spark.conf.set("spark.sql.files.maxPartitionBytes", 500)
    try:
        assert sorted(row["text_0"] for row in rows_of(on_spark(), file)) == sorted(texts)
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")


def test_a_malformed_file_is_named(on_spark, tmp_path):
    (file := tmp_path / "a.csv.deflate").write_bytes(zlib.compress(b"text,label\na,b\na,b,c\n"))
    with pytest.raises(InputError, match=r"a\.csv\.deflate, line 3"):
        rows_of(on_spark("auto"), file)


def test_lists_of_labels_are_found_under_sparks_codecs(on_spark, tmp_path):
    record = json.dumps({"text": "t", "label": ["a", "b"]}).encode()
    (file := tmp_path / "a.json.deflate").write_bytes(zlib.compress(record))
    assert [row["label"] for row in rows_of(on_spark("auto"), file)] == [["a", "b"]]
    with pytest.raises(InputError, match="Only Spark can decompress"):
        textclf_spark.audit(file, tmp_path / "out", engine="local")


def test_avro_names_the_module_that_spark_lacks(on_spark, tmp_path):
    (file := tmp_path / "a.avro").write_bytes(b"Obj\x01")
    with pytest.raises(InputError, match=r"--packages org\.apache\.spark:spark-avro"):
        rows_of(on_spark("auto"), file)


def test_a_large_checkpoint_reaches_tasks_as_files(on_spark, monkeypatch):
    monkeypatch.setattr("textclf_spark.engine.spark.sharing._INLINE_BYTES", 0)
    monkeypatch.setattr("textclf_spark.engine.spark.sharing._FILE_BYTES", 1)
    with closing(on_spark()) as engine:
        shared = engine.share(engine.parallelize(range(3), tasks.number).checkpoint().reader)
        tables = engine.parallelize([0], partial(tasks.read_all, shared)).collect()
        assert pa.concat_tables(tables)["n"].to_pylist() == [0, 1, 2]


def test_an_output_folder_that_executors_cannot_see_is_on_the_default_file_system(
    spark, tmp_path, monkeypatch
):
    from textclf_spark.engine.choice import locate_output
    from textclf_spark.engine.spark.engine import SparkEngine

    monkeypatch.setattr(spark_paths, "as_spark_means_it", lambda text: None)
    monkeypatch.setattr(spark_paths, "on_default_file_system", lambda text: ("hdfs", f"nn{text}"))
    out = tmp_path / "new/run"
    assert locate_output("spark", out) == Location.of(out)
    monkeypatch.setattr(SparkEngine, "run_on_executors", lambda engine, task: [True, False])
    assert str(locate_output("spark", out)) == f"hdfs://nn{out}"
    assert locate_output("spark", out.as_uri()) == Location.of(out)
    assert not list(tmp_path.iterdir())


def test_hadoops_credentials_come_before_pyarrows(spark, monkeypatch):
    """No store is opened: both clients are stand-ins."""
    arrow, hadoop = fs.LocalFileSystem(), fs.LocalFileSystem(use_mmap=True)
    monkeypatch.setattr(spark_paths, "hadoop_file_system", lambda scheme, authority: hadoop)
    monkeypatch.setattr(spark_paths, "_chosen", {})
    assert spark_paths.resolve("s3a", "first/a", lambda: (arrow, "/"))[0] is arrow
    settings = spark.sparkContext._jsc.hadoopConfiguration()
    settings.set("fs.s3a.access.key", "dummy")
    try:
        assert spark_paths.resolve("s3a", "second/a", lambda: (arrow, "/"))[0] is hadoop
    finally:
        settings.unset("fs.s3a.access.key")


def test_a_large_file_goes_through_hadoop_and_back(spark, tmp_path):
    system = spark_paths.hadoop_file_system("file", "")
    table = pa.table({"n": range(10**6)})
    options = {"compression": "none", "use_dictionary": False, "row_group_size": 10**5}
    pq.write_table(table, path := str(tmp_path / "a b%20.parquet"), filesystem=system, **options)
    assert pq.read_table(path) == pq.read_table(path, filesystem=system) == table
    with pytest.raises(FileNotFoundError):
        system.open_input_file(str(tmp_path / "absent"))


def test_a_store_whose_files_spark_reads_by_rows(spark, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("textclf_spark.engine.spark.fetching.WHOLE_FILE_BYTES", 0)
    texts = [f"{fruit} number{n}" for n in range(20) for fruit in ("red apple", "green pear")]
    first = corpus(id=list(map(str, range(40))), text=texts, label=["a", "b"] * 20)
    second = corpus(id=["0", "40", "41"], text=[texts[0], "red", "pear"], label=["b", "a", "b"])
    config = {"select": {"k": "all"}, "model": {"kind": "multinomial", "alpha": 1}}
    weights = []
    for options in ({"engine": "local"}, {"io": "spark"}):
        store = tmp_path / f"store-{len(weights)}"
        textclf_spark.retrain(first, store, "first", config, engine="local")
        textclf_spark.retrain(second, store, "second", force=True, **options)
        erased = textclf_spark.forget(store, ids=["1", "40"], **options)
        weights.append(pq.read_table(f"{erased.path}/model/weights"))
    assert erased.manifest["io"] == "spark"
    assert weights[0] == weights[1]
