"""How a session is started, and what it is sent. tests/cluster/ starts the real ones."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

from textclf_spark.engine.spark import artifacts
from textclf_spark.engine.spark.session import get_session


class Remote:
    def __init__(self):
        self.sent = []

    def addArtifact(self, path, pyfile, file):
        self.sent.append((path, pyfile))


@pytest.fixture
def start(monkeypatch):
    """Gives the environment that Spark would be started in."""
    seen = {}

    def get_or_create(builder):
        assert not builder._options
        seen.update(os.environ)
        return Remote()

    for name in list(os.environ):
        if name.startswith(("SPARK_", "PYSPARK_", "MASTER")):
            monkeypatch.delenv(name)
    monkeypatch.setattr(SparkSession, "getActiveSession", lambda: None)
    monkeypatch.setattr(SparkSession.Builder, "getOrCreate", get_or_create)

    def started(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        before = dict(os.environ)
        get_session()
        assert dict(os.environ) == before
        return seen

    return started


def test_the_users_arguments_come_last_and_so_win(start):
    seen = start(PYSPARK_SUBMIT_ARGS="--master local[1] --driver-memory 3g pyspark-shell")
    words = shlex.split(seen["PYSPARK_SUBMIT_ARGS"])
    assert words[-3:] == ["--driver-memory", "3g", "pyspark-shell"]
    assert "spark.ui.enabled=false" in words
    assert not any(word.startswith("spark.master") for word in words)
    assert seen["PYSPARK_PYTHON"] == sys.executable


def test_spark_defaults_conf_wins(start, tmp_path):
    (tmp_path / "spark-defaults.conf").write_text("# spark.master yarn\nspark.driver.memory  3g\n")
    arguments = start(SPARK_CONF_DIR=tmp_path)["PYSPARK_SUBMIT_ARGS"]
    assert "spark.driver.memory" not in arguments
    assert "spark.master=local[" in arguments


@pytest.mark.parametrize(
    "variables",
    [
        {"MASTER": "yarn"},
        {"PYSPARK_SUBMIT_ARGS": "--master yarn pyspark-shell"},
        {"PYSPARK_SUBMIT_ARGS": "--conf 'spark.master=local-cluster[2,1,1024]' pyspark-shell"},
        {"SPARK_HOME": "."},
    ],
)
def test_a_configured_cluster_gets_no_local_defaults(start, variables, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("conf").mkdir()
    Path("conf/spark-defaults.conf").write_text("spark.master=yarn\n")
    seen = start(**variables)
    assert seen.get("PYSPARK_SUBMIT_ARGS") == variables.get("PYSPARK_SUBMIT_ARGS")
    assert not {"SPARK_LOCAL_IP", "PYSPARK_PYTHON"} & set(seen)


def test_each_session_is_sent_each_content_once():
    first, second = Remote(), Remote()
    names = [artifacts.send_file(first, content, ".arrow") for content in (b"1", b"2", b"1")]
    artifacts.send_file(second, b"1", ".arrow")
    assert names[0] == names[2] != names[1]
    assert (len(first.sent), len(second.sent)) == (2, 1)


def test_the_shipped_package_imports(tmp_path):
    remote = Remote()
    artifacts.send_package(remote)
    ((path, pyfile),) = remote.sent
    code = f"import sys; sys.path.insert(0, {path!r}); import textclf_spark.errors as e; print(e)"
    assert pyfile
    assert path in subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
