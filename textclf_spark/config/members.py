"""`model.members`, which lists candidates one by one where the axes would span too many."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from textclf_spark.config.base import Section
from textclf_spark.config.features import Features
from textclf_spark.config.sections import Model, Select
from textclf_spark.errors import InputError, is_near, listed, nearest

if TYPE_CHECKING:
    from textclf_spark.config.settings import Config

_SECTIONS: dict[str, type[Section]] = {"features": Features, "select": Select, "model": Model}
_SEMI_SUPERVISED = "semi_supervised"
# For each kind: the setting that adds it, that setting's value when off, and its axes' defaults.
_ADDED_KINDS: dict[str, tuple[str, object, dict[str, Any]]] = {
    "embedding": ("encoder", (None,), {}),
    _SEMI_SUPERVISED: ("unlabelled", False, {"k": 1_000_000, "alpha": [0.01, 0.1, 0.3]}),
}


@cache
def member_axes() -> dict[str, str]:
    """Return the section of each axis that a member may set."""
    return {
        name: section
        for section, settings in _SECTIONS.items()
        for name, field in settings.model_fields.items()
        if any(getattr(rule, "min_length", 0) for rule in field.metadata)
        if name not in ("blend", "overrides")  # These apply to the blend as a whole.
    }


def member_configs(config: Config) -> list[Config]:
    """Return ordinary settings, with no blend, for each of `model.members` or else for `config`."""
    model = config.model.model_copy(update={"members": (), "blend": (False,)})
    shared = config.model_copy(update={"model": model})
    added = {member["kind"]: member for member in _added_members(config)}
    members = []
    for axes in config.model.members or [{}]:
        kinds = _with_axes(shared, axes).model.kind
        if _SEMI_SUPERVISED in kinds and _SEMI_SUPERVISED in added:
            # It needs its own defaults just as much where the user names it.
            others = [kind for kind in kinds if kind != _SEMI_SUPERVISED]
            members += [{**axes, "kind": others}] if others else []
            members.append({**added[_SEMI_SUPERVISED], **axes, "kind": _SEMI_SUPERVISED})
        else:
            members.append(dict(axes))
    configs = [_with_axes(shared, axes) for axes in members]
    listed_kinds = {kind for member in configs for kind in member.model.kind}
    configs += [_with_axes(shared, added[kind]) for kind in added if kind not in listed_kinds]
    return [_without_added_kinds(member) for member in configs]


def _added_members(config: Config) -> Iterator[dict[str, Any]]:
    """Yield the members that `model.encoder` and `model.unlabelled` add to any grid."""
    given = {name for section in _SECTIONS for name in getattr(config, section).model_fields_set}
    for kind, (setting, off, defaults) in _ADDED_KINDS.items():
        if getattr(config.model, setting) != off:
            own = {axis: values for axis, values in defaults.items() if axis not in given}
            if "max_n" not in given:  # With longer n-grams, EM keeps more of its first mistakes.
                own["max_n"] = config.features.min_n
            if config.features.char_limit and config.features.words and "terms" not in given:
                own["terms"] = "words"  # Character n-grams then have members of their own.
            yield {"kind": kind, **own}


def _without_added_kinds(member: Config) -> Config:
    """Turn off the settings that would add a kind to this member, so that it stands for itself."""
    kinds = member.model.kind
    update = {setting: off for kind, (setting, off, _) in _ADDED_KINDS.items() if kind not in kinds}
    return member.model_copy(update={"model": member.model.model_copy(update=update)})


def _with_axes(config: Config, member: Mapping[str, Any]) -> Config:
    axes = member_axes()
    for name in member.keys() - axes.keys():
        guess = f" Did you mean {closest}?" if is_near(name, closest := nearest(name, axes)) else ""
        raise InputError(
            f"A member in model.members sets {listed([name])}, but may set only an axis of the "
            f"grid.{guess or f' Those are {listed(axes, most=99)}.'}"
        )
    sections = {}
    for section, settings in _SECTIONS.items():
        if given := {name: value for name, value in member.items() if axes[name] == section}:
            shared = getattr(config, section)
            checked = settings.model_validate(dict(shared) | given)
            sections[section] = shared.model_copy(update={n: getattr(checked, n) for n in given})
    return config.model_copy(update=sections)
