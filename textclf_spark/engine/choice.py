"""Choose the engine for a command, and start it. Choosing never imports pyspark."""

import logging
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from textclf_spark.engine import machine
from textclf_spark.engine.base import Engine
from textclf_spark.engine.local.engine import LocalEngine
from textclf_spark.engine.local.pool import stop_early_workers
from textclf_spark.engine.spark.configuration import configured_settings
from textclf_spark.errors import InputError, listed
from textclf_spark.formats.in_memory import MemoryLocation
from textclf_spark.formats.input_source import InputSource
from textclf_spark.storage import spark_paths
from textclf_spark.storage.location import Location, PathLike

logger = logging.getLogger("textclf_spark")

# Spark or its user sets these. The first comes from spark-submit. MASTER is a configured setting.
_SPARK_VARIABLES = (
    "PYSPARK_GATEWAY_PORT",
    "PYSPARK_SUBMIT_ARGS",
    "SPARK_REMOTE",
    "DATABRICKS_RUNTIME_VERSION",
)


def requested_engine(engine: str | None) -> str:
    """Return `engine`, or else $TEXTCLF_ENGINE, or else "auto". Refuse any other name."""
    name = (os.environ.get("TEXTCLF_ENGINE", "").strip() or "auto") if engine is None else engine
    if name not in ("auto", "spark", "local"):
        setting = "TEXTCLF_ENGINE" if engine is None else "The engine"
        raise InputError(f"{setting} is {listed([name])}. Choose auto, spark or local.")
    return name


def requested_io(io: str | None) -> str:
    """Return `io`, or else $TEXTCLF_IO, or else "auto". Refuse any other name."""
    name = (os.environ.get("TEXTCLF_IO", "").strip() or "auto") if io is None else io
    if name not in ("auto", "arrow", "spark"):
        setting = "TEXTCLF_IO" if io is None else "--io"
        raise InputError(f"{setting} is {listed([name])}. Choose auto, arrow or spark.")
    return name


def require_spark(engine: str | None, action: str, alternative: str = "") -> str:
    """Return "spark", for an action that only Spark can do. Refuse the local engine."""
    if requested_engine(engine) == "local":
        setting = "TEXTCLF_ENGINE" if engine is None else "the engine"
        raise InputError(
            f"Only Spark can {action}, and {setting} is local. "
            f"Choose the engine spark or auto{alternative}."
        )
    return "spark"


def choose_engine(engine: str | None, source: InputSource | None = None) -> str:
    """Return "spark" or "local". Under "auto" it is Spark if the user has shown they mean Spark."""
    name = requested_engine(engine)
    if source and source.spark_format:
        return require_spark(engine, f"read {source.description}", ", or convert it to Parquet")
    if source and not source.files:
        return require_spark(engine, "read a DataFrame or a table", ", or give the input as files")
    if packed := next((f for f in source.files if f.has_spark_codec), None) if source else None:
        return require_spark(engine, f"decompress {packed}", ", or compress it with gzip")
    if name != "auto":
        return name
    return "spark" if _spark_is_configured() or _spark_is_running() else "local"


def start_early(engine: str | None, paths: Iterable[object], *, runs: bool = True) -> str | None:
    """Start Spark if it may change what the paths mean, or who opens them. Return the engine.

    A command that `runs` tasks also starts a Spark that it was submitted to, since YARN gives up
    on a job that lists files for long before it does so.
    """
    if (name := requested_engine(engine)) == "local":
        return engine
    locations = [Location.of(path) for path in paths if isinstance(path, str | os.PathLike)]
    remote = [location for location in locations if location.scheme != "file"]
    missing = any(not os.path.lexists(location.path) for location in locations)
    submitted = _spark_is_configured() and (runs or missing)
    if submitted or (name == "spark" and remote) or any(map(_only_spark_may_open, remote)):
        start_spark()
        return "spark"
    return engine


def start_spark() -> None:
    from textclf_spark.engine.spark.session import get_session

    get_session()


def _only_spark_may_open(location: Location) -> bool:
    if location.scheme in spark_paths.ARROW_SCHEMES and location.scheme != "hdfs":
        return False
    try:
        return bool(location.resolve()[0].type_name == spark_paths.HADOOP)
    except spark_paths.NeedsSpark:
        return True


def locate_output(engine: str | None, path: PathLike) -> Location:
    """Return where to write. A new folder that executors cannot see is on Spark's file system."""
    location, text = Location.of(path), str(path)
    if location.scheme != "file" or text.startswith(("file:", "~")):
        return location
    remote = requested_engine(engine) != "local" and spark_paths.on_default_file_system(text)
    if not remote or (location.exists() and (not location.is_folder() or location.names())):
        return location
    from textclf_spark.engine.spark.access import executors_see
    from textclf_spark.engine.spark.engine import SparkEngine

    if executors_see(location, SparkEngine.start(None).run_on_executors):
        return location
    meant = Location(*remote)
    logger.info(f"Executors cannot write to {location}, so it means {meant}, as in Spark")
    return meant


def delta_table_for_spark(engine: str | None, source: object) -> Location | None:
    """Return the input's folder if that is a Delta table which the running Spark can read."""
    paths: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    is_one_path = len(paths) == 1 and isinstance(paths[0], str | os.PathLike)
    if not is_one_path or requested_engine(engine) == "local" or not _spark_is_running():
        return None
    from textclf_spark.engine.spark.input_files import reads_delta
    from textclf_spark.engine.spark.session import get_session

    folder = Location.of(paths[0])
    with suppress(OSError):  # Listing the input will say what is wrong.
        if (folder / "_delta_log").is_folder() and reads_delta(get_session(), folder):
            return folder
    return None


def start_engine(
    name: str,
    scratch: Location,
    source: InputSource | None,
    results: Location | None = None,
    io: str | None = None,
) -> Engine:
    """Start the engine that `choose_engine` named. The caller closes it."""
    if name == "local":
        return LocalEngine(scratch, machine.worker_count(machine.memory(), machine.cores()))
    from textclf_spark.engine.spark.engine import SparkEngine
    from textclf_spark.engine.spark.memory_input import MemoryInputEngine

    stop_early_workers()
    in_memory = source and any(isinstance(file.location, MemoryLocation) for file in source.files)
    start = MemoryInputEngine.start if in_memory else SparkEngine.start
    return start(scratch, source.frame if source else None, results, requested_io(io))


def _spark_is_configured() -> bool:
    has_master = {"spark.master", "spark.remote"} & configured_settings().keys()
    return bool(has_master) or any(os.environ.get(name) for name in _SPARK_VARIABLES)


def _spark_is_running() -> bool:
    if "pyspark" not in sys.modules:
        return False
    from textclf_spark.engine.spark.session import has_session

    return has_session()
