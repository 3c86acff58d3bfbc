"""A fitted blend, whose members are ordinary models, and the folding of linear members."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from textclf_spark.classifiers.linear import Linear
from textclf_spark.classifiers.scores import Scores
from textclf_spark.model.blend_weights import BlendWeights, scale_by_length
from textclf_spark.model.classifier import CountClassifier, MatrixClassifier
from textclf_spark.model.grid import Candidate

if TYPE_CHECKING:
    from textclf_spark.model.predictor import Predictor


class BlendFit(NamedTuple):
    """The members of a blend whose weight is not 0, with what counts alone cannot give."""

    members: Sequence[Candidate]
    classifiers: Sequence[MatrixClassifier | None]  # For each member, as `Predictor.fit` takes it.
    weights: BlendWeights


@dataclass(frozen=True)
class Blend:
    """The classifier of a blend. Its predictor's `columns` locate each member's terms."""

    members: Sequence[Predictor]
    weights: BlendWeights

    def combine(self, scores: Sequence[Scores]) -> Scores:
        """Return the blend's scores, given each member's."""
        candidates = (member.candidate for member in self.members)
        return self.weights.combine(list(map(scale_by_length, candidates, scores)))

    def folded(self) -> Blend:
        """Return a blend with the same scores, in which linear members share a matrix if they can.

        A weighted sum of linear scorers of the same values is one linear scorer.
        """
        groups: dict[Hashable, list[int]] = {}
        for position, member in enumerate(self.members):
            groups.setdefault(_linear_input(member) or position, []).append(position)
        members, weights = [], []
        for group in groups.values():
            of_group = [self.weights.weights[position] for position in group]
            weights.append(total := sum(of_group))
            shares = [weight / total for weight in of_group]
            members.append(_average([self.members[position] for position in group], shares))
        return Blend(members, replace(self.weights, weights=weights))


def _linear_input(member: Predictor) -> Hashable | None:
    """Return what decides the values that a linear member multiplies. None for other members."""
    classifier, candidate = member.classifier, member.candidate
    is_linear = isinstance(classifier, MatrixClassifier) and type(classifier.scorer) is Linear
    if candidate.encoder or not (is_linear or isinstance(classifier, CountClassifier)):
        return None
    is_scaled = candidate.kind.is_naive_bayes
    return candidate.needs_matrix, candidate.selection, candidate.weighting, is_scaled


def _average(members: Sequence[Predictor], shares: Sequence[float]) -> Predictor:
    """Return the first member, with the weighted mean of all their scorers in place of its own."""
    first = members[0]
    if len(members) == 1:
        return first
    by_problem = zip(*map(_scorers, members), strict=True)
    scorers = [_weighted_sum(of_problem, shares) for of_problem in by_problem]
    if isinstance(first.classifier, MatrixClassifier):
        return replace(first, classifier=replace(first.classifier, scorer=scorers[0]))
    return replace(first, classifier=CountClassifier(first.candidate, scorers))


def _scorers(member: Predictor) -> Sequence[Linear]:
    if isinstance(classifier := member.classifier, CountClassifier):
        return classifier.scorers
    assert isinstance(classifier, MatrixClassifier)
    assert isinstance(classifier.scorer, Linear)
    return [classifier.scorer]


def _weighted_sum(scorers: Sequence[Linear], shares: Sequence[float]) -> Linear:
    fields = ((s.weights, s.weight_offset, s.bias, s.empty_scores) for s in scorers)
    sums = (
        reduce(add, (array.astype(float) * w for array, w in zip(arrays, shares, strict=True)))
        for arrays in zip(*fields, strict=True)
    )
    return Linear(*sums)


def nest_tables(by_member: Sequence[Sequence[pa.Table]]) -> pa.Table:
    """Return the members' tables as one row, with a list named MEMBER/TABLE/COLUMN per column."""
    return pa.table(
        {
            f"{member}/{number}/{name}": pa.LargeListArray.from_arrays(
                np.array([0, len(table)]), table[name].combine_chunks()
            )
            for member, tables in enumerate(by_member)
            for number, table in enumerate(tables)
            for name in table.column_names
        }
    )


def unnest_tables(row: pa.Table) -> list[list[pa.Table]]:
    """Undo `nest_tables`."""
    by_member: dict[str, dict[str, dict[str, pa.Array]]] = {}
    for path in row.column_names:
        member, table, name = path.split("/", 2)
        by_member.setdefault(member, {}).setdefault(table, {})[name] = row[path][0].values
    return [list(map(pa.table, tables.values())) for tables in by_member.values()]
