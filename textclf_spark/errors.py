"""The one error that users are meant to see, and help with wording it."""

import difflib
import json
import re
from collections.abc import Iterable

_TRACEBACK_LINE = re.compile(r"textclf_spark\.errors\.InputError: (.*)")


class InputError(ValueError):
    """Bad input or settings. The message is one line, and names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        # One line, so that `raised_on_executor` can find all of it in a traceback.
        super().__init__(" ".join(message.splitlines()))


def raised_on_executor(error: BaseException) -> InputError | None:
    """The InputError inside a Spark failure, which carries it only as a traceback's text."""
    found = _TRACEBACK_LINE.search(str(error))
    return InputError(found[1]) if found else None


def refuse_newer(what: str, theirs: int, ours: int, kind: str = "format") -> None:
    if theirs > ours:
        raise InputError(
            f"{what} has {kind} version {theirs}, and this release reads up to {ours}. "
            "Upgrade textclf-spark."
        )


def listed(values: Iterable[object], most: int = 30) -> str:
    """Users' names and values for a message: quoted, with control characters escaped."""
    texts = [str(value) for value in values]
    shown = ", ".join(
        json.dumps(text if len(text) <= 60 else text[:57] + "...", ensure_ascii=False)
        for text in texts[:most]
    )
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def nearest(name: str, valid: Iterable[str]) -> str:
    """The valid name most like `name`."""
    return max(valid, key=lambda other: difflib.SequenceMatcher(None, name.lower(), other).ratio())
