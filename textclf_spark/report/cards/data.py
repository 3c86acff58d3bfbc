"""Cards on the data: its problems, a new batch's drift, and the predictions for new documents."""

import numpy as np

from textclf_spark.core.text import pluralise
from textclf_spark.report.answers import BINS
from textclf_spark.report.cards.card import Card, Cell, bar, bars, chips, prose, share_cell, table
from textclf_spark.report.cards.excerpts import document_cell, excerpt_cell, term_excerpts
from textclf_spark.report.run import Row, Run, column, group_rows

_MAX_PROBLEMS, _MAX_GROUPS, _MAX_ROWS, _MAX_TERMS, _MAX_BARS = 100, 5, 200, 20, 20
_DUPLICATE_TYPES = {
    "conflicting": "conflicting labels",
    "across_splits": "in train and test",
    "exact": "exact copies",
    "near": "near-duplicates",
}
_LEAK_REASONS = {
    "twin": "Looks like boilerplate, since it",
    "period": "Marks a period:",
    "group": "Marks one group:",
}
"""Each begins a sentence, which the leak's `detail` ends."""
_DRIFT_MEASURES = {
    "documents": ("Documents", "{:,.0f}"),
    "estimated_accuracy": ("Accuracy, as the model estimates it", "{:.1%}"),
    "known_terms": ("Known terms in a document", "{:,.1f}"),
    "term_distance": ("Distance between the mixes of terms", "{:.4f}"),
    "term_distance_p": ("Its p-value", "{:.4f}"),
    "unknown_term_rate": ("Occurrences of terms that are new", "{:.1%}"),
    "low_margin_share": ("Documents that are close calls", "{:.1%}"),
}
_NONE = "None was found."


def _rows_note(run: Run, table_name: str, listed: int, noun: str) -> str:
    """Say how much of a table a card lists, or that the check ran and found nothing."""
    if listed < (total := run[table_name].size()):
        return (
            f"Shown: {listed:,} of {pluralise(total, noun)}. The table {table_name} has them all."
        )
    return _NONE if table_name in run and not total else ""


def leaks(run: Run) -> Card:
    found = run["leaks"].top(_MAX_PROBLEMS, ["-chi2", "term", "reason"], "label", "df", "detail")
    terms, rows = column(found, "term"), []
    counts = run["term_classes"].where(term=terms).rows("term", "label", "a") if terms else []
    inside = {(row["term"], row["label"]): row["a"] for row in counts}
    excerpts = term_excerpts(run, {row["term"]: [row["label"]] for row in found})
    for row in found:
        a = inside.get((row["term"], row["label"]), 0)
        rows.append(
            {"Term": chips([row["term"]]), "Points to": row["label"]}
            | {"Documents in it": a, "In other classes": row["df"] - a}
            | {"Why it may be a leak": prose(f"{_LEAK_REASONS[row['reason']]} {row['detail']}.")}
            | {"In context": excerpt_cell(excerpts.get(row["term"]))}
        )
    caption = (
        "Top terms that may mark where a document came from, not what it is about, strongest "
        "first. A model that leans on them scores well here and fails on new documents."
    )
    note = _rows_note(run, "leaks", len(rows), "row")
    return Card("leaks", "Possible leaks", caption, table=table(rows), note=note)


def duplicates(run: Run) -> Card | None:
    if "duplicates" not in run:
        return None
    scan, rows, totals = run["duplicates"], [], []
    sizes = {row["kind"]: row["rows"] for row in scan.grouped(["kind"])}
    for kind, title in _DUPLICATE_TYPES.items():
        if kind not in sizes:
            continue
        totals.append(f"{title} ({sizes[kind]:,})")
        largest = scan.where(kind=kind).grouped(["-size", "group"], _MAX_GROUPS, id="min")
        members = scan.where(kind=kind, group=column(largest, "group"))
        labelled = [row for row in members.grouped(["group", "label"]) if row["label"] is not None]
        labels = group_rows(labelled, "group")
        examples = members.where(id=column(largest, "id")).grouped(["group", "id"], text="min")
        texts = {(row["group"], row["id"]): row["text"] for row in examples}
        rows += [
            {"Kind": title, "Documents": row["size"]}
            | {"Labels": chips(column(labels.get(row["group"], []), "label")[:4])}
            | {"One id": row["id"], "Text": document_cell(texts.get((row["group"], row["id"])))}
            for row in largest
        ]
    caption = (
        "The largest groups of each kind. Copies on both sides of a split flatter the score, and "
        "conflicting labels cap it."
    )
    note = f"Documents in all: {', '.join(totals)}." if totals else _NONE
    return Card("duplicates", "Duplicates", caption, table=table(rows), note=note)


def suspects(run: Run) -> Card:
    columns = "label", "predicted", "probability", "text"
    rows = [
        {"Id": row["id"], "Labelled": row["label"], "Predicted": row["predicted"]}
        | {"Probability": bar(row["probability"]), "Text": document_cell(row["text"])}
        for row in run["suspects"].top(_MAX_PROBLEMS, ["rank", "id"], *columns)
    ]
    caption = (
        "A model that never saw these documents gives them another label. Those whose own label "
        "it finds least probable come first. Check them by hand."
    )
    note = _rows_note(run, "suspects", len(rows), "suspect")
    return Card("suspects", "Suspect labels", caption, table=table(rows), note=note)


def _shares(row: Row) -> Row:
    return {"In the batch": share_cell(row["share"]), "Before": share_cell(row["history_share"])}


def drift_measures(run: Run) -> Card:
    rows = []
    for row in run["drift"].rows("measure", "batch", "history"):
        name, form = _DRIFT_MEASURES.get(row["measure"], (row["measure"], "{:.4g}"))
        now, before = (
            None if value is None else Cell("number", [form.format(value)])
            for value in (row["batch"], row["history"])
        )
        rows.append({"Measure": name, "In the batch": now, "Before": before})
    earlier = "the training data" if "drift" in run.manifest else "earlier ones"
    caption = f"The batch beside {earlier}. A wide gap means that the data has changed."
    return Card("drift", "Measures", caption, table=table(rows), half=True)


def class_drift(run: Run) -> Card:
    classes = run["drift_classes"].rows("label", "documents", "share", "history_share")
    classes.sort(key=lambda row: -abs(row["share"] - (row["history_share"] or 0)))
    rows = [
        {"Class": row["label"] or "(no answer)", "Documents": row["documents"]} | _shares(row)
        for row in classes[:_MAX_ROWS]
    ]
    caption = "Each class's share of documents, the largest change first."
    if "drift" in run.manifest:
        caption += " The batch's classes are predicted, and the earlier ones are true labels."
    return Card("drift-classes", "Classes", caption, table=table(rows), half=True)


def term_drift(run: Run) -> Card:
    columns = "change", "share", "history_share"
    rows = [
        {"Term": chips([row["term"]]), "Change": row["change"]} | _shares(row)
        for row in run["drift_terms"].top(_MAX_ROWS, ["-chi2", "term"], *columns)
    ]
    caption = "The terms whose share of documents moved most, by chi2."
    return Card("drift-terms", "Terms that rose or fell", caption, table=table(rows), half=True)


def vocabulary_drift(run: Run) -> Card:
    changes, rows = run["drift_model"], []
    for row in changes.grouped(["change"]):
        terms = column(changes.where(change=row["change"]).top(_MAX_TERMS, ["term"]), "term")
        rows.append({"Change": row["change"], "Terms": row["rows"], "Such as": chips(terms)})
    caption = "Terms that entered or left the model with this batch."
    return Card("drift-model", "The model's terms", caption, table=table(rows), half=True)


def predicted_labels(run: Run) -> Card | None:
    if "predictions" not in run or "candidates" in run:
        return None
    labels, unknown = run.answers.labels, run.answers.unknown
    shown = sorted(labels, key=lambda label: (-labels[label], label or ""))[:_MAX_BARS]
    titles = ["(no answer)" if label is None else label for label in shown]
    chart = bars("documents", titles, {"documents": [labels[label] for label in shown]})
    caption = "Shares far from those in training suggest that the data has changed."
    note = (
        f"With no term that the model knows: {pluralise(unknown, 'document')}." if unknown else ""
    )
    if len(labels) > _MAX_BARS:
        note += f" Shown: the {_MAX_BARS} commonest of {len(labels):,} answers."
    return Card("predicted", "Predicted labels", caption, chart, note=note, half=True)


def predicted_probabilities(run: Run) -> Card | None:
    if "candidates" in run or not (counts := run.answers.by_probability).any():
        return None
    bins = range(BINS - 1, np.flatnonzero(counts)[0] - 1, -1)
    titles = [f"{i / BINS:.0%} to {(i + 1) / BINS:.0%}" for i in bins]
    chart = bars("documents", titles, {"documents": [int(counts[i]) for i in bins]})
    caption = "Documents by the probability of their answer. Review the lowest first."
    return Card("sureness", "How sure the model is", caption, chart, half=True)
