"""Cards on the winner's curves."""

import numpy as np

from textclf_spark.core.text import pluralise
from textclf_spark.report.cards.card import (
    Card,
    axis,
    lines,
    percent,
    series,
    share_cell,
    shorten,
    table,
)
from textclf_spark.report.figures import headline_scores
from textclf_spark.report.run import Row, Run, column, group_rows
from textclf_spark.report.wording import metric_name

_MAX_CLASSES, _MAX_COLOURED, _MAX_FAINT_POINTS = 80, 6, 80
_THRESHOLD_TIP = "threshold {threshold:.4g}"


def precision_recall(run: Run) -> Card | None:
    scan = run["curves"].where(split=run.split, label=run.largest_classes(_MAX_CLASSES))
    by_label = group_rows(scan.rows("label", "threshold", "precision", "recall"), "label")
    if not by_label:
        return None
    coloured, curves = len(by_label) <= _MAX_COLOURED, []
    for label, rows in sorted(by_label.items()):
        options: Row = {"style": "line" if coloured else "faint", "steps": True}
        # Before the first true positive, precision says nothing.
        rows = [row for row in rows if row["recall"] > 0]
        rows = [rows[0] | {"recall": 0}, *rows]
        if coloured:
            options["tips"] = [_THRESHOLD_TIP.format(**row) for row in rows]
        elif len(rows) > _MAX_FAINT_POINTS:
            rows = [rows[i] for i in np.linspace(0, len(rows) - 1, _MAX_FAINT_POINTS).astype(int)]
        recall, precision = column(rows, "recall"), column(rows, "precision")
        curves.append(series(shorten(label), recall, precision, **options))
    axes = axis("recall", "share", zero=True), axis("precision", "share", zero=True)
    chart = lines(*axes, *curves, legend=coloured, kind="lines" if coloured else "picked")
    caption = "One curve for each class, as its threshold falls. The top right is best."
    note = run.classes_note(_MAX_CLASSES)
    return Card("precision-recall", "Precision and recall", caption, chart, note=note, half=True)


def reliability(run: Run) -> Card | None:
    rows = run["reliability"].where(split=run.split).rows("probability", "accuracy", "documents")
    if not rows:
        return None
    tips = [pluralise(row["documents"], run.wording.calibration_unit) for row in rows]
    bins = column(rows, "probability"), column(rows, "accuracy")
    chart = lines(
        axis("probability claimed", "share", zero=True),
        axis("share that is right", "share", zero=True),
        series("winner", *bins, style="points", tips=tips, weights=column(rows, "documents")),
        series("perfectly calibrated", [0, 1], [0, 1], style="guide"),
    )
    caption = "Below the diagonal, the model is too sure. Big points hold more documents."
    note = "" if run.manifest["calibrated"] else "Not calibrated: these are raw posteriors."
    listed = [
        {"Claimed": share_cell(row["probability"]), "Right": share_cell(row["accuracy"])}
        | {f"{run.wording.calibration_unit.title()}s": row["documents"]}
        for row in rows
    ]
    return Card("reliability", "Reliability", caption, chart, table(listed), note, half=True)


def coverage(run: Run) -> Card | None:
    rows = run["coverage"].where(split=run.split).rows("threshold", "coverage", "precision")
    if not rows:
        return None
    points = column(rows, "coverage"), column(rows, "precision")
    curves = [series("winner", *points, tips=[_THRESHOLD_TIP.format(**row) for row in rows])]
    note, scores = run.wording.coverage_note, headline_scores(run)
    if (target := run.manifest["settings"]["decision"]["target_precision"]) is not None:
        curves.append(series("the target", [0, 1], [target, target], style="guide"))
    if "coverage" in scores:
        answered, right = scores["coverage"].value, scores["micro_precision"].value
        curves.append(series("this model", [answered], [right], style="mark"))
        note = f"This model answers {percent(answered)}, and {percent(right)} of those rightly."
        note += " The dashed line is the target." if target else ""
    axes = axis("documents answered", "share", zero=True), axis("answers that are right", "share")
    caption = "What is gained by leaving the least sure documents unanswered."
    return Card("coverage", "Coverage", caption, lines(*axes, *curves), note=note, half=True)


def learning(run: Run) -> Card | None:
    if "candidates" not in run:
        return None
    caption = "If the curve still climbs at its right end, more labelled documents would help."
    rows = run["learning_curve"].rows("training_folds", "documents", "value", "metric")
    if not rows:
        note = "Not measured in this run. To draw it, set evaluate.learning_curve=true."
        return Card("learning", "Learning curve", caption, note=note, half=True)
    steps = [step for _, step in sorted(group_rows(rows, "training_folds").items())]
    sizes = [round(np.mean(column(step, "documents"))) for step in steps]
    values = [column(step, "value") for step in steps]
    error = [round(float(np.std(v, ddof=1)), 5) if len(v) > 1 else None for v in values]
    chart = lines(
        axis("training documents", zero=True),
        axis(metric_name(rows[0]["metric"])),
        series("winner", sizes, map(np.mean, values), style="points", error=error),
    )
    note = "The mean over folds, with one standard deviation."
    listed = [
        {"Training documents": size, "Mean": float(np.mean(folds)), "Std": std}
        for size, folds, std in zip(sizes, values, error, strict=True)
    ]
    return Card("learning", "Learning curve", caption, chart, table(listed), note, half=True)
