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
from textclf_spark.counting.buckets import CountMerger, CountOutputs, TermBuckets
from textclf_spark.counting.counts import Counts
from textclf_spark.counting.min_df_filter import MinDfFilter
from textclf_spark.engine.checkpoint_files import CheckpointReader
from textclf_spark.engine.dataset import Checkpoint
from textclf_spark.engine.partitioning import Tables
from textclf_spark.features.analyser import Analyser, TermMatrix
from textclf_spark.storage.location import Location

FilterFactory = Callable[[], MinDfFilter] | None

_MAX_PREFILTER_BYTES, _MAX_PREFILTER_TASKS = 512 << 20, 8
_BYTES_PER_FILTER_SLOT = 48  # About the bytes of an analysed corpus for each distinct term.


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

    `analysed` avoids analysing the text again. `save_to` gets the counts of all terms, however
    rare, so that a store needs no count of its own.
    """
    with context.step("count", "Counting terms"):
        outputs = {save_to: plan.final.train} if save_to else {}
        make_filter = _choose_prefilter(analysed, min_df) if analysed and not save_to else None
        postings = analysed or analysis.analyse_training(corpus, plan, analyser)
        # Each repeat of the folds counts every document once.
        min_summed_df = min_df * len(plan.part_of_key)
        merger = CountMerger(plan, np.ones(len(plan.layout.docs)), min_summed_df, outputs)
        count = partial(_count_tables, plan, make_filter)
        buckets = merger.run(postings, count, _effective_bytes(corpus, plan, analyser))
    return CountedCorpus(corpus, plan, analyser, buckets)


def write_counts(corpus: Corpus, plan: FoldPlan, analyser: Analyser, save_to: CountOutputs) -> None:
    """Count every term into a store's count files, and keep none in the buckets."""
    postings = analysis.analyse_training(corpus, plan, analyser)
    merger = CountMerger(plan, np.ones(len(plan.layout.docs)), math.inf, save_to)
    count = partial(_count_tables, plan, None)
    merger.run(postings, count, _effective_bytes(corpus, plan, analyser))


def _choose_prefilter(analysed: Checkpoint, min_df: int) -> FilterFactory:
    """Return a function that builds the df pre-filter in a task, or None if it would not pay.

    Rare terms dominate only a small corpus's shuffle, and each task must read all tasks' hashes.
    """
    too_large = (
        analysed.nbytes > _MAX_PREFILTER_BYTES or analysed.num_partitions > _MAX_PREFILTER_TASKS
    )
    return None if min_df == 1 or too_large else partial(_build_prefilter, analysed.reader, min_df)


def _build_prefilter(analysed: CheckpointReader, min_df: int) -> MinDfFilter:
    slots = int(analysed.sizes.sum()) // _BYTES_PER_FILTER_SLOT + 1
    return MinDfFilter.of(analysis.read_hashes_and_df(analysed), slots, min_df)


def _effective_bytes(corpus: Corpus, plan: FoldPlan, analyser: Analyser) -> int:
    """Return the corpus's size, scaled by the n-gram lengths and repeats that multiply counts."""
    return corpus.docs.nbytes * (analyser.max_n - analyser.min_n + 1) * len(plan.part_of_key)


def _count_tables(plan: FoldPlan, make_filter: FilterFactory, analysed: Tables) -> Iterator[Counts]:
    prefilter = make_filter() if make_filter else None
    for docs, postings, hashes in analysis.read_postings(analysed):
        terms, matrix = postings.terms, postings.matrix(len(docs))
        if prefilter:
            rows = prefilter.passing(hashes)
            terms, matrix = terms.take(rows), matrix[rows]
        yield Counts.of(TermMatrix(terms, matrix), plan.cells(docs))
