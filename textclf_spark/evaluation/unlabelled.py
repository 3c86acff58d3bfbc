"""Prepare the rows without a label for semi-supervised candidates: choose, count and vectorise."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from textclf_spark.context import RunContext
from textclf_spark.core.text import pluralise
from textclf_spark.corpus.documents import Corpus
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.corpus.label_counts import LabelCounts
from textclf_spark.corpus.unlabelled import NO_LABEL, extend_plan, with_unlabelled_rows
from textclf_spark.counting.analysis import analyse_lazily
from textclf_spark.counting.term_counting import count_terms
from textclf_spark.engine.dataset import Checkpoint
from textclf_spark.features.analyser import Analyser
from textclf_spark.model.grid import Candidate, without_unused_terms
from textclf_spark.selection.selected import SelectedTerms
from textclf_spark.selection.steps import select_terms
from textclf_spark.selection.unlabelled_terms import without_unlabelled_counts

if TYPE_CHECKING:
    from textclf_spark.config import Config
    from textclf_spark.evaluation.blocks import ScoringSpec


class UnlabelledBlocks(NamedTuple):
    blocks: Checkpoint  # Of the unlabelled rows and of the training documents.
    matrix_bytes: float  # What the unlabelled rows add to a training matrix, at most.


@dataclass(frozen=True)
class UnlabelledRows:
    """The training documents together with the unlabelled rows, and the terms chosen from both."""

    corpus: Corpus
    analyser: Analyser
    selected: SelectedTerms  # Its plan has their number, and its counts are of labelled documents.
    nonzeros: float

    def vectorise(self, context: RunContext, spec: ScoringSpec) -> UnlabelledBlocks:
        with context.step("vectorise", "Vectorising the unlabelled rows"):
            analysed = analyse_lazily(self.corpus, spec.plan, self.analyser)
            vectorise = partial(spec.vectorise, analysed.for_vectorising)
            blocks = analysed.tables.map_partitions(vectorise).checkpoint()
        self.corpus.docs.release()
        size = 12 * self.nonzeros + spec.plan.unlabelled_size * len(spec.plan.classes)
        return UnlabelledBlocks(blocks, size)


def read_unlabelled(
    context: RunContext,
    corpus: Corpus,
    label_counts: LabelCounts,
    plan: FoldPlan,
    analyser: Analyser,
    candidates: Sequence[Candidate],
    config: Config,
) -> UnlabelledRows:
    """Choose the rows that may teach, and select the terms of the semi-supervised `candidates`."""
    with context.step("survey", "Choosing the unlabelled rows"):
        by_time = bool(config.input.time) and not config.input.fold
        by_time &= "validation" not in label_counts.splits
        both = with_unlabelled_rows(corpus, plan, by_time)
        extended = extend_plan(plan, both)
    plan = replace(plan, unlabelled_size=extended.size - plan.size)
    _warn_of_unused_rows(context, label_counts.skipped.get(NO_LABEL, 0), plan.unlabelled_size)
    selections = [candidate.selection for candidate in candidates]
    analyser = replace(analyser, max_n=max(selection.max_n for selection in selections))
    analyser = without_unused_terms(analyser, candidates)
    min_df = min(selection.min_df for selection in selections)
    counted = count_terms(context, both, extended, analyser, min_df)
    selected = select_terms(context, counted, selections, config)
    nonzeros = selected.counts.df.sum() / plan.layout.repeats
    return UnlabelledRows(both, analyser, without_unlabelled_counts(selected, plan), nonzeros)


def _warn_of_unused_rows(context: RunContext, given: int, used: int) -> None:
    if not given:
        context.log.warn(
            "model.unlabelled is true, but every row has a label. Add rows with a blank one."
        )
    elif used < given:
        context.log.warn(
            f"Of {pluralise(given, 'unlabelled row')}, {given - used:,} cannot teach. Each lacks a "
            "text or time, copies a labelled text, or belongs with the test documents."
        )
