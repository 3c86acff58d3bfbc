"""Decide who opens a location for tasks: pyarrow in the task, which is faster, or Spark."""

import logging
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from textclf_spark.engine.dataset import Items
from textclf_spark.formats.in_memory import MemoryLocation
from textclf_spark.storage import spark_paths
from textclf_spark.storage.location import Location

logger = logging.getLogger("textclf_spark")

RunOnTasks = Callable[[Callable[[Items], Any]], Sequence[Any]]
"""Runs a function in a few tasks, and returns their results."""


class Access:
    """Probes each bucket, container or cluster once. `io` is auto, or forces arrow or spark."""

    def __init__(self, io: str, run: RunOnTasks) -> None:
        self._io, self._run = io, run
        self._needs_spark: dict[tuple[str, bool], bool] = {}

    def reading_needs_spark(self, file: Location) -> bool:
        return not isinstance(file, MemoryLocation) and self._decide(file, writing=False)

    def writing_needs_spark(self, folder: Location) -> bool:
        return self._decide(folder, writing=True)

    def _decide(self, location: Location, writing: bool) -> bool:
        if self._io != "auto" or location.scheme == "file":
            return self._io == "spark"
        if (key := (location.arrow_root, writing)) not in self._needs_spark:
            by_hadoop = location.resolve()[0].type_name == spark_paths.HADOOP
            self._needs_spark[key] = by_hadoop or self._tasks_fail(location, writing)
        return self._needs_spark[key]

    def _tasks_fail(self, location: Location, writing: bool) -> bool:
        if spark_paths.active_context():
            try:
                spark_paths.hadoop_file_system(location.scheme, location.path.partition("/")[0])
            except OSError:  # Spark cannot open it either, so there is nothing to choose.
                return False
        if writing:
            (probe := location / f"_probe-{uuid.uuid4().hex}").make_folder()
            failures = self._run(partial(_failure_of, partial(_write_in, probe)))
            probe.delete()
        else:
            failures = self._run(partial(_failure_of, partial(_read_from, location)))
        if failure := next(filter(None, failures), None):
            logger.info(f"Spark will open {location}, since a task could not: {failure}")
        return failure is not None


def executors_see(folder: Location, run: RunOnTasks) -> bool:
    """Return whether this local folder can be made, and tasks then see it. Leave no trace."""
    made = [folder / f"_probe-{uuid.uuid4().hex}"]
    while not (parent := Location("file", made[-1].path.rpartition("/")[0] or "/")).exists():
        made.append(parent)
    try:
        made[0].make_folder()
        return all(run(partial(_exists, made[0])))
    except OSError:
        return False
    finally:
        with suppress(OSError):
            for each in made:
                if not each.names():
                    each.delete()


def _failure_of(action: Callable[[], None], items: Items) -> str | None:
    list(items)
    try:
        action()
    except Exception as error:  # Each client library has exceptions of its own.
        return f"{type(error).__name__}: {error}".partition("\n")[0]
    return None


def _write_in(folder: Location) -> None:
    (folder / uuid.uuid4().hex).write_bytes(b"")


def _read_from(file: Location) -> None:
    system, path = file.resolve()
    with system.open_input_file(path) as stream:
        stream.read(1)


def _exists(folder: Location, items: Items) -> bool:
    list(items)
    return folder.exists()
