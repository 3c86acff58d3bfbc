"""A number for each of some terms, to be matched to the terms of one bucket after another."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from textclf_spark.core.arrays import as_array
from textclf_spark.features.vocabulary import Vocabulary


class Lookup:
    def __init__(self, table: pa.Table) -> None:
        """`table` has two columns: distinct terms, and their numbers."""
        self._vocabulary = Vocabulary(as_array(table.column(0)))
        self._values = table.column(1).to_numpy()

    def values(self, terms: pa.Array) -> NDArray[Any]:
        """0 for a term that the table lacks."""
        rows, known = self._vocabulary.lookup(terms)
        values = np.zeros(len(terms), self._values.dtype)
        values[rows] = self._values[known]
        return values
