"""`model.members`, which lists candidates one by one where the axes would span too many."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from textclf_spark.config.base import Section
from textclf_spark.config.features import Features
from textclf_spark.config.sections import Model, Select
from textclf_spark.errors import InputError, is_near, listed, nearest

if TYPE_CHECKING:
    from textclf_spark.config.settings import Config

_SECTIONS: dict[str, type[Section]] = {"features": Features, "select": Select, "model": Model}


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
    return [_with_axes(shared, member) for member in config.model.members] or [shared]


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
