"""A trained model's predictions for labelled documents, which may have labels new to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from textclf_spark.classifiers.scores import Scores
from textclf_spark.core.arrays import Bools, Floats, Ints
from textclf_spark.corpus.documents import texts
from textclf_spark.corpus.label_modes import mode_of
from textclf_spark.decision.costs import NO_LABEL
from textclf_spark.decision.rule import Decisions
from textclf_spark.drift import measures
from textclf_spark.evaluation.metric_counts import Outcomes, outcomes_of
from textclf_spark.model.predictor import Predictor


def list_labels(column: pa.ChunkedArray, first: Sequence[str]) -> list[str]:
    """Return `first`, followed by the column's other labels in sorted order."""
    distinct = pc.unique(mode_of(column).flatten(column))
    return [*first, *sorted(set(distinct.to_pylist()) - set(first))]


def has_label_in(column: pa.ChunkedArray, labels: Sequence[str]) -> Bools:
    """Return which documents have one of these labels."""
    names = list_labels(column, labels)
    rows, positions = mode_of(column).pairs(column, names)
    return np.isin(np.arange(len(column)), rows[positions < len(labels)])


@dataclass(frozen=True)
class LabelledPredictions:
    classes: Sequence[str]
    true_labels: pa.ChunkedArray
    scored: Scores
    decided: Decisions

    @classmethod
    def predict(cls, predictor: Predictor, docs: pa.Table) -> LabelledPredictions:
        chunk_scores, chunk_decisions = zip(*predictor.decide(texts(docs)), strict=True)
        arrays = [(chunk.scores, chunk.length, chunk.known_terms) for chunk in chunk_scores]
        scored = Scores(*map(np.concatenate, zip(*arrays, strict=True)))
        decided = Decisions(*map(np.concatenate, zip(*chunk_decisions, strict=True)))
        return cls(predictor.classes, docs["label"], scored, decided)

    def outcomes(self, labels: Sequence[str]) -> Outcomes:
        """Return the outcomes indexed by `labels`, to compare models whose classes differ."""
        position = {label: i for i, label in enumerate(labels)}
        columns = np.array([position[label] for label in self.classes])

        def realign(values: NDArray[Any]) -> NDArray[Any]:
            if values.ndim == 1:
                return np.where(values == NO_LABEL, NO_LABEL, columns[values])
            absent = False if values.dtype == bool else -np.inf
            wide = np.full((len(values), len(labels)), absent)
            wide[:, columns] = values
            return wide

        truth = mode_of(self.true_labels).truth(self.true_labels, labels)
        return outcomes_of(truth, *map(realign, self.decided))

    def confusion(self, counted: Bools) -> pa.Table:
        """Return some documents' confusion table, as rows of label, predicted and count."""
        labels = list_labels(self.true_labels, self.classes)
        outcomes, names = self.outcomes(labels), pa.array(labels, pa.string())
        # A single label for a document with no known term comes from the prior, so leave it out.
        multilabel = mode_of(self.true_labels).multilabel
        answered = outcomes.take(counted & ((self.scored.known_terms > 0) | multilabel))
        *axes, count = answered.confusion(answered.predicted)
        label, predicted = (names.take(pa.array(axis, mask=axis == NO_LABEL)) for axis in axes)
        return pa.table({"label": label, "predicted": predicted, "count": count})

    def differences(self, labels: pa.ChunkedArray) -> Ints:
        """Return in how many classes each document's best-scoring answer differs from `labels`.

        That ignores the decision rule, so that models with and without one can be compared.
        """
        mode, names = mode_of(labels), list_labels(labels, self.classes)
        scores = self.scored.scores
        best = np.arange(scores.shape[2]) == scores.argmax(axis=2)[..., None]
        answers = np.pad(mode.by_class(best), [(0, 0), (0, len(names) - len(self.classes))])
        return np.asarray((answers != mode.indicator(mode.truth(labels, names), len(names))).sum(1))

    def margins(self) -> Floats:
        chosen = self.decided.chosen
        score = self.decided.raw_log_p[np.arange(len(chosen)), chosen]
        return measures.margins(score, self.scored.known_terms)
