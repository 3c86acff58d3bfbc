"""Read the manual's Markdown."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, *languages):
    """Return the page's code blocks in these languages, as pairs of a language and its code."""
    return [block for block in _BLOCK.findall(read(page)) if block[0] in languages]


def prose(page):
    """Return the page without its code blocks."""
    return _BLOCK.sub("", read(page))


def commands(script):
    """Yield the arguments of each `textclf` command."""
    for line in script.replace("\\\n", " ").splitlines():
        if match := re.match(r"""(?:\w+=(?:"[^"]*"|\S*) )*(?:\S*/)?textclf (.*)""", line):
            yield shlex.split(match[1], comments=True)


def sections(page):
    """Return the text under each heading, up to the next heading of any level."""
    _, *parts = re.split(r"^#+ (.*)$", prose(page), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def anchors(page):
    """Return the anchors of the page's headings, as GitHub makes them."""
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in sections(page)}


def quoted(section, column=0):
    """Return the code spans in one column, for each row of the section's tables."""
    rows = (line.split("|")[1:] for line in section.splitlines() if line.startswith("| `"))
    return [re.findall("`([^`]+)`", cells[column]) for cells in rows]


def names(section):
    """Return all the code spans in the first column of the section's tables."""
    return {name for row in quoted(section) for name in row}
