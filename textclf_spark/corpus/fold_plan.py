"""Which documents each fold trains on and holds out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from textclf_spark.core.arrays import Ints, as_array, indicator
from textclf_spark.core.tables import table_from_rows
from textclf_spark.corpus.cell_layout import CellLayout
from textclf_spark.corpus.label_counts import Key, LabelCounts
from textclf_spark.corpus.label_modes import LabelMode, Truth

TEST = -1  # The part of test documents, whose terms are never counted.


@dataclass(frozen=True)
class Fold:
    """The parts that one model trains on, and the part that it is scored on."""

    split: str  # "cv", "test" (the final model) or "learning" (a point of a learning curve).
    number: int | None
    train: tuple[int, ...]
    held_out: int
    repeat: int = 0


@dataclass(frozen=True)
class FoldPlan:
    """The folds of a run, and the mapping from a document, through its key, to its part."""

    classes: tuple[str, ...]  # The labels of training documents, in code-point order.
    labels: tuple[str, ...]  # The classes, then the labels that only test documents have.
    layout: CellLayout
    folds: tuple[Fold, ...]  # The last is `final`.
    test_size: int
    key: Key = field(repr=False)
    keys: pa.Array = field(repr=False)
    part_of_key: Ints = field(repr=False)  # (repeats, keys)
    scheme: str | None = None  # How the folds were made, for the manifest. None without folds.
    unlabelled_size: int = 0  # The rows without a label that semi-supervised candidates learn from.

    @classmethod
    def of(cls, counts: LabelCounts, part_of_key: Ints, folds: Sequence[Fold]) -> FoldPlan:
        """Build a plan from each key's part, adding the final model's fold after `folds`."""
        repeat, key = np.nonzero(part_of_key != TEST)
        shape = int(part_of_key.max()) + 1, len(counts.keys)
        docs = (indicator(part_of_key[repeat, key], key, shape) @ counts.matrix()).toarray()
        in_training = docs.any(axis=0)
        classes = [label for label, seen in zip(counts.labels, in_training, strict=False) if seen]
        labels = classes + sorted(set(counts.labels) - set(classes))
        layout = CellLayout(docs[:, in_training], len(classes), counts.mode, len(part_of_key))
        parts = tuple(int(part) for part in np.unique(part_of_key[0]) if part != TEST)
        return cls(
            tuple(classes),
            tuple(labels),
            layout,
            (*folds, Fold("test", None, parts, TEST)),
            sum(counts.splits.values()) - layout.size(parts),
            counts.key,
            counts.keys,
            part_of_key,
        )

    @property
    def mode(self) -> LabelMode:
        return self.layout.mode

    @property
    def final(self) -> Fold:
        """The final model's fold: it trains on all training documents and holds out `TEST`."""
        return self.folds[-1]

    @property
    def size(self) -> int:
        """The number of training documents."""
        return self.layout.size(self.final.train)

    @property
    def first_repeat(self) -> list[Fold]:
        """The first repeat's folds. Later ones reuse its documents, so are no new evidence."""
        return [fold for fold in self.folds_of_split("cv") if fold.repeat == 0]

    def class_table(self) -> pa.Table:
        """Return the table `classes`: the training documents of each class."""
        sizes = zip(self.classes, self.layout.class_sizes(self.final.train), strict=True)
        return table_from_rows(list(sizes), {"label": pa.string(), "documents": pa.int64()})

    def held_out_size(self, fold: Fold) -> int:
        return self.test_size if fold.held_out == TEST else self.layout.size([fold.held_out])

    def folds_of_split(self, split: str) -> list[Fold]:
        """Return the folds of a split that have documents to score."""
        return [fold for fold in self.folds if fold.split == split and self.held_out_size(fold)]

    def parts(self, docs: pa.Table) -> Ints:
        """Return each document's part in each repeat (repeats, documents)."""
        key = pc.index_in(self.key(docs), self.keys).fill_null(0).to_numpy()
        parts: Ints = self.part_of_key[:, key]
        if "split" in docs.column_names:
            parts[:, np.asarray(pc.equal(as_array(docs["split"]), "test"))] = TEST
        return parts

    def truth(self, docs: pa.Table) -> Truth:
        return self.mode.truth(docs["label"], self.labels)

    def cells(self, docs: pa.Table) -> sparse.csr_array:
        """Return an indicator matrix (documents, cells). A test document is in no cell."""
        doc, label = self.mode.pairs(docs["label"], self.labels)
        for total_column in range(len(self.classes), self.layout.width):  # Only if multi-label.
            doc = np.append(doc, np.arange(len(docs)))
            label = np.append(label, np.full(len(docs), total_column))
        parts = self.parts(docs)
        training = parts[0, doc] != TEST
        doc, label = doc[training], label[training]
        cell = parts[:, doc] * self.layout.width + label
        return indicator(np.tile(doc, len(cell)), cell.ravel(), (len(docs), self.layout.docs.size))
