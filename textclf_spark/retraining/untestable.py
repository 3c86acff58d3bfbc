"""Recognise the bad exports that the gate's tests of labels and models cannot see.

Those tests pass over labels that are new and texts that have no known term. Each function here
returns a reason to reject a batch, which names the likely cause, or else None.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import scipy

from textclf_spark.core.text import pluralise
from textclf_spark.errors import listed
from textclf_spark.retraining import gate_statistics
from textclf_spark.retraining.count_arithmetic import Sizes
from textclf_spark.retraining.labelled_predictions import LabelledPredictions
from textclf_spark.retraining.screening import Screening

MIN_DOCUMENTS = 10  # Fewer odd documents than this are ordinary.
_MIN_GROUP = 5
_DISTINCT_AUC = 0.8  # Classes that a model separates this well are different ones.
_NUMBER = re.compile(r"[+-]?\d+(\.0+)?")
_RENAME = "To rename classes, set input.label_map."


def unreadable_texts(screened: Screening, size: int, usual_share: float | None) -> str | None:
    """`usual_share` is the share of earlier documents that have no known term, if measured."""
    count = screened.without_known_terms
    if usual_share is None:  # A small store knows few terms, so only blank texts are suspect.
        count = min(count, screened.blank)
    if count < MIN_DOCUMENTS or count / size < 0.5 + (usual_share or 0) / 2:
        return None
    cause = "Is input.text the right column, in the right language and encoding?"
    if 2 * screened.blank >= count:
        cause = f"{screened.blank:,} of the texts are empty: check the export, and input.text."
    return (
        f"The batch cannot be tested: {count:,} of its {pluralise(size, 'document')} have no term "
        f"that the model knows. {cause}"
    )


def unique_labels(screened: Screening, batch: Sizes, classes: Sequence[str]) -> str | None:
    """Return a reason if most documents have a new label that hardly any other shares."""
    count = sum(size for label, size in batch.classes.items() if size <= 2 and label not in classes)
    swapped = 2 * screened.label_as_text > batch.documents and not batch.classes.keys() & classes
    if batch.documents < MIN_DOCUMENTS or not (swapped or 2 * count > batch.documents):
        return None
    cause = "Does input.label name a column of ids, or of free text?"
    if swapped:
        cause = "The texts are names of classes: the columns of text and label seem swapped."
    elif 2 * screened.labelled_by_id > batch.documents:
        cause = "The labels are the ids: check input.label."
    return f"The batch cannot be tested: nearly every document has a new label of its own. {cause}"


def coded_labels(batch: Sizes, classes: Sequence[str], multilabel: bool) -> str | None:
    """Return a reason if the new labels are of another sort than the store's."""
    new = sorted(batch.classes.keys() - classes)
    are_many = sum(batch.classes[label] for label in new) >= MIN_DOCUMENTS
    are_all = len(new) == len(batch.classes)
    if len(new) < 2 or not (are_many or are_all):
        return None
    numbered_now, numbered_before = (
        {bool(_NUMBER.fullmatch(x)) for x in c} for c in (new, classes)
    )
    if not numbered_now & numbered_before:
        cause = "codes" if True in numbered_now else "names"
    elif multilabel and are_many and are_all and 2 * len(new) > len(classes):
        cause = "other names"
    else:
        return None
    return (
        f"The batch cannot be tested: it has the labels {listed(new, 4)}, and the store has "
        f"{listed(classes, 4)}. They seem to have been exported as {cause}. {_RENAME}"
    )


def nearest_classes(confusion: pa.Table, classes: Sequence[str]) -> dict[str, str]:
    """Map each new label to the class that the current model most often gives its documents."""
    rows = confusion.sort_by([("count", "ascending"), ("predicted", "descending")]).to_pylist()
    new = [row for row in rows if row["predicted"] and row["label"] not in (None, *classes)]
    return dict(sorted({row["label"]: row["predicted"] for row in new}.items()))


def all_renamed(
    confusion: pa.Table,
    batch: Sizes,
    history: Sizes,
    known_errors: gate_statistics.ErrorCounts,
    tolerance: float,
) -> str | None:
    """Return a reason if new labels stand in for most of the store's classes, one for one.

    They do if, with the old names put back, the model is about as accurate as ever.
    """
    nearest = nearest_classes(confusion, list(history.classes))
    nearest = {new: old for new, old in nearest.items() if old not in batch.classes}
    replaced = set(nearest.values())
    if (
        len(replaced) < 2
        or 2 * sum(history.classes.get(c, 0) for c in replaced) <= history.documents
    ):
        return None
    errors: gate_statistics.ErrorCounts = {}
    for row in confusion.to_pylist():
        if (old := nearest.get(row["label"])) and row["predicted"]:
            sums = errors.setdefault(old, [0, 0])
            sums[0] += row["count"] * (old != row["predicted"])
            sums[1] += row["count"]
    check = gate_statistics.check_labels(errors, known_errors, list(replaced), tolerance / 2)
    if check.failed or check.expected_rate is None or check.answered < MIN_DOCUMENTS:
        return None
    return _renaming_reason(nearest)


def indistinct_classes(
    nearest: dict[str, str], held_out: LabelledPredictions, earlier: LabelledPredictions
) -> str | None:
    """Return a reason if the challenger cannot tell a new class from the nearest old one.

    It has learned neither the batch's `held_out` documents nor the `earlier` ones. This is a
    classifier two-sample test, by the Mann-Whitney U of the two classes' difference in score.
    """
    renamed = {}
    for new, old in nearest.items():
        if not {new, old} <= set(held_out.classes):
            continue
        first, second = _leads(held_out, new, new, old), _leads(earlier, old, new, old)
        if _are_alike(first, second):
            renamed[new] = old
    return _renaming_reason(renamed) if renamed else None


def placeholder_labels(
    new_classes: Sequence[str], held_out: LabelledPredictions, earlier: LabelledPredictions
) -> str | None:
    """Return a reason if the challenger cannot tell a new class from earlier documents at large.

    Such a class is a mix of the old ones, so it is like none of them in particular.
    """
    mixed = []
    for new in filter(held_out.classes.__contains__, new_classes):
        has_label = np.asarray(held_out.true_labels) == new
        if _are_alike(_leads_over_rest(held_out, new)[has_label], _leads_over_rest(earlier, new)):
            mixed.append(new)
    if not mixed:
        return None
    return (
        f"The documents with the new label {listed(mixed, 4)} look like a mix of the old classes. "
        "Is it a placeholder for a missing label, or is input.label the wrong column?"
    )


def _are_alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether a new class's scores are shown to be hardly above earlier documents'."""
    # A model that has learned little of an old class cannot tell it from a related one either.
    if len(first) < _MIN_GROUP or len(second) < MIN_DOCUMENTS:
        return False
    auc = scipy.stats.mannwhitneyu(first, second).statistic / (len(first) * len(second))
    error = np.sqrt((len(first) + len(second) + 1) / (12 * len(first) * len(second)))
    # Well under what different classes reach, and within chance of (or near) one half.
    return bool(auc + 1.645 * error < _DISTINCT_AUC and auc - 0.5 < max(2.33 * error, 0.05))


def _leads_over_rest(predictions: LabelledPredictions, label: str) -> np.ndarray:
    """Return by how much a class outscores the best of the others, for every document."""
    scores, index = np.nan_to_num(predictions.scored.scores[:, 0]), predictions.classes.index(label)
    return np.asarray(scores[:, index] / 2 - np.delete(scores, index, axis=1).max(axis=1) / 2)


def _leads(predictions: LabelledPredictions, label: str, first: str, second: str) -> np.ndarray:
    """Return by how much one class outscores another, for the documents with a label."""
    has_label = np.asarray(predictions.true_labels) == label
    scores, index = (
        np.nan_to_num(predictions.scored.scores[has_label, 0]),
        predictions.classes.index,
    )
    return np.asarray(scores[:, index(first)] / 2 - scores[:, index(second)] / 2)


def _renaming_reason(nearest: dict[str, str]) -> str:
    pairs = [f"{listed([new])} like {listed([old])}" for new, old in list(nearest.items())[:8]]
    return (
        f"The batch's new labels look like old classes under other names: {', '.join(pairs)}. "
        f"Were they renamed, or exported as codes? {_RENAME}"
    )
