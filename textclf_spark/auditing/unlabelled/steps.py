"""The audit of a corpus with no labels: term frequencies, lengths, boilerplate and duplicates."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from textclf_spark.auditing.duplicates.passes import write_duplicates
from textclf_spark.auditing.terms.passes import AuditedTerms
from textclf_spark.auditing.unlabelled.passes import write_lengths_and_boilerplate
from textclf_spark.context import RunContext
from textclf_spark.corpus import splits
from textclf_spark.corpus.documents import Corpus
from textclf_spark.corpus.label_counts import LabelCounts
from textclf_spark.corpus.steps import count_labels
from textclf_spark.counting.analysis import analyse_lazily
from textclf_spark.counting.dropping import drop_terms
from textclf_spark.counting.term_counting import count_terms
from textclf_spark.engine.partitioning import Tables
from textclf_spark.features.analyser import Analyser

if TYPE_CHECKING:
    from textclf_spark.config import Config

_TERMS = pa.schema({"term": pa.string(), "df": pa.int64(), "tf": pa.int64()})


def audit_unlabelled(
    context: RunContext, corpus: Corpus, analyser: Analyser, config: Config
) -> tuple[LabelCounts, dict[str, int]]:
    """Write the tables. Return the counts of the rows, and the number of findings of each type."""
    settings, features, results = config.audit, config.features, context.results
    if config.evaluate.slices:
        context.log.warn("evaluate.slices has no effect without labels.")
    without_text = corpus.without_text().map_partitions(_as_one_class).checkpoint()
    rows = count_labels(context, replace(corpus, docs=without_text), config)
    plan = splits.k_fold(rows, folds=0, repeats=1, holdout=0, seed=0)
    analyser = replace(analyser, word_ngrams=True, families=())
    analysed = analyse_lazily(corpus, plan, analyser)
    analysed = replace(analysed, tables=analysed.tables.map_partitions(_as_one_class))
    counted = count_terms(context, corpus, plan, analyser, min(features.min_df), analysed)
    with context.step("audit", "Writing the term frequencies"):
        audited = AuditedTerms(plan, features.min_df, features.max_df)
        buckets = drop_terms(context, counted, features.drop).tables
        terms = buckets.map_partitions(partial(_frequencies, audited))
        context.engine.write_table(terms, _TERMS, results / "terms")
    with context.step("boilerplate", "Measuring lengths, and looking for boilerplate"):
        findings = write_lengths_and_boilerplate(counted, config, results)
    if settings.duplicates:
        with context.step("duplicates", "Looking for duplicates"):
            findings |= write_duplicates(counted, settings.similarity, settings.examples, results)
    return rows, findings


def _as_one_class(tables: Tables) -> Tables:
    """Give every document the same label, since terms are counted by class."""
    return (docs.append_column("label", pa.repeat("all", len(docs))) for docs in tables)


def _frequencies(audited: AuditedTerms, buckets: Tables) -> Tables:
    for groups in audited.groups(buckets):
        df, tf = groups.by_group.total_df[groups.group_of], groups.total_tf()
        terms = groups.counts.terms.take(groups.rows)
        yield pa.table({"term": terms, "df": df.astype(np.int64), "tf": tf.astype(np.int64)})
