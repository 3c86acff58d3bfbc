"""Predictions in the form that MLlib's evaluators take: numbers and vectors. Runs on executors."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Floats, Ints, as_array, log_odds
from textclf_spark.core.values import clean_label
from textclf_spark.decision.costs import NO_LABEL
from textclf_spark.decision.rule import Decisions
from textclf_spark.model.predictor import Predictor

_MAX_UNUSED_POSITIONS = 100


@dataclass(frozen=True)
class Numbering:
    """The number that stands for each class of a model, and its position in a vector."""

    classes: Sequence[str]
    numbers: Floats
    positions: Ints
    is_numeric: bool  # Whether the classes are themselves those numbers.

    @classmethod
    def of(cls, classes: Sequence[str]) -> Numbering:
        """A model orders its classes as text, so "10" comes before "2". MLlib goes by value."""
        if (numbers := _as_numbers(classes)) is None:
            return cls(
                classes, np.arange(len(classes), dtype=float), np.arange(len(classes)), False
            )
        # MLlib looks a label's probability up at the label's own value.
        if np.isin(numbers, np.arange(len(numbers) + _MAX_UNUSED_POSITIONS)).all():
            return cls(classes, numbers, numbers.astype(int), True)
        return cls(classes, numbers, numbers.argsort().argsort(), True)

    @property
    def labels(self) -> list[str | None]:
        """The class at each position of a vector, or None where there is none."""
        by_position = dict(zip(self.positions.tolist(), self.classes, strict=True))
        return [by_position.get(position) for position in range(max(by_position) + 1)]

    def vectors(self, values: Floats, unused: float) -> pa.Array:
        """Convert values (documents, classes) to a list for each document, by position."""
        size = int(self.positions.max()) + 1
        placed = np.full((len(values), size), unused)
        placed[:, self.positions] = values
        offsets = np.arange(len(values) + 1, dtype=np.int32) * size
        return pa.ListArray.from_arrays(offsets, placed.ravel())


def _as_numbers(classes: Sequence[str]) -> Floats | None:
    with suppress(ValueError):
        numbers = [float(name) for name in classes]
        if all(map(math.isfinite, numbers)) and len(set(numbers)) == len(numbers):
            return np.array(numbers)
    return None


def answer_schema(multilabel: bool) -> pa.Schema:
    vector = pa.list_(pa.float64())
    return pa.schema(
        {
            "rawPrediction": vector,
            "probability": vector,
            "prediction": vector if multilabel else pa.float64(),
            "predictedLabel": pa.list_(pa.string()) if multilabel else pa.string(),
        }
    )


def answers(numbering: Numbering, predictor: Predictor, texts: Sequence[pa.Array]) -> pa.Table:
    return pa.concat_tables(_answers(numbering, decided) for _, decided in predictor.decide(texts))


def _answers(numbering: Numbering, decided: Decisions) -> pa.Table:
    predicted, log_p = decided.predicted, decided.log_p
    by_class = pa.array(numbering.numbers), pa.array(numbering.classes, pa.string())
    if multilabel := predicted.ndim == 2:
        offsets = np.append(0, predicted.sum(axis=1).cumsum()).astype(np.int32)
        chosen = np.nonzero(predicted)[1]
        labels = [pa.ListArray.from_arrays(offsets, values.take(chosen)) for values in by_class]
    else:
        chosen = pa.array(predicted, mask=predicted == NO_LABEL)
        labels = [values.take(chosen) for values in by_class]
    # Log-odds rank documents as probabilities do, but do not tie where those round to 1.
    vectors = numbering.vectors(log_odds(log_p), -np.inf), numbering.vectors(np.exp(log_p), 0.0)
    return pa.table([*vectors, *labels], schema=answer_schema(multilabel))


def number_labels(numbering: Numbering, batches: Iterator[list[pa.Array]]) -> Iterator[pa.Table]:
    """Yield the numbers of true labels. One that the model lacks gets a number of no class."""
    known = dict(zip(numbering.classes, numbering.numbers.tolist(), strict=True))
    unknown = max(known.values()) + 1

    def number(cell: Any) -> Any:
        if isinstance(cell, list):
            return [value for value in map(number, cell) if value is not None]
        return known.get(label, unknown) if (label := clean_label(cell or "")) else None

    for (labels,) in batches:
        yield pa.table({"number": pa.array(map(number, as_array(labels).to_pylist()))})
