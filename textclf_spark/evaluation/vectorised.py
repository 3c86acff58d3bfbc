"""The vectorised corpus, on which candidates are scored and their outcomes counted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import pyarrow as pa

from textclf_spark.core.tables import sum_by_key
from textclf_spark.corpus.documents import Corpus
from textclf_spark.decision.cross_fitting import CrossFittedRules
from textclf_spark.embedding.encoder import Encoder
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.evaluation import metric_counts
from textclf_spark.evaluation.blocks import CachedScoresSpec, ScoringSpec
from textclf_spark.evaluation.held_out import CandidatesByFold
from textclf_spark.evaluation.metric_counts import AGREEMENT, COUNTERS, DIGEST, SparseCounts
from textclf_spark.evaluation.results import BASELINE, JACKKNIFE_GROUPS
from textclf_spark.evaluation.unlabelled import UnlabelledBlocks

_Rules = Mapping[int, CrossFittedRules]
_Names = Mapping[int, Sequence[str]]


@dataclass(frozen=True)
class VectorisedCorpus:
    """The corpus as blocks, with the spec that knows how to score them."""

    corpus: Corpus
    blocks: Dataset
    spec: ScoringSpec
    count_bytes: int  # The approximate size of the blocks of term counts, computed or not.
    encoders: Mapping[str, Encoder] = field(default_factory=dict)  # Those of the blocks' vectors.
    unlabelled: UnlabelledBlocks | None = None

    @property
    def has_cached_scores(self) -> bool:
        return isinstance(self.spec, CachedScoresSpec)

    def should_cache_scores(self, to_score: CandidatesByFold) -> bool:
        """Return whether these held-out scores take no more room than the term counts."""
        plan = self.spec.plan
        problems, answers = plan.mode.score_shape(len(plan.classes))
        floats_per_row = problems * answers + problems + 1  # The fields of `Scores`.
        rows = sum(
            plan.held_out_size(fold) * len(candidates) for fold, candidates in to_score.items()
        )
        return 8 * floats_per_row * rows <= self.count_bytes

    def cache_scores_if_small(self, to_score: CandidatesByFold) -> VectorisedCorpus:
        """Return this with scores in place of counts, or unchanged for each pass to score again."""
        to_cache = {fold: [c for c in to_score[fold] if c != BASELINE] for fold in to_score}
        if not self.should_cache_scores(to_cache):
            return self
        scores = self.blocks.map_partitions(partial(self.spec.to_cached_scores, to_cache))
        return replace(self, blocks=scores.checkpoint(), spec=CachedScoresSpec(**vars(self.spec)))

    def for_quick_pass(self) -> Dataset:
        """Return the blocks, on the driver if they are a small checkpoint of cached scores."""
        if self.has_cached_scores and isinstance(self.blocks, Checkpoint):
            return self.blocks.on_driver_if_small()
        return self.blocks

    def count_outcomes(self, to_score: CandidatesByFold, rules: _Rules, names: _Names) -> pa.Table:
        """Return the table for `MetricCounts`. `names` says what to count for each candidate."""
        count = partial(_count_outcomes, self.spec, to_score, rules, names)
        return self.for_quick_pass().aggregate(count, sum_by_key)


def _count_outcomes(
    spec: ScoringSpec, to_score: CandidatesByFold, rules: _Rules, names: _Names, blocks: Tables
) -> Tables:
    for scores in spec.score(to_score, blocks):
        held_out, candidate = scores.held_out, scores.candidate
        outcomes = metric_counts.outcomes_of(held_out.truth, *scores.decide(rules[candidate]))
        groups, entries = [outcomes], []
        if held_out.fold.split == "test":
            group_of_doc = held_out.identity % JACKKNIFE_GROUPS
            groups = [outcomes.take(group_of_doc == group) for group in range(JACKKNIFE_GROUPS)]
            # McNemar's test pairs each candidate with the fold's first, which is the winner.
            held_out.correct[candidate] = outcomes.right
            first_correct = held_out.correct[to_score[held_out.fold][0]]
            entries.append((0, AGREEMENT, SparseCounts.of(first_correct, outcomes.right)))
        for group, of_group in enumerate(groups):
            entries += [
                (group, name, COUNTERS[name](of_group)) for name in names.get(candidate, ())
            ]
        if candidate == BASELINE:
            entries.append((0, DIGEST, metric_counts.scalar_counts(held_out.digest)))
        yield metric_counts.to_table(candidate, spec.plan.folds.index(held_out.fold), entries)
