"""Send files to the executors: broadcast tables, and this package's own code."""

import atexit
import hashlib
import io
import os
import pickle
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import SparkSession

from textclf_spark.engine import ipc, machine
from textclf_spark.engine.spark.configuration import is_local
from textclf_spark.engine.spark.session import spark_context

with suppress(ImportError):  # A client that has only Connect lacks this, and does not use it.
    from pyspark import SparkFiles

_PACKAGE = "textclf_spark"
_sent: WeakKeyDictionary[Any, set[Path]] = WeakKeyDictionary()


@dataclass(frozen=True)
class SparkBroadcast:
    """Tables in a file that Spark copies to each executor."""

    file_name: str
    count: int

    def tables(self) -> list[pa.Table]:
        source = open_sent_file(self.file_name)
        return [ipc.decode(source) for _ in range(self.count)]


def open_sent_file(name: str) -> pa.NativeFile:
    """In a task, open a file that `send_file` sent."""
    path = Path(SparkFiles.get(name))
    if not path.exists():  # See `for_streams`.
        path = next(path.parent.glob(f"*/{name}"), path)
    return pa.memory_map(str(path))


def send_package(spark: SparkSession) -> None:
    """Make executors run the driver's code, whether or not some version is installed on them."""
    context = spark_context(spark)
    local = context and is_local(context.master)
    worker_path = context.environment.get("PYTHONPATH", "").split(os.pathsep) if local else []
    if machine.PACKAGE_PARENT not in worker_path:
        send_file(spark, _zipped_package(), ".zip")


def send_file(spark: SparkSession, content: bytes | pa.Buffer, suffix: str) -> str:
    """Send a file to the executors, once for each session, and return its name there."""
    path = _outbox() / _file_name(content, suffix)
    context, is_code = spark_context(spark), suffix == ".zip"
    sent = _sent.setdefault(context or spark, set())
    if path not in sent:
        if not path.exists():
            # Renamed into place, so that a full disk leaves no half file under this name.
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as pending:
                pending.write(content)
            Path(pending.name).replace(path)
        if context:
            (context.addPyFile if is_code else context.addFile)(str(path))
        else:
            spark.addArtifact(str(path), pyfile=is_code, file=not is_code)
        sent.add(path)
    return path.name


def for_streams(task: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Wrap a task so that it finds the package in a stream too.

    In a stream under Connect, Spark 4.3's workers look one folder above the files that were sent.
    """
    pickled = cloudpickle.dumps(task)  # type: ignore[no-untyped-call]
    package = _file_name(_zipped_package(), ".zip")

    # Nested, so that it is pickled by value: it runs before the package can be imported.
    def run(batches: Any) -> Any:
        from pyspark import SparkFiles

        archives = map(str, Path(SparkFiles.getRootDirectory()).glob(f"*/{package}"))
        sys.path[:0] = [path for path in archives if path not in sys.path]
        return pickle.loads(pickled)(batches)

    return run


def _file_name(content: bytes | pa.Buffer, suffix: str) -> str:
    # By content, because given a name that it has seen, Spark silently serves the old file.
    return f"textclf-{hashlib.sha256(content).hexdigest()[:32]}{suffix}"


@cache
def _outbox() -> Path:
    # Executors that join the session later fetch every file again, so files outlive the run.
    folder = tempfile.mkdtemp(prefix="textclf-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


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
