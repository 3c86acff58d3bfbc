"""Explicit names for the dataclass fields that are written to disk.

A field is declared as `offset: Annotated[float, Stored("slope")]`. The Python name may then change
freely, but the stored name is part of a released format and must never change.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from typing import Any, TypeVar, get_type_hints

T = TypeVar("T")


@dataclass(frozen=True)
class Stored:
    """The JSON key or Parquet column under which a field is saved."""

    name: str


@cache
def stored_names(kind: type) -> dict[str, str]:
    """Map each field of a dataclass to its stored name. A field without one is a TypeError."""
    hints, names = get_type_hints(kind, include_extras=True), {}
    for field in fields(kind):
        if not hasattr(hints[field.name], "__metadata__"):
            raise TypeError(f"{kind.__name__}.{field.name} needs Annotated[..., Stored(name)].")
        names[field.name] = hints[field.name].__metadata__[0].name
    return names


def to_stored(value: Any) -> Any:
    """Convert nested dataclasses to dicts, as `dataclasses.asdict` does, under stored names."""
    if is_dataclass(value):
        names = stored_names(value.__class__)
        return {key: to_stored(getattr(value, field)) for field, key in names.items()}
    if isinstance(value, dict):
        return {key: to_stored(item) for key, item in value.items()}
    return [to_stored(item) for item in value] if isinstance(value, list | tuple) else value


def from_stored(kind: type[T], saved: Mapping[str, Any], **converted: Any) -> T:
    """Build a dataclass from a dict of stored names. An unknown key is a KeyError.

    `converted` gives, by field name, the values that the caller has converted itself.
    """
    field_of = {key: field for field, key in stored_names(kind).items()}  # type: ignore[arg-type]
    return kind(**{field_of[key]: value for key, value in saved.items()} | converted)
