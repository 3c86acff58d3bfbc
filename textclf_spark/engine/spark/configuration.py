"""Spark's settings: those that the user gave, and ours for local mode. No pyspark is needed."""

import os
import re
from pathlib import Path

from textclf_spark.engine import machine

_MB = 2**20
# The JVM mostly waits for Python, so it is set to start fast, not to run fast.
_JVM_OPTIONS = (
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


def is_local(master: str) -> bool:
    return master.partition("[")[0] == "local"


def configured_settings() -> dict[str, str]:
    """Return the settings that spark-submit will find by itself. Later sources take precedence."""
    settings = {"spark.master": os.environ["MASTER"]} if os.environ.get("MASTER") else {}
    home = os.environ.get("SPARK_HOME")
    folder = os.environ.get("SPARK_CONF_DIR") or (home and f"{home}/conf")
    if folder and (defaults := Path(folder, "spark-defaults.conf")).is_file():
        lines = defaults.read_text(errors="replace")
        settings |= dict(re.findall(r"^[ \t]*(spark\.[\w.]+)[ \t=:]+(\S*)", lines, re.MULTILINE))
    master_option = r"(?:--master|--remote|spark\.master)[\s=]+['\"]?([^\s'\"]+)"
    if master := re.search(master_option, os.environ.get("PYSPARK_SUBMIT_ARGS", "")):
        settings["spark.master"] = master[1]
    return settings


def local_settings(memory: int, cores: int) -> dict[str, str]:
    """Return the settings of a local-mode session on a machine of this size."""
    # Python workers do the work, so the JVM gets the smaller share.
    heap = max(512 * _MB, memory // 4)
    return {
        "spark.app.name": "textclf",
        "spark.master": f"local[{machine.worker_count(memory - heap, cores)}]",
        "spark.driver.memory": f"{heap // _MB}m",
        "spark.driver.extraJavaOptions": " ".join(_JVM_OPTIONS),
        "spark.executorEnv.PYTHONPATH": os.pathsep.join(machine.import_path()),
        **{f"spark.executorEnv.{key}": value for key, value in machine.WORKER_ENVIRONMENT.items()},
        "spark.python.daemon.module": "textclf_spark.engine.spark.daemon",
        # Over TCP, each task waits 40 ms for an acknowledgement. Spark before 4.1 ignores this.
        "spark.python.unix.domain.socket.enabled": "true",
        # Our plans move a few large cells, so there is nothing to adapt, compile or compress.
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.shuffle.compress": "false",
        # Otherwise a shuffle's files stay until the JVM next collects garbage. Needs Spark 4.1.
        "spark.sql.classic.shuffleDependency.fileCleanup.enabled": "true",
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
