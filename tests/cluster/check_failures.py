"""Real failures of the machine, on both engines: each gets one line that names its cause."""

import sys

import pytest

from tests.cluster.namespace import CHECKOUT, require_namespaces
from tests.cluster.processes import Programs
from tests.cluster.tables import assert_same_run, write_data

TEXTCLF = sys.executable, "-m", "textclf_spark"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_data(folder)
    return folder


@pytest.fixture
def programs(tmp_path):
    with Programs(tmp_path) as started:
        yield started


@pytest.mark.parametrize("engine", ["local", "spark"])
def test_a_disk_that_fills_in_a_task(engine, programs, data, tmp_path):
    require_namespaces()
    (tmp_path / "disk").mkdir()
    small_disk = 'mount -t tmpfs -o size=200k none disk; "$@"; status=$?; ls -A disk; exit $status'
    command = *TEXTCLF, "run", data / "corpus", "--out=disk/run", f"--engine={engine}"
    command = "unshare", "--mount", "sh", "-c", small_disk, "sh", *command
    run = programs.start("run", *command, PYTHONPATH=CHECKOUT)
    assert run.failure_line(1).startswith("textclf: A disk is full")
    assert run.output == "", "The run left files behind."


def test_too_little_driver_memory(programs, data):
    command = *TEXTCLF, "run", data / "corpus", "--out=run", "--engine=spark"
    small = "--driver-memory 100m pyspark-shell"
    run = programs.start("run", *command, PYTHONPATH=CHECKOUT, PYSPARK_SUBMIT_ARGS=small)
    assert "driver has too little memory" in run.failure_line(2)


def test_a_run_on_spark_that_loses_to_another_names_it(programs, data, tmp_path):
    def start(name, out, engine):
        command = *TEXTCLF, "run", data / "day-x.csv", f"--config={data}/settings.toml"
        return programs.start(name, *command, "--out", out, "--engine", engine, PYTHONPATH=CHECKOUT)

    loser = start("loser", "run", "spark")
    loser.wait_for(lambda: "Reading" in loser.log)
    loser.process.suspend()
    start("winner", "run", "local").finish()
    loser.process.resume()
    assert "Another run wrote" in loser.failure_line(2)
    start("alone", "alone", "local").finish()
    assert_same_run(tmp_path / "run", tmp_path / "alone", "local")
