"""What differs between Spark's releases, and under Connect. Nothing else touches a SparkContext."""

from __future__ import annotations

import atexit
import gc
import hashlib
import inspect
import io
import os
import pickle
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary
from zipimport import zipimporter

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from textclf_spark.engine.scratch_files import Batches, decode, encode

with suppress(ImportError):  # A client that has only Connect lacks these, and does not use them.
    from pyspark import SparkConf, SparkContext, SparkFiles

_PACKAGE = "textclf_spark"
_sent: WeakKeyDictionary[Any, set[Path]] = WeakKeyDictionary()


def is_local(master: str) -> bool:
    return master.partition("[")[0] == "local"


def submitted() -> SparkSession:
    """spark-submit's session. Its log is quiet, unless spark.log.level asks for more."""
    # SparkConf sees spark-submit's settings only once Python is attached to the JVM.
    SparkContext._ensure_initialized()
    settings = SparkConf()
    # A failure reaches Python anyway. Only a cluster has more to tell, such as a lost executor.
    local = is_local(settings.get("spark.master", "local"))
    settings.setIfMissing("spark.log.level", "FATAL" if local else "WARN")
    if settings.get("spark.api.mode") != "connect":
        SparkContext.getOrCreate(settings)
    return SparkSession.builder.getOrCreate()


def _context(spark: SparkSession) -> Any:
    try:
        return spark.sparkContext
    except Exception:  # Each managed platform refuses with an exception of its own.
        return None


def cores(spark: SparkSession) -> int:
    context = _context(spark)
    return int(context.defaultParallelism) if context else 16


def tasks(spark: SparkSession) -> tuple[int, int] | None:
    """The finished and the total tasks of the stages that are running, where Spark tells."""
    if not (context := _context(spark)):
        return None
    tracker = context.statusTracker()
    stages = [s for s in map(tracker.getStageInfo, tracker.getActiveStageIds()) if s]
    return sum(s.numCompletedTasks for s in stages), sum(s.numTasks for s in stages)


def arrow_schema(schema: StructType) -> pa.Schema:
    """Newer releases of Spark must be told the time zone, and older ones cannot be."""
    zone: dict[str, Any] = {"timezone": "UTC"}
    told = "timezone" in inspect.signature(to_arrow_schema).parameters
    return to_arrow_schema(schema, **zone if told else {})


@dataclass(frozen=True)
class Broadcast:
    """Tables that every executor fetches once. A closure would send them with every task."""

    name: str
    count: int

    def tables(self) -> list[pa.Table]:
        path = Path(SparkFiles.get(self.name))
        if not path.exists():  # See `for_streams`.
            path = next(path.parent.glob(f"*/{self.name}"), path)
        source = pa.memory_map(str(path))
        return [decode(source) for _ in range(self.count)]


@cache
def _outbox() -> Path:
    # Executors that join the session later fetch every file again, so files outlive the run.
    folder = tempfile.mkdtemp(prefix="textclf-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def ship(spark: SparkSession, tables: Sequence[pa.Table]) -> Broadcast:
    return Broadcast(_send(spark, encode(*tables), ".arrow"), len(tables))


def ship_package(spark: SparkSession) -> None:
    """Executors run the driver's own code, whether or not some version is installed on them."""
    context = _context(spark)
    local = context and is_local(context.master)
    if not (local and str(_home()) in context.environment.get("PYTHONPATH", "").split(os.pathsep)):
        _send(spark, _zipped_package(), ".zip")


def task(work: Callable[[Batches], Batches]) -> Callable[[Batches], Batches]:
    """For `mapInArrow`."""

    def run(rows: Batches) -> Batches:
        yield from work(rows)
        # Before each task, a reused worker reads the index of every zip that it has imported from,
        # once for each package in it. That takes longer than most of our tasks.
        finders = sys.path_importer_cache
        for path in [path for path, own in finders.items() if isinstance(own, zipimporter)]:
            del finders[path]
        _freeze_imports()

    return run


@cache
def _freeze_imports() -> None:
    """After each task a worker collects garbage, and would spend 40 ms on the libraries."""
    gc.freeze()


def for_streams(task: Callable[[Batches], Batches]) -> Callable[[Batches], Batches]:
    """In a stream under Connect, Spark 4.3's workers look one folder above the shipped files."""
    pickled = cloudpickle.dumps(task)  # type: ignore[no-untyped-call]
    package = _name(_zipped_package(), ".zip")

    # Nested, so that it travels by value: it runs before the package can be imported.
    def run(batches: Any) -> Any:
        from pyspark import SparkFiles

        found = map(str, Path(SparkFiles.getRootDirectory()).glob(f"*/{package}"))
        sys.path[:0] = [path for path in found if path not in sys.path]
        return pickle.loads(pickled)(batches)

    return run


def import_path() -> str:
    """With this PYTHONPATH, workers on this machine import what the driver does."""
    return os.pathsep.join(str(Path(entry).absolute()) for entry in [*sys.path, str(_home())])


def _home() -> Path:
    return Path(__file__).parents[3]


def _name(content: bytes | pa.Buffer, suffix: str) -> str:
    # Given a name that it has seen, Spark silently serves the old content.
    return f"textclf-{hashlib.sha256(content).hexdigest()[:32]}{suffix}"


def _send(spark: SparkSession, content: bytes | pa.Buffer, suffix: str) -> str:
    path = _outbox() / _name(content, suffix)
    context, code = _context(spark), suffix == ".zip"
    sent = _sent.setdefault(context or spark, set())
    if path not in sent:
        if not path.exists():
            # Renamed into place, so that a full disk leaves no half file under this name.
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as pending:
                pending.write(content)
            Path(pending.name).replace(path)
        if context:
            (context.addPyFile if code else context.addFile)(str(path))
        else:
            spark.addArtifact(str(path), pyfile=code, file=not code)
        sent.add(path)
    return path.name


@cache
def _zipped_package() -> bytes:
    def files(folder: Any, prefix: str) -> Iterator[tuple[str, bytes]]:
        for entry in folder.iterdir():
            if entry.is_file():
                yield f"{prefix}/{entry.name}", entry.read_bytes()
            elif entry.name != "__pycache__":
                yield from files(entry, f"{prefix}/{entry.name}")

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        # Through `resources`, because the driver may itself import from a zip.
        for name, source in sorted(files(resources.files(_PACKAGE), _PACKAGE)):
            archive.writestr(zipfile.ZipInfo(name), source)
    return content.getvalue()
