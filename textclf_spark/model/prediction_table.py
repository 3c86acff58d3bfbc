"""The columns of the `predictions` table that a model fills."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from textclf_spark.classifiers.scores import Scores
from textclf_spark.core.arrays import Floats, Ints, first_argmax
from textclf_spark.decision.costs import NO_LABEL
from textclf_spark.decision.rule import DecisionRule, Decisions
from textclf_spark.model.grid import Candidate

if TYPE_CHECKING:
    from textclf_spark.model.predictor import Predictor


class Extras(NamedTuple):
    """The optional columns: those of `predict.top` and `predict.probabilities`."""

    top: int = 0
    probabilities: bool = False

    def fields(self, classes: Sequence[str]) -> list[pa.Field]:
        types = {}
        if self.top:
            types["top_labels"] = pa.list_(pa.string())
            types["top_probabilities"] = pa.list_(pa.float64())
        if self.probabilities:
            names = distinct_names((f"probability_{label}" for label in classes), "{}_")
            types |= dict.fromkeys(names, pa.float64())
        return list(pa.schema(types))

    def columns(self, classes: Sequence[str], log_p: Floats) -> list[pa.Array]:
        """Return the columns for log probabilities (documents, classes)."""
        columns = []
        if self.top:
            ranked = rank_classes(log_p)[:, : self.top]
            offsets = np.arange(len(ranked) + 1, dtype=np.int32) * ranked.shape[1]
            labels = pa.array(classes, pa.string()).take(ranked.ravel())
            p = pa.array(np.exp(np.take_along_axis(log_p, ranked, 1)).ravel())
            columns += [pa.ListArray.from_arrays(offsets, values) for values in (labels, p)]
        if self.probabilities:
            columns += map(pa.array, np.exp(log_p.T, order="C"))
        return columns


def rank_classes(log_p: Floats) -> Ints:
    """Return each document's classes, likeliest first. Ties go as they do for `predicted`."""
    keys = -log_p
    keys[np.arange(len(keys)), first_argmax(log_p)] = -np.inf
    return np.argsort(keys, axis=1, kind="stable")


def distinct_names(names: Iterable[str], pattern: str) -> list[str]:
    """Put a name in `pattern` until it differs from all before it. Spark and Excel ignore case."""
    distinct: dict[str, str] = {}
    for name in names:
        while name.lower() in distinct:
            name = pattern.format(name)
        distinct[name.lower()] = name
    return list(distinct.values())


def answers_schema(predictor: Predictor, extras: Extras) -> pa.Schema:
    return pa.schema([*schema(predictor.rule), *extras.fields(predictor.classes)])


def answers(predictor: Predictor, texts: Sequence[pa.Array], extras: Extras) -> pa.Table:
    """Return `Predictor.table` with the optional columns."""
    candidate, rule, classes = predictor.candidate, predictor.rule, predictor.classes
    whole_schema, chunks = answers_schema(predictor, extras), []
    for scored, decided in predictor.decide(texts):
        usual = table(candidate, rule, classes, scored, decided).columns
        chunks.append(pa.table(usual + extras.columns(classes, decided.log_p), schema=whole_schema))
    return pa.concat_tables(chunks)


def schema(rule: DecisionRule) -> pa.Schema:
    columns = {"predicted": pa.string(), "score": pa.float64(), "probability": pa.float64()}
    columns["known_terms"] = pa.int32()
    if rule.policy.uses_costs:
        columns["risk"] = pa.float64()
    columns[rule.policy.mode.predicted_column] = rule.policy.mode.label_type
    return pa.schema(columns)


def table(
    candidate: Candidate,
    rule: DecisionRule,
    classes: Sequence[str],
    scored: Scores,
    decided: Decisions,
) -> pa.Table:
    """Return one row per document: its decision, and the figures of its chosen class."""
    names, policy, n_docs = pa.array(classes, pa.string()), rule.policy, len(decided.chosen)
    chosen = np.arange(n_docs), decided.chosen  # Indexes an array of (documents, classes).
    rejected = None if policy.multilabel else decided.predicted == NO_LABEL
    class_scores = policy.mode.by_class(scored.scores)
    columns = [
        names.take(pa.array(decided.chosen, mask=rejected)),
        (decided.raw_log_p if candidate.kind.posterior else class_scores)[chosen],
        np.exp(decided.log_p[chosen]) if rule.calibration else pa.nulls(n_docs, pa.float64()),
        scored.known_terms.astype(np.int32),
    ]
    if policy.uses_costs:
        columns.append(policy.costs.risks(np.exp(decided.log_p))[chosen])
    if policy.multilabel:
        offsets = np.append(0, decided.predicted.sum(axis=1).cumsum()).astype(np.int32)
        labels = names.take(np.nonzero(decided.predicted)[1])
        columns.append(pa.ListArray.from_arrays(offsets, labels))
    return pa.table(columns, schema=schema(rule))
