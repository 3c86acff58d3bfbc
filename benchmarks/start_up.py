"""A small job, most of which is Spark's start."""

import os
import sys
import time
from pathlib import Path

from benchmarks.evaluation import DEFAULT_CANDIDATES, run_command
from benchmarks.harness import Bench, Work

_DOCUMENTS = 2_000


def small_corpus(bench: Bench) -> Path:
    """Return a sample of the corpus. Of IMDB, it is about as much text as `make demo` reads."""
    import pyarrow.parquet as pq

    def make(path: Path) -> None:
        docs = pq.read_table(bench.corpus, columns=["text", "label"])
        pq.write_table(docs[:: max(len(docs) // _DOCUMENTS, 1)], path)

    return bench.derived_corpus("small.parquet", make)


def textclf_small(corpus: Path) -> Work:
    return run_command("run", corpus, {}, DEFAULT_CANDIDATES, engine="spark")


def spark_alone(corpus: Path) -> Work:
    """Time a session with Spark's default settings, and one `mapInArrow` that does nothing."""
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    start = time.perf_counter()
    SparkSession.builder.getOrCreate().range(2).mapInArrow(lambda rows: rows, "id long").collect()
    return Work(time.perf_counter() - start)
