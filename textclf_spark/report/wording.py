"""What the report says differently for single-label and multi-label tasks."""


class SingleLabel:
    """One label per document. A metric's name in braces stands for the winner's value."""

    metrics: tuple[str, ...] = "accuracy", "macro_f1"
    headline = "The best model gets {accuracy} of {documents} right."
    headline_with_rejection = (
        "The best model answers {coverage} of {documents}, and gets {micro_precision} of those "
        "right."
    )
    baseline = "Always answering the commonest class gets {baseline[accuracy]}."
    classes_detail = ""
    calibration_unit = "document"
    coverage_note = "To stop at a point of this curve, set decision.target_precision."
    confusion_title = "Confusion matrix"
    confusion_caption = (
        "Each row is a true class, spread over the answers that it got: blue is right, orange "
        "is wrong, and darker is more of the row."
    )


class MultiLabel(SingleLabel):
    """Any number of labels per document."""

    metrics = "accuracy", "macro_f1", "micro_f1"
    headline = "The best model has a micro-F1 of {micro_f1} on {documents}."
    headline_with_rejection = headline
    baseline = (
        "It gets every label right on {accuracy} of them. "
        "Always answering the commonest class gets {baseline[micro_f1]}."
    )
    classes_detail = "several to a document"
    calibration_unit = "answer"
    coverage_note = "Of each document's most probable label."
    confusion_title = "Labels found, missed and given wrongly"
    confusion_caption = "A document may have several labels, so each label is judged by itself."
