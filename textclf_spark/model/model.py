"""The public `Model` class, which loads and predicts with no JVM."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from textclf_spark.core.arrays import Floats
from textclf_spark.decision.costs import NO_LABEL
from textclf_spark.decision.settings import override_rule
from textclf_spark.errors import InputError, listed
from textclf_spark.kernel import library
from textclf_spark.model import language_model, prediction_table
from textclf_spark.model.explanation import Explanation, explain
from textclf_spark.model.predictor import Predictor
from textclf_spark.model.saving import load
from textclf_spark.storage.location import Location

Documents = Iterable[str | Mapping[str, Any] | None]


class Model:
    """A trained classifier. Get one from `Model.load` or `Result.model`. It needs no JVM.

    `documents` is a list of strings, a pandas Series or an Arrow array; None is an empty text. If
    the model reads several columns, give dicts, a pandas DataFrame or an Arrow table.
    """

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Model:
        """Load the model of a run's folder, of its `model` folder, or of a store."""
        predictor = load(Location.of(path))
        _warn_once_without_kernel()
        return cls(predictor)

    @property
    def classes_(self) -> NDArray[np.object_]:
        """The labels, in the order of `predict_proba`'s columns."""
        return np.array(self._predictor.classes, dtype=object)

    @property
    def calibrated(self) -> bool:
        """Whether probabilities are calibrated. Raw ones tend to be overconfident."""
        return self._predictor.rule.calibration is not None

    def with_decision(self, **settings: Any) -> Model:
        """Return this model with other [decision] settings, such as `min_probability=0.9`.

        Nothing is fitted again. Settings that are not given stay, and None turns a limit off.
        """
        from textclf_spark import Config  # Only now, as tasks that predict may lack pydantic.

        decision, predictor = Config(decision=settings).decision, self._predictor
        warn = logging.getLogger("textclf_spark").warning
        rule = override_rule(predictor.rule, decision, predictor.classes, warn)
        return Model(replace(predictor, rule=rule))

    def predict(self, documents: Documents) -> list[Any]:
        """Return each document's label, or None if rejected. Multi-label: a list of labels."""
        if self._predictor.rule.policy.multilabel:
            return list(self.predict_table(documents)["predicted_labels"].to_pylist())
        classes = self._predictor.classes
        return [
            None if answer == NO_LABEL else classes[answer]
            for scored in self._predictor.score(self._to_arrays(documents))
            for answer in self._predictor.rule.predict(scored).tolist()
        ]

    def predict_table(
        self, documents: Documents, *, top: int = 0, probabilities: bool = False
    ) -> pa.Table:
        """Return an Arrow table of the columns that `textclf predict` writes, without `id`.

        `top` and `probabilities` add the columns of the [predict] settings of those names.
        """
        if not isinstance(top, int | np.integer) or top < 0:
            raise InputError(f"top = {listed([top])} must be a whole number, 0 or more.")
        extras = prediction_table.Extras(int(top), probabilities)
        return prediction_table.answers(self._predictor, self._to_arrays(documents), extras)

    def predict_log_proba(self, documents: Documents) -> Floats:
        """Return the natural logarithm of `predict_proba`."""
        decided = self._predictor.decide(self._to_arrays(documents))
        return np.concatenate([decisions.log_p for _, decisions in decided])

    def predict_proba(self, documents: Documents) -> Floats:
        """Return probabilities (documents, classes). Rows sum to 1, unless multi-label."""
        return np.exp(self.predict_log_proba(documents))

    def explain(self, document: str | Mapping[str, Any]) -> Explanation:
        """Return what each term of one document contributes to its prediction."""
        return explain(self._predictor, self._to_arrays([document]))

    def log_likelihood(self, documents: Documents) -> Floats:
        """Return log P(known terms | class) as (documents, classes). Multinomial models only."""
        return language_model.log_likelihood(self._predictor, self._to_arrays(documents))

    def sample(self, label: str, count: int = 1, length: int = 20, seed: int = 0) -> list[str]:
        """Draw `count` texts of `length` terms each from one class of a multinomial model."""
        return language_model.sample(self._predictor, label, count, length, seed)

    def __repr__(self) -> str:
        predictor = self._predictor
        sizes = f"{len(predictor.classes):,} classes, {len(predictor.terms):,} terms"
        return f"<Model: {predictor.candidate.name}; {sizes}>"

    def _to_arrays(self, documents: Documents) -> list[pa.Array]:
        """Convert documents in any accepted form to one string array per input column."""
        analyser = self._predictor.analyser
        names = analyser.columns
        if isinstance(documents, str | bytes | Mapping) or not isinstance(
            documents, Iterable | Sized
        ):
            raise InputError("Give a list of documents, also for one: model.predict([text]).")
        if isinstance(documents, pa.Array | pa.ChunkedArray | pa.Table | pa.RecordBatch):
            documents = documents.to_pylist()
        elif hasattr(documents, "to_dicts"):  # A Polars DataFrame.
            documents = documents.to_dicts()
        elif hasattr(documents, "columns"):
            # Iterating over a pandas DataFrame would classify the names of its columns.
            documents = documents.to_dict("records")  # type: ignore[attr-defined]
        items = list(documents)
        # A fast path: for short texts, preparing each as a record would dominate the time.
        if len(names) == 1 and not analyser.email and set(map(type, items)) <= {str}:
            columns: list[Sequence[object]] = [items]
        else:
            rows = [_column_values(analyser.prepare_record(item), names) for item in items]
            columns = [[row[i] for row in rows] for i in range(len(names))]
        try:
            return [pa.array(column, pa.large_string(), from_pandas=True) for column in columns]
        except (pa.ArrowException, UnicodeError) as error:
            raise InputError(f"Each text must be a string or None: {error}") from error


@cache
def _warn_once_without_kernel() -> None:
    if warning := library.fallback_warning({library.kernel_name()}):
        logging.getLogger("textclf_spark").warning(warning)


def _column_values(document: object, names: Sequence[str]) -> list[object]:
    """Return a document's value for each named column. A bare text fills only the first."""
    if not isinstance(document, Mapping):
        return [document, *(None for _ in names[1:])]
    return [document[name] if name in document else _follow_path(document, name) for name in names]


def _follow_path(document: Mapping[str, Any], path: str) -> object:
    """Return a nested value as the file readers do, with a list of strings joined."""
    from textclf_spark.formats.paths import flat_values, follow_value

    try:
        value = follow_value(dict(document), path)
    except LookupError:
        raise InputError(f"A record lacks {listed([path])}. It has {listed(document)}.") from None
    return "\n".join(map(str, flat_values(value))) if isinstance(value, list) else value
