"""Count the corpus's terms by class and part."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from textclf_spark.context import RunContext
from textclf_spark.corpus.documents import Corpus
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting import analysis
from textclf_spark.counting.buckets import Copies, CountMerger, TermBuckets
from textclf_spark.counting.counts import Counts
from textclf_spark.counting.min_df_filter import MinDfFilter
from textclf_spark.engine.checkpoint_files import CheckpointReader
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.features.analyser import Analyser, TermMatrix
from textclf_spark.storage.location import Location

Sift = Callable[[], MinDfFilter] | None

_SIFTED_BYTES, _SIFTED_TASKS = 512 << 20, 8
# A distinct term takes about so many bytes of an analysed corpus.
_SLOT_BYTES = 48


@dataclass(frozen=True)
class CountedCorpus:
    """A corpus with the counts of its training documents' terms."""

    corpus: Corpus
    plan: FoldPlan
    analyser: Analyser
    buckets: TermBuckets


def count_terms(
    context: RunContext,
    corpus: Corpus,
    plan: FoldPlan,
    analyser: Analyser,
    min_df: int,
    analysed: Checkpoint | None = None,
    save_to: Location | None = None,
) -> CountedCorpus:
    """Count the terms that occur in at least `min_df` training documents.

    `analysed` spares analysing the text again. `save_to` gets the counts of all terms, however
    rare, so that a store needs no count of its own.
    """
    with context.step("count", "Counting terms"):
        copies = {save_to: plan.final.train} if save_to else {}
        sift = _sifting(analysed, min_df) if analysed and not save_to else None
        terms = analysed or analysis.analyse_training(corpus, plan, analyser)
        # Each repeat of the folds counts every document once.
        least = min_df * len(plan.part_of_key)
        buckets = _counted(corpus, plan, analyser, terms, least, copies, sift)
    return CountedCorpus(corpus, plan, analyser, buckets)


def write_counts(corpus: Corpus, plan: FoldPlan, analyser: Analyser, copies: Copies) -> None:
    analysed = analysis.analyse_training(corpus, plan, analyser)
    _counted(corpus, plan, analyser, analysed, math.inf, copies, None)


def _sifting(analysed: Checkpoint, min_df: int) -> Sift:
    """Rare terms are most of a small corpus's shuffle, and an ever smaller part of a large one's.

    Each task reads the hashes of all tasks, which also pays only while they are few.
    """
    if min_df == 1 or analysed.nbytes > _SIFTED_BYTES or analysed.num_partitions > _SIFTED_TASKS:
        return None
    return partial(_sieve, analysed.reader, min_df)


def _sieve(analysed: CheckpointReader, min_df: int) -> MinDfFilter:
    slots = int(analysed.sizes.sum()) // _SLOT_BYTES + 1
    return MinDfFilter.of(analysis.hashed(analysed), slots, min_df)


def _counted(
    corpus: Corpus,
    plan: FoldPlan,
    analyser: Analyser,
    analysed: Dataset,
    least: float,
    copies: Copies,
    sift: Sift,
) -> TermBuckets:
    # Counts grow with the text, the lengths of n-gram and the repeats.
    work = corpus.docs.nbytes * (analyser.max_n - analyser.min_n + 1) * len(plan.part_of_key)
    merger = CountMerger(plan, np.ones(len(plan.layout.docs)), least, copies)
    return merger.run(analysed, partial(_count, plan, sift), work)


def _count(plan: FoldPlan, sift: Sift, analysed: Tables) -> Iterator[Counts]:
    sieve = sift() if sift else None
    for docs, found, hashes in analysis.opened(analysed):
        terms, x = found.terms, found.matrix(len(docs))
        if sieve:
            rows = sieve.passing(hashes)
            terms, x = terms.take(rows), x[rows]
        yield Counts.of(TermMatrix(terms, x), plan.cells(docs))
