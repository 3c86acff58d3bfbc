import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax
from sklearn import metrics as reference

from textclf_spark.decision.costs import NO_LABEL, Costs
from textclf_spark.evaluation.metric_counts import COUNTERS, SparseCounts, outcomes_of
from textclf_spark.evaluation.metrics import BY_CLASS, OVERALL, MetricInputs


def from_confusion(cells, beta=1.0):
    """Return the inputs for {(true, predicted): documents}."""
    (true, predicted), amount = np.array(list(cells)).T, np.array(list(cells.values()))
    documents = np.array([amount.sum(), amount[true == predicted].sum(), 0])
    counts = {
        "confusion": SparseCounts(true, predicted, amount),
        "documents": SparseCounts(np.arange(3), np.zeros(3, int), documents),
    }
    return MetricInputs(counts.get, 2, Costs([1, 1]), beta)


def from_scores(truth, log_p, beta=1.0):
    best = log_p.argmax(axis=1)
    outcomes, classes = outcomes_of(truth, best, best, best, log_p, log_p), log_p.shape[1]
    return MetricInputs(lambda name: COUNTERS[name](outcomes), classes, Costs([1] * classes), beta)


def test_accuracy_matches_the_lecture():
    """Princeton COS 484, lecture 3, as are the next three."""
    inputs = from_confusion({(1, 1): 100, (0, 1): 5, (1, 0): 45, (0, 0): 100})
    assert OVERALL["accuracy"].compute(inputs) == 0.8


@pytest.mark.parametrize(("beta", "value"), [(0.5, 0.689655), (1, 0.727273), (2, 0.769231)])
def test_f_beta(beta, value):
    inputs = from_confusion({(1, 1): 200, (0, 1): 100, (1, 0): 50}, beta)
    assert BY_CLASS["f_beta"].compute(inputs)[1] == pytest.approx(value, abs=1e-6)


def test_macro_and_micro_precision():
    inputs = from_confusion({(0, 0): 10, (1, 1): 90, (0, 1): 10, (1, 0): 10})
    assert OVERALL["macro_precision"].compute(inputs) == pytest.approx(0.7)
    assert OVERALL["micro_precision"].compute(inputs) == pytest.approx(0.833333, abs=1e-6)


@pytest.mark.parametrize(("p", "r", "f1"), [(53, 36, 0.428764), (1, 99, 0.0198)])
def test_f1_is_the_harmonic_mean(p, r, f1):
    inputs = from_confusion({(1, 1): p * r, (0, 1): (100 - p) * r, (1, 0): p * (100 - r)})
    assert BY_CLASS["f1"].compute(inputs)[1] == pytest.approx(f1, abs=1e-6)


def test_each_average_of_f1_has_its_own_name():
    inputs = from_confusion({(0, 0): 9, (1, 0): 1})
    actual = [OVERALL[f"{name}_f1"].compute(inputs) for name in ("macro", "weighted", "micro")]
    assert actual == pytest.approx([0.4737, 0.8526, 0.9], abs=1e-4)


def test_a_rejection_lowers_recall_and_not_precision():
    inputs = from_confusion({(0, 0): 6, (0, NO_LABEL): 2, (1, 1): 2})
    assert OVERALL["micro_precision"].compute(inputs) == 1
    assert OVERALL["micro_recall"].compute(inputs) == 0.8


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_averages_match_scikit_learn(pairs):
    truth, predicted = np.array(pairs).T
    inputs = from_scores(truth, log_softmax(np.eye(4)[predicted], axis=1), beta=2)
    for average in ("macro", "micro", "weighted"):
        expected = reference.precision_recall_fscore_support(
            truth, predicted, beta=2, average=average, zero_division=0
        )
        actual = [
            OVERALL[f"{average}_{n}"].compute(inputs) for n in ("precision", "recall", "f_beta")
        ]
        assert actual == pytest.approx(expected[:3])
    balanced = reference.balanced_accuracy_score(truth, predicted)
    assert OVERALL["balanced_accuracy"].compute(inputs) == pytest.approx(balanced)


def test_areas_and_log_loss_match_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.integers(0, 3, 2000)
    log_p = log_softmax(2 * np.eye(3)[truth] + 2 * random.normal(size=(2000, 3)), axis=1)
    inputs, indicator = from_scores(truth, log_p), np.eye(3)[truth]
    roc = reference.roc_auc_score(indicator, log_p, average=None)
    pr = reference.average_precision_score(indicator, log_p, average=None)
    assert BY_CLASS["roc_auc"].compute(inputs) == pytest.approx(roc, abs=2e-4)
    assert BY_CLASS["pr_auc"].compute(inputs) == pytest.approx(pr, abs=2e-4)
    assert OVERALL["log_loss"].compute(inputs) == pytest.approx(
        reference.log_loss(truth, np.exp(log_p))
    )


def test_calibration_error_weighs_each_bins_gap():
    # Four forecasts of 0.9, three of them right; six of 0.7, all right.
    log_p = np.log([[0.9, 0.1]] * 4 + [[0.3, 0.7]] * 6)
    inputs = from_scores(np.array([0, 0, 0] + [1] * 7), log_p)
    assert OVERALL["calibration_error"].compute(inputs) == pytest.approx(0.4 * 0.15 + 0.6 * 0.3)
