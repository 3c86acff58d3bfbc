"""Tell, from hashes alone, most of the terms that are too rare to be worth summing."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from textclf_spark.stats.arrays import Bools, Ints


@dataclass(frozen=True)
class Sieve:
    """Terms that share a slot add up. So a rare term may pass, but a common one always does."""

    common: Bools
    """(slots,): a power of two."""

    @classmethod
    def of(cls, batches: Iterable[tuple[Ints, Ints]], slots: int, min_df: int) -> Sieve:
        """From each batch's hashes and df, which must sum to under 2**32. `slots` is rounded up."""
        sums = np.zeros(1 << (slots - 1).bit_length(), np.uint32)
        for hashes, df in batches:
            np.add.at(sums, hashes & (len(sums) - 1), df.astype(np.uint32))
        return cls(sums >= min_df)

    def passing(self, hashes: Ints) -> Ints:
        return np.flatnonzero(self.common.take(hashes & (len(self.common) - 1)))
