"""Whether one classifier beats another, and how far a score can be trusted."""

import numpy as np
import scipy
from numpy.typing import ArrayLike

from textclf_spark.core.arrays import Floats, ratio

LEVEL = 0.05


def paired_t(differences: Floats, tails: int = 2, overlap: float = 0) -> tuple[Floats, Floats]:
    """t and p, for differences (..., folds). One tail tests the direction that was observed.

    `overlap` is held-out size over training size: Nadeau and Bengio's (2003) allowance for folds
    that share their training documents.
    """
    folds = differences.shape[-1]
    mean = differences.mean(axis=-1)
    error = np.sqrt((1 / folds + overlap) * differences.var(axis=-1, ddof=1))
    t = np.where((error == 0) & (mean != 0), np.copysign(np.inf, mean), ratio(mean, error))
    return t, tails * scipy.special.stdtr(folds - 1, -np.abs(t))


def holm(p: Floats) -> Floats:
    """Holm's (1979) step-down adjustment for testing many hypotheses."""
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def mcnemar(only_first: int, only_second: int, tails: int = 2) -> float:
    """The exact test, from the documents that only one of two classifiers gets right."""
    trials = only_first + only_second
    if not trials:
        return 1.0
    return min(1.0, tails * float(scipy.special.bdtr(min(only_first, only_second), trials, 0.5)))


def wilson(hits: ArrayLike, trials: ArrayLike) -> tuple[Floats, Floats]:
    """Wilson's 95% interval for a proportion."""
    k, n, z = np.asarray(hits, float), np.asarray(trials, float), scipy.special.ndtri(1 - LEVEL / 2)
    centre, spread = k + z * z / 2, z * np.sqrt(ratio(k * (n - k), n) + z * z / 4)
    low, high = (centre - spread) / (n + z * z), (centre + spread) / (n + z * z)
    return np.where(k == 0, 0, low), np.where(k == n, 1, high)


def jackknife(value: ArrayLike, without_each: Floats) -> tuple[Floats, Floats]:
    """A 95% interval, from the values (groups, ...) with each group of documents left out."""
    groups = len(without_each)
    error = np.sqrt((groups - 1) * without_each.var(axis=0))
    spread = scipy.special.stdtrit(groups - 1, 1 - LEVEL / 2) * error
    return value - spread, value + spread


def precision_bound(hits: ArrayLike, trials: ArrayLike) -> Floats:
    """The one-sided 95% Clopper-Pearson lower bound of a proportion."""
    k, n = np.asarray(hits, float), np.asarray(trials, float)
    return np.where(k > 0, scipy.special.betaincinv(np.maximum(k, 1), n - k + 1, LEVEL), 0.0)
