"""Tell, from hashes alone, most of the terms that are too rare to be worth summing."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from textclf_spark.core.arrays import Bools, Ints

_NONE = np.zeros(0, np.int32), np.zeros(0, np.uint8)


@dataclass(frozen=True)
class MinDfFilter:
    """Terms that share a slot add up. So a rare term may pass, but a common one always does."""

    common: Bools
    """(slots,): a power of two."""

    @classmethod
    def of(cls, batches: Iterable[tuple[Ints, Ints]], slots: int, min_df: int) -> MinDfFilter:
        """From each batch's hashes and df, which must sum to under 2**32. `slots` is rounded up."""
        hashes, df = map(np.concatenate, zip(_NONE, *batches, strict=True))
        slots = 1 << (slots - 1).bit_length()
        # A row made dense adds up its repeats. On numpy 1.24, `add.at` takes 20 times as long.
        row = df.astype(np.uint32), hashes & (slots - 1), np.array([0, len(df)], np.int32)
        return cls(sparse.csr_array(row, (1, slots)).toarray()[0] >= min_df)

    def passing(self, hashes: Ints) -> Ints:
        return np.flatnonzero(self.common.take(hashes & (len(self.common) - 1)))
