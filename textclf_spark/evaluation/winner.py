"""The winner's decisions on held-out documents, for the passes that follow an evaluation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.decision.cross_fitting import CrossFittedRules
from textclf_spark.decision.rule import Decisions
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.evaluation.blocks import ScoringSpec
from textclf_spark.evaluation.held_out import CandidatesByFold, HeldOutScores
from textclf_spark.evaluation.vectorised import VectorisedCorpus
from textclf_spark.model.grid import Candidate

DecisionReader = Callable[[HeldOutScores, Decisions], Tables]
"""Makes tables of the scores and decisions of some documents, which are all of one fold."""


@dataclass(frozen=True)
class HeldOutWinner:
    """Decides each document of `predictions` again, with every class's probability."""

    vectorised: VectorisedCorpus
    position: int  # In the grid.
    rules: CrossFittedRules

    @property
    def plan(self) -> FoldPlan:
        return self.vectorised.spec.plan

    @property
    def candidate(self) -> Candidate:
        return self.vectorised.spec.grid[self.position]

    def map_decisions(self, read: DecisionReader) -> Dataset:
        """Return what `read` yields, lazily. A small dataset is on the driver's engine."""
        folds = [*self.plan.first_repeat, *self.plan.folds_of_split("test")]
        to_score = {fold: [self.position] for fold in folds}
        decide = partial(_decide, self.vectorised.spec, to_score, self.rules, read)
        return self.vectorised.for_quick_pass().map_partitions(decide)


def _decide(
    spec: ScoringSpec,
    to_score: CandidatesByFold,
    rules: CrossFittedRules,
    read: DecisionReader,
    blocks: Tables,
) -> Tables:
    for scores in spec.score(to_score, blocks):
        yield from read(scores, scores.decide(rules))
