from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.features.reference_tokenizers import ngrams
from textclf_spark.errors import InputError
from textclf_spark.features import analyser as analyser_module
from textclf_spark.features.analyser import Analyser, ngram_length, split_batches
from textclf_spark.features.tokenizers import TOKENIZERS

AWKWARD = (
    "aAJI1  \n\t\x00\x1c\x7f\x85\xa0.=<'’—€©¨…ﷺéßİΣǰ\u0301\u0307\u030c\u0323\u0338\u0345"
    "我猫ー，ｶﾞกำ\u0e48कि\u1100\u1161\u200c\u200d\ufe0f\ufeff\u20e3❤👍🏽🇫🇷\U000e0067"
)
texts = st.none() | st.text(AWKWARD, max_size=30) | st.text("ab ", max_size=30)


def term_counts(analyser, columns):
    """Each document's term counts, once the matrix is seen to be well formed."""
    terms, counts = analyser.analyse(columns)
    terms.validate(full=True)
    counts.check_format()
    assert terms.type == pa.string()
    assert counts.dtype == np.int32
    assert counts.shape == (len(terms.unique()), len(columns[0]))
    assert counts.has_canonical_format
    assert np.diff(counts.indptr).all()
    names, cells = terms.to_pylist(), counts.tocoo()
    documents = [{} for _ in range(counts.shape[1])]
    entries = zip(cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), strict=True)
    for term, document, count in entries:
        documents[document][names[term]] = count
    return documents


def reference_counts(analyser, rows):
    settings = (analyser.tokenizer, analyser.min_n, analyser.max_n)
    return [Counter(term for text in row for term in ngrams(text, *settings)) for row in rows]


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize("width", [1, 3])
@given(data=st.data(), sizes=st.tuples(st.integers(1, 3), st.integers(1, 8)).map(sorted))
def test_counts_equal_the_reference(tokenizer, width, data, sizes):
    rows = data.draw(st.lists(st.tuples(*[texts] * width), max_size=6))
    columns = [pa.array([row[i] for row in rows], pa.string()) for i in range(width)]
    analyser = Analyser(tokenizer, *sizes)
    assert term_counts(analyser, columns) == reference_counts(analyser, rows)


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
def test_random_awkward_characters_match_the_reference(tokenizer):
    """Far more neighbours than the property can try, since they share one batch."""
    picks = np.random.default_rng(0).integers(len(AWKWARD), size=(2000, 30))
    column = ["".join(AWKWARD[i] for i in row) for row in picks]
    analyser = Analyser(tokenizer)
    assert term_counts(analyser, [pa.array(column)]) == reference_counts(analyser, zip(column))


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize(("name", "step"), [("udhr_langid", 1), ("zh_hotel", 4)])
def test_real_corpora_match_the_reference(corpora, name, step, tokenizer):
    column = pq.read_table(corpora / f"{name}.parquet")["text"][::step]
    analyser = Analyser(tokenizer)
    assert term_counts(analyser, [column]) == reference_counts(analyser, zip(column.to_pylist()))


def test_columns_share_terms_but_no_ngram_spans_columns_or_documents():
    columns = [pa.array(["a b", "d"]), pa.array(["b c", "e"])]
    assert term_counts(Analyser(), columns) == [
        {"a": 1, "b": 2, "c": 1, "a b": 1, "b c": 1},
        {"d": 1, "e": 1},
    ]


@pytest.mark.parametrize("string_type", [pa.string(), pa.large_string()])
def test_sliced_and_chunked_columns_give_only_their_own_rows(string_type):
    whole = pa.array(["before", "é b", None, "c", "after"], string_type)
    expected = [{"é": 1, "b": 1, "é b": 1}, {}, {"c": 1}]
    assert term_counts(Analyser(), [whole[1:4]]) == expected
    assert (
        term_counts(Analyser(), [pa.chunked_array([whole[1:2], whole[:0], whole[2:4]])]) == expected
    )
    assert term_counts(Analyser(), [pa.chunked_array([], string_type)]) == []


def test_bytes_hidden_under_a_null_are_not_read():
    _, offsets, data = pa.array(["hidden", "seen"]).buffers()
    column = pa.Array.from_buffers(pa.string(), 2, [pa.py_buffer(b"\x02"), offsets, data])
    assert term_counts(Analyser(), [column]) == [{}, {"seen": 1}]


def test_a_count_may_pass_sixteen_bits():
    assert term_counts(Analyser(), [pa.array(["a " * 70_000])]) == [{"a": 70_000, "a a": 69_999}]


def test_keys_do_not_overflow_with_many_words_and_many_documents():
    # Prefix, word and document would take 21 + 21 + 22 bits.
    words, rows = 2**20 + 10, 2**21 + 1
    text = " ".join(map(str, range(words)))
    column = pa.concat_arrays([pa.nulls(rows - 1, pa.string()), pa.array([text])])
    terms, counts = Analyser(min_n=2).analyse([column])
    assert terms.to_pylist() == [f"{i} {i + 1}" for i in range(words - 1)]
    assert (counts.indices == rows - 1).all()
    assert (counts.data == 1).all()


def test_more_terms_than_an_array_holds_is_an_input_error(monkeypatch):
    monkeypatch.setattr(analyser_module, "_MAX_TERM_BYTES", 10)
    with pytest.raises(InputError, match=r"Lower features\.max_n"):
        Analyser().analyse([pa.array(["three short words"])])


def test_bytes_that_are_not_utf8_are_an_input_error():
    column = pa.array([b"un caf\xe9 noir"]).view(pa.string())
    with pytest.raises(InputError, match=r"not valid UTF-8, at b'caf\\xe9'"):
        Analyser().analyse([column])


@pytest.mark.parametrize(
    ("settings", "named"),
    [({"tokenizer": "word"}, "tokenizer"), ({"min_n": 0}, "min_n"), ({"min_n": 3}, "min_n")],
)
def test_bad_settings_are_named(settings, named):
    with pytest.raises(InputError, match=f"features.{named}"):
        Analyser(**settings)


def test_batches_are_cut_by_the_bytes_of_all_columns():
    megabytes = [1, 2, 2, 9, 0, 1]
    column = pa.chunked_array([["x" * (size << 20)] for size in megabytes])
    cut = list(split_batches([column, column]))
    assert [len(left) for left, _ in cut] == [2, 1, 1, 2]
    assert pa.chunked_array([right for _, right in cut]).to_pylist() == column.to_pylist()


@pytest.mark.parametrize(("rows", "sizes"), [(0, []), (1, [1]), (60_001, [30_000, 30_000, 1])])
def test_batches_are_cut_by_rows(rows, sizes):
    assert [len(column) for (column,) in split_batches([pa.nulls(rows, pa.string())])] == sizes


def test_ngram_length_counts_words():
    assert ngram_length(pa.array(["a", "我 喜", "a , b"])).tolist() == [1, 2, 3]
    assert ngram_length(pa.array([], pa.string())).tolist() == []
