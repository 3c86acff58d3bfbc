"""The kernel's fingerprints, single spacing and signatures equal their references."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textclf_spark.auditing.duplicates import copies, minhash
from textclf_spark.formats import text_hashes

# Controls on both sides of the white space, other spaces, and runs that cross the kernel's blocks.
PIECES = [*" \t\n\v\f\r\0\x08\x0e\x1f\x85\xa0aZ!é\u0301\u212b好", "  ", "ab " * 21, "x" * 63]
PIECES += ["w" * size for size in (7, 8, 9, 16, 17, 25)] + ["lorem ipsum " * 350]
texts = st.lists(
    st.none() | st.lists(st.sampled_from(PIECES), max_size=12).map("".join), max_size=6
)


def results(values, n_columns):
    column = pa.array(["skipped", *values], pa.string())[1:]
    docs = pa.table({f"text_{number}": column for number in range(n_columns)})
    normalised = copies.normalised_text(docs)
    normalised.validate(full=True)
    fingerprints = text_hashes.fingerprints(text_hashes.normalised_columns([column] * n_columns))
    signatures = [array.tolist() for array in minhash.signatures(normalised)]
    return normalised.type, normalised.to_pylist(), fingerprints.to_pylist(), signatures


@given(texts, st.integers(1, 2))
def test_generated_texts_give_the_same_results(reference, values, n_columns):
    with reference():
        expected = results(values, n_columns)
    assert results(values, n_columns) == expected


@pytest.mark.parametrize("space", ["  ", "\t", " \n", "\r\n"])
def test_white_space_is_found_at_every_position_of_a_block(reference, space):
    values = ["a" * before + space + "b" * 130 for before in range(200)]
    with reference():
        expected = results(values, 1)
    assert results(values, 1) == expected


def test_a_word_pair_may_span_two_blocks_of_a_long_text(reference):
    # With so few distinct pairs, each of them is the least for some hash.
    values = pa.array(["a " * size + "b " * 3000 for size in range(2040, 2056)])
    with reference():
        expected = minhash.signatures(values)[1]
    assert np.array_equal(minhash.signatures(values)[1], expected)
