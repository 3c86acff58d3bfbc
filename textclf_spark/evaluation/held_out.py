"""Fit candidates on each fold's training counts, and score the documents that it holds out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.classifiers.scores import Scores, row_slices
from textclf_spark.core.arrays import Bools, Hashes, Ints, as_array, flat_values
from textclf_spark.core.hashing import hash_strings, mix
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.fold_plan import TEST, Fold, FoldPlan
from textclf_spark.corpus.label_modes import Truth
from textclf_spark.decision.cross_fitting import CrossFittedRules
from textclf_spark.decision.rule import Decisions
from textclf_spark.evaluation.results import BASELINE
from textclf_spark.model import rule_outputs
from textclf_spark.model.blend_weights import BlendWeights, scale_by_length
from textclf_spark.model.classifier import CountClassifier, SelectedCounts, unpack_scores
from textclf_spark.model.grid import Candidate
from textclf_spark.selection.filters import Selection
from textclf_spark.selection.selected import SelectedTerms

_MAX_COLUMNS = 8  # The most classes, summed over candidates, that one matrix product scores.

CandidatesByFold = Mapping[Fold, Sequence[int]]
"""For each fold, the candidates to score on it, by their position in the grid."""
WeightsByFold = Mapping[Fold, Sequence[BlendWeights]]
"""A blend's weights by fold: one set, or one for each cross-fitting split of its documents."""


@dataclass(eq=False)
class HeldOut:
    """Some of the documents that a fold holds out."""

    plan: FoldPlan
    fold: Fold
    docs: pa.Table
    correct: dict[int, Bools] = field(default_factory=dict)  # By candidate, for paired tests.

    @cached_property
    def truth(self) -> Truth:
        return self.plan.truth(self.docs)

    @cached_property
    def identity(self) -> Hashes:
        return label_counts.group_hash(self.docs)

    @property
    def digest(self) -> int:
        """A hash of the ids and labels. It adds up to a digest by which runs compare folds."""
        labels = hash_strings(pa.array(self.plan.labels))
        truth = self.truth @ labels if self.plan.mode.multilabel else labels[self.truth]
        return int((mix(hash_strings(as_array(self.docs["id"])) + truth) >> np.uint64(36)).sum())


class HeldOutScores(NamedTuple):
    """One candidate's scores for some held-out documents."""

    held_out: HeldOut
    candidate: int
    scored: Scores

    def decide(self, rules: CrossFittedRules) -> Decisions:
        """Apply the decision rule that was fitted without these documents."""
        if self.held_out.fold.held_out == TEST:
            return rules.final.decide(self.scored)
        return rules.decide_out_of_fold(self.scored, self.held_out.identity)


def scores_column(plan: FoldPlan, fold: Fold, candidate: int) -> str:
    """Return the name of the blocks' column for the scores of a candidate fitted on the matrix."""
    return f"scores_{plan.folds.index(fold)}_{candidate}"


def members_of(grid: Sequence[Candidate], position: int) -> list[int]:
    """Return the positions of a blend's members, or just that of any other candidate."""
    members = grid[position].members if position != BASELINE else ()
    return [grid.index(member) for member in members] or [position]


def score(
    selected: SelectedTerms,
    grid: Sequence[Candidate],
    blends: Mapping[int, WeightsByFold],
    to_score: CandidatesByFold,
    docs: pa.Table,
    x: Sequence[sparse.csr_array],
) -> Iterator[HeldOutScores]:
    """Score `docs`, whose counts of the selected terms are the rows of x's matrices in turn.

    Each fold's first candidate comes first.
    """
    plan = selected.plan
    parts = plan.parts(docs)
    for fold, positions in to_score.items():
        rows = np.flatnonzero(parts[fold.repeat] == fold.held_out)
        if not len(rows):
            continue
        slices = [rows[span] for span in row_slices(len(rows), len(plan.classes))]
        rows_of = {HeldOut(plan, fold, docs.take(indices)): indices for indices in slices}
        candidates = {position: grid[position] for position in positions if position != BASELINE}
        if weights := {p: blends[p][fold] for p in candidates if candidates[p].members}:
            scores = _score_with_blends(selected, fold, grid, [*candidates], weights, x, rows_of)
        else:
            scores = _score_fold(selected, fold, candidates, x, rows_of)
        for held_out, position, scored in scores:
            scored = rule_outputs.apply_overrides(
                scored, grid[position], plan.classes, held_out.docs
            )
            yield HeldOutScores(held_out, position, scored)
        if BASELINE in positions:
            yield from map(score_baseline, rows_of)


def _score_with_blends(
    selected: SelectedTerms,
    fold: Fold,
    grid: Sequence[Candidate],
    positions: Sequence[int],
    weights: Mapping[int, Sequence[BlendWeights]],
    x: Sequence[sparse.csr_array],
    rows_of: Mapping[HeldOut, Ints],
) -> Iterator[HeldOutScores]:
    """Score one fold. A member is scored once, for itself and for every blend that it is in."""
    members = {position: members_of(grid, position) for position in positions}
    needed = {member: grid[member] for position in positions for member in members[position]}
    scores = {item[:2]: item.scored for item in _score_fold(selected, fold, needed, x, rows_of)}
    for position, held_out in product(positions, rows_of):
        if position in weights:
            scaled = [scale_by_length(grid[m], scores[held_out, m]) for m in members[position]]
            yield HeldOutScores(held_out, position, _blend(weights[position], scaled, held_out))
        else:
            yield HeldOutScores(held_out, position, scores[held_out, position])


def _blend(weights: Sequence[BlendWeights], members: Sequence[Scores], held_out: HeldOut) -> Scores:
    """Blend each document's scores with the weights of its own cross-fitting split."""
    by_split = [of_split.combine(members) for of_split in weights]
    if len(by_split) == 1:
        return by_split[0]
    own = (held_out.identity % len(by_split)).astype(int), np.arange(len(held_out.docs))
    fields = zip(*((s.scores, s.length, s.known_terms) for s in by_split), strict=True)
    return Scores(*(np.stack(field)[own] for field in fields))


def _score_fold(
    selected: SelectedTerms,
    fold: Fold,
    candidates: Mapping[int, Candidate],
    x: Sequence[sparse.csr_array],
    rows_of: Mapping[HeldOut, Ints],
) -> Iterator[HeldOutScores]:
    """Score one fold. Candidates that share a selection share its training counts."""
    training = None
    by_selection: dict[Selection | None, list[int]] = {}
    for position, candidate in candidates.items():
        fits_on_counts = not (candidate.needs_matrix or candidate.rule_classifier)
        selection = candidate.selection if fits_on_counts else None
        by_selection.setdefault(selection, []).append(position)
    for selection, sharing in by_selection.items():
        if selection is None:
            yield from (_read_scores(h, p, candidates[p]) for p in sharing for h in rows_of)
            continue
        training = selected.training_counts(fold) if training is None else training
        # Other folds chose their terms with these documents' labels, so those stay unseen.
        columns = selected.columns(fold, selection)
        problems = selected.problem_counts(training, columns)
        masked_counts = {h: SelectedCounts(x, rows, columns) for h, rows in rows_of.items()}
        for group in _group_by_weighting(candidates, sharing, len(selected.plan.classes)):
            fitted = [CountClassifier.fit(candidates[position], problems) for position in group]
            for held_out, counts in masked_counts.items():
                scores = CountClassifier.score_many(fitted, counts)
                yield from map(partial(HeldOutScores, held_out), group, scores)


def _group_by_weighting(
    candidates: Mapping[int, Candidate], positions: Sequence[int], classes: int
) -> Iterator[list[int]]:
    """Yield groups of candidates that share a weighting, so that one matrix product scores each."""
    size = max(1, _MAX_COLUMNS // classes)
    for weighting in dict.fromkeys(candidates[p].weighting for p in positions):
        same = [p for p in positions if candidates[p].weighting == weighting]
        yield from (same[start : start + size] for start in range(0, len(same), size))


def _read_scores(held_out: HeldOut, position: int, candidate: Candidate) -> HeldOutScores:
    """Read the scores of a candidate whose outputs an earlier pass wrote into the blocks."""
    if reader := candidate.rule_classifier:
        scored = rule_outputs.score(reader, held_out.plan.classes, held_out.docs)
    else:
        values = flat_values(held_out.docs[scores_column(held_out.plan, held_out.fold, position)])
        scored = unpack_scores(
            values.reshape(len(held_out.docs), -1), candidate, held_out.plan.mode
        )
    return HeldOutScores(held_out, position, scored)


def score_baseline(held_out: HeldOut) -> HeldOutScores:
    """Give every document the class priors of the fold's training documents."""
    layout, docs = held_out.plan.layout, len(held_out.docs)
    priors = layout.class_sizes(held_out.fold.train) / layout.size(held_out.fold.train)
    scores = layout.mode.prior_scores(priors)
    length, known_terms = np.zeros((docs, len(scores))), np.zeros(docs, int)
    scored = Scores(np.tile(scores, (docs, 1, 1)), length, known_terms)
    return HeldOutScores(held_out, BASELINE, scored)
