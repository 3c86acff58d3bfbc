"""Cards on where the winner goes wrong."""

from collections import Counter

import numpy as np
import pyarrow.compute as pc

from textclf_spark.report.cards.card import Card, bar, bars, chips, prose, shorten, table
from textclf_spark.report.figures import CLASS_METRICS, class_scores
from textclf_spark.report.run import Row, Run, Scan

_MAX_MATRIX, _MAX_BARS, _MAX_LISTED, _MAX_PAIRS, _MAX_CLASSES_IN_HALF = 80, 30, 200, 20, 6
_SPLIT_NOTES = {"test": "The winner, on the test split. ", "cv": "The winner, on held-out folds. "}


def _count_by(cells: Scan, key: str) -> Counter[str]:
    rows = cells.grouped([key], count="sum")
    return Counter({row[key]: row["count"] for row in rows if row[key] is not None})


def confusion(run: Run) -> Card | None:
    if "confusion" not in run:
        return None
    cells = run.of_winner("confusion")
    true, predicted = _count_by(cells, "label"), _count_by(cells, "predicted")
    right = _count_by(cells.where(predicted=pc.field("label")), "label")
    missed, false = true - right, predicted - right
    labels = sorted(true.keys() | predicted.keys())
    note = _SPLIT_NOTES[run.split]
    if run.split == "cv" and run.manifest["settings"]["evaluate"]["repeats"] > 1:
        note += "A document counts once in each repeat. "
    if run.manifest["multilabel"]:
        shown, which = sorted(labels, key=lambda label: -true[label])[:_MAX_BARS], "largest"
        parts = {"found": right, "missed": missed, "given wrongly": false}
        chart = bars("documents", shown, {k: [n[c] for c in shown] for k, n in parts.items()})
    else:
        shown = sorted(sorted(labels, key=lambda c: -missed[c] - false[c])[:_MAX_MATRIX])
        chart, which = _matrix(cells, shown), "most confused"
    note += run.classes_note(len(shown), which) if len(shown) < len(labels) else ""
    title, caption = run.wording.confusion_title, run.wording.confusion_caption
    half = len(run.classes) <= _MAX_CLASSES_IN_HALF
    return Card("confusion", title, caption, chart, note=note, half=half)


def _matrix(cells: Scan, labels: list[str]) -> Row:
    """Return the matrix chart. Answers outside `labels` get extra columns, so rows stay whole."""
    index: dict[str | None, int] = {label: i for i, label in enumerate(labels)}
    titles = [*map(shorten, labels), "(rejected)", "(another class)"]
    index[None] = len(labels)
    counts = np.zeros((len(labels), len(titles)), int)
    for row in cells.where(label=labels).grouped(["label", "predicted"], count="sum"):
        counts[index[row["label"]], index.get(row["predicted"], -1)] += row["count"]
    used = [i for i in range(len(titles)) if i < len(labels) or counts[:, i].any()]
    columns = [titles[i] for i in used]
    return {"kind": "confusion", "labels": columns, "counts": counts[:, used].tolist()}


def by_class(run: Run) -> Card | None:
    if "metrics" not in run:
        return None
    scores = class_scores(run)
    rows = [
        {"Class": label, "In training": run.classes.get(label, 0)}
        | {metric.title(): bar(scores[label][metric].value) for metric in CLASS_METRICS}
        for label in list(scores)[:_MAX_LISTED]
    ]
    caption = (
        "Weakest first. Precision is the share of a class's answers that are right, and recall the "
        "share of its documents that are found."
    )
    note = _SPLIT_NOTES[run.split]
    note += run.classes_note(_MAX_LISTED, "weakest") if len(scores) > _MAX_LISTED else ""
    half = len(run.classes) <= _MAX_CLASSES_IN_HALF
    return Card("by-class", "Scores by class", caption, table=table(rows), note=note, half=half)


def confused_pairs(run: Run) -> Card:
    lists = "label_terms", "predicted_terms", "examples"
    rows = [
        {"True class": row["label"], "Taken for": row["predicted"], "Times": row["count"]}
        | {"Terms of the true class": chips((row["label_terms"] or [])[:6])}
        | {"Terms of the other": chips((row["predicted_terms"] or [])[:6])}
        | {"Examples": prose(*(row["examples"] or [])[:2])}
        for row in run["confused_pairs"].top(_MAX_PAIRS, ["-count", "label", "predicted"], *lists)
    ]
    caption = (
        "The commonest mistakes, and the terms that tell each pair apart. If you cannot tell the "
        "examples apart either, consider merging the classes."
    )
    note = "Counted on held-out folds." if rows else ""
    return Card("pairs", "Most confused pairs", caption, table=table(rows), note=note)
