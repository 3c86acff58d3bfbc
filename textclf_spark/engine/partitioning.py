"""Deal a table's rows to the keys of a shuffle."""

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Hashes
from textclf_spark.engine.dataset import Keyed


def hash_partition(rows: pa.Table, hashes: Hashes, keys: int) -> Keyed:
    """Rows with equal hashes get the same key."""
    key = (hashes % np.uint64(keys)).astype(np.min_scalar_type(keys))
    order = np.argsort(key, kind="stable")
    for number, own in enumerate(np.split(order, np.bincount(key).cumsum()[:-1])):
        if len(own):
            yield number, rows.take(own)
