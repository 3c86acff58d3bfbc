"""The local engine's processes: where they can be started from, and how they end."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.engine import tasks
from tests.samples import topical
from textclf_spark import Result, cli
from textclf_spark.engine.local import pool
from textclf_spark.engine.local.engine import LocalEngine
from textclf_spark.errors import WorkerDied
from textclf_spark.storage.location import Location

CHECKOUT = Path(__file__).parents[3]
# A script with no __main__ guard.
UNGUARDED = """
import multiprocessing, sys
sys.modules["pyspark"] = None
import textclf_spark
from textclf_spark.engine.local import engine
engine._IN_PROCESS_BYTES = 0
print("started")
def audit():
    textclf_spark.audit(sys.argv[1], sys.argv[2])
if sys.argv[3] == "daemon":
    process = multiprocessing.get_context("fork").Process(target=audit, daemon=True)
    process.start()
    process.join()
else:
    audit()
"""
SLEEPING = """
import sys
from functools import partial
from tests.engine import tasks
from textclf_spark import cli
from textclf_spark.engine import base, machine
from textclf_spark.engine.local import engine
engine._IN_PROCESS_BYTES = 0
machine.cores = lambda: 2
def read_input(self, source):
    self.parallelize(range(2), partial(tasks.sleep, sys.argv[1])).checkpoint()
base.Engine.read_input = read_input
cli.main(sys.argv[2:])
"""


@pytest.fixture
def local(with_workers, tmp_path):
    with closing(LocalEngine(Location.of(tmp_path / "scratch"), workers=2)) as engine:
        yield engine


def process_ids(engine, count):
    tables = engine.parallelize(range(count), tasks.process_id).collect()
    return {table["n"][0].as_py() for table in tables}


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process_id):
    try:
        return psutil.Process(process_id).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_every_worker_is_used_and_reused_until_the_engine_closes(local):
    first = process_ids(local, 6)
    assert len(first) == 2
    assert os.getpid() not in first
    assert process_ids(local, 2) == first
    assert local.progress() == (2, 2)
    local.close()
    assert not any(map(psutil.pid_exists, first))


def test_workers_start_with_the_first_stage_that_reads_enough(tmp_path):
    with closing(LocalEngine(Location.of(tmp_path), workers=2)) as engine:
        assert process_ids(engine, 2) == {os.getpid()}
        engine.parallelize([0], tasks.number, nbytes=1 << 20).checkpoint()
        assert os.getpid() not in process_ids(engine, 2)


@pytest.mark.parametrize("deleted", [False, True])
def test_the_working_directory_does_not_shadow_modules(local, tmp_path, monkeypatch, deleted):
    (folder := tmp_path / "elsewhere").mkdir()
    (folder / "signal.py").write_text("raise SystemExit(1)")
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    monkeypatch.chdir(folder)
    if deleted:
        shutil.rmtree(folder)
    assert len(process_ids(local, 2)) == 2


def test_a_worker_killed_at_work_or_at_rest_is_an_error(local):
    with pytest.raises(WorkerDied, match=r"signal 9.*memory"):
        local.parallelize(range(2), tasks.die).checkpoint()
    victim, other = process_ids(local, 2)
    os.kill(victim, signal.SIGKILL)
    with pytest.raises(WorkerDied):
        process_ids(local, 2)
    assert not psutil.pid_exists(other)


def test_an_error_keeps_its_text_and_the_workers_traceback(local):
    with pytest.raises(RuntimeError, match=r"Unpicklable: this and that") as caught:
        local.parallelize([0], tasks.raise_unpicklable).checkpoint()
    assert "in raise_unpicklable" in str(caught.value.__cause__)


def test_the_command_line_reports_a_dead_worker(with_workers, corpus, out, monkeypatch, capsys):
    monkeypatch.setattr(pool, "_BOOTSTRAP", "import os; os._exit(7)")
    with pytest.raises(SystemExit, match="1"):
        cli.main(["run", str(corpus(**topical(30))), "--out", str(place := out())])
    assert "textclf: A worker process was ended with exit status 7" in capsys.readouterr().err
    assert not place.exists()


@pytest.mark.parametrize("where", ["script", "daemon"])
def test_it_runs_unguarded_and_in_a_daemon_without_pyspark(corpus, tmp_path, where):
    (script := tmp_path / "script.py").write_text(UNGUARDED)
    command = [sys.executable, script, corpus(**topical(30)), tmp_path / "run", where]
    environment = {**os.environ, "PYTHONPATH": str(CHECKOUT)}
    assert subprocess.check_output(command, env=environment, text=True) == "started\n"
    assert Result(tmp_path / "run").manifest["documents"] == 30


@pytest.mark.parametrize("how", ["Ctrl-C", "kill -9"])
def test_no_worker_outlives_the_driver(corpus, tmp_path, how):
    (busy := tmp_path / "busy").mkdir()
    words = "run", corpus(**topical(30)), "--out", tmp_path / "run"
    command = [sys.executable, "-c", SLEEPING, busy, *words]
    with subprocess.Popen(
        command, cwd=CHECKOUT, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as driver:
        try:
            until(lambda: len(list(busy.iterdir())) == 2)
            if how == "Ctrl-C":  # A terminal signals the whole group.
                os.killpg(driver.pid, signal.SIGINT)
                message = driver.communicate(timeout=60)[1]
                assert (driver.returncode, "Traceback" in message) == (1, False)
                assert message.endswith("textclf: interrupted.\n")
                assert not (tmp_path / "run").exists()
        finally:
            driver.kill()
    until(lambda: all(has_ended(int(path.name)) for path in busy.iterdir()))


@pytest.mark.parametrize("used", [True, False])
def test_workers_that_start_early_are_used_or_stopped(local, tmp_path, monkeypatch, used):
    monkeypatch.setattr(pool.machine, "cores", lambda: 2)
    (tmp_path / "input").write_bytes(bytes(3 << 20))
    before = set(psutil.Process().children())
    with pool.starting_early([str(tmp_path / "input"), "missing", "s3://bucket/key"]):
        (supervisor,) = set(psutil.Process().children()) - before
        until(lambda: len(supervisor.children()) == 2)
        early = supervisor.children()
        if used:
            assert process_ids(local, 4) == {process.pid for process in early}
        assert set(psutil.Process().children()) - before == {supervisor}
    assert [process.is_running() for process in (supervisor, *early)] == [used] * 3


def test_a_pool_grows_as_stages_need_more_workers(with_workers, tmp_path):
    with closing(LocalEngine(Location.of(tmp_path), workers=3)) as engine:
        first, later = process_ids(engine, 1), process_ids(engine, 5)
    assert first < later
    assert len(later) == 3
    assert not any(map(psutil.pid_exists, later))


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere workers always start afresh.")
@pytest.mark.parametrize("has_threads", [False, True])
def test_workers_are_forked_unless_the_supervisor_has_threads(local, monkeypatch, has_threads):
    if has_threads:
        thread = "import threading as t; t.Thread(target=t.Event().wait, daemon=True).start()"
        monkeypatch.setattr(pool, "_BOOTSTRAP", thread + pool._BOOTSTRAP)
    workers = list(map(psutil.Process, process_ids(local, 2)))
    supervisor = workers[0].parent()
    assert [w.cmdline() == supervisor.cmdline() for w in workers] == [not has_threads] * 2
    with pytest.raises(WorkerDied, match=r"signal 9"):
        local.parallelize([0], tasks.die).checkpoint()
    assert not any(process.is_running() for process in (supervisor, *workers))


def test_no_worker_outlives_the_engine_if_the_supervisor_is_killed(local):
    workers = process_ids(local, 2)
    psutil.Process(min(workers)).parent().kill()
    local.close()
    until(lambda: all(map(has_ended, workers)))
