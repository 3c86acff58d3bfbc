"""Cards on where the winner goes wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from textclf_spark.report.cards.card import Card, bar, bars, chips, name, prose, table
from textclf_spark.report.run import Row, Run, Scan

_MATRIX, _BARS, _LISTED, _PAIRS = 80, 30, 200, 20
_RATES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}


def _few(run: Run) -> bool:
    return len(run.classes) <= 6


def _totals(cells: Scan, key: str) -> Counter[str]:
    rows = cells.grouped([key], count="sum")
    return Counter({row[key]: row["count"] for row in rows if row[key] is not None})


def confusion(run: Run) -> Iterator[Card]:
    if "confusion" not in run:
        return
    cells = run.of_winner("confusion")
    true, predicted = _totals(cells, "label"), _totals(cells, "predicted")
    right = _totals(cells.where(predicted=pc.field("label")), "label")
    missed, false = true - right, predicted - right
    labels = sorted(true.keys() | predicted.keys())
    note = f"The winner, {run.measured}. "
    if run.split == "cv" and run.manifest["settings"]["evaluate"]["repeats"] > 1:
        note += "A document counts once in each repeat. "
    if run.manifest["multilabel"]:
        shown = sorted(labels, key=lambda label: -true[label])[:_BARS]
        parts = {"found": right, "missed": missed, "given wrongly": false}
        chart = bars("documents", shown, {k: [n[c] for c in shown] for k, n in parts.items()})
        title, which = "Labels found, missed and given wrongly", "largest"
        reading = "A document may have several labels, so each label is judged by itself."
    else:
        shown = sorted(sorted(labels, key=lambda label: -missed[label] - false[label])[:_MATRIX])
        chart, title, which = _matrix(cells, shown), "Confusion matrix", "most confused"
        reading = (
            "Each row is a true class, spread over the answers that it got: blue is right, orange "
            "is wrong, and darker is more of the row."
        )
    note += run.some_classes(len(shown), which) if len(shown) < len(labels) else ""
    yield Card("confusion", title, reading, chart, note=note, half=_few(run))


def _matrix(cells: Scan, labels: list[str]) -> Row:
    """Answers that are not among `labels` get columns of their own, so that rows stay whole."""
    place: dict[str | None, int] = {label: i for i, label in enumerate(labels)}
    titles = [*map(name, labels), "(rejected)", "(another class)"]
    place[None] = len(labels)
    counts = np.zeros((len(labels), len(titles)), int)
    for row in cells.where(label=labels).grouped(["label", "predicted"], count="sum"):
        counts[place[row["label"]], place.get(row["predicted"], -1)] += row["count"]
    kept = [i for i in range(len(titles)) if i < len(labels) or counts[:, i].any()]
    columns = [titles[i] for i in kept]
    return {"kind": "confusion", "labels": columns, "counts": counts[:, kept].tolist()}


def by_class(run: Run) -> Iterator[Card]:
    if "metrics" not in run:
        return
    scores = run.of_winner("metrics").where(metric=list(_RATES))
    means: dict[str, dict[str, float]] = defaultdict(dict)
    for row in scores.grouped(["label", "metric"], value="sum"):
        means[row["label"]][row["metric"]] = row["value"] / row["rows"]
    labels = sorted(means, key=lambda label: (means[label]["f1"], label))[:_LISTED]
    rows = [
        {"Class": label, "In training": run.classes.get(label, 0)}
        | {title: bar(means[label][rate]) for rate, title in _RATES.items()}
        for label in labels
    ]
    reading = (
        "Weakest first. Precision is the share of a class's answers that are right, and recall the "
        "share of its documents that are found."
    )
    some = run.some_classes(_LISTED, "weakest") if len(means) > _LISTED else ""
    note = f"The winner, {run.measured}. {some}"
    yield Card("by-class", "Scores by class", reading, table=table(rows), note=note, half=_few(run))


def confused_pairs(run: Run) -> Iterator[Card]:
    lists = "label_terms", "predicted_terms", "examples"
    rows = [
        {"True class": row["label"], "Taken for": row["predicted"], "Times": row["count"]}
        | {"Terms of the true class": chips((row["label_terms"] or [])[:6])}
        | {"Terms of the other": chips((row["predicted_terms"] or [])[:6])}
        | {"Examples": prose(*(row["examples"] or [])[:2])}
        for row in run["confused_pairs"].first(_PAIRS, ["-count", "label", "predicted"], *lists)
    ]
    reading = (
        "The commonest mistakes, and the terms that tell each pair apart. If you cannot tell the "
        "examples apart either, consider merging the classes."
    )
    note = "Counted on held-out folds."
    if rows:
        yield Card("pairs", "Most confused pairs", reading, table=table(rows), note=note)
