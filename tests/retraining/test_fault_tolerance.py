"""Kills, failed writes and concurrent runs, at each step, with and without renaming."""

import itertools
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest

import textclf_spark
from tests.retraining import faults
from tests.retraining.batches import week, weights
from tests.samples import plain, rows
from textclf_spark import InputError, history
from textclf_spark.cli import main
from textclf_spark.storage.store.log import CommitConflict

CONFIG = plain(evaluate={"folds": 2})
SETTINGS = [
    f"--set={section}.{key}={value}" for section in CONFIG for key, value in CONFIG[section].items()
]
every_fault = pytest.mark.parametrize(
    ("fault", "scheme"), [(faults.killed, ""), (faults.killed, "mock://"), (faults.failed, "")]
)


@pytest.fixture(autouse=True)
def _object_store(monkeypatch):
    faults.mock_object_store(monkeypatch)


@pytest.fixture
def batches(corpus):
    return [str(corpus(**week(number, 30))) for number in range(3)]


def copies(folder):
    """Yield 0, 1, 2... and restore `folder` to its first state after each."""
    saved = shutil.copytree(folder, folder.with_name("saved"))
    for number in itertools.count():
        yield number
        shutil.rmtree(folder)
        shutil.copytree(saved, folder)


def test_a_store_needs_no_renaming(batches, trained, store):
    location = f"mock://{store}"
    for number, batch in enumerate(batches):
        textclf_spark.retrain(batch, location, str(number), CONFIG)
    textclf_spark.rollback(location)
    textclf_spark.prune(location, 1)
    assert weights(location) == weights(trained([week(0, 30), week(1, 30)], CONFIG))


@pytest.mark.slow
@every_fault
def test_retraining_survives(batches, trained, store, fault, scheme):
    location = f"{scheme}{store}"
    old = weights(textclf_spark.retrain(batches[0], location, "0", CONFIG).path)
    new = weights(trained([week(0, 30), week(1, 30)], CONFIG))
    argv, seen = ["retrain", batches[1], "--store", location, "--batch", "1"], []
    for number in copies(store):
        if not fault(argv, number):
            break
        seen.append([old, new].index(weights(location)))
        main(argv)
        assert weights(location) == new
        assert [event["version"] for event in rows(history(location), "events")] == [1, 2]
        assert len(list(store.glob("versions/*"))) == 2
    assert seen.count(0) > 10


@pytest.mark.slow
def test_the_first_run_survives(batches, trained, store):
    expected = weights(trained([week(0, 30)], CONFIG))
    argv = ["retrain", batches[0], "--store", str(store), "--batch", "0", *SETTINGS]
    for number in itertools.takewhile(lambda n: faults.killed(argv, n), itertools.count()):
        main(argv)
        assert weights(store) == expected, number
        shutil.rmtree(store)
    assert number > 10


@pytest.mark.slow
@every_fault
def test_overwriting_a_run_survives(batches, trained, out, fault, scheme):
    folder = out()
    location = f"{scheme}{folder}"
    names = "leaks", "duplicates", "suspects", "term_strength"
    checks = [f"--set=audit.{name}=false" for name in names]
    # Without renaming each file is a write of its own, and `train` has fewer.
    command = "train" if scheme else "run"
    first, argv = (
        [command, batch, "--out", location, "--overwrite", *SETTINGS, *checks]
        for batch in batches[:2]
    )
    main(first)
    old, new, seen = weights(location), weights(trained([week(1, 30)], CONFIG)), []
    names = sorted(path.name for path in folder.iterdir())
    for number in copies(folder):
        if not fault(argv, number):
            break
        seen.append([old, new].index(weights(location)))
        main(argv)
        assert weights(location) == new
        assert sorted(path.name for path in folder.iterdir()) == names
    assert set(seen) == {0, 1}


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["", "mock://"])
def test_a_run_that_is_overtaken_stops_and_can_follow(batches, trained, store, scheme):
    location = f"{scheme}{store}"
    textclf_spark.retrain(batches[0], location, "0", CONFIG)
    alone, both = (trained([week(n, 30) for n in weeks], CONFIG) for weeks in ([0, 2], [0, 1, 2]))
    rival = partial(textclf_spark.retrain, batches[2], location, "2")
    for number in copies(store):
        with pytest.MonkeyPatch.context() as patch, suppress(CommitConflict):
            reached = faults.before_write(patch, number, rival)
            textclf_spark.retrain(batches[1], location, "1")
            if not reached:
                break
            # The rival came after the commit, so it followed, and both batches stand.
            assert history(location).table()["batch"].to_pylist() == ["0", "1", "2"]
            assert weights(location) == weights(both)
            continue
        assert weights(location) == weights(alone)
        textclf_spark.retrain(batches[1], location, "1")
        assert weights(location) == weights(both)
    assert number > 10


def test_concurrent_changes_are_committed_exactly_if_they_report_success(batches, store):
    textclf_spark.retrain(batches[0], store, "0", CONFIG)
    before = weights(store)

    def committed(_):
        with suppress(CommitConflict):
            return bool(textclf_spark.prune(store))
        return False

    with ThreadPoolExecutor(4) as pool:
        count = sum(pool.map(committed, range(60)))
    assert len(history(store).table()) == 1 + count > 1
    assert weights(store) == before


def test_a_store_without_its_log_is_not_started_afresh(batches, store):
    textclf_spark.retrain(batches[0], store, "0", CONFIG)
    shutil.rmtree(store / "log")
    with pytest.raises(InputError, match="is damaged"):
        textclf_spark.retrain(batches[1], store, "1")
    assert list(store.glob("rows/0-*"))


_KILLED_ON_SPARK = """
import logging, os, signal, sys
import textclf_spark

class Kill(logging.Handler):
    def emit(self, record):
        if record.getMessage() == "Fitting the model":
            os.kill(os.getpid(), signal.SIGKILL)

logging.getLogger("textclf_spark").addHandler(Kill())
logging.getLogger("textclf_spark").setLevel(logging.INFO)
textclf_spark.retrain(*sys.argv[1:])
"""


@pytest.mark.slow
def test_on_spark(spark, corpus, out, store):
    first, second = (corpus(**week(number)) for number in (1, 2))
    old = weights(textclf_spark.retrain(first, store, "1", CONFIG).path)
    command = [sys.executable, "-c", _KILLED_ON_SPARK, second, store, "2"]
    assert subprocess.run(command).returncode == -9
    assert weights(store) == old
    frame = spark.read.parquet(str(second)).repartition(3)
    assert textclf_spark.retrain(frame, store, "2").verdict == "accepted"
    assert weights(store) == weights(textclf_spark.train([first, second], out(), CONFIG).path)
    textclf_spark.forget(store, "2")
    assert weights(store) == old
