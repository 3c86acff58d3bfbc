"""Add up the counts that a store keeps for its batches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from textclf_spark.spark import platform
from textclf_spark.spark.buckets import Buckets, Summing
from textclf_spark.spark.corpus import Corpus
from textclf_spark.spark.parcels import Parcels, Tables, task_edges
from textclf_spark.stats import count_rows
from textclf_spark.stats.counts import Counts
from textclf_spark.storage import Location

# A byte of stored counts takes as much merging as this many bytes of text, for one n-gram length.
_WORK = 6

Stored = Sequence[tuple[Location, count_rows.Cells]]


def add_stored(corpus: Corpus, files: Stored, summing: Summing) -> Buckets:
    sizes = np.array([file.info().size for file, _ in files], np.int64)
    edges = task_edges(_WORK * sizes, platform.cores(corpus.spark))
    tasks = [files[start:end] for start, end in pairwise(edges)]
    numbers = Parcels.numbered(corpus.spark, len(tasks), _as_table)
    read = partial(_read, tasks, summing.plan.layout.docs.size)
    return summing.run(corpus, numbers, read, _WORK * int(sizes.sum()))


def _as_table(number: int) -> Tables:
    yield pa.table({"task": [number]})


def _read(tasks: Sequence[Stored], cells: int, numbers: Tables) -> Iterator[Counts]:
    for table in numbers:
        files = tasks[table["task"][0].as_py()]
        yield from (count_rows.read(file, own, cells) for file, own in files)
