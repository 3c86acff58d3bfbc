"""Cards on the predictions for new documents."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from textclf_spark.core.text import counted
from textclf_spark.report.cards.card import Card, bars
from textclf_spark.report.run import Run

_BARS, _BINS = 20, 10


def predictions(run: Run) -> Iterator[Card]:
    if "predictions" not in run or "candidates" in run:
        return
    labels, sure, unknown = Counter[str | None](), np.zeros(_BINS, int), 0
    columns = "predicted", "predicted_labels", "probability", "known_terms"
    for rows in run["predictions"].batches(*columns):
        several = "predicted_labels" in rows.column_names
        given = pc.list_flatten(rows["predicted_labels"]) if several else rows["predicted"]
        labels.update({r["values"]: r["counts"] for r in pc.value_counts(given).to_pylist()})
        sure += np.histogram(rows["probability"].drop_null().to_numpy(), _BINS, (0, 1))[0]
        unknown += pc.sum(pc.equal(rows["known_terms"], 0)).as_py() or 0
    shown = sorted(labels, key=lambda label: (-labels[label], label or ""))[:_BARS]
    titles = ["(no answer)" if label is None else label for label in shown]
    chart = bars("documents", titles, {"documents": [labels[label] for label in shown]})
    reading = "Shares far from those in training suggest that the data has changed."
    note = f"With no term that the model knows: {counted(unknown, 'document')}." if unknown else ""
    if len(labels) > _BARS:
        note += f" Shown: the {_BARS} commonest of {len(labels):,} answers."
    yield Card("predicted", "Predicted labels", reading, chart, note=note, half=True)
    if sure.any():
        bins = range(_BINS - 1, np.flatnonzero(sure)[0] - 1, -1)
        titles = [f"{i / _BINS:.0%} to {(i + 1) / _BINS:.0%}" for i in bins]
        chart = bars("documents", titles, {"documents": [int(sure[i]) for i in bins]})
        reading = "Documents by the probability of their answer. Review the lowest first."
        yield Card("sureness", "How sure the model is", reading, chart, half=True)
