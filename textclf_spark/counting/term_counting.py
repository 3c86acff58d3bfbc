"""Count the corpus's terms by class and part."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from textclf_spark.corpus.documents import Corpus
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting import analysis
from textclf_spark.counting.buckets import Copies, CountMerger, TermBuckets
from textclf_spark.counting.counts import Counts
from textclf_spark.counting.min_df_filter import MinDfFilter
from textclf_spark.engine.dataset import Dataset, Tables, task_boundaries
from textclf_spark.engine.scratch_files import Shelf
from textclf_spark.engine.spark import platform
from textclf_spark.features.analyser import Analyser, TermMatrix

Sift = Callable[[], MinDfFilter] | None

_SIFTED_BYTES, _SIFTED_TASKS = 512 << 20, 8
# A distinct term takes about so many bytes of an analysed corpus.
_SLOT_BYTES = 48


def count_terms(
    corpus: Corpus, plan: FoldPlan, analyser: Analyser, analysed: Dataset, min_df: int
) -> TermBuckets:
    """The counts of training documents, for the terms in at least `min_df` of them."""
    copies = {corpus.counts_to: plan.final.train} if corpus.counts_to else {}
    sift = None if copies else _sifting(analysed, min_df)
    # Each repeat of the folds counts every document once.
    least = min_df * len(plan.part_of_key)
    return _counted(corpus, plan, analyser, analysed, least, copies, sift)


def write_counts(corpus: Corpus, plan: FoldPlan, analyser: Analyser, copies: Copies) -> None:
    analysed = analysis.for_counting(corpus, plan, analyser)
    _counted(corpus, plan, analyser, analysed, math.inf, copies, None)


def _sifting(analysed: Dataset, min_df: int) -> Sift:
    """Rare terms are most of a small corpus's shuffle, and an ever smaller part of a large one's.

    Each task reads the hashes of all tasks, which also pays only while they are few.
    """
    shelf = analysed.kept
    if min_df == 1 or not shelf or analysed.size > _SIFTED_BYTES:
        return None
    tasks = len(task_boundaries(shelf.sizes, platform.cores(analysed.frame.sparkSession))) - 1
    return partial(_sieve, shelf, min_df) if tasks <= _SIFTED_TASKS else None


def _sieve(analysed: Shelf, min_df: int) -> MinDfFilter:
    return MinDfFilter.of(
        analysis.hashed(analysed), int(analysed.sizes.sum()) // _SLOT_BYTES + 1, min_df
    )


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
    work = corpus.docs.size * (analyser.max_n - analyser.min_n + 1) * len(plan.part_of_key)
    summing = CountMerger(plan, np.ones(len(plan.layout.docs)), least, copies)
    return summing.run(corpus, analysed, partial(_count, plan, sift), work)


def _count(plan: FoldPlan, sift: Sift, analysed: Tables) -> Iterator[Counts]:
    sieve = sift() if sift else None
    for docs, found, hashes in analysis.opened(analysed):
        terms, x = found.terms, found.matrix(len(docs))
        if sieve:
            rows = sieve.passing(hashes)
            terms, x = terms.take(rows), x[rows]
        yield Counts.of(TermMatrix(terms, x), plan.cells(docs))
