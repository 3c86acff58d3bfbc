"""A finished model's answers on labelled documents, whose labels it need not all know."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from textclf_spark.classifiers.scores import Scores
from textclf_spark.core.arrays import Floats
from textclf_spark.corpus.label_modes import mode_of
from textclf_spark.decision.costs import NO_LABEL
from textclf_spark.decision.rule import Decisions
from textclf_spark.drift import measures
from textclf_spark.evaluation.metric_counts import Outcomes, outcomes_of
from textclf_spark.model.predictor import Predictor


def labels_in(column: pa.ChunkedArray, first: Sequence[str]) -> list[str]:
    """`first`, and then the column's other labels."""
    found = pc.unique(mode_of(column).flatten(column))
    return [*first, *sorted(set(found.to_pylist()) - set(first))]


@dataclass(frozen=True)
class LabelledPredictions:
    classes: Sequence[str]
    given: pa.ChunkedArray
    """The documents' own labels."""
    scored: Scores
    decided: Decisions

    @classmethod
    def of(
        cls, predictor: Predictor, texts: Sequence[pa.Array], given: pa.ChunkedArray
    ) -> LabelledPredictions:
        scored, decided = zip(*predictor.decide(texts), strict=True)
        parts = [(part.scores, part.length, part.known_terms) for part in scored]
        return cls(
            predictor.classes,
            given,
            Scores(*map(np.concatenate, zip(*parts, strict=True))),
            Decisions(*map(np.concatenate, zip(*decided, strict=True))),
        )

    def outcomes(self, labels: Sequence[str]) -> Outcomes:
        """In terms of `labels`, so that two models with other classes can be compared."""
        position = {label: i for i, label in enumerate(labels)}
        own = np.array([position[label] for label in self.classes])

        def moved(values: NDArray[Any]) -> NDArray[Any]:
            if values.ndim == 1:
                return np.where(values == NO_LABEL, NO_LABEL, own[values])
            absent = False if values.dtype == bool else -np.inf
            wide = np.full((len(values), len(labels)), absent)
            wide[:, own] = values
            return wide

        return outcomes_of(mode_of(self.given).truth(self.given, labels), *map(moved, self.decided))

    def confusion(self) -> pa.Table:
        """With one label each, a document with no known term is left out: the prior answered it."""
        labels = labels_in(self.given, self.classes)
        outcomes, names = self.outcomes(labels), pa.array(labels, pa.string())
        answered = outcomes.take((self.scored.known_terms > 0) | mode_of(self.given).multilabel)
        *sides, count = answered.confusion(answered.predicted)
        label, predicted = (names.take(pa.array(side, mask=side == NO_LABEL)) for side in sides)
        return pa.table({"label": label, "predicted": predicted, "count": count})

    def margins(self) -> Floats:
        chosen = self.decided.chosen
        score = self.decided.raw_log_p[np.arange(len(chosen)), chosen]
        return measures.margins(score, self.scored.known_terms)
