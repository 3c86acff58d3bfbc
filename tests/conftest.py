"""Fixtures for all tests. Commands run on the local engine unless a test takes `spark`."""

import itertools
import os
import signal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import settings

from tests import lean_executors
from textclf_spark.engine.local.engine import LocalEngine

# Set before their libraries are imported, and inherited by workers and by Spark.
os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"}

# No deadline: the first Arrow call can outlast it.
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


def pytest_configure():
    """Let tests interrupt their child programs, which would inherit a SIGINT that is ignored."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # As in a script's background job.
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """Put the tests that use Spark in one pytest-xdist group, so that they share one JVM."""
    for item in filter(uses_spark, items):
        item.add_marker(pytest.mark.xdist_group("spark"))


def uses_spark(item):
    """Return whether a test takes the `spark` fixture, or has a parameter that names Spark."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    names_spark = any(isinstance(value, str) and value.startswith("spark") for value in parameters)
    return names_spark or "spark" in item.fixturenames


@pytest.fixture(scope="session", autouse=True)
def local_engine_by_default():
    """Choose the local engine, since `auto` means Spark once any test has started a session."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEXTCLF_ENGINE", "local")
        yield


@pytest.fixture(scope="session", autouse=True)
def tasks_suit_lean_executors():
    """Fail any pass whose task an executor without the driver's libraries could not unpickle."""
    run_tasks = LocalEngine.run_tasks

    def checked(engine, task, inputs, nbytes):
        lean_executors.check(task)
        return run_tasks(engine, task, inputs, nbytes)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LocalEngine, "run_tasks", checked)
        yield


@pytest.fixture
def spark(request, monkeypatch):
    """The one SparkSession of the test run. Commands in this test run on it."""
    from textclf_spark.engine.spark.session import get_session

    assert uses_spark(request.node), "This test could start a second JVM: see `uses_spark`."
    monkeypatch.setenv("TEXTCLF_ENGINE", "spark")
    return get_session()


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora. Without it, the test is skipped."""
    folder = os.environ.get("TEXTCLF_CORPORA")
    if not folder:
        pytest.skip("set TEXTCLF_CORPORA to the folder of real corpora")
    return Path(folder)


@pytest.fixture
def corpus(tmp_path):
    """A function that writes columns as a new Parquet file, and returns its path."""
    numbers = itertools.count()

    def write(**columns):
        path = tmp_path / f"corpus-{next(numbers)}.parquet"
        pq.write_table(pa.table(columns), path)
        return path

    return write


@pytest.fixture
def out(tmp_path):
    """A function that returns a new path for results each time it is called."""
    numbers = itertools.count()
    return lambda: tmp_path / f"out-{next(numbers)}"
