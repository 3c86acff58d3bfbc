"""What the winner's mistakes say about the labels: suspects, and classes that are confused."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.duplicates.copies import one_label
from textclf_spark.auditing.terms.tables import leading
from textclf_spark.core.arrays import Ints, as_array
from textclf_spark.counting.counts import ClassCounts
from textclf_spark.selection.filters import best
from textclf_spark.selection.term_scores import Cells, chi2

SUSPECTS, PAIRS, TERMS, EXAMPLES = 1000, 20, 10, 3

Pair = tuple[str, str]
"""A label, and what its documents were taken for."""

MISTAKES = pa.schema(
    dict.fromkeys(["id", "label", "predicted"], pa.string())
    | dict.fromkeys(["probability", "score", "label_probability"], pa.float64())
    | {"split": pa.string(), "pair": pa.int32()}
)
CONFUSED = pa.schema(
    {"label": pa.string(), "predicted": pa.string(), "count": pa.int64()}
    | dict.fromkeys(["label_terms", "predicted_terms", "examples"], pa.list_(pa.string()))
)
# A calibration can be flat in places, where the classifier's own score still orders mistakes.
_WORST_FIRST = [
    ("label_probability", "ascending"),
    ("score", "descending"),
    ("id", "ascending"),
    ("label", "ascending"),
]


def _cells(confusion: pa.Table) -> pa.Table:
    wrong = confusion.filter(pc.field("label") != pc.field("predicted"))
    return wrong.group_by(["label", "predicted"]).aggregate([("count", "sum")])


def shares(confusion: pa.Table) -> pa.Table:
    """Of the documents wrongly given each answer, the share that has each label."""
    cells = _cells(confusion)
    answer, count = as_array(cells["predicted"]).dictionary_encode(), cells["count_sum"].to_numpy()
    share = count / np.bincount(answer.indices, count)[answer.indices.to_numpy()]
    return cells.select(["label", "predicted"]).append_column("share", pa.array(share))


def most_confused(confusion: pa.Table) -> dict[Pair, int]:
    """From one candidate's rows of the confusion table."""
    order = [("count_sum", "descending"), ("label", "ascending"), ("predicted", "ascending")]
    rows = _cells(confusion).sort_by(order).slice(0, PAIRS).to_pylist()
    return {(row["label"], row["predicted"]): row["count_sum"] for row in rows}


def mistakes(pairs: Sequence[Pair], shares: pa.Table, predictions: pa.Table) -> pa.Table:
    """With several labels, a mistake is a most probable label that the document lacks."""
    rows = predictions.filter(predictions["predicted"].is_valid())
    if "labels" in rows.column_names:
        labels = as_array(rows["labels"])
        doc, right = pc.list_parent_indices(labels).to_numpy(), np.zeros(len(rows), bool)
        right[doc[np.asarray(pc.equal(labels.flatten(), rows["predicted"].take(doc)))]] = True
        rows = rows.filter(~right)
        rows = rows.drop_columns("label").append_column("label", one_label(rows["labels"]))
    else:
        rows = rows.filter(pc.field("label") != pc.field("predicted"))
    rows = rows.select([*MISTAKES.names[:5], "split"]).join(shares, ["label", "predicted"])
    raw = -np.expm1(np.minimum(rows["score"].to_numpy(), 0))
    doubt = np.where(rows["probability"].is_valid(), 1 - rows["probability"].to_numpy(), raw)
    # Confidence alone fills the list with honest borderline cases, between classes that overlap.
    # The label's own probability is its part of what the answer leaves over.
    left = doubt * rows["share"].fill_null(1).to_numpy()
    rows = rows.append_column("label_probability", pa.array(left))
    pair = np.full(len(rows), -1, np.int32)
    for number, own in enumerate(pairs):
        columns = zip(("label", "predicted", "split"), (*own, "cv"), strict=True)
        pair[np.all([pc.equal(rows[name], value) for name, value in columns], axis=0)] = number
    return rows.append_column("pair", pa.array(pair)).select(MISTAKES.names).cast(MISTAKES)


def worst(rows: pa.Table) -> pa.Table:
    """The least probable labels, then any others that are the best examples of their pair."""
    rows = rows.sort_by(_WORST_FIRST)
    kept = np.arange(len(rows)) < SUSPECTS
    pair = rows["pair"].to_numpy()
    order = np.argsort(pair, kind="stable")
    kept[order[leading(pair[order], EXAMPLES)]] = True
    return rows.filter(kept)


def separating(sides: Ints, names: pa.Array, counts: ClassCounts) -> pa.Table:
    """For each row of `sides` (sides, 2), the terms that best tell its first class from its second.

    `names` is sorted.
    """
    by_class, tables = counts.matrix(counts.df).tocsc(), []
    for side, pair in enumerate(sides):
        (a, c), (own, other) = by_class[:, pair].toarray().T, counts.docs[pair]
        rows = np.flatnonzero(a * other > c * own)
        scores = chi2(Cells(a[rows], own - a[rows], c[rows], other - c[rows]))
        top = best(scores, TERMS)
        found = {"term": names.take(rows[top]), "chi2": scores[top]}
        tables.append(pa.table({"side": np.full(len(top), side), **found}))
    return pa.concat_tables(tables)
