"""The cost matrix: what each misclassification and each rejection costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy import sparse

from textclf_spark.core.arrays import Floats, Ints
from textclf_spark.core.stored import Stored

NO_LABEL = -1
"""As a predicted class: rejected, or a label missed. As a true class: no label."""


@dataclass(frozen=True)
class Costs:
    """A mistake costs the true class's weight, times 1 or an override (true, predicted, cost)."""

    class_weights: Annotated[Sequence[float], Stored("weights")]
    overrides: Annotated[Sequence[tuple[int, int, float]], Stored("given")] = ()
    reject_cost: Annotated[float | None, Stored("reject")] = None  # None: as any mistake.

    @cached_property
    def _adjustments(self) -> sparse.csr_array:
        """Each cost (classes, classes) minus the default of 0 or 1."""
        adjustments = sparse.dok_array((len(self.class_weights), len(self.class_weights)))
        for true, predicted, cost in self.overrides:
            adjustments[true, predicted] = cost - (true != predicted)
        return adjustments.tocsr()

    def risks(self, p: Floats) -> Floats:
        """Return the expected cost (documents, classes) of predicting each class."""
        weighted = p * np.array(self.class_weights)
        risk: Floats = weighted.sum(axis=1, keepdims=True) - weighted + weighted @ self._adjustments
        return np.maximum(risk, 0)

    def cost_of(self, true: Ints, predicted: Ints) -> Floats:
        """Return the cost of each prediction."""
        cost: Floats = (true != predicted).astype(float)
        for true_class, predicted_class, override in self.overrides:
            cost[(true == true_class) & (predicted == predicted_class)] = override
        known = (true != NO_LABEL) & (true < len(self.class_weights))
        cost[known] *= np.array(self.class_weights)[true[known]]
        if self.reject_cost is not None:
            cost[predicted == NO_LABEL] = self.reject_cost
        return cost
