"""Cards on the corpus: its classes, its vocabulary, and the terms that mark each class."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np

from textclf_spark.core.text import counted
from textclf_spark.report.cards.card import Card, axis, bars, lines, name, series
from textclf_spark.report.run import Run

_BARS, _ZIPF_POINTS, _CLASSES_WITH_TERMS = 20, 300, 200


def class_sizes(run: Run) -> Iterator[Card]:
    if not run.classes:
        return
    labels, sizes = list(run.classes), list(run.classes.values())
    reading = "Training documents in each class. Small classes are the hardest to learn."
    if len(labels) <= _BARS:
        chart = bars("documents", labels, {"documents": sizes})
    else:
        ranks = np.unique(np.linspace(0, len(labels) - 1, 200).astype(int))
        each = series("", ranks + 1, [sizes[r] for r in ranks], style="points")
        each["tips"] = [name(labels[rank]) for rank in ranks]
        scale = "log" if sizes[0] > 50 * max(sizes[-1], 1) else "linear"
        chart = lines(axis("classes, largest first"), axis("documents", scale, zero=True), each)
    note = (
        f"Largest: {name(labels[0])}, {sizes[0]:,}. Smallest: {name(labels[-1])}, {sizes[-1]:,}."
        if len(labels) > _BARS
        else ""
    )
    yield Card("classes", "Class sizes", reading, chart, note=note, half=True)


def zipf(run: Run) -> Iterator[Card]:
    # Frequencies that differ are few: n of them take n * n / 2 occurrences.
    steps = run["terms"].grouped(["-tf"])
    if not steps:
        return
    frequency, last_rank = np.array([s["tf"] for s in steps]), np.cumsum([s["rows"] for s in steps])
    ranks = np.unique(np.geomspace(1, last_rank[-1], _ZIPF_POINTS).round().astype(int))
    found = frequency[np.searchsorted(last_rank, ranks)]
    top = [name(row["term"]) for row in run["terms"].first(30, ["-tf", "term"])]
    tips = [top[rank - 1] if rank <= len(top) else "" for rank in ranks]
    # The law is drawn through the middle of the curve, where it holds best.
    constant = float(np.median(ranks * found.astype(float)))
    ends = [1, min(last_rank[-1], constant)]
    chart = lines(
        axis("rank", "log"),
        axis("occurrences", "log"),
        series("terms", ranks, found, tips=tips, named=[r - 1 for r in (1, 5, 20) if r < len(top)]),
        series("Zipf's law", ends, [constant / end for end in ends], style="guide"),
    )
    reading = "Natural text runs near the dashed line. A long shelf suggests boilerplate."
    note = f"{counted(int(last_rank[-1]), 'term')} reach features.min_df."
    yield Card("zipf", "Term frequencies (Zipf plot)", reading, chart, note=note, half=True)


def top_terms(run: Run) -> Iterator[Card]:
    labels = run.largest(int(_CLASSES_WITH_TERMS * run.share))
    rows = (
        run["top_terms"].where(label=labels).rows("label", "term", *"abcd", "chi2", "low_expected")
    )
    if not rows:
        return
    rows.sort(key=lambda row: (row["label"], -row["chi2"], row["term"]))
    terms = [row["term"] for row in rows]
    leaks = {row["term"] for row in run["leaks"].where(term=terms).rows("term")}
    about = run["terms"].where(term=terms).rows("term", "folds_selected")
    folds = {row["term"]: row.get("folds_selected") for row in about}
    classes = [
        {
            "label": name(label),
            "size": run.classes[label],
            "terms": [
                [
                    name(row["term"]),
                    row["a"],
                    row["c"],
                    round(row["chi2"], 1),
                    folds.get(row["term"]),
                    int(row["term"] in leaks),
                    int(row.get("low_expected", False)),
                ]
                for row in own
            ],
        }
        for label, own in groupby(rows, itemgetter("label"))
    ]
    chart = {"kind": "terms", "classes": classes, "documents": sum(rows[0][n] for n in "abcd")}
    reading = (
        "The terms that most favour each class, by chi2, with the documents that have them "
        "inside the class and outside it."
    )
    note = run.some_classes(len(labels))
    if any(row.get("low_expected") for row in rows):
        note += " A chi2 in italics rests on too few documents to be read as a test."
    yield Card("top-terms", "Top terms by class", reading, chart, note=note)
