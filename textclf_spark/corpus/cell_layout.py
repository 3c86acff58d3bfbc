"""The shape of the table that terms are counted in: a cell for each part and class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textclf_spark.core.arrays import Floats, Ints
from textclf_spark.corpus.label_modes import LabelMode


@dataclass(frozen=True)
class CellLayout:
    """The numbering of the cells of `Counts`: cell = part * width + class.

    A part is a set of documents that folds train on or hold out whole.
    """

    docs: Ints  # (parts, width): the documents in each cell. `mode.with_total` lays out a row.
    n_classes: int
    mode: LabelMode
    repeats: int = 1  # How many parts each document is in.

    @property
    def width(self) -> int:
        return int(self.docs.shape[1])

    @property
    def n_problems(self) -> int:
        """The number of problems: one, or if multi-label a yes/no problem for each class."""
        return self.mode.score_shape(self.n_classes)[0]

    def class_sizes(self, parts: Sequence[int]) -> Ints:
        return np.asarray(self.docs[list(parts), : self.n_classes].sum(axis=0))

    def size(self, parts: Sequence[int]) -> int:
        return int(self.docs[list(parts), self.mode.document_columns].sum())

    def cell_weights(self, weights: Floats) -> Floats:
        """Turn part weights into cell weights, under which each document counts once."""
        cells = np.zeros((len(weights), self.width))
        cells[:, self.mode.document_columns] = weights[:, None]
        return cells.ravel()
