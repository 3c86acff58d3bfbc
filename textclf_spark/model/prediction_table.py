"""The columns of the `predictions` table that a model fills."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from textclf_spark.classifiers.scores import Scores
from textclf_spark.decision.costs import NO_LABEL
from textclf_spark.decision.rule import DecisionRule, Decisions
from textclf_spark.model.grid import Candidate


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
