"""What each mistake costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from textclf_spark.core.arrays import Floats, Ints

NONE = -1
"""In place of a predicted class: rejected, or a label missed. In place of a true one: no label."""


@dataclass(frozen=True)
class Costs:
    """A mistake costs 1 unless `given` says otherwise, times the weight of the true class."""

    weights: Sequence[float]
    given: Sequence[tuple[int, int, float]] = ()
    """(true, predicted, cost)"""
    reject: float | None = None
    """Without it, a rejection is a mistake like any other."""

    @cached_property
    def _extra(self) -> sparse.csr_array:
        """(classes, classes): how far each cost is from the usual 0 or 1."""
        extra = sparse.dok_array((len(self.weights), len(self.weights)))
        for true, predicted, cost in self.given:
            extra[true, predicted] = cost - (true != predicted)
        return extra.tocsr()

    def risks(self, p: Floats) -> Floats:
        """(documents, classes): the expected cost of predicting each class."""
        weighted = p * np.array(self.weights)
        result: Floats = weighted.sum(axis=1, keepdims=True) - weighted + weighted @ self._extra
        return np.maximum(result, 0)

    def of(self, true: Ints, predicted: Ints) -> Floats:
        cost: Floats = (true != predicted).astype(float)
        for pair in self.given:
            cost[(true == pair[0]) & (predicted == pair[1])] = pair[2]
        known = (true != NONE) & (true < len(self.weights))
        cost[known] *= np.array(self.weights)[true[known]]
        if self.reject is not None:
            cost[predicted == NONE] = self.reject
        return cost
