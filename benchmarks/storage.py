"""The main job as `run`, with tasks that open files themselves, and with Spark's I/O instead.

Both use this machine's disk, so the difference is the trip through the JVM.
"""

import os
from pathlib import Path

from benchmarks.evaluation import CANDIDATES, CONFIG, run_command
from benchmarks.harness import Work


def through_arrow(corpus: Path) -> Work:
    return _run(corpus, "arrow")


def through_spark(corpus: Path) -> Work:
    return _run(corpus, "spark")


def _run(corpus: Path, io: str) -> Work:
    os.environ["TEXTCLF_IO"] = io  # Each contender has a process of its own.
    return run_command("run", corpus, CONFIG, CANDIDATES, engine="spark")
