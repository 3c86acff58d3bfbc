"""The public face of a trained model. It loads and predicts with no JVM."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from textclf_spark.core.arrays import Floats
from textclf_spark.decision.costs import NO_LABEL
from textclf_spark.errors import InputError, listed
from textclf_spark.model import language_model
from textclf_spark.model.explanation import Explanation, explain
from textclf_spark.model.predictor import Predictor
from textclf_spark.model.saving import load
from textclf_spark.storage.location import Location

Documents = Iterable[str | Mapping[str, Any] | None]
"""Texts, or records with the text columns that the model was trained on."""


class Model:
    """Get one from `Model.load`."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Model:
        """Open the folder that `run` or `train` wrote, or the `model` folder in it."""
        return cls(load(Location.of(path)))

    @property
    def classes_(self) -> NDArray[np.object_]:
        """The labels, in the order of `predict_proba`'s columns."""
        return np.array(self._predictor.classes, dtype=object)

    @property
    def calibrated(self) -> bool:
        """If not, `predict_proba` gives the raw posterior, which runs overconfident."""
        return self._predictor.rule.calibration is not None

    def predict(self, documents: Documents) -> list[Any]:
        """Each document's label, or None if it is rejected. Multi-label: its list of labels."""
        if self._predictor.rule.policy.multilabel:
            return list(self.predict_table(documents)["predicted_labels"].to_pylist())
        classes = self._predictor.classes
        return [
            None if answer == NO_LABEL else classes[answer]
            for _, decisions in self._predictor.decide(self._columns(documents))
            for answer in decisions.predicted.tolist()
        ]

    def predict_table(self, documents: Documents) -> pa.Table:
        """The columns that `textclf predict` writes, apart from `id`."""
        return self._predictor.table(self._columns(documents))

    def predict_log_proba(self, documents: Documents) -> Floats:
        """(documents, classes)"""
        decided = self._predictor.decide(self._columns(documents))
        return np.concatenate([decisions.log_p for _, decisions in decided])

    def predict_proba(self, documents: Documents) -> Floats:
        """(documents, classes). Rows sum to 1, unless the model is multi-label."""
        return np.exp(self.predict_log_proba(documents))

    def explain(self, document: str | Mapping[str, Any]) -> Explanation:
        """What each term of one document adds to the answer."""
        return explain(self._predictor, self._columns([document]))

    def log_likelihood(self, documents: Documents) -> Floats:
        """(documents, classes): log P(known terms | class), under a multinomial model."""
        return language_model.log_likelihood(self._predictor, self._columns(documents))

    def sample(self, label: str, count: int = 1, length: int = 20, seed: int = 0) -> list[str]:
        """Documents of `length` terms each, drawn from one class of a multinomial model."""
        return language_model.sample(self._predictor, label, count, length, seed)

    def __repr__(self) -> str:
        predictor = self._predictor
        sizes = f"{len(predictor.classes):,} classes, {len(predictor.terms):,} terms"
        return f"<Model: {predictor.candidate.name}; {sizes}>"

    def _columns(self, documents: Documents) -> list[pa.Array]:
        analyser = self._predictor.analyser
        names = analyser.columns
        if isinstance(documents, str | bytes | Mapping) or not isinstance(
            documents, Iterable | Sized
        ):
            raise InputError("Give a list of documents, also for one: model.predict([text]).")
        if isinstance(documents, pa.Array | pa.ChunkedArray | pa.Table | pa.RecordBatch):
            documents = documents.to_pylist()
        elif hasattr(documents, "columns"):
            # Iterating over a pandas DataFrame would classify the names of its columns.
            documents = documents.to_dict("records")  # type: ignore[attr-defined]
        given = list(documents)
        # Making records of short texts would take a large part of the time.
        if len(names) == 1 and not analyser.email and set(map(type, given)) <= {str}:
            columns: list[Sequence[object]] = [given]
        else:
            rows = [list(_texts(analyser.prepare_record(document), names)) for document in given]
            columns = [[row[i] for row in rows] for i in range(len(names))]
        try:
            return [pa.array(own, pa.large_string(), from_pandas=True) for own in columns]
        except (pa.ArrowException, UnicodeError) as error:
            raise InputError(f"Each text must be a string or None: {error}") from error


def _texts(document: object, names: Sequence[str]) -> Iterator[object]:
    if not isinstance(document, Mapping):
        yield document
        yield from (None for _ in names[1:])
    elif missing := [name for name in names if name not in document]:
        raise InputError(f"A record lacks {listed(missing)}. It has {listed(document)}.")
    else:
        yield from (document[name] for name in names)
