"""Cards on the columns of `evaluate.slices`."""

from textclf_spark.report.cards.card import Card, Cell, bar, percent, share_cell, table
from textclf_spark.report.run import Run
from textclf_spark.report.slices import slice_name, weakest_slices

_MAX_ROWS = 200


def scores(run: Run) -> Card | None:
    if not (slices := weakest_slices(run)):
        return None
    rows = [
        {"Slice": slice_name(row), "Verdict": "worse" if row["worse"] else None}
        | {"Documents": row["documents"], "Accuracy": share_cell(row["accuracy"])}
        | {"95% interval": Cell("number", [f"{percent(row['low'])} to {percent(row['high'])}"])}
        | {"All others": share_cell(row["rest_accuracy"]), "Macro-F1": bar(row["macro_f1"])}
        for row in slices[:_MAX_ROWS]
    ]
    caption = (
        "The winner on each value of these columns, weakest first. A slice is called worse only if "
        "its gap to the other documents is beyond chance, allowing for how many were compared."
    )
    note = "On the test split." if run.split == "test" else "On held-out folds."
    if not slices[0]["worse"]:
        note += " No slice is worse beyond chance."
    if len(slices) > _MAX_ROWS:
        note += f" Shown: {_MAX_ROWS} of {len(slices):,}. The table slices has them all."
    return Card("slices", "Scores by slice", caption, table=table(rows), note=note)


def columns(run: Run) -> Card:
    names = "values", "accuracy", "majority_baseline", "predicts_label"
    rows = [
        {"Column": row["column"], "Predicts the label": "yes" if row["predicts_label"] else "no"}
        | {"Values": row["values"], "Uncertainty removed": bar(row["uncertainty_coefficient"])}
        | {"Right by itself": share_cell(row["accuracy"])}
        | {"Commonest class": share_cell(row["majority_baseline"])}
        for row in run["slice_columns"].top(
            _MAX_ROWS, ["-uncertainty_coefficient", "column"], *names
        )
    ]
    caption = (
        "How far each column gives the label away, with no text. Where it does, a model can score "
        "well by recognising the source or the period, and fail when those change."
    )
    return Card("slice-columns", "Columns that predict the label", caption, table=table(rows))
