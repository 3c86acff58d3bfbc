"""Find the SparkSession, or start one that suits this machine."""

import os
import re
import shlex
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from textclf_spark.engine import machine
from textclf_spark.engine.spark.configuration import configured_settings, is_local, local_settings

with suppress(ImportError):  # A client that has only Connect lacks these, and does not use them.
    from pyspark import SparkConf, SparkContext


def has_session() -> bool:
    """Return whether this program has started Spark, on this thread or on another."""
    with suppress(Exception):  # `active` raises if there is none.
        return SparkSession.active() is not None
    return "SparkContext" in globals() and SparkContext._active_spark_context is not None


def get_session(frame: DataFrame | None = None) -> SparkSession:
    """Return `frame`'s or the active session, or start the configured one, or else a local one."""
    # Spark says so at its start and at each mapInArrow, though no data passes through pandas.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
    if active := SparkSession.getActiveSession() if frame is None else frame.sparkSession:
        return active
    if "SPARK_REMOTE" in os.environ:
        return SparkSession.builder.getOrCreate()
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        return _submitted_session()
    given = configured_settings()
    if not is_local(given.get("spark.master", "local")):
        return SparkSession.builder.getOrCreate()
    # As arguments: the builder's options would override the user's, and these come before them.
    ours = local_settings(machine.memory(), machine.cores())
    options = [f"--conf {shlex.quote(f'{key}={ours[key]}')}" for key in ours if key not in given]
    options.append(os.environ.get("PYSPARK_SUBMIT_ARGS", "pyspark-shell"))
    environment = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1", **os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(machine.import_path())
    environment["PYSPARK_SUBMIT_ARGS"] = " ".join(options)
    with _environment(environment), _children_log_to_file():
        return SparkSession.builder.getOrCreate()


def spark_context(spark: SparkSession) -> Any:
    """Return the SparkContext, or None under Connect and on platforms that forbid it."""
    with suppress(Exception):  # Each managed platform refuses with an exception of its own.
        return spark.sparkContext
    return None


def _submitted_session() -> SparkSession:
    """Return spark-submit's session. Its log is quiet, unless spark.log.level asks for more."""
    # SparkConf sees spark-submit's settings only once Python is attached to the JVM.
    SparkContext._ensure_initialized()
    settings = SparkConf()
    # A failure reaches Python anyway. Only a cluster has more to tell, such as a lost executor.
    local = is_local(settings.get("spark.master", "local"))
    settings.setIfMissing("spark.log.level", "FATAL" if local else "WARN")
    if settings.get("spark.api.mode") != "connect":
        SparkContext.getOrCreate(settings)
    return SparkSession.builder.getOrCreate()


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for the length of the block."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _children_log_to_file() -> Iterator[None]:
    """Divert standard error, which the JVM inherits and writes to before a log level can be set."""
    with tempfile.TemporaryFile() as log:
        sys.stderr.flush()
        terminal = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        except Exception as error:
            log.seek(0)
            ending = log.read().decode(errors="replace").strip()[-500:]
            advice = "It needs Java 17 or later; --engine local does not."
            if re.search(r"INVALID_DRIVER_MEMORY|System memory|Too small", f"{error} {ending}"):
                advice = "Its driver has too little memory: raise spark.driver.memory."
            raise RuntimeError(f"Spark did not start. {advice} {ending}") from error
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)
