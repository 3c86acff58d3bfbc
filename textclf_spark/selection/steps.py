"""The selection step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from textclf_spark.context import RunContext
from textclf_spark.counting.dropping import drop_terms
from textclf_spark.counting.term_counting import CountedCorpus
from textclf_spark.selection import shortlists
from textclf_spark.selection.filters import Selection
from textclf_spark.selection.selected import SelectedTerms
from textclf_spark.selection.training_sample import TrainingSample

if TYPE_CHECKING:
    from textclf_spark.config import Config


def select_terms(
    context: RunContext, counted: CountedCorpus, selections: Sequence[Selection], config: Config
) -> SelectedTerms:
    """Make each distinct selection on each fold's training documents."""
    with context.step("select", "Selecting terms"):
        selections = list(dict.fromkeys(selections))
        sizes = [selection.sample for selection in selections if not selection.needs_only_counts]
        sample = TrainingSample.draw(counted, max(sizes), config.evaluate.seed) if sizes else None
        buckets = drop_terms(context, counted, config.features.drop)
        budget_mb = config.limits.vocabulary_mb
        return shortlists.select(counted.plan, buckets, selections, budget_mb, sample)
