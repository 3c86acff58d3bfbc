"""Cards on where the winner goes wrong."""

from collections import Counter

import numpy as np
import pyarrow.compute as pc

from textclf_spark.core.text import pluralise
from textclf_spark.report.cards.card import (
    Card,
    Cell,
    Table,
    bar,
    bars,
    chips,
    prose,
    share_cell,
    shorten,
    table,
)
from textclf_spark.report.cards.excerpts import document_start
from textclf_spark.report.figures import CLASS_METRICS, class_scores
from textclf_spark.report.run import Row, Run, Scan

_MAX_MATRIX, _MAX_BARS, _MAX_LISTED, _MAX_PAIRS, _MAX_CLASSES_IN_HALF = 80, 30, 200, 15, 6
_MAX_CELLS = 30
_REJECTED, _OTHER = "(no answer)", "(another class)"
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
    note, listed = _SPLIT_NOTES[run.split], None
    if run.split == "cv" and run.manifest["settings"]["evaluate"]["repeats"] > 1:
        note += "A document counts once in each repeat. "
    if run.manifest["multilabel"]:
        shown, which = sorted(labels, key=lambda label: -true[label])[:_MAX_BARS], "largest"
        parts = {"found": right, "missed": missed, "given wrongly": false}
        chart = bars("documents", shown, {k: [n[c] for c in shown] for k, n in parts.items()})
    else:
        shown = sorted(sorted(labels, key=lambda c: -missed[c] - false[c])[:_MAX_MATRIX])
        chart, which, listed = _matrix(cells, shown), "most confused", _largest_cells(cells, true)
        if rejected := true.total() - predicted.total():
            note += f"Grey is for the {pluralise(rejected, 'document')} with no answer. "
    note += run.classes_note(len(shown), which) if len(shown) < len(labels) else ""
    title, caption = run.wording.confusion_title, run.wording.confusion_caption
    half = len(run.classes) <= _MAX_CLASSES_IN_HALF
    return Card("confusion", title, caption, chart, listed, note, half)


def _largest_cells(cells: Scan, class_sizes: Counter[str]) -> Table | None:
    """List the matrix for those who cannot see it: whole if small, and else its worst mistakes."""
    rows = cells.grouped(["label", "predicted"], count="sum")
    if len(rows) > _MAX_CELLS:
        wrong = (row for row in rows if row["predicted"] not in (row["label"], None))
        rows = sorted(wrong, key=lambda row: -row["count"])[:_MAX_CELLS]
    return table(
        [
            {"True class": row["label"], "Answer": row["predicted"] or _REJECTED}
            | {"Documents": row["count"]}
            | {"Of the class": share_cell(row["count"] / class_sizes[row["label"]])}
            for row in rows
        ]
    )


def _matrix(cells: Scan, labels: list[str]) -> Row:
    """Return the matrix chart. Two more columns, for no answer and for others, keep rows whole."""
    index: dict[str | None, int] = {label: i for i, label in enumerate(labels)}
    titles = [*map(shorten, labels), _OTHER, _REJECTED]
    index[None] = -1
    counts = np.zeros((len(labels), len(titles)), int)
    for row in cells.where(label=labels).grouped(["label", "predicted"], count="sum"):
        counts[index[row["label"]], index.get(row["predicted"], -2)] += row["count"]
    return {"kind": "confusion", "labels": titles, "counts": counts.tolist()}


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


def confused_pairs(run: Run) -> Card | None:
    """List the pairs of classes with the most mistakes between them, in both directions."""
    if "confusion" not in run or run.manifest["multilabel"]:
        return None
    mistakes, rejected = _count_mistakes(run)
    totals = Counter[tuple[str, ...]]()
    for pair, count in mistakes.items():
        totals[tuple(sorted(pair))] += count
    columns = "label", "predicted", "label_terms", "predicted_terms", "examples"
    audited = {
        (row["label"], row["predicted"]): row for row in run["confused_pairs"].rows(*columns)
    }
    rows = []
    for pair in sorted(totals, key=lambda pair: (-totals[pair], pair))[:_MAX_PAIRS]:
        # The commoner mistake comes first, and is the one that the audit is likelier to have.
        first, second = pair if mistakes[pair] >= mistakes[pair[::-1]] else pair[::-1]
        forth, back = audited.get((first, second), {}), audited.get((second, first), {})
        terms = (
            forth.get(ours) or back.get(theirs) for ours, theirs in (columns[2:4], columns[3:1:-1])
        )
        first_terms, second_terms = (chips(found[:5]) if found else None for found in terms)
        examples = [
            f"{name}: {document_start(text)}"
            for name, row in (("A", forth), ("B", back))
            for text in (row.get("examples") or [])[: 1 if forth and back else 2]
        ]
        rows.append(
            {"Classes": Cell("name", [f"A: {shorten(first)}", f"B: {shorten(second)}"])}
            | {"Both ways": totals[pair]}
            | {"A taken for B": mistakes[first, second], "B taken for A": mistakes[second, first]}
            | {"Terms of A": first_terms, "Terms of B": second_terms, "Examples": prose(*examples)}
        )
    caption = (
        "The classes that are most often taken for each other. If you cannot tell their documents "
        "apart either, consider merging them with input.label_map."
    )
    note = "Counted on held-out folds." if rows else "No answer on the held-out folds was wrong."
    if rejected:
        note += f" Left out: {pluralise(rejected, 'document')} with no answer."
    return Card("pairs", "Most confused pairs", caption, table=table(rows), note=note)


def _count_mistakes(run: Run) -> tuple[Counter[tuple[str, ...]], int]:
    """Count held-out documents by true class and wrong answer, and those with no answer."""
    cells = run["confusion"].where(candidate=run.manifest["winner"], split="cv")
    if (settings := run.manifest["settings"]["evaluate"])["repeats"] > 1:
        cells = cells.where(fold=list(range(settings["folds"])))  # Later repeats count them again.
    mistakes, rejected = Counter[tuple[str, ...]](), 0
    for row in cells.grouped(["label", "predicted"], count="sum"):
        if row["predicted"] is None:
            rejected += row["count"]
        elif row["predicted"] != row["label"]:
            mistakes[row["label"], row["predicted"]] = row["count"]
    return mistakes, rejected
