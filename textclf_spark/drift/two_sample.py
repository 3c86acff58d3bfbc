"""Two-sample tests of new documents against the counts that a model keeps of its training data."""

from typing import NamedTuple

import numpy as np
import scipy
from scipy import sparse

from textclf_spark.core.arrays import Floats, Ints

# A rare term is in fewer new documents than its count suggests (Ney and others, 1994).
_DISCOUNT = 0.75
# Added to a term's share in its weight. Without it, the names of the day would outweigh the topics.
_SHARE_FLOOR = 0.05
_SKEW_DOCUMENTS = 500  # Estimating the skew takes time in the cube of this.


class Difference(NamedTuple):
    """The size of a difference, and how often chance alone would give one as large."""

    size: float
    p: float


def expected_shares(df: Ints, documents: int) -> Floats:
    """Return the share of new documents from the same source that should have each term."""
    return np.asarray(np.maximum(df - _DISCOUNT, 0) / documents)


def term_distance(x: sparse.csr_array, shares: Floats, documents: int) -> Difference:
    """Test the mix of terms in x (documents, terms; 0 or 1) against that of the training documents.

    The size is the weighted squared distance between the two mixes, relative to the training mix's
    squared length. It is estimated from pairs of distinct documents, as by Chen and Qin (2010), so
    for one source it is 0 on average, however few documents there are. Longer texts do not move it.
    """
    n, weights = x.shape[0], 1 / (shares + _SHARE_FLOOR)
    if n < 3 or not x.nnz or not shares.any():
        return Difference(0.0, 1.0)
    # A document's residual is its terms, less their projection on the training mix. Scaling the
    # mix by the number of terms would be biased, as selection favours rare terms that were lucky.
    squared_length = float(weights @ shares**2)
    length = x @ (weights * shares) / squared_length
    products = (x.multiply(weights).tocsr() @ x.T).toarray()  # Becomes those of the residuals.
    products -= np.outer(length, length * squared_length)
    products /= length.mean() ** 2
    np.fill_diagonal(products, 0)
    pairs = n * (n - 1)
    training_noise = weights @ (shares * (1 - shares)) / documents
    distance = products.sum() / pairs - training_noise
    std = np.sqrt(2 * np.vdot(products, products) / pairs) * (1 / n + 1 / documents)
    # Documents that all equal the training mix leave only rounding errors.
    p = _skewed_tail(distance / std, products) if std > 1e-9 * squared_length else 1.0
    return Difference(float(distance / squared_length), p)


def _skewed_tail(z: float, products: Floats) -> float:
    """Return P(Z > z) by the chi-squared distribution of the same skew (Zhang and Zhu, 2022).

    Where a few directions dominate, such as spam against ham, the normal tail is far too thin.
    """
    products = products[:_SKEW_DOCUMENTS, :_SKEW_DOCUMENTS]
    n = len(products)
    second = np.vdot(products, products) / (n * (n - 1))
    third = np.vdot(products @ products, products) / (n * (n - 1) * (n - 2))
    freedom = np.clip(second**3 / third**2, 1, 1000) if third > 0 else 1000
    return float(scipy.special.chdtrc(freedom, max(freedom + z * np.sqrt(2 * freedom), 0)))


def shortfall(counts: Ints, expected: float) -> Difference:
    """Test whether the mean of `counts` is below `expected`. The size is the share missing."""
    if not (len(counts) and expected):
        return Difference(0.0, 1.0)
    # A few short texts agree with each other too well for their own spread to be trusted.
    std = max(counts.std(), expected, np.sqrt(expected))
    z = (expected - counts.mean()) / std * np.sqrt(len(counts))
    return Difference(float(1 - counts.mean() / expected), float(scipy.special.ndtr(-z)))


def confidence_drop(sums: Floats, n: int, earlier: float, m: int) -> Difference:
    """Test whether n probabilities, given their sum and sum of squares, are below a mean of m."""
    mean, mean_square = sums / n
    # A few sure answers have no spread, so take at least half the largest that is possible.
    variance = max(mean_square - mean**2, earlier * (1 - earlier) / 4, 1e-6)
    z = (earlier - mean) / np.sqrt(variance * (1 / n + 1 / m))
    return Difference(float(earlier - mean), float(scipy.special.ndtr(-z)))


def combined_p(first: float, second: float) -> float:
    """Combine the p-values of two independent tests by Stouffer's method."""
    z = scipy.special.ndtri(np.clip([first, second], 1e-15, 1 - 1e-15))
    return float(scipy.special.ndtr(z.sum() / np.sqrt(2)))


def largest_share_change(counts: Ints, earlier: Ints) -> Difference:
    """Test two lists of counts by category. The size is the largest change in a share.

    `p` is that of Fisher's exact test for that category, two-sided and corrected for their number.
    """
    from scipy.stats import hypergeom  # It is slow to import.

    n, m = counts.sum(), earlier.sum()
    change = np.abs(counts / n - earlier / m)
    largest = change.argmax()
    count, null = counts[largest], hypergeom(n + m, counts[largest] + earlier[largest], n)
    tail = min(null.cdf(count), null.sf(count - 1))
    return Difference(float(change[largest]), float(min(1, 2 * tail * len(counts))))
