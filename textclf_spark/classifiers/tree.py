"""A decision tree. scikit-learn grows it, and it is kept and walked as arrays."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from textclf_spark.classifiers.training import TrainingSet
from textclf_spark.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Tree:
    children: Ints
    """(nodes, 2), for values up to the threshold and above it; negative at a leaf."""
    term: Ints
    threshold: Floats
    leaves: Floats
    """(nodes, classes)"""

    def scores(self, x: sparse.csr_array, length: Floats) -> Floats:
        node, walking = np.zeros(x.shape[0], int), np.arange(x.shape[0])
        while len(walking := walking[self.children[node[walking], 0] >= 0]):
            at = node[walking]
            # The thresholds were chosen between single-precision values.
            values = np.ravel(x[walking, self.term[at]]).astype(np.float32)
            node[walking] = self.children[at, (values > self.threshold[at]).astype(int)]
        scores: Floats = self.leaves[node]
        return scores


def tree(data: TrainingSet, max_depth: int) -> Tree:
    from sklearn.tree import DecisionTreeRegressor

    # Squared error on class indicators is Gini impurity, and serves several labels too.
    grower = DecisionTreeRegressor(max_depth=max_depth, random_state=data.seed)
    grown = grower.fit(data.whole.x, data.whole.y).tree_
    size = grown.n_node_samples[:, None]
    # Half a document of doubt, so that a large pure leaf is surer than a small one.
    share = (grown.value[:, :, 0] * size + 0.5 * data.docs / data.size) / (size + 0.5)
    children = np.column_stack([grown.children_left, grown.children_right])
    leaves = np.log(share) - data.multilabel * np.log1p(-share)
    return Tree(children, grown.feature, grown.threshold, leaves)
