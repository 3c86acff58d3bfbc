"""Look up a number for each term of a bucket, in a table of distinct terms and their numbers."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from textclf_spark.core.arrays import as_array
from textclf_spark.features.vocabulary import Vocabulary


class TermLookup:
    def __init__(self, table: pa.Table) -> None:
        self._vocabulary = Vocabulary(as_array(table.column(0)))
        self._values = table.column(1).to_numpy()

    def values(self, terms: pa.Array) -> NDArray[Any]:
        """Return the number of each term, or 0 where the table lacks it."""
        rows, table_rows = self._vocabulary.lookup(terms)
        values = np.zeros(len(terms), self._values.dtype)
        values[rows] = self._values[table_rows]
        return values
