"""Remote URIs, with pyarrow's clients replaced by local folders: no address is ever opened."""

from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

import textclf_spark
from textclf_spark import InputError, Model
from textclf_spark.storage import location, spark_paths
from textclf_spark.storage.location import Location

AZURE = "box@account.dfs.core.windows.net"
# What pyarrow gives as the path of each URI that it takes.
ROOTS = {
    "hdfs://node:8020/": "/",
    "s3://box/": "box",
    "gs://box/": "box",
    f"abfss://{AZURE}/": "box/",
}
FRUIT = {"text": ["red apple", "green pear", "blue plum"], "label": ["a", "b", "c"]}
PLAIN = {
    "features": {"min_df": 1},
    "select": {"k": "all"},
    "model": {"kind": "multinomial", "alpha": 1},
}


@pytest.fixture(autouse=True)
def opened(tmp_path, monkeypatch):
    """What pyarrow was asked to open. Like an object store, what it gives is never renamed in."""
    asked, remote = [], fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())

    def from_uri(uri):
        asked.append(uri)
        if uri not in ROOTS:
            raise pa.ArrowInvalid("Unrecognized filesystem type in URI")
        return remote, ROOTS[uri]

    def hadoop(host, port):
        asked.append((host, port))
        return remote

    clients = {"FileSystem": SimpleNamespace(from_uri=from_uri), "HadoopFileSystem": hadoop}
    monkeypatch.setattr(location, "fs", SimpleNamespace(**vars(fs) | clients))
    monkeypatch.chdir(tmp_path)
    location._connect.cache_clear()
    yield asked
    location._connect.cache_clear()


@pytest.mark.parametrize(
    ("given", "spark", "client", "path"),
    [
        ("hdfs://node:8020/a/b", "hdfs://node:8020/a/b", "hdfs://node:8020/", "/a/b"),
        ("hdfs:///a/b", "hdfs:///a/b", ("default", 0), "/a/b"),
        ("hdfs:/a/b/", "hdfs:///a/b", ("default", 0), "/a/b"),
        ("s3a://box/a/b/", "s3a://box/a/b", "s3://box/", "box/a/b"),
        ("s3://box/a", "s3://box/a", "s3://box/", "box/a"),
        ("S3A://box", "s3a://box", "s3://box/", "box"),
        ("s3a://box/50% é?#1", "s3a://box/50% é?#1", "s3://box/", "box/50% é?#1"),
        ("gs://box/day=1/a", "gs://box/day=1/a", "gs://box/", "box/day=1/a"),
        (f"abfss://{AZURE}/a/b", f"abfss://{AZURE}/a/b", f"abfss://{AZURE}/", "box/a/b"),
    ],
)
def test_spark_and_pyarrow_mean_the_same_place(opened, given, spark, client, path):
    place = Location.of(given)
    assert (str(place), opened) == (spark, [])
    assert place.resolve()[1] == path
    assert (place / "terms").resolve()[1] == f"{path}/terms"
    assert opened == [client]


def test_a_place_holds_only_what_is_under_it():
    run = Location.of("s3a://box/run")
    others = ["s3a://box/run/model", "s3a://box/run2", "s3a://other/run", "gs://box/run"]
    assert [run.contains(Location.of(other)) for other in others] == [True, False, False, False]


def test_a_scheme_that_pyarrow_lacks_is_refused_by_name(monkeypatch):
    # Another test's session may still be running, and Spark would then be asked too.
    monkeypatch.setattr(spark_paths, "active_context", lambda: None)
    monkeypatch.setattr(spark_paths, "active_session", lambda: None)
    with pytest.raises(InputError, match="pyarrow cannot open dbfs:///runs"):
        Location.of("dbfs:/runs").exists()


def test_a_run_reads_and_replaces_its_results_in_a_bucket(tmp_path):
    (tmp_path / "box").mkdir()
    for labels in ("abc", "xyz"):
        pq.write_table(pa.table(FRUIT | {"label": list(labels)}), "box/fruit.parquet")
        textclf_spark.train("s3a://box/fruit.parquet", "s3a://box/run", PLAIN, overwrite=True)
        assert list(Model.load("s3a://box/run").predict(["plum"])) == [labels[2]]
    assert not list(tmp_path.glob("box/run/_*"))
