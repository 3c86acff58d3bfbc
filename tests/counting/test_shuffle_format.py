"""The kernel and the reference write the same bytes, and sum them as plain Python does."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textclf_spark.counting import shuffle_format
from textclf_spark.kernel import library
from textclf_spark.kernel.structures import CountArrays

CELLS = 300
terms = st.sampled_from(["", "a", "a\0", "é", "x" * 8 + "a", "x" * 8 + "b"]) | st.builds(
    lambda size, last: "x" * size + last, st.sampled_from([30, 31, 32, 126, 127]), st.text("ab")
)
numbers = st.sampled_from([1, 2, 127, 128, 2**14 - 1, 2**14, 2**31, 2**45])
entries = st.lists(
    st.tuples(st.sampled_from([0, 1, 128, 299]), numbers, numbers), min_size=1, max_size=4
)
rows = st.lists(st.tuples(terms, entries), max_size=8)


def to_arrays(given_rows):
    offsets = np.cumsum([0, *(len(of_term) for _, of_term in given_rows)])
    flat = np.array([entry for _, of_term in given_rows for entry in of_term], np.int64)
    strings = pa.array([term for term, _ in given_rows], pa.string())
    return CountArrays(strings, offsets, *flat.reshape(-1, 3).T)


@pytest.fixture(scope="module", params=["native", "numpy"])
def either_kernel(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "numpy":
            patch.setattr(library, "_try_loading", lambda: (None, "it was turned off"))
        yield


def test_the_bytes_are_leb128(either_kernel):
    """624485 is the example of unsigned LEB128 on Wikipedia."""
    encoded = shuffle_format.encode(to_arrays([("ab", [(0, 1, 1), (128, 624_485, 2)])]))
    keys, counts = bytes([3, 0, 0, 0x81, 0x02]), bytes([0xE5, 0x8E, 0x26, 2])
    assert encoded.to_pylist() == [{"terms": b"ab", "keys": keys, "counts": counts}]


@given(rows, st.integers(1, 4))
def test_the_kernel_encodes_as_the_reference_does(given_rows, buckets):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(library, "_try_loading", lambda: (None, "it was turned off"))
        expected = shuffle_format.encode(to_arrays(given_rows), buckets)
    assert shuffle_format.encode(to_arrays(given_rows), buckets) == expected


@given(rows, rows, st.sampled_from([0, 2, 130, 2**31]))
def test_frequent_terms_are_summed_and_sorted(either_kernel, left, right, min_df):
    weights = np.arange(CELLS) % 3
    tf, df, weighted_df = Counter(), Counter(), Counter()
    for term, of_term in left + right:
        for cell, occurrences, documents in of_term:
            tf[term, cell] += occurrences
            df[term, cell] += documents
            weighted_df[term] += int(weights[cell]) * documents
    encoded = [shuffle_format.encode(to_arrays(part), 2) for part in (left, right)]
    sums = shuffle_format.add_frequent(encoded, weights.astype(float), min_df)
    kept = sorted(term for term in weighted_df if weighted_df[term] >= min_df)
    assert sums.terms.to_pylist() == kept
    actual = zip(
        sums.terms.take(sums.term_of).to_pylist(), sums.column_of, sums.tf, sums.df, strict=True
    )
    assert sorted(actual) == sorted((*key, tf[key], df[key]) for key in tf if key[0] in kept)


def test_many_terms_with_long_common_starts_are_sorted(either_kernel):
    random = np.random.default_rng(0)
    pieces = np.array(["", "a", "b", "é", "\0", "x" * 7, "x" * 16], object)
    many = ["".join(row) for row in pieces[random.integers(len(pieces), size=(20_000, 6))]]
    encoded = shuffle_format.encode(to_arrays([(term, [(0, 1, 1)]) for term in many]))
    sums = shuffle_format.add_frequent([encoded], np.ones(1), 2)
    expected = sorted((term, df) for term, df in Counter(many).items() if df >= 2)
    assert list(zip(sums.terms.to_pylist(), sums.df, strict=True)) == expected
