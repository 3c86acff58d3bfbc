"""Write `textclf` commands for a POSIX shell, in which any path, label or term stays one word."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from textclf_spark.core.text import printable

Settings = Mapping[str, Mapping[str, Any]]
"""Values by section and name, as JSON holds them."""

_PLAIN_VALUE = re.compile(r"[\w./:@+-]+")


def quote(word: str) -> str:
    """Quote a word for the shell. Invisible characters become escapes, which survive copying."""
    if printable(word) == word and not re.search("[\ud800-\udfff]", word):
        return shlex.quote(word)
    codes = word.encode(errors="surrogateescape")
    escaped = (chr(c) if 32 <= c < 127 and chr(c) not in "'\\!" else f"\\{c:03o}" for c in codes)
    return f"$'{''.join(escaped)}'"


def command(*words: str, settings: Settings | None = None) -> str:
    """Return the command line of `textclf` with these arguments, and a `--set` for each setting."""
    options = (word for text in assignments(settings or {}) for word in ("--set", text))
    return " ".join(map(quote, ["textclf", *words, *options]))


def assignments(settings: Settings) -> Iterator[str]:
    """Yield each setting as the `section.name=VALUE` that `config.load` reads back."""
    for section, values in settings.items():
        for name, value in values.items():
            if value not in (None, [], [None]):  # Such a setting is at its default.
                yield f"{section}.{name}={_value(value)}"


def _value(value: object) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_list_item, value))}]"
    if isinstance(value, str):
        return value if _PLAIN_VALUE.fullmatch(value) else f'"{value}"'
    return _toml(value)


def _list_item(item: object) -> str:
    if item is None:
        return "none"
    return _value(item.replace('"', '""') if isinstance(item, str) else item)


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(v)}" for key, v in value.items()) + "}"
    # TOML reads JSON's strings, numbers and arrays, but wants DEL escaped too.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
