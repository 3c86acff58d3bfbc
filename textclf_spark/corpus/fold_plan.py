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

TEST = -1
"""The part of test documents, which is never counted."""


@dataclass(frozen=True)
class Fold:
    split: str
    """`cv`; `test` for the final model; `learning` for a point of a learning curve."""
    number: int | None
    train: tuple[int, ...]
    held: int
    repeat: int = 0


@dataclass(frozen=True)
class FoldPlan:
    classes: tuple[str, ...]
    """The labels of training documents, in code-point order."""
    labels: tuple[str, ...]
    """The classes, then the labels that only test documents have."""
    layout: CellLayout
    folds: tuple[Fold, ...]
    """The last is the final model: all training documents, with the test split held out."""
    test_size: int
    key: Key = field(repr=False)
    keys: pa.Array = field(repr=False)
    part_of_key: Ints = field(repr=False)
    """(repeats, keys)"""
    scheme: str | None = None
    """How the folds were made, for the manifest. None if there are no folds."""

    @classmethod
    def of(cls, census: LabelCounts, part_of_key: Ints, folds: Sequence[Fold]) -> FoldPlan:
        repeat, key = np.nonzero(part_of_key != TEST)
        shape = int(part_of_key.max()) + 1, len(census.keys)
        docs = (indicator(part_of_key[repeat, key], key, shape) @ census.matrix()).toarray()
        trained = docs.any(axis=0)
        classes = [label for label, seen in zip(census.labels, trained, strict=False) if seen]
        labels = classes + sorted(set(census.labels) - set(classes))
        layout = CellLayout(docs[:, trained], len(classes), census.mode, len(part_of_key))
        parts = tuple(int(part) for part in np.unique(part_of_key[0]) if part != TEST)
        return cls(
            tuple(classes),
            tuple(labels),
            layout,
            (*folds, Fold("test", None, parts, TEST)),
            sum(census.splits.values()) - layout.size(parts),
            census.key,
            census.keys,
            part_of_key,
        )

    @property
    def mode(self) -> LabelMode:
        return self.layout.mode

    @property
    def final(self) -> Fold:
        return self.folds[-1]

    @property
    def size(self) -> int:
        """Training documents."""
        return self.layout.size(self.final.train)

    @property
    def first_repeat(self) -> list[Fold]:
        """Later repeats hold the same documents, which would pass for more evidence."""
        return [fold for fold in self.of_split("cv") if fold.repeat == 0]

    def class_table(self) -> pa.Table:
        """Return the table `classes`: the training documents of each class."""
        sizes = zip(self.classes, self.layout.class_sizes(self.final.train), strict=True)
        return table_from_rows(list(sizes), {"label": pa.string(), "documents": pa.int64()})

    def held_size(self, fold: Fold) -> int:
        return self.test_size if fold.held == TEST else self.layout.size([fold.held])

    def of_split(self, split: str) -> list[Fold]:
        """The folds of a split that have documents to score."""
        return [fold for fold in self.folds if fold.split == split and self.held_size(fold)]

    def parts(self, docs: pa.Table) -> Ints:
        """(repeats, documents)"""
        key = pc.index_in(self.key(docs), self.keys).fill_null(0).to_numpy()
        parts: Ints = self.part_of_key[:, key]
        if "split" in docs.column_names:
            parts[:, np.asarray(pc.equal(as_array(docs["split"]), "test"))] = TEST
        return parts

    def truth(self, docs: pa.Table) -> Truth:
        return self.mode.truth(docs["label"], self.labels)

    def cells(self, docs: pa.Table) -> sparse.csr_array:
        """(documents, cells). A test document is in none."""
        doc, label = self.mode.pairs(docs["label"], self.labels)
        for total in range(len(self.classes), self.layout.width):  # Every document counts there.
            doc = np.append(doc, np.arange(len(docs)))
            label = np.append(label, np.full(len(docs), total))
        parts = self.parts(docs)
        training = parts[0, doc] != TEST
        doc, label = doc[training], label[training]
        cell = parts[:, doc] * self.layout.width + label
        return indicator(np.tile(doc, len(cell)), cell.ravel(), (len(docs), self.layout.docs.size))
