"""What differs between one label per document and any number. Both modes have the same members.

A model solves one or more problems. A problem's answers are the classes, or no and yes.
"""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from textclf_spark.core.arrays import Bools, Floats, Ints, as_array, log

LabelColumn: TypeAlias = pa.Array | pa.ChunkedArray
Truth = NDArray[Any]
"""Label indices (documents,), or if multi-label an indicator matrix (documents, labels)."""


class SingleLabel:
    """Each document has one label. A model is one problem, whose answers are the classes."""

    multilabel = False
    min_classes = 2
    label_type = pa.string()
    truth_column, predicted_column = "label", "predicted"  # In the `predictions` table.
    document_columns = slice(None)  # The columns of counts that hold each document once.

    def with_total(self, by_class: Iterable[int], total: int) -> list[int]:
        """Return a row of a table of counts. Classes that do not overlap need no total."""
        return [*by_class]

    def score_shape(self, n_classes: int) -> tuple[int, int]:
        """Return the number of problems, and of answers to each."""
        return 1, n_classes

    def flatten(self, column: LabelColumn) -> LabelColumn:
        """Return all the documents' labels, end to end."""
        return column

    def pairs(self, column: LabelColumn, labels: Sequence[str]) -> tuple[Ints, Ints]:
        """Return the row and the index in `labels` of each label of each document."""
        return np.arange(len(column)), self.truth(column, labels)

    def truth(self, column: LabelColumn, labels: Sequence[str]) -> Truth:
        """Encode a label column. `labels` has all of its values."""
        return np.asarray(pc.index_in(as_array(column), pa.array(labels, pa.string())))

    def indicator(self, truth: Truth, n_labels: int) -> Bools:
        """Return whether each document has each of the first labels (documents, n_labels)."""
        return np.asarray(truth[:, None] == np.arange(n_labels))

    def probability_to_score(self, p: Floats) -> Floats:
        """Convert class probabilities to class scores: log p, or if multi-label the log-odds."""
        return np.log(p)

    def problem_scores(self, class_scores: Floats) -> Floats:
        """Convert scores (documents, classes) to (documents, problems, answers)."""
        return class_scores[:, None]

    def by_class(self, by_problem: Floats) -> Floats:
        """Pick each class's value from an array (documents, problems, answers)."""
        return by_problem[:, 0]

    def prior_scores(self, class_shares: Floats) -> Floats:
        """Return the log prior of each answer (problems, answers)."""
        return log(class_shares[None])


class MultiLabel:
    """Each document has a list of labels. Each class is a problem, with the answers no and yes."""

    multilabel = True
    min_classes = 1
    label_type = pa.list_(pa.string())
    truth_column, predicted_column = "labels", "predicted_labels"
    document_columns = slice(-1, None)  # Classes overlap, so one more column holds the total.

    def with_total(self, by_class: Iterable[int], total: int) -> list[int]:
        return [*by_class, total]

    def score_shape(self, n_classes: int) -> tuple[int, int]:
        return n_classes, 2

    def flatten(self, column: LabelColumn) -> LabelColumn:
        return pc.list_flatten(column)

    def pairs(self, column: LabelColumn, labels: Sequence[str]) -> tuple[Ints, Ints]:
        rows = pc.list_parent_indices(as_array(column)).to_numpy()
        return rows, SingleLabel().truth(self.flatten(column), labels)

    def truth(self, column: LabelColumn, labels: Sequence[str]) -> Truth:
        indicator = np.zeros((len(column), len(labels)), bool)
        indicator[self.pairs(column, labels)] = True
        return indicator

    def indicator(self, truth: Truth, n_labels: int) -> Bools:
        return truth[:, :n_labels]

    def probability_to_score(self, p: Floats) -> Floats:
        return np.log(p) - np.log1p(-p)

    def problem_scores(self, class_scores: Floats) -> Floats:
        return np.stack([np.zeros_like(class_scores), class_scores], axis=2)

    def by_class(self, by_problem: Floats) -> Floats:
        return by_problem[:, :, 1]

    def prior_scores(self, class_shares: Floats) -> Floats:
        return log(np.column_stack([1 - class_shares, class_shares]))


LabelMode = SingleLabel | MultiLabel


def label_mode(multilabel: bool) -> LabelMode:
    return MultiLabel() if multilabel else SingleLabel()


def mode_of(column: LabelColumn | pa.Field) -> LabelMode:
    """Return the mode that a label column's type implies."""
    return label_mode(pa.types.is_list(column.type))
