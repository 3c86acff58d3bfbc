"""What the page is made of: cards, each with a chart for the browser to draw, or a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from textclf_spark.core.text import clipped, figure, printable

_NAME, _PROSE = 60, 320


def name(text: str) -> str:
    """A label, term or id. The middle is cut, because long labels tend to share their start."""
    text = printable(text)
    return text if len(text) <= _NAME else f"{text[: _NAME // 2]}…{text[1 - _NAME // 2 :]}"


def percent(share: float) -> str:
    """Never 100% for less than all, nor 0% for more than none."""
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}"


def rounded(values: Iterable[float | None]) -> list[float | None]:
    return [None if value is None else float(f"{value:.5g}") for value in values]


class Cell(NamedTuple):
    style: str
    parts: Sequence[str]
    share: float = 0
    """The length of a bar beside the figure."""


def prose(*texts: str | None) -> Cell | None:
    parts = [clipped(printable(" ".join(text.split())), _PROSE) for text in texts if text]
    return Cell("prose", parts) if parts else None


def chips(terms: Iterable[str]) -> Cell:
    return Cell("chips", [name(term) for term in terms])


def bar(share: float | None) -> Cell | None:
    return None if share is None else Cell("number bar", [f"{share:.3f}"], round(share, 3))


def p_value(p: float | None) -> Cell | None:
    return None if p is None else Cell("number", ["<0.001" if p < 0.001 else f"{p:.3f}"])


def _cell(value: object) -> Cell:
    if isinstance(value, Cell):
        return value
    if value is None:
        return Cell("", [])
    return (
        Cell("name", [name(value)]) if isinstance(value, str) else Cell("number", [figure(value)])
    )


class Table(NamedTuple):
    head: Sequence[Cell]
    body: Sequence[Sequence[Cell]]


def table(rows: Sequence[Mapping[str, object]]) -> Table | None:
    """From rows keyed by heading. A column of nothing but None is left out."""
    if not rows:
        return None
    filled = {title: [r[title] for r in rows if r[title] is not None] for title in rows[0]}
    styles = {title: _cell(values[0]).style for title, values in filled.items() if values}
    head = [Cell(style, [title]) for title, style in styles.items()]
    return Table(head, [[_cell(row[title]) for title in styles] for row in rows])


@dataclass(frozen=True)
class Card:
    key: str
    """Its anchor in the page."""
    title: str
    reading: str
    """One line on how to read it."""
    chart: Mapping[str, Any] | None = None
    """`kind` names a function of web/charts.js or web/terms.js, and the rest is its data."""
    table: Table | None = None
    note: str = ""
    half: bool = False
    """Whether two such cards fit side by side."""


def series(title: str, x: Iterable[Any], y: Iterable[Any], **more: Any) -> dict[str, Any]:
    """One line of a `lines` chart. Its `style` is line, points, faint or guide."""
    return {"name": title, "x": rounded(x), "y": rounded(y), "style": "line", **more}


def axis(title: str, scale: str = "linear", **more: Any) -> dict[str, Any]:
    """`scale` is linear, log or share."""
    return {"title": title, "scale": scale, **more}


def lines(x: object, y: object, *each: Mapping[str, Any], **more: Any) -> dict[str, Any]:
    return {"kind": "lines", "x": x, "y": y, "series": each, **more}


def bars(title: str, labels: Iterable[str], stacks: Mapping[str, Iterable[int]]) -> dict[str, Any]:
    each = [{"name": part, "values": list(values)} for part, values in stacks.items()]
    return {"kind": "bars", "title": title, "labels": list(map(name, labels)), "stacks": each}
