"""A pre-filter that drops most terms under `min_df` before the shuffle, from hashes alone."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from textclf_spark.core.arrays import Bools, Ints

_NO_TERMS = np.zeros(0, np.int32), np.zeros(0, np.uint8)


@dataclass(frozen=True)
class MinDfFilter:
    """A one-row count-min sketch of df. A rare term may pass, but a frequent one always does."""

    frequent: Bools  # (slots,): whether the terms that hash to the slot reach min_df together.

    @classmethod
    def of(cls, tables: Iterable[tuple[Ints, Ints]], slots: int, min_df: int) -> MinDfFilter:
        """Build from each table's term hashes and df, which must sum to under 2**32."""
        hashes, df = map(np.concatenate, zip(_NO_TERMS, *tables, strict=True))
        slots = 1 << (slots - 1).bit_length()  # Round up to a power of two.
        # `toarray` sums duplicate entries. On numpy 1.24, `add.at` takes 20 times as long.
        row = df.astype(np.uint32), hashes & (slots - 1), np.array([0, len(df)], np.int32)
        return cls(sparse.csr_array(row, (1, slots)).toarray()[0] >= min_df)

    def passing(self, hashes: Ints) -> Ints:
        """Return the indices of the terms that may reach min_df."""
        return np.flatnonzero(self.frequent.take(hashes & (len(self.frequent) - 1)))
