"""Cards on the winner's curves."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from textclf_spark.core.text import counted
from textclf_spark.report.cards.card import Card, axis, lines, name, series
from textclf_spark.report.run import Row, Run

_CLASSES, _COLOURED, _FAINT_POINTS = 80, 6, 80


def _column(rows: list[Row], key: str) -> list[float]:
    return [row[key] for row in rows]


def _threshold(row: Row) -> str:
    return f"threshold {row['threshold']:.4g}"


def precision_recall(run: Run) -> Iterator[Card]:
    points = defaultdict(list)
    curves = run["curves"].where(split=run.split, label=run.largest(_CLASSES))
    for row in curves.rows("label", "threshold", "precision", "recall"):
        points[row["label"]].append(row)
    if not points:
        return
    few, each = len(points) <= _COLOURED, []
    for label, own in sorted(points.items()):
        more: Row = {"style": "line" if few else "faint", "steps": True}
        # Before the first hit, precision says nothing.
        own = [row for row in own if row["recall"] > 0]
        own = [own[0] | {"recall": 0}, *own]
        if few:
            more["tips"] = list(map(_threshold, own))
        elif len(own) > _FAINT_POINTS:
            own = [own[i] for i in np.linspace(0, len(own) - 1, _FAINT_POINTS).astype(int)]
        each.append(series(name(label), _column(own, "recall"), _column(own, "precision"), **more))
    shares = axis("recall", "share", zero=True), axis("precision", "share", zero=True)
    chart = lines(*shares, *each, legend=few) | ({} if few else {"kind": "picked"})
    reading = "One curve for each class, as its threshold falls. The top right is best."
    note = run.some_classes(_CLASSES)
    yield Card("precision-recall", "Precision and recall", reading, chart, note=note, half=True)


def reliability(run: Run) -> Iterator[Card]:
    rows = run["reliability"].where(split=run.split).rows("probability", "accuracy", "documents")
    if not rows:
        return
    noun = "answer" if run.manifest["multilabel"] else "document"
    tips = [counted(row["documents"], noun) for row in rows]
    bins = _column(rows, "probability"), _column(rows, "accuracy")
    chart = lines(
        axis("probability claimed", "share", zero=True),
        axis("share that is right", "share", zero=True),
        series("winner", *bins, style="points", tips=tips, weights=_column(rows, "documents")),
        series("perfectly calibrated", [0, 1], [0, 1], style="guide"),
    )
    reading = "Below the diagonal, the model is too sure. Big points hold more documents."
    note = "" if run.manifest["calibrated"] else "Not calibrated: these are raw posteriors."
    yield Card("reliability", "Reliability", reading, chart, note=note, half=True)


def coverage(run: Run) -> Iterator[Card]:
    rows = run["coverage"].where(split=run.split).rows("threshold", "coverage", "precision")
    if not rows:
        return
    points = _column(rows, "coverage"), _column(rows, "precision")
    chart = lines(
        axis("documents answered, surest first", "share", zero=True),
        axis("answers that are right", "share"),
        series("winner", *points, tips=list(map(_threshold, rows))),
    )
    reading = "What is gained by leaving the least sure documents unanswered."
    note = "To stop at a point of this curve, set decision.target_precision."
    if run.manifest["multilabel"]:
        note = "Of each document's most probable label."
    yield Card("coverage", "Coverage", reading, chart, note=note, half=True)


def learning(run: Run) -> Iterator[Card]:
    if "candidates" not in run:
        return
    reading = "If the curve still climbs at its right end, more labelled documents would help."
    parts = defaultdict(list)
    for row in run["learning_curve"].rows("training_folds", "documents", "value", "metric"):
        parts[row["training_folds"]].append(row)
    if not parts:
        note = "Not measured in this run. To draw it, set evaluate.learning_curve=true."
        yield Card("learning", "Learning curve", reading, note=note, half=True)
        return
    steps = [parts[size] for size in sorted(parts)]
    sizes = [round(np.mean(_column(step, "documents"))) for step in steps]
    values = [_column(step, "value") for step in steps]
    error = [round(float(np.std(own, ddof=1)), 5) if len(own) > 1 else None for own in values]
    chart = lines(
        axis("training documents", zero=True),
        axis(steps[0][0]["metric"]),
        series("winner", sizes, map(np.mean, values), style="points", error=error),
    )
    note = "The mean over folds, with one standard deviation."
    yield Card("learning", "Learning curve", reading, chart, note=note, half=True)
