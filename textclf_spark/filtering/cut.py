"""Rank documents, and find the exact cut that keeps a given number of them.

Documents are ranked by score, then by a hash of their id and text, then by position. Those three
make a key of 24 bytes, which no two rows share. The k-th smallest key is found by radix selection:
each pass counts the next two bytes of the keys that are still in question.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from textclf_spark.core.arrays import Bools, Floats, Hashes
from textclf_spark.core.tables import sum_by_key
from textclf_spark.engine.dataset import Dataset

MAX_DRIVER_KEYS = 200_000
_KEY_COLUMNS = ["draw", "position"]


@dataclass(frozen=True)
class Cut:
    column: str  # The score to rank by: margin or probability.
    last_key: bytes  # The largest key that is kept.

    @classmethod
    def at_probability(cls, minimum: float) -> Cut:
        first_word = _descending(np.array([minimum], float)).astype(">u8").tobytes()
        return cls("probability", first_word + b"\xff" * 16)

    @classmethod
    def after_best(cls, count: int, rows: Dataset, n_rows: int) -> Cut:
        """Return the cut that keeps the `count` highest margins among `n_rows` rows."""
        if not count:
            return cls("margin", b"")
        prefix: tuple[int, ...] = ()
        while n_rows > MAX_DRIVER_KEYS:
            digits = rows.aggregate(partial(map, partial(_count_next_digit, prefix)), sum_by_key)
            assert digits is not None
            digit, size = (column.to_numpy() for column in digits.sort_by("digit").columns)
            at = int(np.searchsorted(size.cumsum(), count))
            prefix, count = (*prefix, int(digit[at])), count - int(size[:at].sum())
            n_rows = int(size[at])
        left = rows.map_partitions(partial(map, partial(_with_prefix, prefix))).collect()
        return cls("margin", bytes(np.sort(_keys(pa.concat_tables(left), "margin"))[count - 1]))

    def keys(self, docs: pa.Table) -> NDArray[np.bytes_]:
        """Return keys that sort the documents from best to worst."""
        return _keys(docs, self.column)

    def keeps(self, docs: pa.Table) -> Bools:
        return self.keys(docs) <= self.last_key


def _descending(scores: Floats) -> Hashes:
    """Map floats to integers in the reverse order. NaN comes last."""
    bits = (scores + 0.0).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
    reversed_bits = np.where(scores < 0, bits, bits ^ np.uint64(2**63 - 1))
    return np.where(np.isnan(scores), np.uint64(2**64 - 1), reversed_bits)


def _words(docs: pa.Table, column: str) -> NDArray[Any]:
    """Return (documents, 3): the keys as big-endian integers, whose bytes sort as they do."""
    ties = (docs[name].to_numpy().astype(np.uint64) for name in _KEY_COLUMNS)
    return np.stack([_descending(docs[column].to_numpy()), *ties], axis=1).astype(">u8")


def _keys(docs: pa.Table, column: str) -> NDArray[np.bytes_]:
    return _words(docs, column).reshape(-1).view("S24")


def _digits(docs: pa.Table) -> NDArray[Any]:
    return _words(docs, "margin").reshape(-1).view(">u2").reshape(-1, 12)


def _with_prefix(prefix: tuple[int, ...], docs: pa.Table) -> pa.Table:
    matches = (_digits(docs)[:, : len(prefix)] == np.array(prefix)).all(axis=1)
    return docs.select(["margin", *_KEY_COLUMNS]).filter(matches)


def _count_next_digit(prefix: tuple[int, ...], docs: pa.Table) -> pa.Table:
    next_digits = _digits(_with_prefix(prefix, docs))[:, len(prefix)].astype(np.int64)
    digit, size = np.unique(next_digits, return_counts=True)
    return pa.table({"digit": digit, "size": size})
