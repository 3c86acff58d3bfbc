"""Find the SparkSession, or start one that suits this machine."""

import os
import re
import shlex
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from textclf_spark.engine import machine
from textclf_spark.engine.spark import platform
from textclf_spark.errors import InputError

_MB = 2**20
# Beside the heap: the Python driver with the rest of the JVM, and each task's Python worker.
_DRIVER_BYTES, _WORKER_BYTES = 768 * _MB, 768 * _MB
# The JVM mostly waits for Python, so it is set to start fast, not to run fast.
_JVM = (
    "-XX:+UseParallelGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:MetaspaceSize=256m",
    "-XX:MaxNewSize=256m",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    # Fewer page faults, on Linux. Any other system neither refuses the option nor warns of it.
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:+UseTransparentHugePages",
    "-XX:-PrintWarnings",
    "-Xlog:disable",
)
# Workers then use their memory again from batch to batch, and take fewer page faults.
_WORKERS = {
    "MALLOC_MMAP_THRESHOLD_": str(256 * _MB),
    "MALLOC_TRIM_THRESHOLD_": str(256 * _MB),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


def session(frame: Any = None, *, streaming: bool = False) -> SparkSession:
    """The frame's session, else the active one, else the configured one, else a local one."""
    # Spark says so at every mapInArrow, though no data passes through pandas.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
    if frame is not None and not streaming and frame.isStreaming:
        raise InputError(
            "The DataFrame is a stream, which only predict takes, and only with no `out`. "
            "Write the DataFrame that predict returns with writeStream."
        )
    found = SparkSession.getActiveSession() if frame is None else frame.sparkSession
    spark = found or _start()
    platform.ship_package(spark)
    return spark


def _start() -> SparkSession:
    if "SPARK_REMOTE" in os.environ:
        return SparkSession.builder.getOrCreate()
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        return platform.submitted()
    arguments = os.environ.get("PYSPARK_SUBMIT_ARGS", "pyspark-shell")
    given = _given_settings(arguments)
    if not platform.is_local(given.get("spark.master", "local")):
        return SparkSession.builder.getOrCreate()
    # As arguments: the builder's options would override the user's, and these come before them.
    ours = local_settings(machine.memory(), machine.cores())
    options = [f"--conf {shlex.quote(f'{key}={ours[key]}')}" for key in ours if key not in given]
    environment = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1", **os.environ}
    environment["PYTHONPATH"] = platform.import_path()
    environment["PYSPARK_SUBMIT_ARGS"] = " ".join([*options, arguments])
    with _environment(environment), _children_log_to_file():
        return SparkSession.builder.getOrCreate()


def local_settings(memory: int, cores: int) -> dict[str, str]:
    # Python workers do the work, so the JVM gets the smaller share.
    heap = max(512 * _MB, memory // 4)
    tasks = max(1, min(cores, (memory - heap - _DRIVER_BYTES) // _WORKER_BYTES))
    return {
        "spark.app.name": "textclf",
        "spark.master": f"local[{tasks}]",
        "spark.driver.memory": f"{heap // _MB}m",
        "spark.driver.extraJavaOptions": " ".join(_JVM),
        "spark.executorEnv.PYTHONPATH": platform.import_path(),
        **{f"spark.executorEnv.{name}": value for name, value in _WORKERS.items()},
        "spark.python.daemon.module": "textclf_spark.engine.spark.daemon",
        # Over TCP, each task waits 40 ms for an acknowledgement. Spark before 4.1 ignores this.
        "spark.python.unix.domain.socket.enabled": "true",
        # Our plans move a few large cells, so there is nothing to adapt, compile or compress.
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.shuffle.compress": "false",
        # Small batches in large writes let the JVM and Python work at the same time.
        "spark.sql.execution.arrow.maxBytesPerBatch": "4m",
        "spark.buffer.size": str(_MB),
        # Left to itself, each task's sort starts by clearing a page of 64 MB.
        "spark.buffer.pageSize": "4m",
        # These find faults of a cluster, and keep its users apart.
        "spark.shuffle.checksum.enabled": "false",
        "spark.sql.shuffle.orderIndependentChecksum.enabled": "false",
        "spark.sql.shuffle.orderIndependentChecksum.enableFullRetryOnMismatch": "false",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }


def _given_settings(arguments: str) -> dict[str, str]:
    """What spark-submit will find by itself, in rising order of precedence."""
    given = {"spark.master": os.environ["MASTER"]} if "MASTER" in os.environ else {}
    home = os.environ.get("SPARK_HOME")
    folder = os.environ.get("SPARK_CONF_DIR", home and f"{home}/conf")
    if folder and (defaults := Path(folder, "spark-defaults.conf")).is_file():
        lines = defaults.read_text(errors="replace")
        given |= dict(re.findall(r"^[ \t]*(spark\.[\w.]+)[ \t=:]+(\S*)", lines, re.MULTILINE))
    if master := re.search(
        r"(?:--master|--remote|spark\.master)[\s=]+['\"]?([^\s'\"]+)", arguments
    ):
        given["spark.master"] = master[1]
    return given


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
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
    """The JVM inherits standard error, and writes there before any log level can be set."""
    with tempfile.TemporaryFile() as log:
        sys.stderr.flush()
        ours = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        except Exception as error:
            log.seek(0)
            said = log.read().decode(errors="replace").strip()[-500:]
            raise RuntimeError(f"Spark did not start. It needs Java 17 or later. {said}") from error
        finally:
            os.dup2(ours, 2)
            os.close(ours)
