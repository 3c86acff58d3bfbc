"""Record settings in a store, merge them with new ones, and narrow them to one candidate."""

from collections.abc import Mapping
from typing import Any

from textclf_spark.config.members import member_configs
from textclf_spark.config.settings import Config, expand_grid
from textclf_spark.model.grid import BLEND

# [model] comes first, since model.kind decides which other axes apply.
_GRID_SECTIONS = ("model", "features", "select")


def explicit_settings(config: Config) -> dict[str, Any]:
    """Return only what the user set, since some defaults depend on what was set."""
    return config.model_dump(mode="json", exclude_unset=True)


def apply_overrides(recorded: Mapping[str, Any], overrides: Mapping[str, Any]) -> Config:
    """Return the recorded settings with `overrides` merged in."""
    merged = {name: _merge(recorded.get(name), new) for name, new in overrides.items() if new}
    return Config(**{**recorded, **merged})


def _merge(old: Any, new: Any) -> Any:
    """Merge tables recursively, as `--set` does. An empty table or a plain value replaces."""
    if not (isinstance(old, Mapping) and isinstance(new, Mapping) and new):
        return new
    return {**old, **{key: _merge(old.get(key), value) for key, value in new.items()}}


def narrow_to_candidate(config: Config, params: Mapping[str, Any]) -> Config:
    """Narrow each axis to its value in a candidate's `params`, if the axis still has that value."""
    if params["kind"] == BLEND and True in config.model.blend:
        # Its members need every other axis as it is.
        config = _with_axis_value(config, "model", "blend", True)
        if (path := params.get("overrides")) in config.model.overrides:
            config = _with_axis_value(config, "model", "overrides", path)
        return config
    if config.model.members or config.model.blend != (False,) or len(member_configs(config)) > 1:
        if not _has_candidate(config, params):
            return config
        config = next(own for own in member_configs(config) if _has_candidate(own, params))
    axes = {axis for candidate in expand_grid(config) for axis in candidate.params}
    for section in _GRID_SECTIONS:
        for axis, values in getattr(config, section):
            if axis in axes and len(values) > 1:
                narrowed = [_with_axis_value(config, section, axis, value) for value in values]
                exact = [c for c in narrowed if _has_candidate(c, params)]
                matching = exact or [c for c in narrowed if _agrees_on_axis(c, axis, params)]
                config = matching[0] if matching else config
    return config


def _has_candidate(config: Config, params: Mapping[str, Any]) -> bool:
    return params in (candidate.params for candidate in expand_grid(config))


def _with_axis_value(config: Config, section: str, axis: str, value: object) -> Config:
    narrowed = getattr(config, section).model_copy(update={axis: (value,)})
    return config.model_copy(update={section: narrowed})


def _agrees_on_axis(config: Config, axis: str, params: Mapping[str, Any]) -> bool:
    """Compare one axis with `params`, which omits an axis that is unused or at its default."""
    return all(candidate.params.get(axis) == params.get(axis) for candidate in expand_grid(config))


def changed_settings(old: Config, new: Config) -> list[str]:
    """Return the names of the settings that affect the model and differ between the two."""
    names = [
        f"{section}.{name}"
        for section in (*_GRID_SECTIONS, "decision")
        for name, value in getattr(new, section)
        if value != getattr(getattr(old, section), name)
    ]
    return names + (["evaluate.beta"] if old.evaluate.beta != new.evaluate.beta else [])
