"""Sum counts across the cluster, into buckets that each hold all counts of their terms."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa

from textclf_spark.core.arrays import Floats
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting import count_files
from textclf_spark.counting.counts import Counts, joined
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.partitioning import KeyedTables, Tables, chunk_by_size
from textclf_spark.storage.location import Location

_MB = 1 << 20
_COMBINE_BYTES = 128 * _MB
# Two batches share few terms, so a task combines them only until its pieces are worth sending.
_PIECE_BYTES = 64 << 10

Copies = Mapping[Location, Sequence[int]]
"""Folders that get unpruned counts, and the parts that each sums."""
Count = Callable[[Tables], Iterator[Counts]]


@dataclass(frozen=True)
class TermBuckets:
    tables: Dataset
    """One for each bucket, sorted by term."""
    count: int


@dataclass(frozen=True)
class CountMerger:
    """A term stays if its df, with a weight for each part, is at least `least`."""

    plan: FoldPlan
    weights: Floats
    least: float
    copies: Copies = field(default_factory=dict)

    def run(self, source: Dataset, count: Count, work: int) -> TermBuckets:
        """`work` is the bytes of text that give as many counts, with one length of n-gram."""
        partitions, buckets = _spread(source.engine.parallelism, work)
        for folder in self.copies:
            folder.make_folder()
        merged = source.shuffle(partial(self._scatter, count, buckets), self._merge, partitions)
        return TermBuckets(merged.checkpoint(), buckets)

    def _counts(self, table: pa.Table) -> Counts:
        return Counts.from_table(table, self.plan.layout.docs.size)

    def _scatter(self, count: Count, buckets: int, tables: Tables) -> KeyedTables:
        most = min(buckets * _PIECE_BYTES, _COMBINE_BYTES)
        for lot in chunk_by_size(filter(len, count(tables)), Counts.size, most):
            pieces, repeats = Counts.stack(lot).by_bucket(buckets), len(lot) > 1
            lot.clear()
            # Merging bucket by bucket keeps the hash table in the processor's cache.
            for bucket, table in pieces:
                yield bucket, self._counts(table).merged().to_table() if repeats else table

    def _merge(self, bucket: int, tables: Tables) -> Tables:
        # A table's counts take up to four times its bytes once they are opened.
        lots = chunk_by_size(tables, lambda table: 4 * table.nbytes, _COMBINE_BYTES)
        parts = map(self._counts, map(joined, lots))
        total = next(parts)
        for part in parts:
            total = Counts.stack([total, part]).merged()
        if self.copies:
            total = total.merged()
        for folder, summed in self.copies.items():
            # Named so that a task which runs again replaces its own file.
            count_files.write(total, self.plan, summed, folder / f"part-{bucket:05}.parquet")
        weights = self.plan.layout.by_cell(self.weights)
        if self.least < math.inf and len(kept := total.merged(weights, self.least)):
            yield kept.sorted().to_table()


def _spread(cores: int, work: int) -> tuple[int, int]:
    """Partitions and buckets."""
    # Whole rounds of tasks, so that no core idles through the last.
    busy = min(cores * math.ceil(work / (cores * 256 * _MB)), math.ceil(work / (4 * _MB)))
    # Every lot is cut into a piece for each bucket, so buckets grow only as fast as memory demands.
    most = max(2048, work // (1024 * _MB))
    partitions = min(most, max(1, busy))
    # A bucket's terms are merged in a hash table, which is fast while the processor caches it.
    return partitions, partitions * min(16, most // partitions, 1 + work // (partitions * 4 * _MB))
