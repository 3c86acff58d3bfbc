"""Quoted text: excerpts around terms, from the table `contexts`, and the starts of documents."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain, islice, zip_longest

from textclf_spark.core.text import abridge, printable
from textclf_spark.report.cards.card import Cell, prose, shorten
from textclf_spark.report.run import Row, Run, group_rows

_MAX_PER_TERM, _MAX_TERMS, _MAX_SIDE = 3, 4000, 120
_PARTS = "before", "match", "after"
_FIXED_LENGTH = 200  # At which release 0.1.0 cut every document.

Excerpt = tuple[str, str, str, str]
"""The document's label, the text before the term, the term as written, and the text after it."""


def term_excerpts(run: Run, labels: Mapping[str, Sequence[str]]) -> dict[str, list[Excerpt]]:
    """Return a few excerpts for each term of `labels`, which lists its classes, strongest first.

    The classes take turns. Only the first terms get several, and if room is short, any.
    """
    rows = run["contexts"].where(term=list(labels)).rows("term", "label", *_PARTS)
    by_term = group_rows(rows, "term")
    quoted, room = [t for t in labels if t in by_term], int(_MAX_TERMS * run.term_share)
    excerpts = {}
    for rank, term in enumerate(quoted[:room]):
        each = _MAX_PER_TERM if rank < room // 10 else 1
        by_label = group_rows(by_term[term], "label")
        ranked = [by_label[label] for label in labels[term] if label in by_label]
        in_turn = filter(None, chain.from_iterable(zip_longest(*(ranked or by_label.values()))))
        excerpts[term] = list(map(_excerpt, islice(in_turn, each)))
    return excerpts


def _excerpt(row: Row) -> Excerpt:
    before, match, after = (_one_line(row[name]) for name in _PARTS)
    return shorten(row["label"] or ""), before[-_MAX_SIDE:], match[:_MAX_SIDE], after[:_MAX_SIDE]


def document_cell(*texts: str | None) -> Cell | None:
    """Return a cell with the starts of documents, as the audit's tables hold them."""
    return prose(*map(document_start, filter(None, texts)))


def document_start(text: str) -> str:
    """Mark an excerpt that was cut at a fixed length, perhaps within a word, as unfinished."""
    return abridge(text, _FIXED_LENGTH - 1) if len(text) == _FIXED_LENGTH else text


def _one_line(text: str | None) -> str:
    text = text or ""
    return text if text.isprintable() else printable(re.sub(r"\s+", " ", text))


def excerpt_cell(excerpts: list[Excerpt] | None) -> Cell | None:
    """Return a table's cell with the first excerpt, in which the page highlights the term."""
    return Cell("excerpt", excerpts[0][1:]) if excerpts else None
