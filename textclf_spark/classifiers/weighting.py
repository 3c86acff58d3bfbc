"""From a term's occurrences in a document to its value there."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from textclf_spark.core.arrays import Floats, ratio, row_of_entries, with_values

TF: dict[str, Callable[[Floats], Floats]] = {
    "binary": np.ones_like,
    "raw": lambda tf: tf,
    "log": np.log1p,
    "sublinear": lambda tf: 1 + np.log(tf),
}
IDF: dict[str, Callable[[Floats, float], Floats]] = {
    "plain": lambda df, size: np.log(size / df),
    "smooth": lambda df, size: np.log((1 + size) / (1 + df)) + 1,
    "none": lambda df, size: np.ones_like(df),
}


@dataclass(frozen=True)
class Weighting:
    tf: str
    idf: str = "none"
    unit_length: bool = False

    @property
    def adds(self) -> bool:
        """Whether the sums of its values over documents are among the counts."""
        return self in (WEIGHTINGS["binary"], WEIGHTINGS["count"])

    def sums(self, counts: NDArray[np.complex128]) -> Floats:
        return counts.imag if self.tf == "binary" else counts.real

    def apply(self, counts: sparse.csr_array, idf: Floats | None = None) -> sparse.csr_array:
        """`counts` is (documents, terms), and holds only the terms that the classifier may see."""
        values: NDArray[Any] = TF[self.tf](counts.data.astype(float))
        if idf is not None:
            values *= idf[counts.indices]
        if self.unit_length:
            row = row_of_entries(counts)
            values *= ratio(1, np.sqrt(np.bincount(row, values**2)))[row]
        return with_values(counts, values)


WEIGHTINGS: dict[str, Weighting] = {
    "binary": Weighting("binary"),
    "count": Weighting("raw"),
    # Rennie and others (2003).
    "tfidf": Weighting("log", "plain", unit_length=True),
}
