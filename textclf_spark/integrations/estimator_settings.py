"""Turn an estimator's parameters into settings, for training and for reading what it predicts."""

from collections.abc import Mapping
from typing import Any

from textclf_spark.config import Config, ConfigLike, load, recorded
from textclf_spark.config.input import Input
from textclf_spark.errors import InputError
from textclf_spark.features.analyser import Analyser
from textclf_spark.formats.options import Options

SHORTCUTS = {
    "kind": "model",
    "weighting": "model",
    "alpha": "model",
    "c": "model",
    "k": "select",
    "max_n": "features",
    "min_df": "features",
}
"""The settings that are parameters of their own, so that a search can vary them; with sections."""


def training_settings(
    config: ConfigLike, shortcuts: Mapping[str, Any], columns: Mapping[str, Any]
) -> Config:
    """Return `config`, under the shortcuts that are not None and the [input] settings `columns`."""
    given = load(config)
    for name in ("label_map", "label_names"):
        if getattr(given.input, name):
            raise InputError(
                f"input.{name} would make the predictions differ from the labels that they are "
                "scored against. Change the labels before fitting."
            )
    overrides: dict[str, dict[str, Any]] = {"input": dict(columns)}
    for name, value in shortcuts.items():
        if value is not None:
            overrides.setdefault(SHORTCUTS[name], {})[name] = value
    return recorded.apply_overrides(recorded.explicit_settings(given), overrides)


def decoding_settings(config: Config) -> dict[str, Any]:
    """Return the settings that a fitted estimator still needs. Others can name files, which go."""
    return {
        "input": config.input.model_dump(include={"encoding", "unescape"}),
        "limits": config.limits.model_dump(include={"document_mb"}),
    }


def reading_settings(config: Config, analyser: Analyser) -> Input:
    """Return the [input] settings that read a model's own columns, and leave no row out."""
    return Input(**decoding_settings(config)["input"]).for_model(analyser)


def reading_options(config: Config, analyser: Analyser) -> Options:
    """Return `reading_settings` in the form that tasks can load."""
    settings, others = reading_settings(config, analyser), analyser.other_columns
    return Options.from_settings(settings, config.limits, labelled=False, others=others)
