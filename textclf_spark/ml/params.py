"""The Params of the Spark ML stages. Saved pipelines record their names, so none may change."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import (
    HasInputCol,
    HasInputCols,
    HasLabelCol,
    HasPredictionCol,
    HasProbabilityCol,
    HasRawPredictionCol,
)

from textclf_spark.config import load, recorded
from textclf_spark.errors import InputError, listed
from textclf_spark.integrations.estimator_settings import SHORTCUTS

P = TypeVar("P", bound="StageParams")
_CAMEL_CASE = {"max_n": "maxN", "min_df": "minDF"}


def _param(name: str, doc: str, convert: Callable[[Any], Any]) -> Param[Any]:
    return Param(Params._dummy(), name, doc, convert)


def _shortcut(setting: str) -> Param[Any]:
    doc = f"the setting {SHORTCUTS[setting]}.{setting}: a value, or a list to choose among."
    return _param(_CAMEL_CASE.get(setting, setting), doc, _to_json_value)


def _to_json_value(value: Any) -> Any:
    if isinstance(value, list | tuple | range | np.ndarray):
        return list(map(_to_json_value, value))
    return value.item() if isinstance(value, np.generic) else value


def _to_settings(config: Any) -> dict[str, Any]:
    """Read a TOML file now, so that a saved stage does not need it."""
    return recorded.explicit_settings(load(config))


def _with_accessors(cls: type[P]) -> type[P]:
    """Give every Param the methods that MLlib's have, such as `getAlpha` and `setAlpha`."""

    def add(name: str) -> None:
        suffix = name[0].upper() + name[1:]
        setattr(cls, f"get{suffix}", lambda self: self.getOrDefault(name))
        setattr(cls, f"set{suffix}", lambda self, value: self._set(**{name: value}))

    for name in dir(cls):
        if isinstance(getattr(cls, name), Param):
            add(name)
    return cls


@_with_accessors
class StageParams(
    HasInputCol, HasInputCols, HasLabelCol, HasPredictionCol, HasProbabilityCol, HasRawPredictionCol
):
    """What the estimator and its model share."""

    predictedLabelCol = _param(
        "predictedLabelCol",
        "output column of the predicted label, if labels are not numbers.",
        TypeConverters.toString,
    )
    indexedLabelCol = _param(
        "indexedLabelCol",
        "output column of the true label's number, if labelCol is not numeric.",
        TypeConverters.toString,
    )
    config = _param("config", "settings: a nested dict, a TOML file or a Config.", _to_settings)

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(predictedLabelCol="predictedLabel", indexedLabelCol="indexedLabel")
        self.setParams(**params)

    def setParams(self: P, **params: Any) -> P:
        """Set any Params, by name."""
        if unknown := [name for name in params if not self.hasParam(name)]:
            raise TypeError(
                f"{type(self).__name__} has no Param {listed(unknown)}. "
                f"It has {listed(param.name for param in self.params)}."
            )
        return self._set(**params)

    def _given(self, name: str) -> Any:
        """Return a Param's value, or None unless the user has set it."""
        return self.getOrDefault(name) if self.isSet(name) else None

    def _text_columns(self) -> list[str]:
        """Return the columns of text that the user has named, if any."""
        one, several = self._given("inputCol"), self._given("inputCols")
        if one and several:
            raise InputError("inputCol and inputCols both name the text. Set only one.")
        return [one] if one else list(several or ())


@_with_accessors
class TrainingParams(StageParams):
    preset = _param("preset", "settings beneath the others: accurate.", TypeConverters.toString)
    scratch = _param("scratch", "a folder that the driver and all executors reach.", str)
    kind = _shortcut("kind")
    weighting = _shortcut("weighting")
    alpha = _shortcut("alpha")
    c = _shortcut("c")
    k = _shortcut("k")
    maxN = _shortcut("max_n")
    minDF = _shortcut("min_df")

    def _shortcuts(self) -> dict[str, Any]:
        return {name: self._given(_CAMEL_CASE.get(name, name)) for name in SHORTCUTS}
