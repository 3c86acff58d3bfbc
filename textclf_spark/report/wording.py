"""The page's plain names for metrics, and what it says differently for multi-label tasks."""

_AVERAGES = {"macro": "{} of the average class", "micro": "{} over all answers"}
_AVERAGES["weighted"] = "{} weighted by class size"
_RATES = {"precision": "precision", "recall": "recall", "f1": "F1", "f_beta": "F-beta"}
_RATES |= {"roc_auc": "area under the ROC curve", "pr_auc": "average precision"}
_METRIC_NAMES = {
    **{
        f"{average}_{rate}": phrase.format(name)
        for average, phrase in _AVERAGES.items()
        for rate, name in _RATES.items()
    },
    "micro_precision": "answers that are right",
    "coverage": "documents answered",
    "calibration_error": "error of the probabilities",
    "raw_calibration_error": "error of the raw probabilities",
    "expected_cost": "cost per document",
    "argmax_cost": "cost if the model ignored costs",
}

SHARES = {"accuracy", "balanced_accuracy", "coverage"}
"""The metrics that read best as percentages."""
SHARES |= {f"{average}_{rate}" for average in _AVERAGES for rate in ("precision", "recall")}


def metric_name(metric: str) -> str:
    return _METRIC_NAMES.get(metric, metric.replace("_", " "))


class SingleLabel:
    """One label per document. A metric's name in braces stands for the winner's value."""

    metrics: tuple[str, ...] = "accuracy", "macro_f1"
    headline = "The best model gets {accuracy} of {documents} right."
    headline_with_rejection = (
        "The best model answers {coverage} of {documents}, and gets {micro_precision} of those "
        "right."
    )
    baseline = "Always answering the commonest class gets {baseline[accuracy]}."
    baseline_name = "commonest class"
    accuracy = "documents classified rightly"
    classes_detail = ""
    calibration_unit = "document"
    coverage_note = ""
    confusion_title = "Confusion matrix"
    confusion_caption = (
        "Each row is a true class, spread over the answers that it got: blue is right, orange "
        "is wrong, and a stronger colour is more of the row."
    )


class MultiLabel(SingleLabel):
    """Any number of labels per document."""

    metrics = "accuracy", "macro_f1", "micro_f1"
    headline = "The best model has an F1 of {micro_f1} out of 1, over all labels of {documents}."
    headline_with_rejection = headline
    baseline = (
        "It gets every label right on {accuracy} of them. "
        "Always giving the labels that most documents have, if any, gets {baseline[micro_f1]}."
    )
    baseline_name = "ignoring the text"
    accuracy = "documents with every label right"
    classes_detail = ", several to a document"
    calibration_unit = "answer"
    coverage_note = "Of each document's most probable label."
    confusion_title = "Labels found, missed and given wrongly"
    confusion_caption = "A document may have several labels, so each label is judged by itself."
