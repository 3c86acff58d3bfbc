"""Radix selection finds the cut that sorting does."""

from contextlib import closing

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textclf_spark.engine.local.engine import LocalEngine
from textclf_spark.filtering import cut
from textclf_spark.storage.location import Location

MARGINS = st.sampled_from([None, 0.0, -0.0, 1.0, 1 + 2**-52, -1.0, 1e9]) | st.floats(-5, 5)
ROWS = st.lists(st.tuples(MARGINS, st.sampled_from([0, 1, 2**63, 2**64 - 1])), min_size=1)
SCHEMA = pa.schema({"margin": pa.float64(), "draw": pa.uint64(), "position": pa.int64()})


@settings(max_examples=40)
@given(ROWS, st.floats(0, 1))
def test_the_cut_keeps_the_first_rows_in_sorted_order(tmp_path_factory, rows, share):
    ranked = sorted((-m, draw, at) for at, (m, draw) in enumerate(rows) if m is not None)
    count = round(share * len(ranked))
    table = pa.table([*map(list, zip(*rows, strict=True)), range(len(rows))], schema=SCHEMA)
    engine = LocalEngine(Location.of(tmp_path_factory.mktemp("scratch")), 1)
    with closing(engine), pytest.MonkeyPatch.context() as patch:
        patch.setattr(cut, "MAX_DRIVER_KEYS", 2)
        docs = engine.checkpoint_of([table[:3], table[3:]])
        kept = cut.Cut.after_best(count, docs, len(rows)).keeps(table)
    assert kept.nonzero()[0].tolist() == sorted(at for _, _, at in ranked[:count])
