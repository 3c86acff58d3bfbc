"""Add up the counts that a store keeps for its batches."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from textclf_spark.corpus.documents import Corpus
from textclf_spark.counting import count_files
from textclf_spark.counting.buckets import CountMerger, TermBuckets
from textclf_spark.counting.counts import Counts
from textclf_spark.engine.dataset import Dataset, Tables, task_boundaries
from textclf_spark.engine.spark import platform
from textclf_spark.storage.location import Location

# A byte of stored counts takes as much merging as this many bytes of text, for one n-gram length.
_WORK = 6

Stored = Sequence[tuple[Location, count_files.Cells]]


def add_stored(corpus: Corpus, files: Stored, summing: CountMerger) -> TermBuckets:
    sizes = np.array([file.info().size for file, _ in files], np.int64)
    edges = task_boundaries(_WORK * sizes, platform.cores(corpus.spark))
    tasks = [files[start:end] for start, end in pairwise(edges)]
    numbers = Dataset.numbered(corpus.spark, len(tasks), _as_table)
    read = partial(_read, tasks, summing.plan.layout.docs.size)
    return summing.run(corpus, numbers, read, _WORK * int(sizes.sum()))


def _as_table(number: int) -> Tables:
    yield pa.table({"task": [number]})


def _read(tasks: Sequence[Stored], cells: int, numbers: Tables) -> Iterator[Counts]:
    for table in numbers:
        files = tasks[table["task"][0].as_py()]
        yield from (count_files.read(file, own, cells) for file, own in files)
