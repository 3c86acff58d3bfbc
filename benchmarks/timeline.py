"""How much of the warm job no second core can share, from Spark's own event log."""

import json
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.evaluation import textclf_warm
from benchmarks.harness import Work


def textclf_timeline(corpus: Path, warm_up: Path) -> Work:
    """Time the warm job. The steps are the seconds with no task running, and of all tasks."""
    from textclf_spark.engine.spark.session import get_session

    with tempfile.TemporaryDirectory() as folder:
        log = {"enabled": "true", "dir": folder, "compress": "false", "rolling.enabled": "false"}
        options = (f"--conf spark.eventLog.{name}={value}" for name, value in log.items())
        os.environ["PYSPARK_SUBMIT_ARGS"] = " ".join([*options, "pyspark-shell"])
        work = textclf_warm(corpus, warm_up)
        start = time.time() - work.seconds
        get_session().stop()
        (file,) = Path(folder).glob("local-*")
        events = map(json.loads, file.read_text().splitlines())
    tasks = [event["Task Info"] for event in events if event["Event"] == "SparkListenerTaskEnd"]
    spans = sorted((task["Launch Time"] / 1000, task["Finish Time"] / 1000) for task in tasks)
    covered, summed, last = 0.0, 0.0, start
    for launch, finish in spans:
        if launch >= start:
            covered += max(0, finish - max(launch, last))
            summed, last = summed + finish - launch, max(last, finish)
    return replace(work, steps={"no task": work.seconds - covered, "all tasks": summed})
