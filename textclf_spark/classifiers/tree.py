"""A decision tree. scikit-learn grows it, but it is saved and traversed as plain arrays."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy import sparse

from textclf_spark.classifiers.training import TrainingSet
from textclf_spark.core.arrays import Floats, Ints
from textclf_spark.core.stored import Stored


@dataclass(frozen=True)
class Tree:
    """A tree's nodes. A document goes to the second child if its term exceeds the threshold."""

    children: Annotated[Ints, Stored("children")]  # (nodes, 2), negative at a leaf
    term: Annotated[Ints, Stored("term")]  # (nodes,)
    threshold: Annotated[Floats, Stored("threshold")]  # (nodes,)
    node_scores: Annotated[Floats, Stored("leaves")]  # (nodes, classes)

    def scores(self, x: sparse.csr_array, length: Floats) -> Floats:
        node, active = np.zeros(x.shape[0], int), np.arange(x.shape[0])
        while len(active := active[self.children[node[active], 0] >= 0]):  # Not yet at a leaf.
            parent = node[active]
            # The thresholds were chosen between single-precision values.
            values = np.ravel(x[active, self.term[parent]]).astype(np.float32)
            node[active] = self.children[parent, (values > self.threshold[parent]).astype(int)]
        return self.node_scores.take(node, axis=0)


def fit_tree(data: TrainingSet, max_depth: int) -> Tree:
    from sklearn.tree import DecisionTreeRegressor

    # Squared error on class indicators is Gini impurity, and works for multi-label data too.
    regressor = DecisionTreeRegressor(max_depth=max_depth, random_state=data.seed)
    tree = regressor.fit(data.collected.x, data.collected.y).tree_
    size = tree.n_node_samples[:, None]
    # Smooth with half a document of the priors, so that a large pure leaf outscores a small one.
    p = (tree.value[:, :, 0] * size + 0.5 * data.docs / data.size) / (size + 0.5)
    children = np.column_stack([tree.children_left, tree.children_right])
    return Tree(children, tree.feature, tree.threshold, data.mode.probability_to_score(p))
