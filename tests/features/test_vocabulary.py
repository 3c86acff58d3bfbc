import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.features.reference_tokenizers import ngrams
from textclf_spark.core import hashing
from textclf_spark.core.hashing import hash_strings
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.vocabulary import Vocabulary
from textclf_spark.kernel import library

WORDS = ["a", "b", "é", "我", "longerthaneight"]
TERMS = [*WORDS, *(f"{left} {right}" for left in WORDS for right in WORDS), "absent"]
HASHES = {
    "real": hash_strings,
    "all collide": lambda strings: np.full(len(strings), 2**64 - 1, np.uint64),
    "many collide": lambda strings: hash_strings(strings) << np.uint64(62),
}


@pytest.mark.parametrize("hashes", HASHES)
@given(
    terms=st.lists(st.sampled_from(TERMS), unique=True),
    texts=st.lists(st.none() | st.lists(st.sampled_from(WORDS)).map(" ".join), max_size=5),
)
def test_rows_equal_plain_counts_whatever_the_hash(hashes, terms, texts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hashing, "hash_strings", HASHES[hashes])
        if hashes != "real":  # Only the NumPy reference uses these hashes.
            patch.setattr(library, "load", lambda: None)
        vocabulary = Vocabulary(pa.array(terms, pa.string()))
        matrix = vocabulary.vectorise(Analyser(), [pa.array(texts, pa.string())])
    expected = [[ngrams(text, "words", 1, 2).count(term) for term in terms] for text in texts]
    assert matrix.shape == (len(texts), len(terms))
    assert matrix.dtype == np.int32
    assert matrix.has_canonical_format
    assert matrix.data.all()
    assert matrix.toarray().tolist() == expected


@pytest.mark.parametrize("string_type", [pa.string(), pa.large_string()])
def test_a_large_vocabulary_finds_its_own_terms_and_no_others(string_type):
    # At this size some of the index's 31-bit hashes really collide.
    size = 200_000
    vocabulary = Vocabulary(pa.array([f"w{2 * i}" for i in range(size)], string_type))
    texts = pa.array([f"w{i}" for i in range(2 * size)])
    cells = vocabulary.vectorise(Analyser(), [texts]).tocoo()
    assert np.array_equal(cells.row, 2 * np.arange(size))
    assert np.array_equal(cells.col, np.arange(size))
