"""Term weighting: binary, raw counts and the variants of tf-idf."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from textclf_spark.core.arrays import Floats, ratio, with_values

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
    """A tf-idf scheme. The fields have the names of their settings in [model]."""

    tf: str
    idf: str = "none"
    unit_length: bool = False

    @property
    def is_additive(self) -> bool:
        """Whether its values sum to tf or df over documents, so that counts suffice to fit."""
        return self in (WEIGHTINGS["binary"], WEIGHTINGS["count"])

    def apply(self, counts: sparse.csr_array, idf: Floats | None = None) -> sparse.csr_array:
        """Weight counts (documents, terms). Pass only selected terms: others alter the norm."""
        values = TF[self.tf](counts.data.astype(float))
        if idf is not None:
            values *= idf.take(counts.indices)
        if self.unit_length:
            norms = np.sqrt(with_values(counts, values**2) @ np.ones(counts.shape[1]))
            values *= ratio(1, norms).repeat(np.diff(counts.indptr))
        return with_values(counts, values)


WEIGHTINGS: dict[str, Weighting] = {
    "binary": Weighting("binary"),
    "count": Weighting("raw"),
    "tfidf": Weighting("log", "plain", unit_length=True),  # Rennie and others (2003).
}
