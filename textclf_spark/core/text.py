"""Plain text for a terminal."""

import re
import unicodedata
from collections.abc import Sequence

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e]")


def printable(text: str) -> str:
    """A label or a term must not be able to move the cursor, or to start a line of its own."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(unicodedata.category(char) == "Mn" for char in text)


def columns(rows: Sequence[Sequence[object]]) -> list[str]:
    """Indented lines, with the cells aligned."""
    cells = [[printable(figure(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    padded = (
        [cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        for row in cells
    )
    return ["  " + "  ".join(row).rstrip() for row in padded]


def figure(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return f"{value:,}" if isinstance(value, int) else "-" if value is None else str(value)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + (
        "" if number == 1 else "es" if noun.endswith(("s", "ch")) else "s"
    )
