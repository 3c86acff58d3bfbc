import itertools
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import settings

# No deadline: the first Arrow call can outlast it.
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def local_engine_by_default():
    """Otherwise `auto` would mean Spark in every test after the first that starts a session."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEXTCLF_ENGINE", "local")
        yield


@pytest.fixture
def spark(monkeypatch):
    """The one SparkSession of the test run. Commands in this test run on it."""
    from textclf_spark.engine.spark.session import get_session

    monkeypatch.setenv("TEXTCLF_ENGINE", "spark")
    return get_session()


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("TEXTCLF_CORPORA")
    if not folder:
        pytest.skip("set TEXTCLF_CORPORA to the folder of real corpora")
    return Path(folder)


@pytest.fixture
def corpus(tmp_path):
    """Writes columns as a new Parquet file, and gives its path."""
    numbers = itertools.count()

    def write(**columns):
        path = tmp_path / f"corpus-{next(numbers)}.parquet"
        pq.write_table(pa.table(columns), path)
        return path

    return write


@pytest.fixture
def out(tmp_path):
    """Gives a new place for results each time it is called."""
    numbers = itertools.count()
    return lambda: tmp_path / f"out-{next(numbers)}"
