"""The audit's tables, for one bucket of terms."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Bools, Floats, Ints, as_array
from textclf_spark.counting.counts import ClassCounts
from textclf_spark.selection.term_scores import METHODS, SCORES, Cells, chi2, log_p

TOP_TERMS = 50


def terms(names: pa.Array, counts: ClassCounts, classes: Sequence[str]) -> pa.Table:
    """One row per term, over all classes."""
    df, tf = counts.total_df.astype(np.int64), counts.total_tf.astype(np.int64)
    scores = {name: method(counts) for name, method in METHODS.items() if name != "df"}
    cells = Cells.stored(counts)
    entries = _strongest(counts, chi2(cells) * np.where(cells.favours, 1, -1))
    term, label = counts.term_of[entries], np.full(len(counts), -1)
    label[term] = np.where(cells.favours[entries], counts.column_of[entries], -1)
    low = np.ones(len(counts), bool)
    low[term] = cells.low_expected[entries]
    favours = pa.array(classes, pa.string()).take(pa.array(label, mask=label < 0))
    return pa.table(
        {
            "term": names,
            "df": df,
            "tf": tf,
            **scores,
            "favoured_label": favours,
            "low_expected": low,
        }
    )


def _strongest(counts: ClassCounts, scores: Floats) -> Ints:
    """Of each term's stored entries, the first with the highest score."""
    highest = np.full(len(counts), -np.inf)
    np.maximum.at(highest, counts.term_of, scores)
    entries = np.flatnonzero(scores == highest[counts.term_of])
    return entries[np.diff(counts.term_of[entries], prepend=-1) > 0]


def term_classes(names: pa.Array, counts: ClassCounts, classes: Sequence[str]) -> pa.Table:
    """One row per term and class where it occurs: that class against the rest."""
    return _rows(names, counts, classes, np.arange(len(counts.df)))


def strongest_by_class(
    most: int, names: pa.Array, counts: ClassCounts, classes: Sequence[str]
) -> pa.Table:
    """Each class's best `term_classes` rows among the terms that favour it. `names` is sorted."""
    cells, label = Cells.stored(counts), counts.column_of
    entries = np.flatnonzero(cells.favours)
    entries = entries[np.lexsort((-chi2(cells)[entries], label[entries]))]
    return _rows(names, counts, classes, entries[leading(label[entries], most)])


def _rows(names: pa.Array, counts: ClassCounts, classes: Sequence[str], entries: Ints) -> pa.Table:
    cells = Cells(*(cell[entries] for cell in Cells.stored(counts)))
    scores = {name: score(cells) for name, score in SCORES.items()}
    return pa.table(
        {
            "term": names.take(counts.term_of[entries]),
            "label": pa.array(classes, pa.string()).take(counts.column_of[entries]),
            **{name: cell.astype(np.int64) for name, cell in cells._asdict().items()},
            "tf": counts.tf[entries].astype(np.int64),
            **scores,
            "log_p": log_p(scores["chi2"]),
            "favours": cells.favours,
            "low_expected": cells.low_expected,
        }
    )


def top_terms(most: int, rows: pa.Table, by: str = "label") -> pa.Table:
    """The rows with the highest chi2, for each value of a column."""
    rows = rows.sort_by([(by, "ascending"), ("chi2", "descending"), ("term", "ascending")])
    return rows.filter(leading(as_array(rows[by]).dictionary_encode().indices.to_numpy(), most))


def leading(ascending: Ints, most: int) -> Bools:
    """The first few of each run of equal values."""
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending) < most
