"""What a model records of its training data, so that new documents can be compared with it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Ints
from textclf_spark.core.stored import Stored

if TYPE_CHECKING:  # It imports the engine and the file formats, which predicting does not need.
    from textclf_spark.selection.selected import SelectedTerms


@dataclass(frozen=True)
class TrainingProfile:
    """Counts of training documents. It holds no text, no id and no term that the model lacks."""

    documents: Annotated[Ints, Stored("documents")]  # (1,)
    class_sizes: Annotated[Ints, Stored("class_sizes")]  # (classes,)
    df: Annotated[Ints, Stored("df")]  # (terms,): the documents that have each of the model's terms

    @property
    def size(self) -> int:
        return int(self.documents.item())

    @classmethod
    def of(cls, selected: SelectedTerms, terms: pa.Array) -> TrainingProfile:
        """Read the profile of a model with these `terms` from the counts that it was fitted on."""
        layout, parts = selected.plan.layout, selected.plan.final.train
        cells = layout.cell_weights(np.isin(range(len(layout.docs)), parts).astype(float))
        _, df = selected.counts.weighted_totals(cells)
        if len(terms) < len(df):  # Both lists of terms are sorted.
            df = df[np.asarray(pc.is_in(selected.counts.terms, terms))]
        return cls(np.array([layout.size(parts)]), layout.class_sizes(parts), df.astype(np.int64))
