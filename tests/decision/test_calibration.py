import numpy as np
import pytest
from scipy.special import softmax

from textclf_spark.decision import thresholds
from textclf_spark.decision.calibration import LENGTH_POWERS, Calibration


def sample_labels(random, p):
    return (p.cumsum(axis=1) < random.random((len(p), 1))).sum(axis=1)


@pytest.mark.parametrize("power", LENGTH_POWERS)
def test_a_planted_power_and_temperature_are_recovered(power):
    random = np.random.default_rng(0)
    logits, length = 2 * random.normal(size=(8000, 3)), random.integers(1, 400, 8000) * 1.0
    truth = sample_labels(random, softmax(logits, axis=1))
    fitted = Calibration.fit(logits * 7 * length[:, None] ** power, length, truth)
    assert fitted.length_power == power
    assert fitted.temperature == pytest.approx(7, rel=0.05)


def test_isotonic_corrects_what_no_temperature_can_and_keeps_the_answer():
    random = np.random.default_rng(0)
    margin = 3 * random.normal(size=20_000)
    sure = np.where(np.abs(margin) > 2, 0.9, 0.55)
    truth = ((margin > 0) == (random.random(20_000) < sure)).astype(int)
    scores, length = np.column_stack([0 * margin, margin]), np.ones(20_000)
    p = np.exp(Calibration.fit(scores, length, truth).apply(scores, length))
    assert np.abs(p.max(axis=1) - sure).mean() < 0.03
    assert (p.argmax(axis=1) == (margin > 0)).all()


def test_a_sample_with_no_error_does_not_claim_certainty():
    scores, truth, length = np.tile(np.eye(2), (60, 1)), np.tile([0, 1], 60), np.ones(120)
    p = np.exp(Calibration.fit(scores, length, truth).apply(scores, length))
    assert 0.95 < p.max() < 0.999


def test_a_precision_target_needs_enough_documents_to_show_it():
    # 0.95 ** 58 is above 0.05, and 0.95 ** 59 is below.
    def threshold(size):
        return thresholds.precision_threshold(np.arange(size) * 1.0, np.ones(size, bool), 0.95)

    assert threshold(58) == thresholds.REJECT_ALL
    assert threshold(59) == 0


@pytest.mark.parametrize("seed", range(5))
def test_a_small_sample_corrects_biased_odds(seed):
    """The true log-odds are the score plus 2, so a score of 0 means 0.88."""
    random = np.random.default_rng(seed)
    odds = random.normal(-6, 5, 400)
    truth = (random.logistic(size=400) < odds).astype(int)
    fitted = Calibration.fit(np.column_stack([0 * odds, odds - 2]), np.ones(400), truth, True)
    assert np.exp(fitted.apply(np.zeros((1, 2)), np.ones(1)))[0, 1] == pytest.approx(0.88, abs=0.12)
