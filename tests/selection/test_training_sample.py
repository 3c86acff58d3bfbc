from unittest.mock import patch

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from textclf_spark.selection import training_sample


@patch.object(training_sample, "_MAX_BYTES", 16)
@given(st.lists(st.tuples(st.sampled_from([0, 1, 6, 17]), st.booleans()), min_size=1, max_size=5))
def test_a_sample_stops_at_its_bytes_however_tasks_share_the_documents(docs):
    sizes, sides = zip(*docs, strict=True)
    texts = pa.array([b"x" * size for size in sizes])
    table = pa.table({"text_0": texts, "draw": range(len(docs))})
    tasks = [
        training_sample._truncate(4, table.filter([s == side for s in sides]))
        for side in set(sides)
    ]
    (sample,) = training_sample._merge_samples(4, 0, iter(tasks))
    fitting = [row for row in range(len(docs))[:4] if row == 0 or sum(sizes[: row + 1]) <= 16]
    assert sample["draw"].to_pylist() == fitting
