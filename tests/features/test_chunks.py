import re
from itertools import pairwise

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from textclf_spark.core.buffers import SMALL_INPUT
from textclf_spark.core.hashing import hash_strings
from textclf_spark.features.tokenizers import split_chunks

# Zero bytes and lengths about 8 and 16 are where packing into integers could go wrong.
texts = st.lists(st.lists(st.sampled_from(["a", "\0", " ", ",", "é", "abcdefg"])).map("".join))


@given(texts, st.booleans())
def test_chunks_are_those_of_a_plain_split(given_texts, many):
    # Only many chunks are packed into integers.
    given_texts = [*given_texts, "a " * SMALL_INPUT * many]
    chunks, ids, offsets = split_chunks(pa.array(["x", *given_texts], pa.large_string())[1:], b" ,")
    actual = [chunks.take(ids[a:b]).to_pylist() for a, b in pairwise(offsets)]
    assert actual == [re.findall("[^ ,]+", text) for text in given_texts]
    assert len(set(chunks.to_pylist())) == len(chunks)


def _mix(value):
    """SplitMix64's finaliser, in Python's own integers."""
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
    return value ^ value >> 31


@given(texts)
def test_hashes_never_change_since_folds_depend_on_them(given_texts):
    def plain(data, golden=0x9E3779B97F4A7C15):
        groups = (
            int.from_bytes(data[start : start + 8], "little") + (len(data) - start) * golden
            for start in range(0, len(data), 8)
        )
        return _mix((sum(_mix(group % 2**64) for group in groups) + golden) % 2**64)

    actual = hash_strings(pa.array(given_texts, pa.string())).tolist()
    assert actual == [plain(text.encode()) for text in given_texts]
