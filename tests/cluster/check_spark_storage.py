"""Storage that only Spark reaches gives the tables that local files give.

Hadoop's viewfs stands for HDFS and dbfs: pyarrow cannot open it, and here it is `fs.defaultFS`.
"""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.cluster.processes import Programs, free_port
from tests.cluster.tables import assert_same_predictions, assert_same_run, read_manifest, write_data

CHECKOUT = Path(__file__).resolve().parents[2]
DRIVER = CHECKOUT / "tests/cluster/storage_driver.py"
NEWEST = CHECKOUT / ".venv-cluster/newest/bin/python"
MOUNT = "/textclf-mount"  # Only in viewfs.


def spark_options(mounted, folder):
    settings = {
        "spark.hadoop.fs.defaultFS": "viewfs://cl/",
        f"spark.hadoop.fs.viewfs.mounttable.cl.link.{MOUNT}": mounted.as_uri(),
        "spark.hadoop.fs.viewfs.mounttable.cl.linkFallback": "file:///",
        "spark.sql.catalogImplementation": "hive",
        "spark.sql.warehouse.dir": (folder / "warehouse").as_uri(),
        "spark.ui.enabled": "false",
    }
    return [f"--conf={key}={value}" for key, value in settings.items()]


@pytest.fixture(scope="module")
def mounted(tmp_path_factory):
    """The local folder behind the mount, once both runs of the driver have written to it."""
    data, folder = tmp_path_factory.mktemp("mounted"), tmp_path_factory.mktemp("driver")
    write_data(data)
    with Programs(folder) as programs:
        command = sys.executable, DRIVER
        local = programs.start("local", *command, data, data / "local", PYTHONPATH=CHECKOUT)
        arguments = " ".join([*spark_options(data, folder), "pyspark-shell"])
        variables = {"PYTHONPATH": CHECKOUT, "PYSPARK_SUBMIT_ARGS": arguments}
        spark = programs.start("viewfs", *command, MOUNT, f"{MOUNT}/viewfs", **variables)
        local.finish()
        (data / "viewfs.log").write_text(spark.finish().log)
        (data / "facts.json").write_text(spark.output.splitlines()[-1])
    return data


@pytest.fixture
def facts(mounted):
    return json.loads((mounted / "facts.json").read_text())


def test_paths_with_no_scheme_are_on_the_default_file_system(mounted, facts):
    assert not Path(MOUNT).exists()
    assert facts["path"] == f"viewfs://cl{MOUNT}/viewfs/run"
    assert f"so it means viewfs://cl{MOUNT}/corpus" in (mounted / "viewfs.log").read_text()
    assert read_manifest(mounted / "viewfs/run")["io"] == "spark"
    assert read_manifest(mounted / "local/run")["io"] == "arrow"
    assert not list((mounted / "viewfs").rglob("_textclf-*"))


def test_results_equal_those_on_local_files(mounted):
    actual, expected = mounted / "viewfs", mounted / "local"
    assert_same_run(actual / "run", expected / "run", "spark")
    assert_same_run(actual / "fits", expected / "fits", "spark", ["metrics", "model/weights"])
    assert_same_run(actual / "solver", expected / "solver", "spark", ["model/weights"])
    predictions = actual / "predict/predictions", expected / "predict/predictions"
    assert_same_predictions(*predictions)
    assert pq.read_table(predictions[0]).schema == pq.read_table(predictions[1]).schema


def test_a_store_equals_the_one_on_local_files(mounted, facts):
    versions = [sorted((mounted / side).glob("store/versions/*")) for side in ("viewfs", "local")]
    assert len(versions[0]) == facts["version"] == 3
    for actual, expected in zip(*versions, strict=True):
        assert_same_run(actual, expected, "spark", ["model/weights"])
    assert facts["predicted"] in ("a", "b", "süß")


def test_a_hive_table_and_sparks_codecs_give_what_csv_gives(mounted, facts):
    for name in ("hive", "codecs"):
        assert_same_run(mounted / "viewfs" / name, mounted / "local/audit", "spark", ["terms"])


def test_catalog_tables_hold_each_run_once(mounted, facts):
    terms = pq.read_table(mounted / "local/audit/terms")
    first, retried, other = facts["catalog_runs"]
    assert first == retried != other
    assert facts["rows_by_run"].keys() == {first, other}
    assert facts["rows_by_run"][first] == len(terms)
    saved = pq.read_table(mounted / "viewfs/from-catalog").select(terms.column_names)
    assert saved.sort_by("term")["term"] == terms.sort_by("term")["term"]
    for name in ("df", "chi2"):
        expected = terms.sort_by("term")[name].to_pylist()
        assert saved.sort_by("term")[name].to_pylist() == pytest.approx(expected)
    assert "no_such" in facts["refusal"]


CONNECT_CLIENT = """
import logging, sys
from pyarrow import fs
import textclf_spark
from textclf_spark.storage import location

logging.basicConfig(level="INFO")
try:
    textclf_spark.audit("dbfs:/reviews", "out")
except textclf_spark.InputError as error:
    print(error)
# As if only the client had libhdfs.
location._connect = lambda root: (fs.SubTreeFileSystem(sys.argv[1], fs.LocalFileSystem()), "/")
textclf_spark.audit(f"{sys.argv[2]}/day-x.csv", f"{sys.argv[2]}/connect")
"""


def test_under_connect_a_probe_finds_that_only_tasks_lack_access(mounted, tmp_path):
    (tmp_path / MOUNT.lstrip("/")).symlink_to(mounted)
    home, port = Path(find_spec("pyspark").origin).parent, free_port()
    with Programs(tmp_path) as programs:
        server = programs.start(
            "server",
            home / "bin/spark-submit",
            "--class=org.apache.spark.sql.connect.service.SparkConnectServer",
            "--master=local[2]",
            "--conf=spark.connect.grpc.binding.address=127.0.0.1",
            f"--conf=spark.connect.grpc.binding.port={port}",
            *(option for option in spark_options(mounted, tmp_path) if "hive" not in option),
            SPARK_HOME=home,
            PYSPARK_PYTHON=NEWEST,
        )
        server.wait_for(lambda: "Spark Connect server started" in server.log)
        command = NEWEST, "-c", CONNECT_CLIENT, tmp_path, f"viewfs://cl{MOUNT}"
        remote = f"sc://127.0.0.1:{port}"
        client = programs.start("client", *command, PYTHONPATH=CHECKOUT, SPARK_REMOTE=remote)
        assert "Pass the input as a DataFrame" in client.finish().output
    assert "since a task could not" in client.log
    assert read_manifest(mounted / "connect")["io"] == "spark"
    assert_same_run(mounted / "connect", mounted / "local/audit", "spark", ["terms"])
