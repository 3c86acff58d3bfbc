"""A trained model's predictions for labelled documents, which may have labels new to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from textclf_spark.classifiers.scores import Scores
from textclf_spark.core.arrays import Floats
from textclf_spark.core.tables import sum_by_key
from textclf_spark.corpus.documents import Corpus, texts, usable
from textclf_spark.corpus.fold_plan import TEST, FoldPlan
from textclf_spark.corpus.label_modes import mode_of
from textclf_spark.decision.costs import NO_LABEL
from textclf_spark.decision.rule import Decisions
from textclf_spark.drift import measures
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.partitioning import Tables
from textclf_spark.evaluation.metric_counts import Outcomes, outcomes_of
from textclf_spark.model import saving
from textclf_spark.model.predictor import Predictor


def list_labels(column: pa.ChunkedArray, first: Sequence[str]) -> list[str]:
    """Return `first`, followed by the column's other labels in sorted order."""
    distinct = pc.unique(mode_of(column).flatten(column))
    return [*first, *sorted(set(distinct.to_pylist()) - set(first))]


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

    def confusion(self) -> pa.Table:
        """Return the confusion table, as rows of label, predicted and count."""
        labels = list_labels(self.true_labels, self.classes)
        outcomes, names = self.outcomes(labels), pa.array(labels, pa.string())
        # A single label for a document with no known term comes from the prior, so leave it out.
        multilabel = mode_of(self.true_labels).multilabel
        answered = outcomes.take((self.scored.known_terms > 0) | multilabel)
        *axes, count = answered.confusion(answered.predicted)
        label, predicted = (names.take(pa.array(axis, mask=axis == NO_LABEL)) for axis in axes)
        return pa.table({"label": label, "predicted": predicted, "count": count})

    def margins(self) -> Floats:
        chosen = self.decided.chosen
        score = self.decided.raw_log_p[np.arange(len(chosen)), chosen]
        return measures.margins(score, self.scored.known_terms)


def score_batch(
    corpus: Corpus, plan: FoldPlan, predictor: Predictor, low_margin: float | None
) -> tuple[pa.Table, int]:
    """Predict the training documents. Return the confusion table, and how many margins are low."""
    model = corpus.engine.broadcast(saving.to_tables(predictor))
    task = partial(_confusion_rows, plan, saving.describe(predictor), model, low_margin or 0.0)
    rows = corpus.docs.aggregate(task, sum_by_key)
    assert rows is not None
    is_low_count = np.asarray(rows["label"].is_null()) & np.asarray(rows["predicted"].is_null())
    return rows.filter(~is_low_count), int(rows["count"].to_numpy()[is_low_count].sum())


def _confusion_rows(
    plan: FoldPlan, description: dict[str, Any], model: Broadcast, low_margin: float, tables: Tables
) -> Tables:
    """Yield rows of a confusion table. A row with neither label counts the low margins."""
    predictor = saving.restore(description, model.tables())
    for docs in map(usable, tables):
        if len(docs := docs.filter(plan.parts(docs)[0] != TEST)):
            predictions = LabelledPredictions.predict(predictor, docs)
            yield (confusion := predictions.confusion())
            low_count = int((predictions.margins() < low_margin).sum())
            yield pa.Table.from_pylist([{"count": low_count}], confusion.schema)
