"""What `evaluate.slices` found, in plain words, for the summary and the page's first screen."""

from collections.abc import Iterator

from textclf_spark.core.text import align_columns, pluralise, printable, truncate
from textclf_spark.report.run import Row, Run

_MAX_NAMED, _MAX_ROWS = 3, 8
_SCORES = "documents", "accuracy", "low", "high", "rest_accuracy", "macro_f1", "worse"


def slice_name(row: Row) -> str:
    value = "(no value)" if row["value"] is None else truncate(row["value"], 40)
    return f"{truncate(row['column'], 30)}={value}"


def weakest_slices(run: Run) -> list[Row]:
    """Return the main split's slices: the significantly worse first, then by accuracy."""
    rows = run["slices"].where(split=run.split).rows("column", "value", *_SCORES)
    return sorted(rows, key=lambda row: (not row["worse"], row["accuracy"], slice_name(row)))


def list_slice_findings(run: Run) -> Iterator[tuple[str, str]]:
    """Yield each finding, with the key of the card that shows it."""
    rows = weakest_slices(run)
    if worse := [row for row in rows if row["worse"]]:
        named = "; ".join(
            f"{slice_name(row)}, {row['accuracy']:.1%} right against {row['rest_accuracy']:.1%} "
            "elsewhere"
            for row in worse[:_MAX_NAMED]
        )
        more = f"; and {len(worse) - _MAX_NAMED:,} more" if len(worse) > _MAX_NAMED else ""
        yield f"Worse beyond chance, of {pluralise(len(rows), 'slice')}: {named}{more}.", "slices"
    for sentence in _predictive_columns(run):
        yield sentence, "slice-columns"


def _predictive_columns(run: Run) -> Iterator[str]:
    columns = "column", "accuracy", "majority_baseline", "uncertainty_coefficient"
    for row in run["slice_columns"].where(predicts_label=True).rows(*columns):
        yield (
            f"The column {truncate(row['column'], 30)} predicts the label by itself: it removes "
            f"{row['uncertainty_coefficient']:.0%} of the uncertainty, and gets "
            f"{row['accuracy']:.1%} right where the commonest class gets "
            f"{row['majority_baseline']:.1%}. A model may learn it in place of the class."
        )


def summarise_slices(run: Run) -> list[str]:
    """Return the terminal summary's section on slices, or no lines if the run has none."""
    if "slice_columns" not in run:
        return []
    lines, rows = ["Slices"], weakest_slices(run)
    if rows:
        where = "on the test split" if run.split == "test" else "on held-out folds"
        worse = sum(row["worse"] for row in rows)
        lines = [
            f"Slices, weakest first, {where}: {worse or 'none'} of {len(rows):,} worse than the "
            "rest beyond chance"
        ]
        heading = "", "documents", "accuracy", "95% interval", ""
        lines += align_columns([heading, *map(_cells, rows[:_MAX_ROWS])])
    sentences = list(_predictive_columns(run)) or [
        "None of the columns predicts the label by itself."
    ]
    return [*lines, *(f"  {printable(sentence)}" for sentence in sentences)]


def _cells(row: Row) -> tuple[object, ...]:
    interval = f"{row['low']:.4f} to {row['high']:.4f}"
    return slice_name(row), row["documents"], row["accuracy"], interval, "worse" * row["worse"]
