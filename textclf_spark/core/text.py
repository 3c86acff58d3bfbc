"""Formatting of text, numbers and tables for a terminal."""

import re
import unicodedata
from collections.abc import Sequence

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e]")


def printable(text: str) -> str:
    """Escape control characters, so that a label or term cannot move the cursor or add a line."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def truncate(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[: max_length - 3] + "..."


def abridge(text: str, max_length: int) -> str:
    """Cut a long text after a whole word, if one ends near the limit, and add an ellipsis."""
    if len(text) <= max_length:
        return text
    end = text.rfind(" ", max_length * 4 // 5, max_length)
    return f"{text[: end if end > 0 else max_length - 1]}…"


def _display_width(text: str) -> int:
    """Count terminal cells: two for a wide character, none for a combining mark."""
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(unicodedata.category(char) == "Mn" for char in text)


def align_columns(rows: Sequence[Sequence[object]]) -> list[str]:
    """Format rows as indented lines whose columns are aligned."""
    cells = [[printable(format_value(cell)) for cell in row] for row in rows]
    widths = [max(map(_display_width, column)) for column in zip(*cells, strict=True)]
    padded = (
        [
            cell + " " * (width - _display_width(cell))
            for cell, width in zip(row, widths, strict=True)
        ]
        for row in cells
    )
    return ["  " + "  ".join(row).rstrip() for row in padded]


def format_value(value: object) -> str:
    """Format a float to four decimals, an integer with thousands separators, and None as "-"."""
    if isinstance(value, float):
        return f"{value:.4f}"
    return f"{value:,}" if isinstance(value, int) else "-" if value is None else str(value)


def pluralise(number: int, noun: str) -> str:
    """Format a number with its noun, such as "1 class" or "1,200 classes"."""
    plural = noun + ("es" if noun.endswith(("s", "ch")) else "s")
    return f"{number:,} {noun if number == 1 else plural}"
