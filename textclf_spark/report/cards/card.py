"""What the page is made of: cards, each with a chart for the browser to draw, or a table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from textclf_spark.core.text import abridge, format_value, printable
from textclf_spark.report.run import Row

_MAX_NAME, _MAX_PROSE = 60, 1000


def shorten(text: str) -> str:
    """Make a label, term or id printable, and cut its middle: long ones often share a start."""
    text, half = printable(text), _MAX_NAME // 2
    return text if len(text) <= _MAX_NAME else f"{text[:half]}…{text[1 - half :]}"


def percent(share: float) -> str:
    """Format a share, never as 100% for less than all, nor as 0% for more than none."""
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}"


def rounded(values: Iterable[float | None]) -> list[float | None]:
    """Round to five significant digits, which keeps the page small."""
    return [None if value is None else float(f"{value:.5g}") for value in values]


class Cell(NamedTuple):
    """A table cell: its CSS classes, its texts, and the length of any bar beside a number."""

    style: str
    parts: Sequence[str]
    share: float = 0


def prose(*texts: str | None) -> Cell | None:
    """Return running text. The page shows the start of a long one, and a button for the rest."""
    parts = [printable(abridge(" ".join(text.split()), _MAX_PROSE)) for text in texts if text]
    return Cell("prose", parts) if parts else None


def chips(terms: Iterable[str]) -> Cell:
    return Cell("chips", [shorten(term) for term in terms])


def share_cell(share: float | None) -> Cell | None:
    return None if share is None else Cell("number", [percent(share)])


def bar(share: float | None) -> Cell | None:
    return None if share is None else Cell("number bar", [f"{share:.3f}"], round(share, 3))


def _cell(value: object) -> Cell:
    if isinstance(value, Cell):
        return value
    if value is None:
        return Cell("", [])
    if isinstance(value, str):
        return Cell("name", [shorten(value)])
    return Cell("number", [format_value(value)])


Table = list[list[Cell]]  # The row of headings, then the body.


def table(rows: Sequence[Mapping[str, object]]) -> Table | None:
    """Build a table from rows keyed by heading. A column that holds only None is left out."""
    if not rows:
        return None
    filled = {title: [r[title] for r in rows if r[title] is not None] for title in rows[0]}
    styles = {title: _cell(values[0]).style for title, values in filled.items() if values}
    head = [Cell(style, [title]) for title, style in styles.items()]
    return [head, *([_cell(row[title]) for title in styles] for row in rows)]


class Card(NamedTuple):
    """A panel of the page. `key` is its anchor, and `caption` says how to read it."""

    key: str
    title: str
    caption: str
    chart: Row | None = None
    """`kind` names an entry of `KINDS` in web/page.js, and the rest is its data."""
    table: Table | None = None
    note: str = ""
    half: bool = False
    """Whether two such cards fit side by side."""

    def __bool__(self) -> bool:
        return bool(self.chart or self.table or self.note)


def series(title: str, x: Iterable[Any], y: Iterable[Any], **options: Any) -> Row:
    """Return one line of a `lines` chart. Its `style` is line, points, mark, faint or guide."""
    return {"name": title, "x": rounded(x), "y": rounded(y), "style": "line", **options}


def axis(title: str, scale: str = "linear", **options: Any) -> Row:
    """Return an axis of a `lines` chart. `scale` is linear, log or share."""
    return {"title": title, "scale": scale, **options}


def lines(x: object, y: object, *all_series: Row, **options: Any) -> Row:
    return {"kind": "lines", "x": x, "y": y, "series": all_series, **options}


def bars(title: str, labels: Iterable[str], stacks: Mapping[str, Iterable[int]]) -> Row:
    parts = [{"name": part, "values": list(values)} for part, values in stacks.items()]
    return {"kind": "bars", "title": title, "labels": list(map(shorten, labels)), "stacks": parts}
