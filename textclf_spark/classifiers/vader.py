"""VADER (Hutto and Gilbert, 2014): English sentiment from a word list, with no training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Bools, Floats
from textclf_spark.errors import InputError, listed

_MAX_CHARACTERS = 100_000  # VADER's time grows with the square of a text's length.
_NEUTRAL_BAND = 0.05  # Its authors' threshold for neutral sentiment.


@dataclass(frozen=True)
class Vader:
    """A `RuleBasedClassifier` whose fields name the class that stands for each sentiment."""

    positive: str | None
    negative: str | None
    neutral: str | None
    name = "vader"

    def _class_index(self, role: str, classes: Sequence[str]) -> int | None:
        """Return the index of a sentiment's class. Unless one is configured, go by its name."""
        configured = getattr(self, role)
        names = [configured.casefold()] if configured else [role, role[:3]]
        index = next((i for i, label in enumerate(classes) if label.casefold() in names), None)
        if index is None and (configured or role != "neutral"):
            raise InputError(
                f"vader cannot tell which class is {role}. "
                f"Set model.{role} to one of {listed(classes)}."
            )
        return index

    def check_classes(self, classes: Sequence[str]) -> None:
        indices = [self._class_index(role, classes) for role in ("negative", "positive", "neutral")]
        if len(set(indices)) < len(indices):
            raise InputError("model.positive, model.negative and model.neutral must differ.")

    def apply(self, texts: Sequence[pa.Array], columns: Mapping[str, pa.Array]) -> Floats:
        """Return each document's compound score, from -1 to 1."""
        rows = zip(*(text.to_pylist() for text in texts), strict=True)
        documents = ["\n".join(filter(None, row)) for row in rows]
        if max(map(len, documents), default=0) > _MAX_CHARACTERS:
            raise InputError(
                f"vader takes texts of up to {_MAX_CHARACTERS:,} characters. "
                "Cut the longer ones, or choose another model.kind."
            )
        return np.array([_analyser().polarity_scores(text)["compound"] for text in documents])

    def scores(self, compound: Floats, classes: Sequence[str]) -> tuple[Floats, Bools]:
        scores = np.full((len(compound), len(classes)), -np.inf)
        by_role = {"negative": -compound, "positive": compound, "neutral": _NEUTRAL_BAND}
        for role, value in by_role.items():
            if (position := self._class_index(role, classes)) is not None:
                scores[:, position] = value
        return scores, compound != 0


@cache
def _analyser() -> Any:
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    return SentimentIntensityAnalyzer()
