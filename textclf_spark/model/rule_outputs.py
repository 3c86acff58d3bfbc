"""What rules and word lists read in documents, and how that enters a candidate's scores."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from textclf_spark.classifiers.kinds import RuleBasedClassifier
from textclf_spark.classifiers.scores import Scores
from textclf_spark.core.arrays import as_array, log
from textclf_spark.features.analyser import Analyser
from textclf_spark.model.grid import Candidate

Readings = Mapping[str, Any]
"""By `column`. A table of blocks serves too."""


def column(reader: RuleBasedClassifier) -> str:
    return f"reading_{reader.name}"


def read(
    candidates: Iterable[Candidate], analyser: Analyser, columns: Sequence[pa.Array]
) -> dict[str, Any]:
    """`columns` are those that the analyser reads."""
    readers = {column(reader): reader for point in candidates for reader in point.readers}
    if not readers:
        return {}
    arrays, others = [as_array(array) for array in columns], analyser.other_columns
    texts = arrays[: len(arrays) - len(others)]
    named = dict(zip(analyser.text_columns, texts, strict=False))
    named |= zip(others, arrays[len(texts) :], strict=True)
    return {name: reader.apply(texts, named) for name, reader in readers.items()}


def score(reader: RuleBasedClassifier, classes: Sequence[str], readings: Readings) -> Scores:
    scores, known = reader.scores(np.asarray(readings[column(reader)]), classes)
    return Scores(scores[:, None], np.ones((len(scores), 1)), known.astype(int))


def overridden(
    scored: Scores, candidate: Candidate, classes: Sequence[str], readings: Readings
) -> Scores:
    """Where an override fires, its label is certain. With no length, calibration lets it be."""
    if (rules := candidate.rule_sets.get("overrides")) is None:
        return scored
    ruled = score(rules, classes, readings)
    fired = ruled.known_terms[:, None] > 0
    scores = np.where(fired[:, :, None], log(ruled.scores), scored.scores)
    return Scores(
        scores, np.where(fired, 0, scored.length), np.maximum(scored.known_terms, ruled.known_terms)
    )
