"""The one error that users are meant to see, and helpers that word its messages."""

import difflib
import json
import re
from collections.abc import Iterable

_TRACEBACK_LINE = re.compile(r"textclf_spark\.errors\.InputError: (.*)")


class InputError(ValueError):
    """Bad input or settings. The message is one line, and names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        # One line, so that `find_input_error` can find all of it in a traceback.
        super().__init__(" ".join(message.splitlines()))


class WorkerDied(RuntimeError):
    """A worker process of the local engine ended in the middle of a run."""


def find_input_error(error: BaseException) -> InputError | None:
    """Return the InputError inside a Spark failure, which holds it only as a traceback's text."""
    match = _TRACEBACK_LINE.search(str(error))
    return InputError(match[1]) if match else None


def check_version(subject: str, version: int, max_version: int, name: str = "format") -> None:
    """Raise an InputError if a later release wrote `subject`, such as "The model in out/"."""
    if version > max_version:
        raise InputError(
            f"{subject} has {name} version {version}, and this release reads up to {max_version}. "
            "Upgrade textclf-spark."
        )


def listed(values: Iterable[object], most: int = 30) -> str:
    """Join users' values for a message: quoted, shortened, and with control characters escaped."""
    texts = [str(value) for value in values]
    shortened = [text if len(text) <= 60 else text[:57] + "..." for text in texts[:most]]
    shown = ", ".join(json.dumps(text, ensure_ascii=False) for text in shortened)
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def nearest(name: str, valid: Iterable[str]) -> str:
    """Return the valid name that is most similar to `name`."""
    return max(valid, key=lambda other: difflib.SequenceMatcher(None, name.lower(), other).ratio())
