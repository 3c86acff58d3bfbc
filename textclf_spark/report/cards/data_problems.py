"""Cards on what is wrong with the data."""

from collections import defaultdict
from collections.abc import Iterator

from textclf_spark.core.text import counted
from textclf_spark.report.cards.card import Card, bar, chips, prose, table
from textclf_spark.report.run import Run

_LISTED, _GROUPS = 100, 5
_KINDS = {
    "conflicting": "conflicting labels",
    "across_splits": "in train and test",
    "exact": "exact copies",
    "near": "near-duplicates",
}
_NONE = "None was found."


def _shown(listed: int, total: int, noun: str, place: str) -> str:
    if listed < total:
        return f"Shown: {listed:,} of {counted(total, noun)}. The table {place} has them all."
    return "" if total else _NONE


def leaks(run: Run) -> Iterator[Card]:
    if "leaks" not in run:
        return
    rows = [
        {"Term": chips([row["term"]]), "Class": row["label"], "Documents": row["df"]}
        | {"Reason": row["reason"], "Evidence": prose(row["detail"])}
        for row in run["leaks"].first(_LISTED, ["-df", "term", "reason"], "label", "detail")
    ]
    reading = (
        "Top terms that may mark where a document came from, not what it is about. If so, list "
        "them in features.drop and run again."
    )
    note = _shown(len(rows), run["leaks"].size(), "row", "leaks")
    yield Card("leaks", "Possible leaks", reading, table=table(rows), note=note)


def duplicates(run: Run) -> Iterator[Card]:
    if "duplicates" not in run:
        return
    every, rows, totals = run["duplicates"], [], []
    sizes = {row["kind"]: row["rows"] for row in every.grouped(["kind"])}
    for kind, title in _KINDS.items():
        if kind not in sizes:
            continue
        totals.append(f"{title} ({sizes[kind]:,})")
        largest = every.where(kind=kind).grouped(["-size", "group"], _GROUPS, id="min")
        own = every.where(kind=kind, group=[row["group"] for row in largest])
        labels: dict[str, list[str]] = defaultdict(list)
        for row in own.grouped(["group", "label"]):
            labels[row["group"]] += [row["label"]] if row["label"] is not None else []
        examples = own.where(id=[row["id"] for row in largest]).grouped(["group", "id"], text="min")
        texts = {(row["group"], row["id"]): row["text"] for row in examples}
        rows += [
            {"Kind": title, "Documents": row["size"], "Labels": chips(labels[row["group"]][:4])}
            | {"One id": row["id"], "Text": prose(texts.get((row["group"], row["id"])))}
            for row in largest
        ]
    reading = (
        "The largest groups of each kind. Copies on both sides of a split flatter the score, and "
        "conflicting labels cap it."
    )
    note = f"Documents in all: {', '.join(totals)}." if totals else _NONE
    yield Card("duplicates", "Duplicates", reading, table=table(rows), note=note)


def suspects(run: Run) -> Iterator[Card]:
    if "suspects" not in run:
        return
    columns = "label", "predicted", "probability", "text"
    rows = [
        {"Id": row["id"], "Labelled": row["label"], "Predicted": row["predicted"]}
        | {"Probability": bar(row["probability"]), "Text": prose(row["text"])}
        for row in run["suspects"].first(_LISTED, ["rank", "id"], *columns)
    ]
    reading = (
        "A model that never saw these documents gives them another label. Those whose own label "
        "it finds least probable come first. Check them by hand."
    )
    note = _shown(len(rows), run["suspects"].size(), "suspect", "suspects")
    yield Card("suspects", "Suspect labels", reading, table=table(rows), note=note)
