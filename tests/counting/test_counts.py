from collections import Counter

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from textclf_spark.core.arrays import indicator
from textclf_spark.counting import shuffle_format
from textclf_spark.counting.counts import Counts, concat_count_tables
from textclf_spark.features.analyser import Analyser

CELLS = 4
documents = st.lists(
    st.tuples(st.none() | st.text("abé ", max_size=12), st.integers(0, CELLS - 1)), min_size=1
)


def count_docs(docs):
    texts, cells = zip(*docs, strict=True)
    matrix = Analyser(max_n=1).analyse([pa.array(texts, pa.string())])
    return Counts.of(matrix, indicator(np.arange(len(docs)), np.array(cells), (len(docs), CELLS)))


def entries(counts):
    keys = zip(counts.terms.take(counts.term_of).to_pylist(), counts.column_of, strict=True)
    return dict(zip(keys, zip(counts.tf, counts.df, strict=True), strict=True))


@given(documents, documents)
def test_parts_add_up_to_the_whole_through_buckets_and_tables(left, right):
    docs = left + right
    tf = Counter((word, cell) for text, cell in docs for word in (text or "").split())
    df = Counter((word, cell) for text, cell in docs for word in set((text or "").split()))
    actual = {}
    encoded = [shuffle_format.encode(count_docs(part).to_arrays(), 3) for part in (left, right)]
    for bucket in range(3):
        sums = shuffle_format.add([table.slice(bucket, 1) for table in encoded], CELLS)
        assert set(sums.buckets(3)) <= {bucket}
        actual |= entries(sums)
    assert actual == {key: (tf[key], df[key]) for key in tf}


def test_tables_of_small_and_large_counts_join():
    parts = [count_docs([("a " * times, 1)]).to_table() for times in (1, 300, 70_000)]
    assert len({part.schema for part in parts}) > 1
    joined = Counts.from_table(concat_count_tables(parts), CELLS)
    assert entries(joined.sum_duplicates(np.ones(CELLS), 1)) == {("a", 1): (70_301, 3)}
