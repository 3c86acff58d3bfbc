"""A fitted candidate: from summed counts, or from the matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.classifiers.linear import Linear
from textclf_spark.classifiers.scores import Scores
from textclf_spark.classifiers.training import Scorer
from textclf_spark.core import packing
from textclf_spark.core.arrays import Floats, Ints
from textclf_spark.core.buffers import sizes_of
from textclf_spark.core.stored import Stored
from textclf_spark.corpus.label_modes import LabelMode
from textclf_spark.counting.counts import ClassCounts
from textclf_spark.model.grid import Candidate


def masked(x: sparse.csr_array, columns: Sequence[Ints]) -> list[sparse.csr_array]:
    """For each problem, x (documents, vocabulary) with its own terms alone."""
    if len(columns) == 1:
        return [x if len(columns[0]) == x.shape[1] else x[:, columns[0]]]
    by_term = x.tocsc()
    return [by_term[:, own].tocsr() for own in columns]


@dataclass(frozen=True)
class CountClassifier:
    """One scorer for each problem, over that problem's own terms."""

    candidate: Candidate
    scorers: Sequence[Linear]

    @classmethod
    def fit(cls, candidate: Candidate, problems: Sequence[ClassCounts]) -> CountClassifier:
        """From each problem's counts of its selected terms."""
        assert candidate.kind.from_counts
        scorers = []
        for counts in problems:
            n = counts.matrix(counts.df if candidate.weighting.tf == "binary" else counts.tf)
            scorers.append(candidate.kind.from_counts(n, counts.docs, **candidate.arguments))
        return cls(candidate, scorers)

    def score(self, problems: Sequence[sparse.csr_array]) -> Scores:
        """From what `masked` gives."""
        return self.together([self], problems)[0]

    @staticmethod
    def together(
        alike: Sequence[CountClassifier], problems: Sequence[sparse.csr_array]
    ) -> list[Scores]:
        """The `score` of each of some that share their terms and their weighting."""
        scores, lengths = [], []
        for index, counts in enumerate(problems):
            x = alike[0].candidate.weighting.apply(counts)
            lengths.append(x.sum(axis=1))
            scores.append(Linear.score_many([own.scorers[index] for own in alike], x, lengths[-1]))
        known = np.maximum.reduce([sizes_of(counts.indptr) for counts in problems])
        length = np.column_stack(lengths)
        return [Scores(np.stack(own, axis=1), length, known) for own in zip(*scores, strict=True)]

    def to_table(self) -> pa.Table:
        return packing.pack(self.scorers)


@dataclass(frozen=True)
class FoldConstants:
    """What counts alone say of a fold, before a learner sees its matrix."""

    idf: Annotated[Floats, Stored("idf")]
    fixed_scores: Annotated[Floats, Stored("settled")]
    """(classes,): the score of a class that no document has, or that all have; else NaN."""

    @property
    def contested(self) -> Ints:
        return np.flatnonzero(np.isnan(self.fixed_scores))

    def outline(self, x: sparse.csr_array, scores: Floats) -> Floats:
        """(documents, classes + 2): every class's score, the length, and the known terms."""
        outline = np.tile(np.append(self.fixed_scores, [0, 0]), (x.shape[0], 1))
        outline[:, self.contested] = scores
        outline[:, -2], outline[:, -1] = x.sum(axis=1), np.diff(x.indptr)
        return outline


def from_outline(outline: Floats, candidate: Candidate, mode: LabelMode) -> Scores:
    scores, length, known = outline[:, :-2], outline[:, -2:-1], outline[:, -1].astype(int)
    if not candidate.kind.posterior:
        # Its answer to an empty text is no prior, and needs calibrating like any other.
        length = np.maximum(length, 1)
    scores = mode.problem_scores(scores)
    return Scores(scores, length.repeat(scores.shape[1], axis=1), known)


@dataclass(frozen=True)
class MatrixClassifier:
    """One scorer for all classes. If each class selected terms, it sees them all."""

    candidate: Candidate
    mode: LabelMode
    frame: FoldConstants
    scorer: Scorer | None
    """None if there was nothing to learn."""

    def outline(self, counts: sparse.csr_array) -> Floats:
        x = self.candidate.weighting.apply(counts, self.frame.idf)
        scores = self.scorer.scores(x, x.sum(axis=1)) if self.scorer else np.zeros(0)
        return self.frame.outline(x, scores)

    def score(self, problems: Sequence[sparse.csr_array]) -> Scores:
        return from_outline(self.outline(problems[0]), self.candidate, self.mode)

    def to_table(self) -> pa.Table:
        return packing.pack([self.frame], [self.scorer] if self.scorer else [])

    @classmethod
    def from_table(cls, candidate: Candidate, mode: LabelMode, table: pa.Table) -> MatrixClassifier:
        (frame,) = packing.unpack(FoldConstants, table)
        scorer = packing.unpack(candidate.kind.scorer, table)[0] if len(frame.contested) else None
        return cls(candidate, mode, frame, scorer)
