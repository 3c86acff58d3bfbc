"""Count the corpus's terms by class and part."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from textclf_spark.features.analyser import Analyser, TermMatrix
from textclf_spark.spark import analysis
from textclf_spark.spark.buckets import Buckets, Copies, Summing
from textclf_spark.spark.corpus import Corpus
from textclf_spark.spark.parcels import Parcels, Tables
from textclf_spark.stats.counts import Counts
from textclf_spark.stats.plan import Plan


def count_terms(
    corpus: Corpus, plan: Plan, analyser: Analyser, analysed: Parcels, min_df: int
) -> Buckets:
    """The counts of training documents, for the terms in at least `min_df` of them."""
    copies = {corpus.counts_to: plan.final.train} if corpus.counts_to else {}
    # Each repeat of the folds counts every document once.
    return _counted(corpus, plan, analyser, analysed, min_df * len(plan.part_of_key), copies)


def write_counts(corpus: Corpus, plan: Plan, analyser: Analyser, copies: Copies) -> None:
    analysed = analysis.for_counting(corpus, plan, analyser)
    _counted(corpus, plan, analyser, analysed, math.inf, copies)


def _counted(
    corpus: Corpus, plan: Plan, analyser: Analyser, analysed: Parcels, least: float, copies: Copies
) -> Buckets:
    # Counts grow with the text, the lengths of n-gram and the repeats.
    work = corpus.docs.size * (analyser.max_n - analyser.min_n + 1) * len(plan.part_of_key)
    summing = Summing(plan, np.ones(plan.layout.docs.size), least, copies)
    return summing.run(corpus, analysed, partial(_count, plan), work)


def _count(plan: Plan, analysed: Tables) -> Iterator[Counts]:
    for docs, found in analysis.opened(analysed):
        yield Counts.of(TermMatrix(found.terms, found.matrix(len(docs))), plan.cells(docs))
