"""Build the rows of the term tables from the counts of one bucket."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Bools, Floats, Ints, as_array, downcast
from textclf_spark.core.buffers import concat_ranges, offsets_of
from textclf_spark.counting.counts import ClassCounts
from textclf_spark.selection.term_groups import TermGroups
from textclf_spark.selection.term_scores import METHODS, SCORES, ContingencyTable, chi2, log_p

TOP_TERMS = 50


def term_rows(groups: TermGroups, classes: Sequence[str]) -> pa.Table:
    """Return one row per term, scored over all classes."""
    order = _equal_values_together(groups.group_of)
    rows = _group_rows(groups.by_group, classes).take(groups.group_of[order])
    tf = pa.array(groups.total_tf()[order].astype(np.int64))
    return rows.add_column(0, "term", groups.terms(order)).add_column(2, "tf", tf)


def _equal_values_together(indices: Ints) -> Ints:
    """Return a stable sort order. Parquet writes runs of equal values in half the time."""
    return np.argsort(downcast(indices), kind="stable")  # A radix sort, if they fit 16 bits.


def _group_rows(counts: ClassCounts, classes: Sequence[str]) -> pa.Table:
    """Return the columns of `terms` that follow from document frequencies alone."""
    scores = {name: method(counts) for name, method in METHODS.items() if name != "df"}
    cells = ContingencyTable.from_counts(counts)
    entries = _argmax_by_term(counts, chi2(cells) * np.where(cells.favours, 1, -1))
    term, label = counts.term_of[entries], np.full(len(counts), -1)
    label[term] = np.where(cells.favours[entries], counts.column_of[entries], -1)
    low_expected = np.ones(len(counts), bool)
    low_expected[term] = cells.low_expected[entries]
    favoured = pa.array(classes, pa.string()).take(pa.array(label, mask=label < 0))
    best_class = {"favoured_label": favoured, "low_expected": low_expected}
    return pa.table({"df": counts.total_df.astype(np.int64), **scores, **best_class})


def _argmax_by_term(counts: ClassCounts, scores: Floats) -> Ints:
    """Return the index of each term's highest-scoring (term, class) entry. The first wins a tie."""
    highest = np.full(len(counts), -np.inf)
    np.maximum.at(highest, counts.term_of, scores)
    entries = np.flatnonzero(scores == highest[counts.term_of])
    return entries[np.diff(counts.term_of[entries], prepend=-1) > 0]


def term_class_rows(groups: TermGroups, classes: Sequence[str]) -> pa.Table:
    """Return one row per term and class in which it occurs, scoring that class against the rest."""
    by_group, by_term = groups.by_group, groups.by_term
    # A term has its group's (term, class) entries, in the same order.
    sizes = np.bincount(by_group.term_of, minlength=len(by_group))
    entries, _ = concat_ranges(offsets_of(sizes)[groups.group_of], sizes[groups.group_of])
    order = _equal_values_together(entries)
    scored = _entry_rows(by_group, classes, np.arange(len(by_group.df))).take(entries[order])
    return _with_terms(scored, groups.terms(by_term.term_of[order]), by_term.tf[order])


def top_term_class_rows(k: int, groups: TermGroups, classes: Sequence[str]) -> pa.Table:
    """Return, for each class, the rows of the `k` terms that favour it most. Terms are sorted."""
    if groups.has_few_groups:  # Otherwise ranking twice would cost more.
        groups = groups.filter(_may_be_in_top(k, groups.by_group))
    counts = groups.by_term
    entries, _ = _ranked_entries(counts)
    entries = entries[first_k_of_runs(counts.column_of[entries], k)]
    terms = groups.terms(counts.term_of[entries])
    return _with_terms(_entry_rows(counts, classes, entries), terms, counts.tf[entries])


def _ranked_entries(counts: ClassCounts) -> tuple[Ints, Floats]:
    """Return the entries that favour their class, by class and then best first, with their chi2."""
    cells = ContingencyTable.from_counts(counts)
    entries, scores = np.flatnonzero(cells.favours), chi2(cells)
    entries = entries[np.lexsort((-scores[entries], counts.column_of[entries]))]
    return entries, scores[entries]


def _may_be_in_top(k: int, counts: ClassCounts) -> Bools:
    """Mark the rows that are among some class's best `k`, or tie with one of those."""
    entries, scores = _ranked_entries(counts)
    label = counts.column_of[entries]
    # The position of each class's kth entry, or of its last if it has fewer.
    kth = np.minimum(np.searchsorted(label, label) + k, np.searchsorted(label, label, "right")) - 1
    return np.bincount(counts.term_of[entries[scores >= scores[kth]]], minlength=len(counts)) > 0


def _entry_rows(counts: ClassCounts, classes: Sequence[str], entries: Ints) -> pa.Table:
    """Return the columns of `term_classes` that follow from document frequencies alone."""
    cells = ContingencyTable(*(cell[entries] for cell in ContingencyTable.from_counts(counts)))
    scores = {name: score(cells) for name, score in SCORES.items()}
    return pa.table(
        {
            "label": pa.array(classes, pa.string()).take(counts.column_of[entries]),
            **{name: cell.astype(np.int64) for name, cell in cells._asdict().items()},
            **scores,
            "log_p": log_p(scores["chi2"]),
            "favours": cells.favours,
            "low_expected": cells.low_expected,
        }
    )


def _with_terms(rows: pa.Table, terms: pa.Array, tf: Floats) -> pa.Table:
    """Complete `_entry_rows` with the columns `term` and `tf`."""
    after_cells = rows.column_names.index("d") + 1
    rows = rows.add_column(after_cells, "tf", pa.array(tf.astype(np.int64)))
    return rows.add_column(0, "term", terms)


def top_terms(k: int, rows: pa.Table, by: str = "label") -> pa.Table:
    """Return the `k` rows with the highest chi2 for each value of the column `by`."""
    rows = rows.sort_by([(by, "ascending"), ("chi2", "descending"), ("term", "ascending")])
    codes = as_array(rows[by]).dictionary_encode().indices.to_numpy()
    return rows.filter(first_k_of_runs(codes, k))


def first_k_of_runs(ascending: Ints, k: int) -> Bools:
    """Return a mask of the first `k` items of each run of equal values."""
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending) < k
