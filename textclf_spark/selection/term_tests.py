"""Which terms are significant: one at a time, or by Benjamini and Hochberg (1995)."""

import numpy as np
import scipy

from textclf_spark.core.arrays import Floats, Ints
from textclf_spark.selection.term_scores import log_p


def least_chi2(level: float) -> float:
    """The chi2 whose p-value is `level`, at one degree of freedom."""
    return float(scipy.special.ndtri(level / 2) ** 2)


def benjamini_hochberg(values: Floats, terms: Ints, classes: int, level: float) -> float:
    """The least chi2 to accept, given its distinct values and how many terms have each.

    A term's chi2 is the largest over `classes` tests, which Bonferroni's factor allows for.
    Two classes make one test.
    """
    order = np.argsort(-values)
    values, rank = values[order], terms[order].cumsum()
    tests = terms.sum() * (classes if classes > 2 else 1)
    accepted = values[log_p(values) <= np.log(level * rank / tests)]
    return float(accepted.min(initial=np.inf))
