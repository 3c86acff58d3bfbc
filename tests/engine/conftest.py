from contextlib import closing

import pytest

from textclf_spark.engine.local import engine as local
from textclf_spark.engine.local.engine import LocalEngine
from textclf_spark.storage.location import Location


@pytest.fixture
def with_workers(monkeypatch):
    """The local engine then starts its worker processes however small the input."""
    monkeypatch.setattr(local, "_IN_PROCESS_BYTES", 0)


@pytest.fixture(
    params=[
        "local, in process",
        "local, workers",
        "spark",
        "spark's driver",
        pytest.param("spark's own I/O", marks=pytest.mark.slow),
    ]
)
def engine(request, tmp_path):
    scratch = Location.of(tmp_path / "scratch")
    if request.param.startswith("local"):
        if "workers" in request.param:
            request.getfixturevalue("with_workers")
        started = LocalEngine(scratch, workers=2)
    else:
        from textclf_spark.engine.spark.engine import SparkEngine

        io = "spark" if "I/O" in request.param else "auto"
        started = SparkEngine(request.getfixturevalue("spark"), scratch, io=io)
    with closing(started):
        yield started.driver_engine if "driver" in request.param else started
