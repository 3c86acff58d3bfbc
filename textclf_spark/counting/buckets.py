"""Shuffle and sum the tasks' counts into buckets, which are hash partitions of the terms."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa

from textclf_spark.core.arrays import Floats
from textclf_spark.core.hashing import hash_strings
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting import count_files
from textclf_spark.counting.counts import Counts, concat_count_tables
from textclf_spark.engine import ipc
from textclf_spark.engine.checkpoint_files import OutputFile
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.partitioning import KeyedTables, Tables, chunk_by_size, hash_partition
from textclf_spark.storage.location import Location

_MEGABYTE = 1 << 20
_COMBINE_BYTES = 128 * _MEGABYTE
# Two tables share few terms, so a task combines them only until each bucket's slice is this big.
_SLICE_BYTES = 64 << 10
# Compression halves the shuffle and adds a fifth to the time, so it is only for when disk matters.
_COMPRESS_ABOVE_BYTES = 4 << 30

CountOutputs = Mapping[Location, Sequence[int]]
"""Folders to save unpruned counts in, each with the parts to sum for it."""
CountFunction = Callable[[Tables], Iterator[Counts]]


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
        scatter = partial(self._scatter, count, buckets, text_bytes > _COMPRESS_ABOVE_BYTES)
        merged = source.shuffle(scatter, self._merge, partitions)
        return TermBuckets(merged.checkpoint(), buckets)

    def _decode(self, table: pa.Table) -> Counts:
        return Counts.from_table(table, self.plan.layout.docs.size)

    def _scatter(
        self, count: CountFunction, buckets: int, compress: bool, tables: Tables
    ) -> KeyedTables:
        """Map side: count the tables, combine the counts in chunks and key them by bucket."""
        max_bytes = min(buckets * _SLICE_BYTES, _COMBINE_BYTES)
        for chunk in chunk_by_size(filter(len, count(tables)), Counts.size_in_bytes, max_bytes):
            slices, needs_merge = by_bucket(Counts.stack(chunk), buckets), len(chunk) > 1
            chunk.clear()
            # Merging bucket by bucket keeps the hash table in the processor's cache.
            for bucket, table in slices:
                merged = self._decode(table).sum_duplicates().to_table() if needs_merge else table
                yield bucket, ipc.compress(merged) if compress else merged

    def _merge(self, bucket: int, tables: Tables) -> Tables:
        """Reduce side: sum one bucket, save it if required, and drop its rare terms."""
        # A table's counts take up to four times its bytes once they are decoded.
        chunks = chunk_by_size(
            map(ipc.decompress, tables), lambda table: 4 * table.nbytes, _COMBINE_BYTES
        )
        chunk_counts = map(self._decode, map(concat_count_tables, chunks))
        total = next(chunk_counts)
        for counts in chunk_counts:
            total = Counts.stack([total, counts]).sum_duplicates()
        if self.save_to:
            total = total.sum_duplicates()
        for folder, parts in self.save_to.items():
            content = count_files.encode(total, self.plan, parts)
            yield OutputFile(folder / f"part-{bucket:05}.parquet", content)
        cell_weights = self.plan.layout.cell_weights(self.part_weights)
        if self.min_df < math.inf:
            frequent = total.sum_duplicates(cell_weights, self.min_df)
            yield from [frequent.sorted().to_table()] if len(frequent) else []


def by_bucket(counts: Counts, buckets: int) -> KeyedTables:
    """Split counts by the hash of the term, and yield (bucket, table) for each non-empty bucket.

    A term's bucket must be the one that `Counts.buckets` gives, since selection and stores use it.
    """
    return hash_partition(counts.to_table(), hash_strings(counts.terms), buckets)


def _size_shuffle(cores: int, text_bytes: int) -> tuple[int, int]:
    """Return the numbers of partitions and of buckets for the shuffle."""
    # Whole rounds of tasks, so that no core idles through the last.
    rounds = math.ceil(text_bytes / (cores * 256 * _MEGABYTE))
    tasks = min(cores * rounds, math.ceil(text_bytes / (4 * _MEGABYTE)))
    # Every chunk is sliced by bucket, so buckets grow only as fast as memory demands.
    max_buckets = max(2048, text_bytes // (1024 * _MEGABYTE))
    partitions = min(max_buckets, max(1, tasks))
    # A bucket's terms are merged in a hash table, which is fast while the processor caches it.
    cache_sized = 1 + text_bytes // (partitions * 4 * _MEGABYTE)
    return partitions, partitions * min(16, max_buckets // partitions, cache_sized)
