"""Cards for an audit with no labels: lengths, the commonest terms, and boilerplate."""

from itertools import pairwise

import numpy as np

from textclf_spark.report.cards.card import Card, bars, chips, prose, share_cell, table
from textclf_spark.report.run import Run
from textclf_spark.report.unlabelled import length_counts, passages, percentiles

_MAX_TERMS = 200


def lengths(run: Run) -> Card | None:
    if "lengths" not in run:
        return None
    words, documents = length_counts(run, "words")
    edges = np.append(0, 2 ** np.arange(int(words[-1]).bit_length() + 1))
    counts = np.bincount(edges.searchsorted(words, "right") - 1, documents).astype(int)
    titles = [f"{a:,} to {b - 1:,}" if b > a + 1 else f"{a:,}" for a, b in pairwise(edges)]
    first = int(np.flatnonzero(counts)[0])
    chart = bars("documents", titles[first:], {"documents": counts[first:].tolist()})
    caption = "Documents by their number of words. Very short ones are often not real text."
    found = percentiles(run, "words")
    note = f"The median is {found['median']:,}, and the longest has {found['longest']:,}."
    return Card("lengths", "Lengths", caption, chart, note=note, half=True)


def commonest_terms(run: Run) -> Card | None:
    if "lengths" not in run:
        return None
    rows = [
        {"Term": chips([row["term"]]), "Documents": row["df"], "Occurrences": row["tf"]}
        for row in run.highest_terms("df", _MAX_TERMS)
    ]
    caption = "The terms that most documents have. The table terms has them all."
    return Card("commonest-terms", "Commonest terms", caption, table=table(rows))


def boilerplate(run: Run) -> Card | None:
    if "boilerplate" not in run:
        return None
    rows = [
        {"Documents": row["documents"], "Words": row["words"]}
        | {"Share": share_cell(row["documents"] / run.manifest["documents"])}
        | {"Passage": prose(row["text"])}
        for row in passages(run)
    ]
    caption = (
        "Passages that many different documents share, such as footers and notices. Those that "
        "take up the most room come first."
    )
    note = "" if rows else "None was found."
    return Card("boilerplate", "Boilerplate", caption, table=table(rows), note=note)
