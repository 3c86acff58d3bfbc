import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from textclf_spark.auditing.terms import tables
from textclf_spark.corpus.cell_layout import CellLayout
from textclf_spark.corpus.label_modes import label_mode
from textclf_spark.counting.counts import Counts
from textclf_spark.features.marks import topic_prefix
from textclf_spark.selection import term_groups
from textclf_spark.selection.filters import top_k_indices
from textclf_spark.selection.term_groups import TermGroups

PARTS = 0, 2


def random_counts(n_classes, multilabel):
    """Return the counts of 2,000 terms in three parts. Most are rare, and a few are not."""
    random, mode = np.random.default_rng(n_classes), label_mode(multilabel)
    shape = 2000, 3, n_classes
    rates = np.where(np.arange(2000) % 100, 0.4 / n_classes, 20)
    df = random.poisson(rates[:, None, None], shape)
    docs = np.full(shape[1:], 500)
    if multilabel:  # Some documents have no label.
        total = df.max(axis=2) + random.integers(2, size=shape[:2])
        df, docs = np.dstack([df, total]), np.column_stack([docs, [900] * 3])
    matrix = sparse.csr_array(df.reshape(2000, -1))
    terms = pa.array([f"{number:04}" for number in range(2000)])
    tf = matrix.data + random.integers(3, size=matrix.nnz)
    counts = Counts.from_arrays(terms, tf, matrix.data, matrix.indices, matrix.indptr, docs.size)
    return counts, CellLayout(docs, n_classes, mode)


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("n_classes", [1, 2, 4, 13, 26, 31, 40])
def test_a_term_has_the_document_frequencies_of_its_group(n_classes, multilabel):
    counts, layout = random_counts(n_classes, multilabel)
    groups = TermGroups.of(counts, layout, PARTS)
    for min_df in (0, 1, 3):
        kept = groups.filter(groups.by_group.total_df >= min_df)
        expected = counts.by_class(layout, PARTS)
        assert np.array_equal(kept.rows, np.flatnonzero(expected.total_df >= min_df))
        expected, by_group = expected.take(kept.rows), kept.by_group
        df = by_group.matrix(by_group.df.copy()).toarray()[kept.group_of]
        assert np.array_equal(df, expected.matrix(expected.df.copy()).toarray())
        assert np.array_equal(by_group.total_df[kept.group_of], expected.total_df)
        assert np.array_equal(kept.total_tf(), expected.total_tf)
        assert np.array_equal(kept.by_term.tf, expected.tf)


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_grouping_changes_no_row_of_the_term_tables(monkeypatch, n_classes, multilabel):
    counts, layout = random_counts(n_classes, multilabel)
    classes = list("abc")[:n_classes]

    def all_rows(groups):
        return [
            tables.term_rows(groups, classes).sort_by("term"),
            tables.term_class_rows(groups, classes).sort_by(
                [("term", "ascending"), ("label", "ascending")]
            ),
            *(tables.top_term_class_rows(k, groups, classes) for k in (1, 10, 100, 5000)),
        ]

    grouped = TermGroups.of(counts, layout, PARTS)
    monkeypatch.setattr(term_groups, "_MIN_BASE", np.inf)
    ungrouped = TermGroups.of(counts, layout, PARTS)
    assert grouped.has_few_groups
    assert not ungrouped.has_few_groups
    assert all_rows(grouped) == all_rows(ungrouped)


def test_another_folds_topics_take_no_place_among_the_top_terms():
    topics = [f"{topic_prefix((1,))}{number}" for number in range(3)]
    terms = pa.array([*topics, *(f"word{number:03}" for number in range(100))])
    df, layout = np.array([50, 60, 70] + [2] * 100), random_counts(2, False)[1]
    counts = Counts.from_arrays(terms, df, df, np.zeros(103, int), np.arange(104), 6)
    rows = tables.top_term_class_rows(3, TermGroups.of(counts, layout, PARTS), ["a", "b"])
    assert rows["term"].to_pylist() == ["word000", "word001", "word002"]


def test_infinite_scores_are_at_the_top():
    assert top_k_indices(np.array([1, np.inf, np.inf, np.inf]), 2).tolist() == [1, 2]


@pytest.mark.parametrize("centre", [-2.0, 0.0, 1.0, 1.5, 3e9])
def test_the_top_k_are_the_first_by_their_rounded_scores(centre):
    scores = centre * (1 + np.random.default_rng(0).integers(-40, 40, 200) * 2.0**-38)
    fraction, exponent = np.frexp(scores)
    ranked = np.argsort(-np.ldexp(np.round(fraction * 2.0**36), exponent), kind="stable")
    for k in range(1, 201):
        assert np.array_equal(top_k_indices(scores, k), np.sort(ranked[:k]))
