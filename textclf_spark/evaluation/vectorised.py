"""Vectorise the corpus once, then score candidates on its blocks as often as needed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from textclf_spark.core.tables import add
from textclf_spark.corpus.documents import Corpus
from textclf_spark.decision.cross_fitting import CrossFittedRules
from textclf_spark.engine.dataset import Dataset, Tables
from textclf_spark.engine.spark import platform
from textclf_spark.evaluation import cached_scores, metric_counts
from textclf_spark.evaluation.blocks import ScoringSpec
from textclf_spark.evaluation.held_out import CandidatesByFold
from textclf_spark.evaluation.metric_counts import AGREEMENT, MEMBERS, TALLIES, Outcomes, Tally
from textclf_spark.evaluation.results import BASELINE, GROUPS
from textclf_spark.model.grid import Candidate
from textclf_spark.selection.selected import SelectedTerms


@dataclass(frozen=True)
class VectorisedCorpus:
    corpus: Corpus
    parcels: Dataset
    contest: ScoringSpec
    size: int
    """About the bytes of the counts, whether or not they are kept."""

    @classmethod
    def vectorise(
        cls, corpus: Corpus, analysed: Dataset, selected: SelectedTerms, grid: Sequence[Candidate]
    ) -> VectorisedCorpus:
        """Not yet computed, since a single pass is better off without a copy in scratch."""
        counts = platform.ship(corpus.spark, selected.to_tables())
        contest = ScoringSpec(selected.plan, grid, selected.selections, counts)
        entries = selected.counts.sums.data.imag.sum() / selected.plan.layout.repeats
        size = 5 * int(entries) + int(replace(corpus.docs.shelf, with_text=False).sizes.sum())
        return cls(corpus, analysed.map(contest.vectorise), contest, size)

    def kept(self) -> VectorisedCorpus:
        return replace(self, parcels=self.parcels.keep(self.corpus.scratch("blocks")))

    def can_settle(self, work: CandidatesByFold) -> bool:
        """Whether the scores of `work` take less room than the counts."""
        return cached_scores.size(self.contest.plan, work) <= self.size

    def settled(self, work: CandidatesByFold) -> VectorisedCorpus:
        """With the scores of `work` in place of the counts, unless those take less room."""
        work = {fold: [own for own in wanted if own != BASELINE] for fold, wanted in work.items()}
        if not self.can_settle(work):
            return self
        scores = self.parcels.map(partial(self.contest.settle, work))
        parcels = scores.keep(self.corpus.scratch("settled"))
        return replace(self, parcels=parcels, contest=replace(self.contest, settled=True))

    def tally(
        self,
        work: CandidatesByFold,
        rules: Mapping[int, CrossFittedRules],
        wanted: Mapping[int, Sequence[str]],
    ) -> pa.Table:
        """`wanted` names the tallies to take of each candidate."""
        parts = partial(_tally, self.contest, work, rules, wanted)
        place = self.corpus.scratch("tallies")
        return self.parcels.total(parts, add, place, light=self.contest.settled)


def _tally(
    contest: ScoringSpec,
    work: CandidatesByFold,
    rules: Mapping[int, CrossFittedRules],
    wanted: Mapping[int, Sequence[str]],
    blocks: Tables,
) -> Tables:
    for piece in contest.pieces(work, blocks):
        held, candidate = piece.held, piece.candidate
        outcomes = Outcomes(held.truth, *piece.decide(rules[candidate]))
        fold, taken = contest.plan.folds.index(held.fold), []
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
