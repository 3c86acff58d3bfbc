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


@pytest.fixture(scope="session")
def spark():
    from textclf_spark.engine.spark.session import session

    return session()


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("TEXTCLF_CORPORA")
    if not folder:
        pytest.skip("set TEXTCLF_CORPORA to the folder of real corpora")
    return Path(folder)


@pytest.fixture
def standin(monkeypatch):
    """Commands in this test run without a JVM."""
    from tests.standin import Session

    return Session(monkeypatch)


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
