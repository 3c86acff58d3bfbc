"""Presets: named sets of ordinary settings, which go beneath the user's own."""

from typing import Any

from textclf_spark.config.members import member_axes
from textclf_spark.config.recorded import apply_overrides, explicit_settings
from textclf_spark.config.settings import MULTILABEL_K, Config
from textclf_spark.errors import InputError, listed

_Settings = dict[str, Any]

_SVM: _Settings = {"kind": "svm", "weighting": "tfidf"}
# Its values are not scaled to unit length, so it needs a small c. It is not interpolated, since
# the blend learns how much of Naive Bayes to add.
_NBSVM: _Settings = {"kind": "nbsvm", "alpha": 0.1, "c": 0.01, "interpolation": 1.0}
# They err on different documents, which is what a blend gains from.
_WORD_MEMBERS: list[_Settings] = [
    _SVM,
    _NBSVM,
    {"kind": "multinomial", "alpha": [0.01, 1.0]},
    {"kind": "complement", "weighting": "tfidf", "alpha": 0.03},
]
_SINGLE_WORDS = [
    _SVM | {"max_n": 1},
    _NBSVM | {"c": 0.03, "max_n": 1},
    _SVM | {"max_n": 1, "k": 20, "per_class": True},  # For rare classes, which a few words mark.
]
_CHARACTERS = _SVM | {"terms": "characters"}
_CHARACTER_FEATURES: _Settings = {"char_n": 5, "char_limit": 500}


def with_preset(config: Config, preset: str | None) -> Config:
    """Return the preset's settings, with those that `config` was given on top."""
    if preset is None:
        return config
    if preset != "accurate":
        raise InputError(f'There is no preset {listed([preset])}. The only one is "accurate".')
    own = explicit_settings(config)
    beneath: _Settings = {"model": {"blend": [True, False]}}
    if not config.model.members:
        if config.features.words and "char_n" not in config.features.model_fields_set:
            beneath["features"] = _CHARACTER_FEATURES
        has_characters = "features" in beneath or config.features.char_n > 0
        own["model"] = own.get("model", {}) | {"members": _members(config, has_characters)}
    return apply_overrides(beneath, own)


def _members(config: Config, has_characters: bool) -> list[_Settings]:
    """Return the members that these features allow, without the axes that the user has set."""
    features, kinds, members = config.features, config.model.kind, _WORD_MEMBERS
    if features.words and features.min_n == 1:
        members = [*members, *_SINGLE_WORDS]
    separates_terms = features.words and has_characters
    if separates_terms:
        members = [*members, _CHARACTERS]
    if "kind" in config.model.model_fields_set:
        members = [member for member in members if member["kind"] in kinds]
        members += [{"kind": k} for k in kinds if all(m["kind"] != k for m in members)]
    if separates_terms:
        members = [member | {"terms": member.get("terms", "words")} for member in members]
    axes = member_axes().items()
    given = {axis for axis, section in axes if axis in getattr(config, section).model_fields_set}
    if config.input.multilabel and config.select.k == MULTILABEL_K[-1:]:
        given.discard("k")  # A multi-label store records this default as if it had been given.
    return [{k: v for k, v in m.items() if k == "kind" or k not in given} for m in members]
