"""Totals of the table `predictions`, from one pass: it has a row for every document."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Ints

BINS = 10
COLUMNS = "predicted", "predicted_labels", "probability", "known_terms"


class Answers(NamedTuple):
    labels: Counter[str | None]  # None counts the documents with no answer.
    unknown: int  # Documents with no term that the model knows.
    by_probability: Ints  # Documents in each of `BINS` equal ranges.
    expected_right: (
        float | None
    )  # The sum of the answers' probabilities, if they are single labels.


def count_answers(batches: Iterable[pa.Table]) -> Answers:
    labels, unknown, histogram, sums = Counter[str | None](), 0, np.zeros(BINS, int), []
    for rows in batches:
        has_lists = "predicted_labels" in rows.column_names
        given = pc.list_flatten(rows["predicted_labels"]) if has_lists else rows["predicted"]
        labels.update({r["values"]: r["counts"] for r in pc.value_counts(given).to_pylist()})
        unknown += pc.sum(pc.equal(rows["known_terms"], 0)).as_py() or 0
        histogram += np.histogram(rows["probability"].drop_null().to_numpy(), BINS, (0, 1))[0]
        if not has_lists:
            sums.append(pc.sum(rows["probability"].filter(given.is_valid())).as_py())
    return Answers(labels, unknown, histogram, sum(filter(None, sums)) or None)
