"""Bottom-k sampling: the one way in which passes draw a bounded sample."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def bottom_k(k: int, order: Sequence[str], rows: pa.Table, strata: Sequence[str] = ()) -> pa.Table:
    """Return the first `k` rows, sorted by the columns `order`.

    If the first of those is a hash, this is a random sample. It does not depend on how the rows
    are ordered or partitioned, and samples merge by sampling again. `strata` names boolean
    columns: each then gets its own `k` rows, and may share them with the others.
    """
    ranked = pc.sort_indices(rows, [(name, "ascending") for name in order]).to_numpy()
    if not strata:
        return rows.take(ranked[:k])
    members = np.array([rows[name].to_numpy()[ranked] for name in strata])
    return rows.take(ranked[(members & (members.cumsum(axis=1) <= k)).any(axis=0)])
