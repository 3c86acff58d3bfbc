"""Excerpts around terms, from the audit's table `contexts`."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain, islice, zip_longest

from textclf_spark.core.text import printable
from textclf_spark.report.cards.card import Cell, shorten
from textclf_spark.report.run import Row, Run, group_rows

_MAX_PER_TERM, _MAX_EXCERPTS, _MAX_SIDE = 3, 6000, 120
_PARTS = "before", "match", "after"

Excerpt = tuple[str, str, str, str]
"""The document's label, the text before the term, the term as written, and the text after it."""


def term_excerpts(run: Run, labels: Mapping[str, Sequence[str]]) -> dict[str, list[Excerpt]]:
    """Return a few excerpts for each term of `labels`, which lists its classes, strongest first.

    The classes take turns. If room is short, terms get fewer, and then only the earlier ones any.
    """
    rows = run["contexts"].where(term=list(labels)).rows("term", "label", *_PARTS)
    by_term = group_rows(rows, "term")
    quoted, room = [t for t in labels if t in by_term], int(_MAX_EXCERPTS * run.term_share)
    each = max(1, min(_MAX_PER_TERM, room // max(len(quoted), 1)))
    excerpts = {}
    for term in quoted[:room]:
        by_label = group_rows(by_term[term], "label")
        ranked = [by_label[label] for label in labels[term] if label in by_label]
        in_turn = filter(None, chain.from_iterable(zip_longest(*(ranked or by_label.values()))))
        excerpts[term] = list(map(_excerpt, islice(in_turn, each)))
    return excerpts


def _excerpt(row: Row) -> Excerpt:
    before, match, after = (_one_line(row[name]) for name in _PARTS)
    return shorten(row["label"] or ""), before[-_MAX_SIDE:], match[:_MAX_SIDE], after[:_MAX_SIDE]


def _one_line(text: str | None) -> str:
    return printable(re.sub(r"\s+", " ", text or ""))


def excerpt_cell(excerpts: list[Excerpt] | None) -> Cell | None:
    """Return a table's cell with the first excerpt, in which the page highlights the term."""
    return Cell("excerpt", excerpts[0][1:]) if excerpts else None
