"""Cards on how a new batch differs from those that the model has learned."""

from collections.abc import Iterator

from textclf_spark.report.cards.card import Card, Cell, chips, percent, table
from textclf_spark.report.run import Row, Run

_LISTED, _TERMS = 200, 20


def _shares(row: Row) -> Row:
    shares = {"In the batch": row["share"], "Before": row["history_share"]}
    return {k: None if v is None else Cell("number", [percent(v)]) for k, v in shares.items()}


def measures(run: Run) -> Iterator[Card]:
    rows = [
        {"Measure": row["measure"], "In the batch": row["batch"], "Before": row["history"]}
        for row in run["drift"].rows("measure", "batch", "history")
    ]
    reading = "The batch beside earlier ones. A wide gap means that the data has changed."
    if rows:
        yield Card("drift", "Measures", reading, table=table(rows), half=True)


def classes(run: Run) -> Iterator[Card]:
    found = run["drift_classes"].rows("label", "documents", "share", "history_share")
    found.sort(key=lambda row: -abs(row["share"] - (row["history_share"] or 0)))
    rows = [
        {"Class": r["label"], "Documents": r["documents"]} | _shares(r) for r in found[:_LISTED]
    ]
    reading = "Each class's share of documents, the largest change first."
    if rows:
        yield Card("drift-classes", "Classes", reading, table=table(rows), half=True)


def terms(run: Run) -> Iterator[Card]:
    columns = "change", "share", "history_share"
    rows = [
        {"Term": chips([row["term"]]), "Change": row["change"]} | _shares(row)
        for row in run["drift_terms"].first(_LISTED, ["-chi2", "term"], *columns)
    ]
    reading = "The terms whose share of documents moved most, by chi2."
    if rows:
        yield Card("drift-terms", "Terms that rose or fell", reading, table=table(rows), half=True)


def vocabulary(run: Run) -> Iterator[Card]:
    rows = [
        {"Change": row["change"], "Terms": row["rows"], "Such as": chips(r["term"] for r in some)}
        for row in run["drift_model"].grouped(["change"])
        for some in [run["drift_model"].where(change=row["change"]).first(_TERMS, ["term"])]
    ]
    reading = "Terms that entered or left the model with this batch."
    if rows:
        yield Card("drift-model", "The model's terms", reading, table=table(rows), half=True)
