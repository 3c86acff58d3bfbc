"""Fitted classifiers: those fitted from summed counts, and those that need the term matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.classifiers.linear import Linear
from textclf_spark.classifiers.scores import Scores
from textclf_spark.classifiers.training import Scorer
from textclf_spark.core import packing
from textclf_spark.core.arrays import Floats, Ints
from textclf_spark.core.buffers import offsets_of, sizes_of
from textclf_spark.core.stored import Stored
from textclf_spark.corpus.label_modes import LabelMode
from textclf_spark.counting.counts import ClassCounts
from textclf_spark.kernel import library, native
from textclf_spark.model.grid import Candidate


def select_columns(x: sparse.csr_array, columns: Sequence[Ints]) -> list[sparse.csr_array]:
    """Return, for each problem, the columns of x (documents, terms) that it selected."""
    if len(columns) == 1:
        return [x if len(columns[0]) == x.shape[1] else x[:, columns[0]]]
    by_term = x.tocsc()
    return [by_term[:, positions].tocsr() for positions in columns]


@dataclass(frozen=True)
class SelectedCounts:
    """Some rows of x (documents, terms), with the columns that each problem selected."""

    x: Sequence[sparse.csr_array]  # In blocks of rows, since joining them would double the memory.
    rows: Ints  # Ascending.
    columns: Sequence[Ints]

    def rows_by_block(self) -> list[tuple[sparse.csr_array, Ints]]:
        """Return each block that has some of the rows, with their positions in it."""
        starts = offsets_of(np.array([block.shape[0] for block in self.x]))
        pieces = np.split(self.rows, np.searchsorted(self.rows, starts[1:-1]))
        blocks = zip(self.x, pieces, starts[:-1], strict=True)
        return [(block, rows - start) for block, rows, start in blocks if len(rows)]

    @cached_property
    def problems(self) -> list[sparse.csr_array]:
        x = sparse.vstack([block[rows] for block, rows in self.rows_by_block()], "csr")
        return select_columns(sparse.csr_array(x), self.columns)


@dataclass(frozen=True)
class CountClassifier:
    """A classifier fitted from summed counts: one scorer per problem, over its selected terms."""

    candidate: Candidate
    scorers: Sequence[Linear]

    @classmethod
    def fit(cls, candidate: Candidate, problems: Sequence[ClassCounts]) -> CountClassifier:
        """Fit a scorer to each problem's class counts of its selected terms."""
        assert candidate.kind.from_counts
        scorers = []
        for counts in problems:
            matrix = counts.matrix(counts.df if candidate.weighting.tf == "binary" else counts.tf)
            scorers.append(candidate.kind.from_counts(matrix, counts.docs, **candidate.arguments))
        return cls(candidate, scorers)

    def score(self, problems: Sequence[sparse.csr_array]) -> Scores:
        """Score documents, given each problem's term counts from `select_columns`."""
        scores, lengths = [], []
        for scorer, counts in zip(self.scorers, problems, strict=True):
            x = self.candidate.weighting.apply(counts)
            lengths.append(x.sum(axis=1))
            scores.append(scorer.scores(x, lengths[-1]))
        known_terms = np.maximum.reduce([sizes_of(counts.indptr) for counts in problems])
        return Scores(np.stack(scores, axis=1), np.column_stack(lengths), known_terms)

    @staticmethod
    def score_many(classifiers: Sequence[CountClassifier], counts: SelectedCounts) -> list[Scores]:
        """Return the `score` of each of several classifiers with the same terms and weighting.

        Fitting from counts allows only two weightings: raw counts, and presence.
        """
        scorers = [classifier.scorers[0] for classifier in classifiers]
        weights = [w for scorer in scorers if (w := scorer.dense_weights()) is not None]
        if not library.load() or len(counts.columns) > 1 or len(weights) < len(scorers):
            return [classifier.score(counts.problems) for classifier in classifiers]
        # The kernel reads the counts where they are, and once for all the classifiers.
        stacked, binary = np.hstack(weights), classifiers[0].candidate.weighting.tf == "binary"
        product, length, known_terms = native.score_rows(
            counts.rows_by_block(), counts.columns[0], stacked, binary
        )
        products = zip(scorers, np.hsplit(product, len(scorers)), strict=True)
        scores = [scorer.add_offsets(own.copy(), length) for scorer, own in products]
        return [Scores(own[:, None], length[:, None], known_terms) for own in scores]

    def to_table(self) -> pa.Table:
        return packing.pack(self.scorers)


@dataclass(frozen=True)
class FoldConstants:
    """The parts of a fold's classifier that follow from counts alone, before any learning."""

    idf: Annotated[Floats, Stored("idf")]
    # (classes,): the score of a class with nothing to learn, as no document or all have it; or NaN.
    fixed_scores: Annotated[Floats, Stored("settled")]

    @property
    def learned_classes(self) -> Ints:
        return np.flatnonzero(np.isnan(self.fixed_scores))

    def pack_scores(self, x: sparse.csr_array, learned_scores: Floats) -> Floats:
        """Return (documents, classes + 2): every class's score, the length, and the known terms."""
        return self.pack(learned_scores, x.sum(axis=1), np.diff(x.indptr))

    def pack(self, learned_scores: Floats, length: Floats, known_terms: Ints) -> Floats:
        packed = np.tile(np.append(self.fixed_scores, [0, 0]), (len(length), 1))
        packed[:, self.learned_classes] = learned_scores
        packed[:, -2], packed[:, -1] = length, known_terms
        return packed


def unpack_scores(packed: Floats, candidate: Candidate, mode: LabelMode) -> Scores:
    """Convert an array from `FoldConstants.pack_scores` to `Scores`."""
    scores, length, known_terms = packed[:, :-2], packed[:, -2:-1], packed[:, -1].astype(int)
    if not candidate.kind.posterior:
        # Calibration skips length 0, but this kind's score for an empty text is not a prior.
        length = np.maximum(length, 1)
    scores = mode.problem_scores(scores)
    return Scores(scores, length.repeat(scores.shape[1], axis=1), known_terms)


@dataclass(frozen=True)
class MatrixClassifier:
    """A classifier fitted on the term matrix: one scorer, over the terms of all problems."""

    candidate: Candidate
    mode: LabelMode
    constants: FoldConstants
    scorer: Scorer | None  # None if there was nothing to learn.

    def packed_scores(self, counts: sparse.csr_array) -> Floats:
        x = self.candidate.weighting.apply(counts, self.constants.idf)
        scores = self.scorer.scores(x, x.sum(axis=1)) if self.scorer else np.zeros(0)
        return self.constants.pack_scores(x, scores)

    def score(self, problems: Sequence[sparse.csr_array]) -> Scores:
        return unpack_scores(self.packed_scores(problems[0]), self.candidate, self.mode)

    def to_table(self) -> pa.Table:
        return packing.pack([self.constants], [self.scorer] if self.scorer else [])

    @classmethod
    def from_table(cls, candidate: Candidate, mode: LabelMode, table: pa.Table) -> MatrixClassifier:
        (constants,) = packing.unpack(FoldConstants, table)
        has_scorer = len(constants.learned_classes) > 0
        scorer = packing.unpack(candidate.kind.scorer, table)[0] if has_scorer else None
        return cls(candidate, mode, constants, scorer)
