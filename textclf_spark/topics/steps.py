"""Fit a topic model for each training set, so that one count of terms serves every fold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.context import RunContext
from textclf_spark.core.sampling import bottom_k
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.documents import Corpus, text_names, texts, usable
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.engine.partitioning import Tables
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.topics import TopicModel, Topics
from textclf_spark.topics.ownership import topic_model_key

_MAX_CHARACTERS = 5_000  # Of each text, so that the sample is bounded in bytes too.


def fit_topics(context: RunContext, corpus: Corpus, plan: FoldPlan, analyser: Analyser) -> Analyser:
    """Return the analyser with its topic models fitted, or as it is if it has no topics."""
    topics = next((family for family in analyser.families if isinstance(family, Topics)), None)
    if topics is None:
        return analyser
    with context.step("topics", "Fitting topics"):
        training_sets = {
            topic_model_key(plan.layout, fold.train): fold.train for fold in plan.folds
        }
        columns = {f"in_{number}": parts for number, parts in enumerate(training_sets.values())}
        take_sample = partial(_sample_each_set, topics.sample_size, list(columns))
        sample = corpus.docs.aggregate(partial(_mark_training_sets, plan, columns), take_sample)
        assert sample is not None, "a plan has training documents"
        samples = (
            texts(sample.filter(sample[name]).slice(0, topics.sample_size)) for name in columns
        )
        models = [TopicModel.fit(analyser.batch(docs), topics.n_topics) for docs in samples]
    if (count := len(models[-1].names)) < topics.n_topics:
        context.log.warn(
            f"The documents share too few words for {topics.n_topics} topics. There are {count}."
        )
    fitted = replace(topics, models=tuple(zip(training_sets, models, strict=True)))
    families = tuple(fitted if family is topics else family for family in analyser.families)
    return replace(analyser, families=families)


def _mark_training_sets(
    plan: FoldPlan, columns: Mapping[str, Sequence[int]], tables: Tables
) -> Tables:
    """Yield shortened texts, with a boolean column for each training set that marks its members."""
    for docs in filter(len, map(usable, tables)):
        parts = plan.parts(docs)
        members = {name: np.isin(parts, train).any(axis=0) for name, train in columns.items()}
        short = {n: pc.utf8_slice_codeunits(docs[n], 0, _MAX_CHARACTERS) for n in text_names(docs)}
        yield pa.table({"draw": label_counts.text_hash(docs), **members, **short})


def _sample_each_set(size: int, columns: Sequence[str], docs: pa.Table) -> pa.Table:
    return bottom_k(size, ["draw", *text_names(docs)], docs, strata=columns)
