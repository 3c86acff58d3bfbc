"""Shuffle and sum the tasks' counts into buckets, which are hash partitions of the terms."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Floats
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting import count_files, shuffle_format
from textclf_spark.engine.checkpoint_files import OutputFile
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.partitioning import KeyedTables, Tables, chunk_by_size
from textclf_spark.kernel.structures import CountArrays
from textclf_spark.storage.location import Location

_MEGABYTE = 1 << 20
# Summing takes up to ten times the memory of the encoded counts.
_COMBINE_BYTES = 48 * _MEGABYTE
# Two tables share few terms, so a task combines them only until each bucket's slice is this big.
_SLICE_BYTES = 32 << 10

CountOutputs = Mapping[Location, Sequence[int]]
"""Folders to save unpruned counts in, each with the parts to sum for it."""
CountFunction = Callable[[Tables], Iterator[CountArrays]]


@dataclass(frozen=True)
class TermBuckets:
    """The summed counts of a corpus, partitioned by the hash of the term."""

    tables: Dataset  # One for each bucket that has terms, sorted by term.
    count: int


@dataclass(frozen=True)
class CountMerger:
    """Sums counts by term, and keeps the terms whose df, weighted by part, reaches `min_df`."""

    plan: FoldPlan
    part_weights: Floats
    min_df: float
    save_to: CountOutputs = field(default_factory=dict)

    def run(self, source: Dataset, count: CountFunction, text_bytes: int) -> TermBuckets:
        """Count `source` and sum. `text_bytes` of text would give as many unigram counts."""
        partitions, buckets = _size_shuffle(source.engine.parallelism, text_bytes)
        for folder in self.save_to:
            folder.make_folder()
        scatter = partial(self._scatter, count, buckets)
        merged = source.shuffle(scatter, self._merge, partitions)
        return TermBuckets(merged.checkpoint(), buckets)

    def _combine(self, rows: Sequence[pa.Table]) -> pa.Table:
        """Sum encoded rows into one."""
        return shuffle_format.encode(
            shuffle_format.add(rows, self.plan.layout.docs.size).to_arrays()
        )

    def _scatter(self, count: CountFunction, buckets: int, tables: Tables) -> KeyedTables:
        """Map side: count the tables, combine the counts in chunks and key them by bucket."""
        # `map` lets go of each batch's counts before the next is counted.
        encoded = map(partial(shuffle_format.encode, buckets=buckets), count(tables))
        max_bytes = min(buckets * _SLICE_BYTES, _COMBINE_BYTES)
        for chunk in chunk_by_size(encoded, lambda table: table.nbytes, max_bytes):
            is_filled = [pc.binary_length(table["keys"]).to_numpy() > 0 for table in chunk]
            for bucket, filled in enumerate(np.transpose(is_filled).tolist()):
                if rows := [table.slice(bucket, 1) for table in compress(chunk, filled)]:
                    yield bucket, self._combine(rows) if len(rows) > 1 else rows[0]
            chunk.clear()

    def _merge(self, bucket: int, tables: Tables) -> Tables:
        """Reduce side: sum one bucket, save it if required, and drop its rare terms."""
        chunks = chunk_by_size(tables, lambda table: table.nbytes, _COMBINE_BYTES)
        rows = next(chunks)
        for chunk in chunks:
            rows = [self._combine(rows), *chunk]
        if self.save_to:
            total = shuffle_format.add(rows, self.plan.layout.docs.size)
            for folder, parts in self.save_to.items():
                content = count_files.encode(total, self.plan, parts)
                yield OutputFile(folder / f"part-{bucket:05}.parquet", content)
        if self.min_df < math.inf:
            cell_weights = self.plan.layout.cell_weights(self.part_weights)
            frequent = shuffle_format.add_frequent(rows, cell_weights, self.min_df)
            yield from [frequent.to_table()] if len(frequent) else []


def _size_shuffle(cores: int, text_bytes: int) -> tuple[int, int]:
    """Return the numbers of partitions and of buckets for the shuffle."""
    # Whole rounds of tasks, so that no core idles through the last. Tasks are small enough for
    # Spark to sort their input in its default heap, without spilling it to disk.
    rounds = math.ceil(text_bytes / (cores * 160 * _MEGABYTE))
    tasks = min(cores * rounds, math.ceil(text_bytes / (4 * _MEGABYTE)))
    # Every chunk is sliced by bucket, so buckets grow only as fast as memory demands.
    max_buckets = max(2048, text_bytes // (1024 * _MEGABYTE))
    partitions = min(max_buckets, max(1, tasks))
    # A bucket's terms are merged in a hash table, which is fast while the processor caches it.
    cache_sized = 1 + text_bytes // (partitions * 4 * _MEGABYTE)
    return partitions, partitions * min(16, max_buckets // partitions, cache_sized)
