"""The words and the cards for a run of `clean`."""

from collections.abc import Iterator

from textclf_spark.core.text import align_columns, pluralise
from textclf_spark.report.cards.card import Card, percent, prose, share_cell, table
from textclf_spark.report.run import Row, Run

_REASONS = {
    "in_test": "The test split has it, or a near-copy",
    "copy": "A copy of a row that is kept",
    "near_copy": "A near-copy, in the group of a row that is kept",
    "label_error": "Its label is probably wrong",
    "no_text": "It has no text",
    "malformed": "It could not be parsed",
    "where": "It does not match input.where",
}
_EXAMPLES, _MAX_CLASSES = 5, 50


def describe_request(manifest: Row) -> str:
    aims = ["Keep one of each group of copies and near-copies."]
    if manifest["settings"]["input"]["split"]:
        aims.append("Remove from training what the test split holds.")
    if manifest["clean"]["label_errors"]:
        aims.append("Remove likely label errors.")
    return " ".join(aims)


def describe_outcome(manifest: Row) -> Iterator[str]:
    """Yield the headline, and the sentences that follow it."""
    found = manifest["clean"]
    size = found["kept"] + (removed := sum(found["removed"].values()))
    yield f"Removed {removed:,} of {pluralise(size, 'row')} ({percent(removed / size)})."
    yield (
        f"The other {found['kept']:,} are in kept/, from {pluralise(found['files'], 'file')}. "
        "The table removed gives each row and its reason."
    )
    if not manifest["settings"]["input"]["split"]:
        yield "All rows were treated alike. If some are a test split, name it in input.split."


def summary(run: Run) -> list[str]:
    """Return the paragraph of the terminal's summary."""
    headline, *rest = describe_outcome(run.manifest)
    rows = [(count, reason, _REASONS[reason]) for reason, count in _counts(run).items()]
    return [headline, *align_columns(rows), *rest]


def _counts(run: Run) -> dict[str, int]:
    removed = run.manifest.get("clean", {}).get("removed", {})
    return {reason: removed[reason] for reason in _REASONS if reason in removed}


def reasons(run: Run) -> Card:
    rows = [
        {"Reason": reason, "Rows": count, "Meaning": prose(_REASONS[reason])}
        for reason, count in _counts(run).items()
    ]
    caption = "Each removed row counts once."
    return Card("reasons", "Why rows were removed", caption, table=table(rows), half=True)


def by_class(run: Run) -> Card:
    groups = [row for row in run["removed"].grouped(["label"]) if row["label"] is not None]
    groups.sort(key=lambda row: -row["rows"])
    total = sum(_counts(run).values())
    rows = [
        {"Class": row["label"], "Rows": row["rows"], "Share": share_cell(row["rows"] / total)}
        for row in groups[:_MAX_CLASSES]
    ]
    caption = "If one class lost most of the rows, the balance of the classes has changed."
    note = f"Shown: {len(rows)} of {len(groups):,} classes." if len(rows) < len(groups) else ""
    title = "Removed rows by class"
    return Card("removed-by-class", title, caption, table=table(rows), note=note, half=True)


def examples(run: Run) -> Card:
    columns = "label", "suggested_label", "text", "kept_text"
    rows = [
        {"Reason": reason, "Text": prose(row["text"]), "Kept instead": prose(row["kept_text"])}
        | {"Label": row["label"], "Suggested": row["suggested_label"]}
        | {"Where": prose(f"{row['file']}, row {row['row']:,}")}
        for reason in _counts(run)
        for row in run["removed"].where(reason=reason).top(_EXAMPLES, ["row", "file"], *columns)
    ]
    caption = "The first few for each reason. To remove fewer near-copies, raise audit.similarity."
    return Card("removed", "Removed rows", caption, table=table(rows))
