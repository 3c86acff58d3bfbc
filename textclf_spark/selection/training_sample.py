"""A seeded, bounded sample of training documents, for selections that need more than counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools, as_array
from textclf_spark.core.hashing import hash_strings, mix
from textclf_spark.core.sampling import bottom_k
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.documents import texts, usable
from textclf_spark.corpus.fold_plan import TEST, FoldPlan
from textclf_spark.counting.term_counting import CountedCorpus
from textclf_spark.engine.dataset import Checkpoint
from textclf_spark.engine.partitioning import KeyedTables, Tables, reduce_tables
from textclf_spark.features.analyser import Analyser, TermMatrix
from textclf_spark.selection.filters import Parts, StrengthKey
from textclf_spark.selection.term_strength import strength_table
from textclf_spark.topics.ownership import permitted_terms

_MAX_BYTES = 16 << 20


@dataclass(frozen=True)
class TrainingSample:
    plan: FoldPlan
    analyser: Analyser
    seed: int
    docs: Checkpoint  # One table in random order, so its first rows are a smaller sample.

    @classmethod
    def draw(cls, counted: CountedCorpus, size: int, seed: int) -> TrainingSample:
        plan = counted.plan
        scatter, merge = partial(_sample_task, plan, size, seed), partial(_merge_samples, size)
        docs = counted.corpus.docs.shuffle(scatter, merge, 1).checkpoint()
        return cls(plan, counted.analyser, seed, docs)

    def partitions(self, jobs: int) -> int:
        return min(jobs, 2 * self.docs.engine.parallelism)

    def strengths(self, keys: Sequence[StrengthKey]) -> list[pa.Table]:
        """Return, for each key, the terms whose strength is above 0. Each key is a task."""
        scatter = partial(_scatter_sample, self.plan, keys)
        measure = partial(_measure_strengths, self.plan, self.analyser, keys)
        results = self.docs.shuffle(scatter, measure, self.partitions(len(keys)))
        tables = [pa.schema({"term": pa.string(), "term_strength": pa.float64()}).empty_table()]
        tables *= len(keys)
        for table in results.collect():
            tables[table["key"][0].as_py()] = table.drop_columns("key")
        return tables


def training_mask(plan: FoldPlan, docs: pa.Table, parts: Parts, size: int) -> Bools:
    """Mark the documents that are among the sample's first `size` and in this training set."""
    mask: Bools = np.isin(plan.parts(docs), parts).any(axis=0) & (np.arange(len(docs)) < size)
    return mask


def _sample_task(plan: FoldPlan, size: int, seed: int, tables: Tables) -> KeyedTables:
    """Yield one task's sample: the non-test documents with the lowest seeded hashes."""

    def sample_chunk(docs: pa.Table) -> pa.Table:
        docs = docs.drop_columns([name for name in docs.column_names if name.startswith("keep_")])
        draw = mix(
            label_counts.text_hash(docs) + hash_strings(as_array(docs["id"])) + np.uint64(seed)
        )
        docs = docs.append_column("draw", pa.array(draw))
        return _truncate(size, docs.filter(plan.parts(docs)[0] != TEST))

    samples = map(sample_chunk, filter(len, map(usable, tables)))
    for table in reduce_tables(samples, partial(_truncate, size)):
        yield 0, table


def _merge_samples(size: int, key: int, tables: Tables) -> Tables:
    for docs in reduce_tables(tables, partial(_truncate, size)):
        # Filter last: a long document that ended one task's sample must end the merged one too.
        yield docs.filter(docs["fits"]).combine_chunks()


def _truncate(size: int, docs: pa.Table) -> pa.Table:
    """Sample `size` documents, and mark those that fit the limit on bytes.

    The first that does not fit is kept too, since it must also end any sample that this one joins.
    """
    docs = bottom_k(size, ["draw"], docs.select([n for n in docs.column_names if n != "fits"]))
    lengths = [pc.binary_length(text).fill_null(0).to_numpy() for text in texts(docs)]
    ends = np.array(lengths, np.int64).sum(axis=0).cumsum()
    fits = (ends <= _MAX_BYTES) | (np.arange(len(docs)) == 0)
    return docs.append_column("fits", pa.array(fits)).slice(0, fits.sum() + 1)


def _scatter_sample(plan: FoldPlan, keys: Sequence[StrengthKey], samples: Tables) -> KeyedTables:
    for docs in samples:
        for index, (parts, size, _) in enumerate(keys):
            if (mask := training_mask(plan, docs, parts, size)).any():
                yield index, docs.filter(mask)


def _measure_strengths(
    plan: FoldPlan, analyser: Analyser, keys: Sequence[StrengthKey], index: int, docs: Tables
) -> Tables:
    parts, _, related = keys[index]
    terms, counts = analyser.analyse(texts(next(docs)))
    rows = np.flatnonzero(permitted_terms(terms, plan.layout, parts))
    if len(table := strength_table(TermMatrix(terms.take(rows), counts[rows]), related)):
        yield table.append_column("key", pa.repeat(index, len(table)))
