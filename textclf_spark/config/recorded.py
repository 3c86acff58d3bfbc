"""Settings as a store records them, and the candidate that it keeps."""

from collections.abc import Mapping
from typing import Any

from textclf_spark.config.settings import Config, grid

# The kind comes first, since it decides which other axes have a say.
_GRID = ("model", "features", "select")


def record(config: Config) -> dict[str, Any]:
    """Only what the user set: some defaults depend on whether a setting was given."""
    return config.model_dump(mode="json", exclude_unset=True)


def overlaid(recorded: Mapping[str, Any], given: Mapping[str, Any]) -> Config:
    changed = {name: _on_top(recorded.get(name), own) for name, own in given.items() if own}
    return Config(**{**recorded, **changed})


def _on_top(old: Any, new: Any) -> Any:
    """Tables merge, as they do under `--set`. An empty one clears what was there."""
    if not (isinstance(old, Mapping) and isinstance(new, Mapping) and new):
        return new
    return {**old, **{key: _on_top(old.get(key), value) for key, value in new.items()}}


def pinned(config: Config, params: Mapping[str, Any]) -> Config:
    """With each axis narrowed to a candidate's value, where the axis still offers that."""
    axes = {axis for candidate in grid(config) for axis in candidate.params}
    for section in _GRID:
        for axis, values in getattr(config, section):
            if axis in axes and len(values) > 1:
                options = [_with(config, section, axis, value) for value in values]
                whole = [c for c in options if params in (point.params for point in grid(c))]
                config = next(iter(whole or [c for c in options if _has(c, axis, params)]), config)
    return config


def _with(config: Config, section: str, axis: str, value: object) -> Config:
    narrowed = getattr(config, section).model_copy(update={axis: (value,)})
    return config.model_copy(update={section: narrowed})


def _has(config: Config, axis: str, params: Mapping[str, Any]) -> bool:
    """Params leave out an axis that is at its default, or that has no say."""
    return all(candidate.params.get(axis) == params.get(axis) for candidate in grid(config))


def differences(old: Config, new: Config) -> list[str]:
    """The settings that shape a model and are not the same in both."""
    names = [
        f"{section}.{name}"
        for section in (*_GRID, "decision")
        for name, value in getattr(new, section)
        if value != getattr(getattr(old, section), name)
    ]
    return names + (["evaluate.beta"] if old.evaluate.beta != new.evaluate.beta else [])
