"""The weights of a blend, against scikit-learn and against the model that made the data."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from textclf_spark.model.blend_weights import BlendWeights


def draw(weights, rows=20_000, answers=4, bias=0.0):
    """Return random scores (rows, members, answers), and answers drawn from their blend."""
    random = np.random.default_rng(0)
    scores = random.normal(size=(rows, len(weights), answers))
    logits = np.einsum("rma,m->ra", scores, weights)
    logits[:, -1] += bias
    return scores, (softmax(logits, axis=1).cumsum(axis=1) < random.random((rows, 1))).sum(axis=1)


def test_it_recovers_the_weights_that_made_the_answers():
    fitted = BlendWeights.fit(*draw([2, 0.5, 0]), multilabel=False)
    assert fitted.weights == pytest.approx([2, 0.5, 0], abs=0.05)
    assert fitted.bias == 0


def test_yes_or_no_is_logistic_regression_on_the_margins():
    scores, truth = draw([1.5, 0.5], answers=2, bias=-1)
    peer = LogisticRegression(C=1e9, tol=1e-8).fit(scores[:, :, 1] - scores[:, :, 0], truth)
    fitted = BlendWeights.fit(scores, truth, multilabel=True)
    expected = [*peer.coef_[0], *peer.intercept_]
    assert [*fitted.weights, fitted.bias] == pytest.approx(expected, abs=0.002)


def test_a_member_that_misleads_gets_no_weight():
    assert BlendWeights.fit(*draw([1, -1], 2000), multilabel=False).weights[1] == 0


def test_if_all_mislead_the_blend_still_answers():
    first, second = BlendWeights.fit(*draw([-1, -1], 2000), multilabel=False).weights
    assert 0 < first == second < 0.01


def test_a_class_that_cannot_be_predicted_changes_nothing():
    scores, truth = draw([2, 0.5], 2000)
    impossible = np.pad(scores, [(0, 10), (0, 0), (0, 1)], constant_values=0)
    impossible[:, :, -1] = -np.inf
    wider = BlendWeights.fit(impossible, np.append(truth, [4] * 5 + [5] * 5), multilabel=False)
    assert wider.weights == pytest.approx(BlendWeights.fit(scores, truth, False).weights, abs=1e-4)


def test_weights_stay_small_when_every_answer_is_right():
    scores = np.tile([1.0, -1.0], (50, 2, 1))
    assert max(BlendWeights.fit(scores, np.zeros(50, int), multilabel=False).weights) < 3


def test_with_no_rows_the_weights_are_equal():
    assert BlendWeights.fit(np.zeros((0, 2, 3)), np.zeros(0, int), False).weights == [1, 1]
