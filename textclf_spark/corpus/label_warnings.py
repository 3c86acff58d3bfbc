"""Recognise labels that were probably read in the wrong way, and name the likely cause."""

import math
import re
from collections import Counter
from collections.abc import Collection

from textclf_spark.errors import listed

_SEPARATORS = ",;|#/+& \n"
_WRITTEN_LIST = re.compile(
    r"""\[\s*(['"].*['"]|np\..*|[\d\s.,]*)\s*\]|\{\s*['"].*\}|\(['"].*,.*\)""", re.DOTALL
)
_SPACED_VECTOR = re.compile(r"[01]( [01])+")
_HALF_STARS = re.compile(r"\d+(,5)?")
_MIN_SCORES, _MIN_DOCUMENTS = 6, 10


def describe_odd_labels(labels: Collection[str], n_documents: int | None = None) -> str | None:
    """Return what looks wrong with the distinct labels, and the setting that mends it, if any."""
    ordered = sorted(labels)
    if 2 * len(lists := list(filter(_WRITTEN_LIST.fullmatch, ordered))) > len(ordered):
        return (
            f"Labels such as {listed(lists[:2])} look like lists written as text, and each is now "
            "one class. Set input.multilabel = true to read them as lists."
        )
    if ordered and all(len(label) > 2 and label[0] == label[-1] == "'" for label in ordered):
        return (
            f"Every label is in single quotes, such as {listed(ordered[:2])}. If a CSV file "
            'quotes its fields so, set input.quote = "\'".'
        )
    for separator in _SEPARATORS:
        if joined := _joined_labels(ordered, separator):
            return (
                f"Labels such as {listed(joined[:2])} look like combinations of other labels, and "
                f"each is now one class. To split them, set "
                f"input.label_separator = {listed([separator])}."
            )
    if _are_scores(ordered):
        return (
            f"The labels look like continuous scores, such as {listed(ordered[:3])}, and each "
            "is now one class. Set input.label to a column of classes, or group the values "
            "with input.label_map."
        )
    if n_documents and n_documents >= _MIN_DOCUMENTS and len(ordered) >= 0.75 * n_documents:
        return (
            f"There is a class for nearly every row: {len(ordered):,} classes in {n_documents:,} "
            "rows. input.label probably names the wrong column, such as the ids."
        )
    return None


def _joined_labels(labels: list[str], separator: str) -> list[str]:
    """Return the labels that `separator` joins, unless it is more likely part of their names."""
    if separator == " " and all(map(_SPACED_VECTOR.fullmatch, labels)):
        return labels
    if all(label[:1] + label[-1:] == "[]" for label in labels):  # as Spark casts a list to text
        return [label for label in labels if separator == "," and ", " in label]
    if all(map(_HALF_STARS.fullmatch, labels)) and sum("," in label for label in labels) > 1:
        return []
    parts = {
        label: {part.strip() for part in label.split(separator)} - {""}
        for label in labels
        if separator in label.strip(separator)
    }
    known = set(labels)
    of_known = [label for label in parts if parts[label] <= known]
    if of_known and 2 * len(of_known) >= len(parts):
        return of_known
    if separator not in ",;|#":
        return []
    # Rare classes may occur only in combinations. In a hierarchy, last parts do not recur.
    uses = Counter(part for label in parts for part in parts[label])
    recurring = [label for label in parts if all(p in known or uses[p] > 1 for p in parts[label])]
    return of_known or (recurring if 2 * len(recurring) > len(parts) else [])


def _are_scores(labels: list[str]) -> bool:
    """Return whether the labels are many numbers, on a finer scale than half stars."""
    try:
        numbers = [float(label.replace(",", ".")) for label in labels]
    except ValueError:
        return False
    n_fine = sum(math.isfinite(number) and not (2 * number).is_integer() for number in numbers)
    return len(numbers) >= _MIN_SCORES and 2 * n_fine >= len(numbers)
