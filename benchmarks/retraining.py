"""Adding a batch of 5% to a store, and building a store from everything. Both are timed warm."""

import tempfile
import time
from pathlib import Path

from benchmarks.harness import Work


def retraining(whole: Path) -> Work:
    """Time adding the batch and, as the step `whole`, the whole build, with default settings."""
    import numpy as np
    import pyarrow.parquet as pq

    from textclf_spark import retrain

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        old, new = folder / "old.parquet", folder / "new.parquet"
        grown = pq.ParquetFile(whole)
        with (
            pq.ParquetWriter(old, grown.schema_arrow) as earlier,
            pq.ParquetWriter(new, grown.schema_arrow) as later,
        ):
            for rows in map(grown.read_row_group, range(grown.num_row_groups)):
                late = np.arange(len(rows)) % 20 == 0
                earlier.write_table(rows.filter(~late))
                later.write_table(rows.filter(late))
        retrain(old, folder / "store", "old", engine="spark")
        start = time.perf_counter()
        added = retrain(new, folder / "store", "new", engine="spark")
        middle = time.perf_counter()
        retrain(whole, folder / "rebuilt", "whole", engine="spark")
        end = time.perf_counter()
    # A rejected batch takes less work.
    assert added.verdict == "accepted", added.reasons
    return Work(middle - start, steps={**added.manifest["seconds"], "whole": end - middle})
