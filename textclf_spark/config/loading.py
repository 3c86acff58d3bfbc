"""Load settings from a TOML file or a dict, and apply `--set` assignments on top."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from textclf_spark.config.base import parse_toml, read_toml
from textclf_spark.config.presets import with_preset
from textclf_spark.config.settings import Config, all_settings, describe_unknown
from textclf_spark.errors import InputError, listed
from textclf_spark.storage.location import Location

ConfigLike = Config | Mapping[str, Any] | str | os.PathLike[str] | None


def load(config: ConfigLike, assignments: Iterable[str] = (), preset: str | None = None) -> Config:
    """Validate `config`, with the `section.key=VALUE` assignments on top and `preset` beneath."""
    if isinstance(config, Config):
        return with_preset(config, preset)
    if isinstance(config, str | os.PathLike):
        config = read_toml(Location.of(config))
    sections = config or {}
    if not isinstance(sections, Mapping):
        raise InputError(f"config is a TOML file, a dict or a Config, not {listed([config])}.")
    for assignment in assignments:
        sections = _set_nested(sections, *_parse_assignment(assignment))
    return with_preset(Config(**{str(name): table for name, table in sections.items()}), preset)


def _parse_assignment(assignment: str) -> tuple[list[str], Any]:
    """Return the key's path and the value. It stays text, since `2024` can name a column."""
    key, equals, text = assignment.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set takes section.key=VALUE, not {listed([assignment])}.")
    path = _split_outside_quotes(key, ".")
    name = ".".join(path[:2])
    if name not in all_settings():
        raise InputError(describe_unknown(name))
    # A separator can be a space or a tab.
    text = text.strip() or text
    if re.match(r"(\[\s*)?\{", text) and "dict" in str(all_settings()[name].annotation):
        try:
            return path, parse_toml(f"value = {text}")["value"]
        except ValueError as error:
            raise InputError(f"{name} = {text} is not a valid TOML table: {error}") from error
    if "tuple[" in str(all_settings()[name].annotation) and text[:1] + text[-1:] == "[]":
        return path, _split_outside_quotes(text[1:-1], ",")
    return path, _unquote(text)


def _split_outside_quotes(text: str, separator: str) -> list[str]:
    """Split a list or a key. Between double quotes, as in CSV, two of them stand for one."""
    part = rf"""\s*(?:"((?:[^"]|"")*)"|'([^']*)')\s*(?=[{separator}]|$)|([^{separator}]+)"""
    parts = []
    for match in re.finditer(part, " ".join(text.splitlines())):
        double, single, bare = match.groups()
        if bare is None:
            parts.append(single if double is None else double.replace('""', '"'))
        elif bare.strip():
            parts.append(_unquote(bare.strip()))
    return parts


def _unquote(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _set_nested(table: object, path: list[str], value: Any) -> Any:
    if not path:
        return value
    table = table if isinstance(table, Mapping) else {}
    return {**table, path[0]: _set_nested(table.get(path[0]), path[1:], value)}
