"""Count the corpus's terms by class and part."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from textclf_spark.context import RunContext
from textclf_spark.core.arrays import Ints, indicator, row_of_entries
from textclf_spark.core.buffers import offsets_of
from textclf_spark.corpus.documents import Corpus
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting.analysis import AnalysedCorpus, Batches, analyse_lazily
from textclf_spark.counting.buckets import CountMerger, CountOutputs, TermBuckets
from textclf_spark.counting.counts import Counts
from textclf_spark.engine.partitioning import Tables
from textclf_spark.features.analyser import AnalysedBatch, Analyser
from textclf_spark.kernel import library, native
from textclf_spark.kernel.structures import CountArrays
from textclf_spark.storage.location import Location

_MIN_PIECE_TOKENS = 8_000_000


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
    analysed: AnalysedCorpus | None = None,
    save_to: Location | None = None,
) -> CountedCorpus:
    """Count the terms that occur in at least `min_df` training documents.

    `analysed` is shared with vectorising. `save_to` gets the counts of all terms, however
    rare, so that a store needs no count of its own.
    """
    with context.step("count", "Counting terms"):
        outputs = {save_to: plan.final.train} if save_to else {}
        analysed = analysed or analyse_lazily(corpus, plan, analyser)
        # Each repeat of the folds counts every document once.
        min_summed_df = min_df * len(plan.part_of_key)
        merger = CountMerger(plan, np.ones(len(plan.layout.docs)), min_summed_df, outputs)
        count = partial(_count_tables, plan, analysed.for_counting)
        buckets = merger.run(analysed.tables, count, _effective_bytes(corpus, plan, analyser))
    return CountedCorpus(corpus, plan, analyser, buckets)


def write_counts(corpus: Corpus, plan: FoldPlan, analyser: Analyser, save_to: CountOutputs) -> None:
    """Count every term into a store's count files, and keep none in the buckets."""
    analysed = analyse_lazily(corpus, plan, analyser)
    merger = CountMerger(plan, np.ones(len(plan.layout.docs)), math.inf, save_to)
    count = partial(_count_tables, plan, analysed.for_counting)
    merger.run(analysed.tables, count, _effective_bytes(corpus, plan, analyser))


def _effective_bytes(corpus: Corpus, plan: FoldPlan, analyser: Analyser) -> int:
    """Return the corpus's size, scaled by the n-gram lengths and repeats that multiply counts."""
    return corpus.docs.nbytes * (analyser.max_n - analyser.min_n + 1) * len(plan.part_of_key)


def _count_tables(
    plan: FoldPlan, analyse: Callable[[Tables], Batches], tables: Tables
) -> Iterator[CountArrays]:
    for docs, batch in analyse(tables):
        yield from _count_batch(batch, plan.cells(docs))


def _count_batch(batch: AnalysedBatch, cells: sparse.csr_array) -> Iterator[CountArrays]:
    """Count a batch's terms by cell, given the documents' indicator matrix (documents, cells)."""
    if library.load():
        for texts in batch.tokenized:
            doc_offsets = texts.doc_offsets(batch.n_documents)
            for members in _split_members(cells, native.padded_sizes(texts.tokens, doc_offsets)):
                yield native.count_ngrams(texts.spec, texts.tokens, doc_offsets, members)
        batch = batch._replace(tokenized=[])
    if batch.tokenized or len(batch.postings.terms):
        yield Counts.of(batch.term_matrix(), cells).to_arrays()


def _split_members(cells: sparse.csr_array, doc_tokens: Ints) -> Iterator[sparse.csc_array]:
    """Yield matrices that add up to `cells`, each with about as many tokens as the batch has.

    The kernel's memory grows with the cells that a document is in, such as one for each label.
    """
    doc = row_of_entries(cells)
    piece = offsets_of(doc_tokens[doc])[:-1] // max(doc_tokens.sum() + 1, _MIN_PIECE_TOKENS)
    for number in np.unique(piece):
        yield indicator(doc[piece == number], cells.indices[piece == number], cells.shape).tocsc()
