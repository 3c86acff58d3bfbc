"""What an audit with no labels found, in plain words, for the summary and the first screen."""

from collections.abc import Iterator

import numpy as np

from textclf_spark.core.arrays import Ints
from textclf_spark.core.text import align_columns, pluralise, truncate
from textclf_spark.report.run import Row, Run, column

_PERCENTILES = {"shortest": 0, "10%": 0.1, "median": 0.5, "90%": 0.9, "longest": 1}
_MAX_TERMS, _MAX_PASSAGES = 15, 5


def length_counts(run: Run, unit: str) -> tuple[Ints, Ints]:
    """Return the distinct lengths, ascending, and the documents of each."""
    rows = run["lengths"].where(unit=unit).grouped(["length"], documents="sum")
    return np.array(column(rows, "length")), np.array(column(rows, "documents"))


def percentiles(run: Run, unit: str) -> dict[str, int]:
    """Return the lengths that some shares of the documents do not exceed."""
    lengths, documents = length_counts(run, unit)
    shares = documents.cumsum() / documents.sum()
    return {name: int(lengths[shares.searchsorted(q)]) for name, q in _PERCENTILES.items()}


def passages(run: Run) -> list[Row]:
    """Return the boilerplate, with the passages that take up the most room first."""
    rows = run["boilerplate"].rows("text", "words", "documents")
    return sorted(rows, key=lambda row: -row["words"] * row["documents"])


def list_boilerplate_findings(run: Run) -> Iterator[tuple[str, str]]:
    """Yield the finding, if there is one, with the key of the card that shows it."""
    if rows := passages(run):
        share = max(column(rows, "documents")) / run.manifest["documents"]
        found = f"{pluralise(len(rows), 'passage')} shared by many documents"
        yield f"Boilerplate: {found}, the commonest by {share:.1%} of them.", "boilerplate"


def summarise_unlabelled(run: Run) -> list[list[str]]:
    """Return the terminal summary's paragraphs, or none if the run had labels."""
    if "lengths" not in run:
        return []
    lengths = [(unit, *percentiles(run, unit).values()) for unit in ("words", "characters")]
    terms = ", ".join(column(run.highest_terms("df", _MAX_TERMS), "term"))
    vocabulary = f"Commonest of {pluralise(run['terms'].size(), 'term')}"
    boilerplate = [text for text, _ in list_boilerplate_findings(run)]
    return [
        ["Lengths of the documents", *align_columns([("", *_PERCENTILES), *lengths])],
        [vocabulary, *align_columns([[truncate(terms, 96)]])] if terms else [],
        [*boilerplate, *align_columns(list(map(_cells, passages(run)[:_MAX_PASSAGES])))],
    ]


def _cells(row: Row) -> tuple[str, ...]:
    text = truncate(" ".join((row["text"] or "").split()), 64)
    return pluralise(row["documents"], "document"), pluralise(row["words"], "word"), text
