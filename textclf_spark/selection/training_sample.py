"""What is learned from a seeded, bounded sample of training documents, on the executors."""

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
from textclf_spark.selection.filters import Parts
from textclf_spark.selection.term_strength import strengths
from textclf_spark.topics.ownership import permitted

_MOST_BYTES = 16 << 20

Pairing = tuple[Parts, int, float]
"""A training set, the size of the sample, and the related documents that each has on average."""


@dataclass(frozen=True)
class TrainingSample:
    plan: FoldPlan
    analyser: Analyser
    seed: int
    docs: Checkpoint
    """One table, in random order: its first rows are a smaller sample."""

    @classmethod
    def draw(cls, counted: CountedCorpus, size: int, seed: int) -> TrainingSample:
        plan = counted.plan
        scatter, merge = partial(_draw, plan, size, seed), partial(_merge, size)
        docs = counted.corpus.docs.shuffle(scatter, merge, 1).checkpoint()
        return cls(plan, counted.analyser, seed, docs)

    def partitions(self, jobs: int) -> int:
        return min(jobs, 2 * self.docs.engine.parallelism)

    def strengths(self, pairings: Sequence[Pairing]) -> list[pa.Table]:
        """For each pairing, the terms whose strength is above 0."""
        scatter = partial(_each_training_set, self.plan, pairings)
        measure = partial(_strengths, self.plan, self.analyser, pairings)
        found = self.docs.shuffle(scatter, measure, self.partitions(len(pairings)))
        tables = [pa.schema({"term": pa.string(), "term_strength": pa.float64()}).empty_table()]
        tables *= len(pairings)
        for table in found.collect():
            tables[table["pairing"][0].as_py()] = table.drop_columns("pairing")
        return tables


def trained_on(plan: FoldPlan, docs: pa.Table, parts: Parts, size: int) -> Bools:
    """Which documents of a sample are among its first `size`, and in this training set."""
    own: Bools = np.isin(plan.parts(docs), parts).any(axis=0) & (np.arange(len(docs)) < size)
    return own


def _draw(plan: FoldPlan, size: int, seed: int, tables: Tables) -> KeyedTables:
    def drawn(docs: pa.Table) -> pa.Table:
        docs = docs.drop_columns([name for name in docs.column_names if name.startswith("keep_")])
        draw = mix(label_counts.draw(docs) + hash_strings(as_array(docs["id"])) + np.uint64(seed))
        docs = docs.append_column("draw", pa.array(draw))
        return _first(size, docs.filter(plan.parts(docs)[0] != TEST))

    for table in reduce_tables(map(drawn, filter(len, map(usable, tables))), partial(_first, size)):
        yield 0, table


def _merge(size: int, key: int, tables: Tables) -> Tables:
    for docs in reduce_tables(tables, partial(_first, size)):
        # Only now: a long document that ended one task's sample must end the whole one too.
        yield docs.filter(docs["fits"]).combine_chunks()


def _first(size: int, docs: pa.Table) -> pa.Table:
    """Sample `size` documents, and mark those that fit the limit on bytes.

    The first that does not fit is kept too, since it must also end any sample that this one joins.
    """
    docs = bottom_k(size, ["draw"], docs.select([n for n in docs.column_names if n != "fits"]))
    lengths = [pc.binary_length(text).fill_null(0).to_numpy() for text in texts(docs)]
    ends = np.array(lengths, np.int64).sum(axis=0).cumsum()
    fits = (ends <= _MOST_BYTES) | (np.arange(len(docs)) == 0)
    return docs.append_column("fits", pa.array(fits)).slice(0, fits.sum() + 1)


def _each_training_set(plan: FoldPlan, pairings: Sequence[Pairing], samples: Tables) -> KeyedTables:
    for docs in samples:
        for key, (parts, size, _) in enumerate(pairings):
            if (own := trained_on(plan, docs, parts, size)).any():
                yield key, docs.filter(own)


def _strengths(
    plan: FoldPlan, analyser: Analyser, pairings: Sequence[Pairing], key: int, docs: Tables
) -> Tables:
    (parts, _, related), (terms, counts) = pairings[key], analyser.analyse(texts(next(docs)))
    own = np.flatnonzero(permitted(terms, plan.layout, parts))
    if len(table := strengths(TermMatrix(terms.take(own), counts[own]), related)):
        yield table.append_column("pairing", pa.repeat(key, len(table)))
