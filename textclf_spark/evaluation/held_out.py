"""Fit candidates on each fold's training counts, and score the documents that it holds out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.classifiers.scores import Scores, row_slices
from textclf_spark.core.arrays import Bools, Hashes, as_array, flat_values
from textclf_spark.core.hashing import hash_strings, mix
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.fold_plan import TEST, Fold, FoldPlan
from textclf_spark.corpus.label_modes import Truth
from textclf_spark.decision.cross_fitting import CrossFittedRules
from textclf_spark.decision.rule import Decisions
from textclf_spark.evaluation.results import BASELINE
from textclf_spark.model import rule_outputs
from textclf_spark.model.classifier import CountClassifier, from_outline, masked
from textclf_spark.model.grid import Candidate
from textclf_spark.selection.filters import Selection
from textclf_spark.selection.selected import SelectedTerms

_COLUMNS = 8

CandidatesByFold = Mapping[Fold, Sequence[int]]
"""For each fold, the candidates to score on it, by their position in the grid."""


@dataclass(eq=False)
class HeldOut:
    """Some of the documents that a fold holds out."""

    plan: FoldPlan
    fold: Fold
    docs: pa.Table
    right: dict[int, Bools] = field(default_factory=dict)
    """By candidate, for tests that pair two of them document by document."""

    @cached_property
    def truth(self) -> Truth:
        return self.plan.truth(self.docs)

    @cached_property
    def identity(self) -> Hashes:
        return label_counts.identity(self.docs)

    @property
    def digest(self) -> int:
        """A sum over ids and labels, by which two runs can tell that they share a fold."""
        labels = hash_strings(pa.array(self.plan.labels))
        own = self.truth @ labels if self.plan.mode.multilabel else labels[self.truth]
        return int((mix(hash_strings(as_array(self.docs["id"])) + own) >> np.uint64(36)).sum())


class HeldOutScores(NamedTuple):
    held: HeldOut
    candidate: int
    scored: Scores

    def decide(self, rules: CrossFittedRules) -> Decisions:
        if self.held.fold.held == TEST:
            return rules.final.decide(self.scored)
        return rules.decide_out_of_fold(self.scored, self.held.identity)


def scores_column(plan: FoldPlan, fold: Fold, candidate: int) -> str:
    """Where blocks hold the scores of a candidate that was fitted on the matrix."""
    return f"scores_{plan.folds.index(fold)}_{candidate}"


def score(
    selected: SelectedTerms,
    grid: Sequence[Candidate],
    work: CandidatesByFold,
    docs: pa.Table,
    x: sparse.csr_array,
) -> Iterator[HeldOutScores]:
    """Score rows of x (documents, selected terms). A fold's first candidate comes first."""
    plan = selected.plan
    parts = plan.parts(docs)
    for fold, positions in work.items():
        rows = np.flatnonzero(parts[fold.repeat] == fold.held)
        if not len(rows):
            continue
        runs = [rows[run] for run in row_slices(len(rows), len(plan.classes))]
        helds = [HeldOut(plan, fold, docs.take(run)) for run in runs]
        candidates = {position: grid[position] for position in positions if position != BASELINE}
        for piece in _pieces(selected, candidates, helds, [x[run] for run in runs]):
            scored, candidate = piece.scored, candidates[piece.candidate]
            yield piece._replace(
                scored=rule_outputs.overridden(scored, candidate, plan.classes, piece.held.docs)
            )
        if BASELINE in positions:
            yield from map(baseline, helds)


def _pieces(
    selected: SelectedTerms,
    candidates: Mapping[int, Candidate],
    helds: Sequence[HeldOut],
    matrices: Sequence[sparse.csr_array],
) -> Iterator[HeldOutScores]:
    fold, training = helds[0].fold, None
    by_selection: dict[Selection | None, list[int]] = {}
    for position, candidate in candidates.items():
        counted = not (candidate.needs_matrix or candidate.reader)
        by_selection.setdefault(candidate.selection if counted else None, []).append(position)
    for selection, sharing in by_selection.items():
        if selection is None:
            yield from (_stored(held, own, candidates[own]) for own in sharing for held in helds)
            continue
        training = selected.training(fold) if training is None else training
        # Other folds chose their terms with these documents' labels, so those stay unseen.
        columns = selected.columns(fold, selection)
        problems = selected.problems(training, columns)
        views = [masked(matrix, columns) for matrix in matrices]
        for lot in _alike(candidates, sharing, len(selected.plan.classes)):
            fitted = [CountClassifier.fit(candidates[position], problems) for position in lot]
            for held, view in zip(helds, views, strict=True):
                yield from map(
                    partial(HeldOutScores, held), lot, CountClassifier.together(fitted, view)
                )


def _alike(
    candidates: Mapping[int, Candidate], positions: Sequence[int], classes: int
) -> Iterator[list[int]]:
    """Lots that share a weighting, and whose weights are narrow enough for one product."""
    size, weightings = max(1, _COLUMNS // classes), [candidates[p].weighting for p in positions]
    for weighting in dict.fromkeys(weightings):
        own = [p for p, its in zip(positions, weightings, strict=True) if its == weighting]
        yield from (own[start : start + size] for start in range(0, len(own), size))


def _stored(held: HeldOut, position: int, candidate: Candidate) -> HeldOutScores:
    """From what an earlier pass wrote beside the documents."""
    if reader := candidate.reader:
        return HeldOutScores(
            held, position, rule_outputs.score(reader, held.plan.classes, held.docs)
        )
    outline = flat_values(held.docs[scores_column(held.plan, held.fold, position)])
    scored = from_outline(outline.reshape(len(held.docs), -1), candidate, held.plan.mode)
    return HeldOutScores(held, position, scored)


def baseline(held: HeldOut) -> HeldOutScores:
    layout, docs = held.plan.layout, len(held.docs)
    share = layout.class_sizes(held.fold.train) / layout.size(held.fold.train)
    scores = layout.mode.prior_scores(share)
    nothing = np.zeros((docs, len(scores))), np.zeros(docs, int)
    return HeldOutScores(held, BASELINE, Scores(np.tile(scores, (docs, 1, 1)), *nothing))
