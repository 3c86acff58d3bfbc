"""Estimate how many labels are wrong, by confident learning (Northcutt, Jiang and Chuang 2021).

A document is confidently of its predicted class if that class's probability reaches the class's
threshold. Among such documents the classifier is seldom wrong, so the share that has another label
estimates the rate of label errors. The paper takes a class's mean probability for its threshold.
That counts many of a text classifier's own mistakes, so this takes the upper quartile.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Floats, Ints, ratio
from textclf_spark.core.tables import sum_by_key

_STEPS = 1000  # Probabilities are counted in this many bins, so that the counts add exactly.
_QUANTILE = 0.75
# Where nearly all of a class is certain, a quantile would leave out answers that are just as sure.
_MAX_THRESHOLD = 0.9 * _STEPS


def _steps(probability: Floats) -> Ints:
    return (probability * _STEPS).astype(np.int32)


def count_right_answers(chosen: Ints, confidence: Floats) -> pa.Table:
    """Count documents whose predicted class is their label, by that class and its probability."""
    columns = {"chosen": chosen.astype(np.int32), "step": _steps(confidence)}
    return sum_by_key(pa.table(columns | {"documents": np.ones(len(chosen), np.int64)}))


class RightAnswers(NamedTuple):
    """For each class, what the documents that were rightly given that class show."""

    thresholds: Floats  # A quantile of their probabilities, in steps. Infinite if there are none.
    documents: Floats
    confident: Floats  # Those that reach the threshold.

    @classmethod
    def of(cls, counts: pa.Table | None, n_classes: int) -> RightAnswers:
        """Build from the sum of the tables of `count_right_answers`."""
        counts = counts and counts.sort_by([("chosen", "ascending"), ("step", "ascending")])
        columns = [c.to_numpy() for c in counts.columns] if counts else np.zeros((3, 0), int)
        chosen, step, docs = columns
        documents = np.bincount(chosen, docs, n_classes).astype(float)
        at_quantile = np.searchsorted(
            docs.cumsum(), documents.cumsum() - (1 - _QUANTILE) * documents
        )
        thresholds = np.full(n_classes, np.inf)
        thresholds[documents > 0] = np.minimum(step[at_quantile[documents > 0]], _MAX_THRESHOLD)
        confident = np.bincount(chosen, docs * (step >= thresholds[chosen]), n_classes)
        return cls(thresholds, documents, confident.astype(float))

    def count_mistakes(self, mistakes: pa.Table) -> pa.Table:
        """Count mistakes by their `chosen` class, and by whether their `confidence` suffices."""
        chosen, step = mistakes["chosen"].to_numpy(), _steps(mistakes["confidence"].to_numpy())
        columns = {"chosen": chosen, "confident": step >= self.thresholds[chosen]}
        return pa.table(columns | {"documents": np.ones(len(chosen), np.int64)})

    def estimate_label_errors(self, mistakes: pa.Table) -> int:
        """Scale each class's rate among confident documents to all that were given that class.

        `mistakes` is the sum of the tables of `count_mistakes`.
        """
        chosen, is_confident, docs = (column.to_numpy() for column in mistakes.columns)
        wrong = np.bincount(chosen, docs, len(self.documents))
        confident = np.bincount(chosen, docs * is_confident, len(self.documents))
        rates = ratio(confident, confident + self.confident)
        return int(min(np.rint(rates @ (wrong + self.documents)), wrong.sum()))
