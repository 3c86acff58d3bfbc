"""Both label modes, on examples small enough to work by hand."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from textclf_spark.corpus.cell_layout import CellLayout
from textclf_spark.corpus.label_modes import MultiLabel, SingleLabel, label_mode, mode_of
from textclf_spark.counting.counts import Counts

SINGLE, MULTI = SingleLabel(), MultiLabel()
LABELS = ["a", "b", "c"]
ONE_EACH = pa.chunked_array([["c"], ["a", "c"]])
LISTS = pa.chunked_array([[["a", "c"]], [[], ["b"]]], pa.list_(pa.string()))


def test_both_modes_have_the_same_members():
    assert all(name.startswith("_") for name in set(dir(SINGLE)) ^ set(dir(MULTI)))


@pytest.mark.parametrize(("mode", "column"), [(SINGLE, ONE_EACH), (MULTI, LISTS)])
def test_the_mode_follows_from_the_flag_or_the_column(mode, column):
    assert type(label_mode(mode.multilabel)) is type(mode_of(column)) is type(mode)
    assert column.type == mode.label_type


def test_single_labels_are_encoded_as_indices():
    truth = SINGLE.truth(ONE_EACH, LABELS)
    assert truth.tolist() == [2, 0, 2]
    assert np.array(SINGLE.pairs(ONE_EACH, LABELS)).tolist() == [[0, 1, 2], [2, 0, 2]]
    assert SINGLE.indicator(truth, 2).tolist() == [[0, 0], [1, 0], [0, 0]]


def test_lists_of_labels_are_encoded_as_an_indicator_matrix():
    truth = MULTI.truth(LISTS, LABELS)
    assert truth.tolist() == [[1, 0, 1], [0, 0, 0], [0, 1, 0]]
    assert MULTI.flatten(LISTS).to_pylist() == ["a", "c", "b"]
    assert np.array(MULTI.pairs(LISTS, LABELS)).tolist() == [[0, 0, 2], [0, 2, 1]]
    assert MULTI.indicator(truth, 2).tolist() == [[1, 0], [0, 0], [0, 1]]


@pytest.mark.parametrize(
    ("mode", "expected"), [(SINGLE, [[1, 2, 3]]), (MULTI, [[0, 1], [0, 2], [0, 3]])]
)
def test_class_scores_become_problem_scores_and_back(mode, expected):
    scores = mode.problem_scores(np.array([[1.0, 2.0, 3.0]]))
    assert scores.tolist() == [expected]
    assert scores.shape[1:] == mode.score_shape(3)
    assert mode.by_class(scores).tolist() == [[1, 2, 3]]


def test_probabilities_and_priors_become_scores():
    p = np.array([0.2, 0.8])
    assert_allclose(np.exp(SINGLE.probability_to_score(p)), [0.2, 0.8])
    assert_allclose(np.exp(MULTI.probability_to_score(p)), [1 / 4, 4])
    assert_allclose(np.exp(SINGLE.prior_scores(p)), [[0.2, 0.8]])
    assert_allclose(np.exp(MULTI.prior_scores(p)), [[0.8, 0.2], [0.2, 0.8]])


@pytest.mark.parametrize(
    ("mode", "size", "cell_weights"), [(SINGLE, 5, [1, 1, 2, 2]), (MULTI, 4, [0, 0, 1, 0, 0, 2])]
)
def test_a_layout_counts_each_document_once(mode, size, cell_weights):
    docs = np.array([mode.with_total([2, 3], 4), mode.with_total([1, 0], 1)])
    layout = CellLayout(docs, 2, mode)
    assert layout.size([0]) == size
    assert layout.class_sizes([0, 1]).tolist() == [3, 3]
    assert layout.cell_weights(np.array([1.0, 2.0])).tolist() == cell_weights


def test_a_multilabel_problem_sets_a_label_against_the_other_documents():
    # Three documents: {a, b} has the term twice, {b} has it once, and {} does not have it.
    layout = CellLayout(np.array([[1, 2, 3]]), 2, MULTI)
    tf, df, cells, offsets = map(np.array, ([2, 3, 3], [1, 2, 2], [0, 1, 2], [0, 3]))
    counts = Counts.from_arrays(pa.array(["term"]), tf, df, cells, offsets, 3).by_class(layout, [0])
    assert (counts.tf.tolist(), counts.df.tolist()) == ([2, 3], [1, 2])
    assert (counts.total_tf.tolist(), counts.total_df.tolist()) == ([3], [2])
    problem = counts.problem(0)
    assert (problem.tf.tolist(), problem.df.tolist()) == ([1, 2], [1, 1])
    assert problem.docs.tolist() == [2, 1]
