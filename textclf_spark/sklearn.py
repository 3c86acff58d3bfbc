"""A scikit-learn classifier of raw text. Pickles record this module's name and the class's."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from textclf_spark.commands.learning import train
from textclf_spark.config import Config, ConfigLike, load
from textclf_spark.core import extras
from textclf_spark.core.arrays import Bools, Floats
from textclf_spark.core.text import pluralise
from textclf_spark.core.values import clean_label, to_text
from textclf_spark.decision.costs import NO_LABEL
from textclf_spark.decision.rule import Decisions
from textclf_spark.errors import InputError, listed
from textclf_spark.formats import in_memory
from textclf_spark.formats.input_source import locate
from textclf_spark.formats.tasks import read_task
from textclf_spark.integrations.archive import ArchivedModel
from textclf_spark.integrations.columns import model_columns
from textclf_spark.integrations.estimator_settings import (
    SHORTCUTS,
    decoding_settings,
    reading_settings,
    training_settings,
)
from textclf_spark.model.model import Model

extras.require("sklearn", "sklearn", __name__)

from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets, type_of_target  # noqa: E402
from sklearn.utils.validation import check_is_fitted, column_or_1d  # noqa: E402

__all__ = ["TextClassifier"]
_LABEL = "(y)"


class TextClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Trains on raw text as `textclf_spark.train` does, on the local engine.

    `config` takes any settings, and `preset` goes beneath them. The other parameters override the
    settings of the same names, unless they are None. Where that leaves several candidates, `fit`
    picks the best by cross-validation.

    `X` is a sequence of texts, or a table with the columns that the settings name. `y` has a label
    for each, or is an indicator matrix. With `model.unlabelled`, None or NaN marks a row that has
    no label, or -1 if `y` has neither.
    """

    def __init__(
        self,
        config: ConfigLike = None,
        *,
        preset: str | None = None,
        kind: Any = None,
        weighting: Any = None,
        alpha: Any = None,
        c: Any = None,
        k: Any = None,
        max_n: Any = None,
        min_df: Any = None,
    ) -> None:
        self.config, self.preset = config, preset
        self.kind, self.weighting, self.alpha, self.c = kind, weighting, alpha, c
        self.k, self.max_n, self.min_df = k, max_n, min_df

    def fit(self, X: Any, y: Any) -> TextClassifier:
        """Train in a temporary folder, and keep the model in memory."""
        own = load(self.config)
        given, (classes, labels) = own.input, _read_labels(y, own.model.unlabelled)
        table = _as_table(X, given.email or given.text[0])
        if len(table) != len(labels):
            raise InputError(f"X has {len(table):,} rows, and y has {len(labels):,}.")
        columns = {"label": _LABEL, "multilabel": pa.types.is_list(labels.type)}
        columns |= {"label_separator": None, "multi_hot": False, "exact_labels": True}
        if table.num_columns == 1 and not given.model_fields_set & {"text", "email"}:
            columns["text"] = table.column_names
        shortcuts = {name: getattr(self, name) for name in SHORTCUTS}
        config = training_settings(self.config, shortcuts, columns)
        labelled = table.append_column(_LABEL, labels)
        with tempfile.TemporaryDirectory(prefix="textclf-") as folder:
            result = train(labelled, folder, config, engine="local", preset=self.preset)
            self._archive = ArchivedModel.of(result.path)
        self._settings, self.classes_ = decoding_settings(config), classes
        # The model orders its classes as text, and lacks any that had no usable training row.
        position = {name: index for index, name in enumerate(_names(classes))}
        self._positions = np.array([position[name] for name in self.model_.classes_])
        return self

    @property
    def model_(self) -> Model:
        """The trained `Model`, which can also explain a prediction. Its labels are text."""
        return self._archive.model

    def predict(self, X: Any) -> NDArray[Any]:
        """Return labels of `y`'s type, or an indicator matrix. A rejected document gets None."""
        predicted = np.concatenate([decided.predicted for decided in self._decide(X)])
        if predicted.ndim == 2:
            return self._by_class(predicted.astype(int), 0)
        labels: NDArray[Any] = self.classes_[self._positions[predicted]]
        if (rejected := predicted == NO_LABEL).any():
            labels = labels.astype(object)
            labels[rejected] = None
        return labels

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the natural logarithm of `predict_proba`."""
        return self._by_class(np.concatenate([d.log_p for d in self._decide(X)]), -np.inf)

    def predict_proba(self, X: Any) -> Floats:
        """Return probabilities (documents, classes), in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def _decide(self, X: Any) -> list[Decisions]:
        """Read `X` as `fit` read its own, and classify it."""
        check_is_fitted(self)
        predictor, config = self.model_._predictor, Config(**self._settings)
        settings, others = (
            reading_settings(config, predictor.analyser),
            predictor.analyser.other_columns,
        )
        table = _as_table(X, settings.email or settings.text[0])
        located = locate(table, settings, config.limits, labelled=False, others=others)
        parts = model_columns(predictor, read_task(located.files, located.options, ()))
        return [decided for texts in parts for _, decided in predictor.decide(texts)]

    def _by_class(self, values: NDArray[Any], absent: float) -> NDArray[Any]:
        """Move values (documents, the model's classes) to the columns of `classes_`."""
        placed = np.full((len(values), len(self.classes_)), absent, values.dtype)
        placed[:, self._positions] = values
        return placed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array, tags.classifier_tags.multi_label = False, True
        return tags


def _as_table(X: Any, text_column: str) -> pa.Table:
    """Convert `X` to a table. Texts that come with no column name get `text_column`."""
    if in_memory.kind_of(X):
        return in_memory.to_arrow(X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else X)
    if isinstance(X, str | bytes | Mapping) or not isinstance(X, Iterable):
        raise InputError("X must be a list of documents, also for one: predict([text]).")
    if sparse.issparse(X) or (getattr(X, "ndim", 1) > 1 and X.shape[1:] != (1,)):  # type: ignore[attr-defined]
        raise InputError(
            "X is a matrix. TextClassifier takes raw text, so it needs no vectoriser before it. "
            "Give several columns of text as a DataFrame."
        )
    if isinstance(X, np.ndarray):
        X = X.ravel().tolist()
    cells = X.to_pylist() if isinstance(X, pa.Array | pa.ChunkedArray) else list(X)
    if cells and isinstance(cells[0], Mapping):
        return in_memory.to_arrow(pd.DataFrame(cells))
    return pa.table({text_column: in_memory.to_array(cells)})


def _read_labels(y: Any, allow_unlabelled: bool) -> tuple[NDArray[Any], pa.Array]:
    """Return `classes_`, and each row's label or list of labels as text, or null if it has none."""
    is_missing = _is_unlabelled(y, allow_unlabelled)
    if not is_missing.any():
        return _read_complete_labels(y)
    if not allow_unlabelled:
        raise InputError(
            f"y lacks {pluralise(int(is_missing.sum()), 'label')}. Leave those rows out, or set "
            "model.unlabelled to learn from them."
        )
    # The marker may have made objects of the other labels.
    classes, labels = _read_complete_labels(pd.Series(y)[~is_missing].infer_objects())
    return classes, labels.take(pa.array(np.cumsum(~is_missing) - 1, mask=is_missing))


def _is_unlabelled(y: Any, allow_unlabelled: bool) -> Bools:
    """Mark the rows with no label. scikit-learn's semi-supervised estimators give those -1."""
    if (cells := np.asarray(y, object)).ndim != 1:
        return np.zeros(0, bool)
    is_missing = pd.isna(cells)
    return np.asarray(cells == -1 if allow_unlabelled and not is_missing.any() else is_missing)


def _read_complete_labels(y: Any) -> tuple[NDArray[Any], pa.Array]:
    plain = getattr(getattr(y, "dtype", None), "numpy_dtype", None)
    if plain is not None and plain.kind in "biu":
        y = y.to_numpy(plain)  # scikit-learn would make floats of pandas's nullable types.
    if type_of_target(y, input_name="y") == "multilabel-indicator":
        matrix = sparse.csr_array(y if sparse.issparse(y) else np.asarray(y)) != 0
        classes = np.arange(matrix.shape[1])
        names = pa.array(_names(classes)).take(matrix.indices)
        return classes, pa.ListArray.from_arrays(matrix.indptr.astype(np.int32), names)
    check_classification_targets(y := column_or_1d(y, warn=True))
    classes, indices = np.unique(y, return_inverse=True)
    return classes, pa.array(_names(classes), pa.string()).take(indices)


def _names(classes: NDArray[Any]) -> list[str]:
    """Return each class as the model, and settings such as decision.costs, spell it."""
    names = [clean_label(to_text(label) or "") or "" for label in classes.tolist()]
    if "" in names or len(set(names)) < len(names):
        raise InputError(
            f"y has the labels {listed(classes)}, of which one is blank, or two differ only in "
            "outer spaces or Unicode form. Rename those."
        )
    return names
