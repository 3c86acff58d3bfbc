"""Choose the engine for a command, and start it. Choosing never imports pyspark."""

import os
import sys

from textclf_spark.engine import machine
from textclf_spark.engine.base import Engine
from textclf_spark.engine.local.engine import LocalEngine
from textclf_spark.engine.spark.configuration import configured_settings
from textclf_spark.errors import InputError, listed
from textclf_spark.formats.input_source import InputSource
from textclf_spark.storage.location import Location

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


def choose_engine(engine: str | None, source: InputSource | None = None) -> str:
    """Return "spark" or "local". Under "auto" it is Spark if the user has shown they mean Spark."""
    name = requested_engine(engine)
    needs_spark = source is not None and not source.files
    if name == "local" and needs_spark:
        setting = "TEXTCLF_ENGINE" if engine is None else "the engine"
        raise InputError(
            f"Only Spark can read a DataFrame or a table, and {setting} is local. "
            "Choose the engine spark or auto, or give the input as files."
        )
    if name != "auto":
        return name
    return "spark" if needs_spark or _spark_is_configured() or _spark_is_running() else "local"


def start_engine(name: str, scratch: Location, source: InputSource | None) -> Engine:
    """Start the engine that `choose_engine` named. The caller closes it."""
    if name == "local":
        return LocalEngine(scratch, machine.worker_count(machine.memory(), machine.cores()))
    from textclf_spark.engine.spark.engine import SparkEngine

    return SparkEngine.start(scratch, source.frame if source else None)


def _spark_is_configured() -> bool:
    has_master = {"spark.master", "spark.remote"} & configured_settings().keys()
    return bool(has_master) or any(os.environ.get(name) for name in _SPARK_VARIABLES)


def _spark_is_running() -> bool:
    if "pyspark" not in sys.modules:
        return False
    from textclf_spark.engine.spark.session import has_session

    return has_session()
