"""Warnings that name the setting that would help a user who has few labels."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from textclf_spark.context import RunContext
from textclf_spark.corpus.documents import texts, usable
from textclf_spark.corpus.fold_plan import TEST, FoldPlan
from textclf_spark.corpus.label_counts import LabelCounts
from textclf_spark.corpus.unlabelled import NO_LABEL
from textclf_spark.counting.term_counting import CountedCorpus
from textclf_spark.engine.dataset import Checkpoint
from textclf_spark.engine.partitioning import Tables
from textclf_spark.model.grid import Candidate

_MANY_ROWS, _MANY_SHARE = 50, 0.25  # Of unlabelled rows, and their ratio to the labelled.
_TINY_CORPUS, _FEW_TERMS = 1_000, 1_000
_MUCH_LOST = 0.25  # Of the words in an average document.


def suggest_unlabelled(context: RunContext, counts: LabelCounts) -> None:
    """Mention model.unlabelled if many rows are skipped for want of a label."""
    rows = counts.skipped.get(NO_LABEL, 0)
    if rows >= max(_MANY_ROWS, _MANY_SHARE * counts.training_size) and not counts.mode.multilabel:
        context.log.warn(
            f"The {rows:,} rows without a label teach nothing. With model.unlabelled = true, "
            "semi-supervised Naive Bayes learns from them too."
        )


def warn_of_few_terms(context: RunContext, counted: CountedCorpus, winner: Candidate) -> None:
    """Say so if min_df keeps much of a tiny corpus's text from the winner."""
    plan, analyser, min_df = counted.plan, counted.analyser, winner.selection.min_df
    frequent = counted.buckets.tables
    if min_df == 1 or winner.kind.unlabelled or not analyser.word_ngrams:
        return
    if plan.size > _TINY_CORPUS or (
        isinstance(frequent, Checkpoint) and frequent.num_rows > _FEW_TERMS
    ):
        return
    # Counting kept no rare term, and so few documents are quickly counted again.
    rows = counted.corpus.docs.on_driver_if_small().map_partitions(partial(_training_rows, plan))
    words = replace(analyser, max_n=analyser.min_n, families=())
    df = np.diff(words.analyse(texts(pa.concat_tables(rows.collect()))).counts.indptr)
    if df[df < min_df].sum() > _MUCH_LOST * df.sum():
        context.log.warn(
            f"features.min_df = {min_df} leaves few terms: {(df >= min_df).sum():,} of the "
            f"{len(df):,} words in these {plan.size:,} documents. Try features.min_df = 1."
        )


def _training_rows(plan: FoldPlan, tables: Tables) -> Tables:
    for docs in filter(len, map(usable, tables)):
        yield docs.filter(pa.array(plan.parts(docs)[0] != TEST))
