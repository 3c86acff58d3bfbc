"""Build the rows of the term tables from the counts of one bucket."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Bools, Floats, Ints, as_array
from textclf_spark.counting.counts import ClassCounts
from textclf_spark.selection.term_scores import METHODS, SCORES, ContingencyTable, chi2, log_p

TOP_TERMS = 50


def term_rows(terms: pa.Array, counts: ClassCounts, classes: Sequence[str]) -> pa.Table:
    """Return one row per term, scored over all classes."""
    df, tf = counts.total_df.astype(np.int64), counts.total_tf.astype(np.int64)
    scores = {name: method(counts) for name, method in METHODS.items() if name != "df"}
    cells = ContingencyTable.from_counts(counts)
    entries = _argmax_by_term(counts, chi2(cells) * np.where(cells.favours, 1, -1))
    term, label = counts.term_of[entries], np.full(len(counts), -1)
    label[term] = np.where(cells.favours[entries], counts.column_of[entries], -1)
    low_expected = np.ones(len(counts), bool)
    low_expected[term] = cells.low_expected[entries]
    favoured = pa.array(classes, pa.string()).take(pa.array(label, mask=label < 0))
    best_class = {"favoured_label": favoured, "low_expected": low_expected}
    return pa.table({"term": terms, "df": df, "tf": tf, **scores, **best_class})


def _argmax_by_term(counts: ClassCounts, scores: Floats) -> Ints:
    """Return the index of each term's highest-scoring (term, class) entry. The first wins a tie."""
    highest = np.full(len(counts), -np.inf)
    np.maximum.at(highest, counts.term_of, scores)
    entries = np.flatnonzero(scores == highest[counts.term_of])
    return entries[np.diff(counts.term_of[entries], prepend=-1) > 0]


def term_class_rows(terms: pa.Array, counts: ClassCounts, classes: Sequence[str]) -> pa.Table:
    """Return one row per term and class in which it occurs, scoring that class against the rest."""
    return _rows_at(terms, counts, classes, np.arange(len(counts.df)))


def top_term_class_rows(
    k: int, terms: pa.Array, counts: ClassCounts, classes: Sequence[str]
) -> pa.Table:
    """Return, for each class, the rows of the `k` terms that favour it most. `terms` is sorted."""
    cells, label = ContingencyTable.from_counts(counts), counts.column_of
    entries = np.flatnonzero(cells.favours)
    entries = entries[np.lexsort((-chi2(cells)[entries], label[entries]))]
    return _rows_at(terms, counts, classes, entries[first_k_of_runs(label[entries], k)])


def _rows_at(
    terms: pa.Array, counts: ClassCounts, classes: Sequence[str], entries: Ints
) -> pa.Table:
    cells = ContingencyTable(*(cell[entries] for cell in ContingencyTable.from_counts(counts)))
    scores = {name: score(cells) for name, score in SCORES.items()}
    return pa.table(
        {
            "term": terms.take(counts.term_of[entries]),
            "label": pa.array(classes, pa.string()).take(counts.column_of[entries]),
            **{name: cell.astype(np.int64) for name, cell in cells._asdict().items()},
            "tf": counts.tf[entries].astype(np.int64),
            **scores,
            "log_p": log_p(scores["chi2"]),
            "favours": cells.favours,
            "low_expected": cells.low_expected,
        }
    )


def top_terms(k: int, rows: pa.Table, by: str = "label") -> pa.Table:
    """Return the `k` rows with the highest chi2 for each value of the column `by`."""
    rows = rows.sort_by([(by, "ascending"), ("chi2", "descending"), ("term", "ascending")])
    codes = as_array(rows[by]).dictionary_encode().indices.to_numpy()
    return rows.filter(first_k_of_runs(codes, k))


def first_k_of_runs(ascending: Ints, k: int) -> Bools:
    """Return a mask of the first `k` items of each run of equal values."""
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending) < k
