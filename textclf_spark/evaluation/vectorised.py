"""Vectorise the corpus once, then score candidates on its blocks as often as needed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from textclf_spark.core.tables import sum_by_key
from textclf_spark.corpus.documents import Corpus
from textclf_spark.decision.cross_fitting import CrossFittedRules
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.evaluation import cached_scores, metric_counts
from textclf_spark.evaluation.blocks import ScoringSpec
from textclf_spark.evaluation.held_out import CandidatesByFold
from textclf_spark.evaluation.metric_counts import AGREEMENT, MEMBERS, TALLIES, Tally
from textclf_spark.evaluation.results import BASELINE, GROUPS
from textclf_spark.model.grid import Candidate
from textclf_spark.selection.selected import SelectedTerms


@dataclass(frozen=True)
class VectorisedCorpus:
    corpus: Corpus
    blocks: Dataset
    spec: ScoringSpec
    size: int
    """About the bytes of the counts, whether or not they are kept."""

    @classmethod
    def vectorise(
        cls, corpus: Corpus, analysed: Dataset, selected: SelectedTerms, grid: Sequence[Candidate]
    ) -> VectorisedCorpus:
        """Not yet computed, since a single pass is better off without a copy in scratch."""
        counts = corpus.engine.broadcast(selected.to_tables())
        spec = ScoringSpec(selected.plan, grid, selected.selections, counts)
        entries = selected.counts.df.sum() / selected.plan.layout.repeats
        size = 5 * int(entries) + corpus.docs.without_bulky_columns().nbytes
        return cls(corpus, analysed.map_partitions(spec.vectorise), spec, size)

    def kept(self) -> VectorisedCorpus:
        return replace(self, blocks=self.blocks.checkpoint())

    def can_settle(self, work: CandidatesByFold) -> bool:
        """Whether the scores of `work` take less room than the counts."""
        return cached_scores.size(self.spec.plan, work) <= self.size

    def settled(self, work: CandidatesByFold) -> VectorisedCorpus:
        """With the scores of `work` in place of the counts, unless those take less room."""
        work = {fold: [own for own in wanted if own != BASELINE] for fold, wanted in work.items()}
        if not self.can_settle(work):
            return self
        scores = self.blocks.map_partitions(partial(self.spec.settle, work))
        blocks = scores.checkpoint()
        return replace(self, blocks=blocks, spec=replace(self.spec, settled=True))

    def for_quick_pass(self) -> Dataset:
        """Return the blocks, on the driver if they are a small checkpoint of cached scores."""
        if self.spec.settled and isinstance(self.blocks, Checkpoint):
            return self.blocks.on_driver_if_small()
        return self.blocks

    def tally(
        self,
        work: CandidatesByFold,
        rules: Mapping[int, CrossFittedRules],
        wanted: Mapping[int, Sequence[str]],
    ) -> pa.Table:
        """`wanted` names the tallies to take of each candidate."""
        parts = partial(_tally, self.spec, work, rules, wanted)
        return self.for_quick_pass().aggregate(parts, sum_by_key)


def _tally(
    spec: ScoringSpec,
    work: CandidatesByFold,
    rules: Mapping[int, CrossFittedRules],
    wanted: Mapping[int, Sequence[str]],
    blocks: Tables,
) -> Tables:
    for piece in spec.pieces(work, blocks):
        held, candidate = piece.held, piece.candidate
        outcomes = metric_counts.outcomes_of(held.truth, *piece.decide(rules[candidate]))
        fold, taken = spec.plan.folds.index(held.fold), []
        groups, names = [outcomes], wanted.get(candidate, ())
        if held.fold.split == "test":
            groups = [outcomes.take(held.identity % GROUPS == group) for group in range(GROUPS)]
            held.right[candidate] = outcomes.right
            first = held.right[work[held.fold][0]]
            taken.append((candidate, fold, 0, AGREEMENT, Tally.of(first, outcomes.right)))
        for group, some in enumerate(groups):
            taken += [(candidate, fold, group, n, TALLIES[n](some)) for n in names]
        if candidate == BASELINE:
            taken.append((candidate, fold, 0, MEMBERS, metric_counts.totals(held.digest)))
        yield metric_counts.to_table(taken)
