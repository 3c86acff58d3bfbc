"""Significance tests that compare classifiers, and confidence intervals for their scores."""

import numpy as np
import scipy
from numpy.typing import ArrayLike

from textclf_spark.core.arrays import Floats, ratio

LEVEL = 0.05  # the significance level of every test and interval


def paired_t(differences: Floats, tails: int = 2, overlap: float = 0) -> tuple[Floats, Floats]:
    """Return t and p of the paired t-test on differences (..., folds).

    One tail tests the observed direction. `overlap` is held-out size over training size: Nadeau
    and Bengio's (2003) correction for folds that share training documents.
    """
    folds = differences.shape[-1]
    mean = differences.mean(axis=-1)
    std_error = np.sqrt((1 / folds + overlap) * differences.var(axis=-1, ddof=1))
    t = np.where((std_error == 0) & (mean != 0), np.copysign(np.inf, mean), ratio(mean, std_error))
    return t, tails * scipy.special.stdtr(folds - 1, -np.abs(t))


def holm(p: Floats) -> Floats:
    """Adjust p-values for multiple testing, by Holm's (1979) step-down method."""
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def mcnemar(only_first: int, only_second: int, tails: int = 2) -> float:
    """Return McNemar's exact p-value, from the counts of documents only one model gets right."""
    trials = only_first + only_second
    if not trials:
        return 1.0
    return min(1.0, tails * float(scipy.special.bdtr(min(only_first, only_second), trials, 0.5)))


def wilson(hits: ArrayLike, trials: ArrayLike) -> tuple[Floats, Floats]:
    """Return the bounds of Wilson's 95% interval for the proportion hits / trials."""
    k, n, z = np.asarray(hits, float), np.asarray(trials, float), scipy.special.ndtri(1 - LEVEL / 2)
    centre, half_width = k + z * z / 2, z * np.sqrt(ratio(k * (n - k), n) + z * z / 4)
    low, high = (centre - half_width) / (n + z * z), (centre + half_width) / (n + z * z)
    return np.where(k == 0, 0, low), np.where(k == n, 1, high)


def jackknife(value: ArrayLike, leave_one_out: Floats) -> tuple[Floats, Floats]:
    """Return a 95% jackknife interval, from the values (groups, ...) with each group left out."""
    groups = len(leave_one_out)
    std_error = np.sqrt((groups - 1) * leave_one_out.var(axis=0))
    half_width = scipy.special.stdtrit(groups - 1, 1 - LEVEL / 2) * std_error
    return value - half_width, value + half_width


def precision_bound(hits: ArrayLike, trials: ArrayLike) -> Floats:
    """Return the one-sided 95% Clopper-Pearson lower bound of the proportion hits / trials."""
    k, n = np.asarray(hits, float), np.asarray(trials, float)
    return np.where(k > 0, scipy.special.betaincinv(np.maximum(k, 1), n - k + 1, LEVEL), 0.0)
