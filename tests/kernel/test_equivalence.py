"""The kernel gives exactly what the NumPy reference gives."""

import pickle
import re
import unicodedata
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import textclf_spark
from scripts.compare_commits import Comparison
from tests.samples import plain, tagged, topical
from textclf_spark import InputError
from textclf_spark.auditing.duplicates import minhash
from textclf_spark.core.buffers import factorize
from textclf_spark.core.hashing import hash_strings
from textclf_spark.counting import term_counting
from textclf_spark.features import characters
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.character_ngrams import CharacterNgrams
from textclf_spark.features.tokenizers import TOKENIZERS
from textclf_spark.features.vocabulary import Vocabulary
from textclf_spark.features.words import WordOptions, join_tokens
from textclf_spark.kernel import native, native_shuffling
from textclf_spark.kernel.structures import NgramSpec, Tokens
from textclf_spark.model.classifier import SelectedCounts

# One or more of each class, and of each way in which folding depends on the neighbours.
HARD = (
    "aB7 ,'<\0\n\x1c\xa0éÉßİǰﬁ…，Ａ中ก\u0e33\u0301\u0323\u0338\u0345\u1100\u1161\u11a8ｶﾞ"
    "😀🏴🏽🇫🇷\U000e0067\u200d\ufe0f\u200b"
)
LONG = ["x" * 16, "x" * 17, "x" * 16 + "y", "x" * 24 + "y" + "x" * 8, "x" * 33]
pieces = st.sampled_from([*HARD, *LONG, " a ", " b ", " a b "]) | st.characters(codec="utf-8")
text = st.lists(pieces, max_size=14).map("".join)
texts = st.lists(text, min_size=1, max_size=5)
analysers = st.builds(
    Analyser,
    tokenizer=st.sampled_from(sorted(TOKENIZERS)),
    min_n=st.integers(1, 2),
    max_n=st.integers(2, 4),
    text_columns=st.just(("a", "b")),
    options=st.builds(WordOptions, keep_case=st.booleans(), mark_columns=st.booleans()),
    families=st.sampled_from([(), (CharacterNgrams(3),)]),
)


def sliced(values):
    return pa.array(["unseen", *values, "unseen"], pa.large_string())[1:-1]


def tokens(name, values, keep_case=False):
    return join_tokens(TOKENIZERS[name].tokenize(sliced(values), keep_case)).to_pylist()


def counts(analyser, columns, cells):
    rows, totals = Counter(), {}
    for terms, offsets, *entries in term_counting._count_batch(analyser.prepare(columns), cells):
        rows.update(terms.to_pylist())
        term_of = np.repeat(np.array(terms.to_pylist(), object), np.diff(offsets))
        for term, cell, tf, df in zip(term_of, *entries, strict=True):
            totals[term, cell] = tuple(np.add(totals.get((term, cell), 0), (tf, df)))
    return totals, max(rows.values(), default=1)


@pytest.mark.parametrize("name", TOKENIZERS)
@pytest.mark.parametrize("keep_case", [False, True])
def test_tokens_of_many_hard_texts(reference, name, keep_case):
    random = np.random.default_rng(0)
    values = ["".join(HARD[i] for i in row) for row in random.integers(len(HARD), size=(4000, 6))]
    values += ["", " ".join(values), "y" * 10_000 + " é" * 3000]
    with reference():
        expected = tokens(name, values, keep_case)
    assert tokens(name, values, keep_case) == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", ["words", "whitespace"])
def test_tokens_of_every_assigned_character(reference, name):
    assigned = [c for c in map(chr, range(0x110000)) if unicodedata.category(c)[0] != "C"]
    values = [f"e{character}a" for character in assigned]
    with reference():
        expected = tokens(name, values)
    assert tokens(name, values) == expected


@pytest.mark.parametrize("name", TOKENIZERS)
def test_the_tokenizer_deletes_joiners_as_preprocessing_does(name):
    random, alphabet = np.random.default_rng(0), HARD + "\u00ad\u2060\ufeff" * 5
    rows = random.integers(len(alphabet), size=(2000, 6))
    values = ["".join(alphabet[i] for i in row) for row in rows]
    deleting = native.tokenize(TOKENIZERS[name].native_settings(False, True), sliced(values))
    deleted = [re.sub("[\u00ad\u2060\ufeff]", "", value) for value in values]
    assert join_tokens(deleting).to_pylist() == tokens(name, deleted)
    assert characters.delete_joiners(sliced(values)).to_pylist() == deleted


@pytest.mark.parametrize("joiner", "\u00ad\u2060\ufeff")
@pytest.mark.parametrize("place", [0, 254, 255, 256, 20_000])
def test_a_lone_joiner_in_long_ascii_text_is_deleted(joiner, place):
    value = "x" * place + joiner + "x" * (20_000 - place)
    assert characters.delete_joiners(sliced([value])).to_pylist() == ["x" * 20_000]


def test_no_character_that_composes_with_the_one_before_is_folded_alone():
    decompositions = (unicodedata.decomposition(chr(c)).split() for c in range(0x20000))
    pairs = [parts for parts in decompositions if len(parts) == 2 and parts[0][0] != "<"]
    composing = [
        int(second, 16)
        for first, second in pairs
        if len(unicodedata.normalize("NFC", chr(int(first, 16)) + chr(int(second, 16)))) == 1
    ]
    assert len(composing) > 900
    assert all(characters.describe(code, True)[1] is None for code in {*composing, 0x1161, 0x11A8})


@given(analysers, texts, st.randoms())
def test_counts_and_vectors(reference, analyser, values, random):
    columns = sliced(values), sliced(values[::-1])
    cells = sparse.csr_array([[random.randint(0, 1) for _ in range(3)] for _ in values], dtype="i1")
    with reference():
        expected = counts(analyser, columns, cells)
        terms = analyser.analyse(columns).terms.to_pylist()
        known = pa.array(random.sample(terms, len(terms) // 2), pa.string())
        vectors = Vocabulary(known).vectorise(analyser, columns)
    assert counts(analyser, columns, cells) == (expected[0], 1)
    ours = Vocabulary(known).vectorise(analyser, columns)
    assert ours.has_canonical_format
    assert np.array_equal(ours.toarray(), vectors.toarray())


def test_documents_in_many_cells_are_counted_in_pieces(reference, monkeypatch):
    columns = [pa.array(topical(60)["text"], pa.large_string())]
    cells = sparse.csr_array(np.random.default_rng(0).integers(2, size=(60, 9)))
    with reference():
        expected, _ = counts(Analyser(max_n=3), columns, cells)
    monkeypatch.setattr(term_counting, "_MIN_PIECE_TOKENS", 0)
    actual, pieces = counts(Analyser(max_n=3), columns, cells)
    assert actual == expected
    assert pieces == 5  # A document is in 4.5 cells on average.


def test_the_padding_of_short_documents_counts_towards_a_piece(monkeypatch):
    monkeypatch.setattr(term_counting, "_MIN_PIECE_TOKENS", 2000)
    columns, cells = [pa.array(["word"] * 100, pa.large_string())], np.ones((100, 9), int)
    _, pieces = counts(Analyser(), columns, sparse.csr_array(cells))
    assert pieces >= 100 * 9 * 16 / 2000


@pytest.mark.parametrize("classes", [1, 3, 8, 23])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32, np.int64])
@pytest.mark.parametrize("binary", [False, True])
def test_scores_of_some_rows_and_columns(classes, dtype, binary):
    random = np.random.default_rng(0)
    x = random.integers(min(np.iinfo(dtype).max, 10**6), size=(30, 50))
    x *= random.random(x.shape) < np.linspace(0, 0.5, 30)[:, None]
    rows, columns = np.arange(0, 30, 2), np.flatnonzero(random.random(50) < 0.6)
    weights = random.normal(size=(len(columns), classes))
    counts = sparse.csr_array(x.astype(dtype))
    blocks = SelectedCounts([counts[:5], counts[5:6], counts[6:]], rows, [columns]).rows_by_block()
    product, length, known = native.score_rows(blocks, columns, weights, binary)
    values = (x > 0 if binary else x)[rows][:, columns]
    assert product == pytest.approx(values @ weights)
    assert length.tolist() == values.sum(axis=1).tolist()
    assert known.tolist() == np.count_nonzero(values, axis=1).tolist()


@pytest.mark.parametrize(
    "row",
    [
        (b"a", [3, 0], []),  # A term that runs past the end.
        (b"ab", [2, 0], []),  # Bytes that are left over.
        (b"a", [2, 4], []),  # A cell out of range.
        (b"a", [2, 1], []),  # Counts that are missing.
        (b"a", [2, 0], [2, 1]),  # Counts that are left over.
        (b"a", [2, 1], [2, 0x81]),  # A number that does not end.
        (b"a", [0, 0, 2, 0], []),  # An entry before any term.
    ],
)
def test_malformed_shuffle_rows_are_refused(row):
    columns = [pa.array([bytes(content)], pa.large_binary()) for content in row]
    with pytest.raises(ValueError, match="malformed"):
        native_shuffling.sum_counts(columns, np.ones(2), 1, True)


@pytest.mark.parametrize("keep_case", [False, True])
@pytest.mark.parametrize("name", sorted(TOKENIZERS))
def test_every_ascii_byte_at_every_place_in_a_vector_register(reference, name, keep_case):
    every_byte = "".join(f"{chr(code)}Az" for code in range(128))
    values = [("x" * shift + every_byte)[: 384 - cut] for shift in range(64) for cut in (0, shift)]
    with reference():
        expected = tokens(name, values, keep_case)
    assert tokens(name, values, keep_case) == expected


def test_vectors_of_a_large_vocabulary(reference):
    words = np.random.default_rng(0).integers(20_000, size=(5, 3000)).astype(str)
    columns = [pa.array(map(" ".join, words), pa.large_string())]
    known, analyser = pa.array(np.arange(15_000).astype(str)), Analyser()
    with reference():
        expected = Vocabulary(known).vectorise(analyser, columns)
    ours = Vocabulary(known).vectorise(analyser, columns)
    assert ours.nnz > 9000
    assert np.array_equal(ours.indices, expected.indices)
    assert np.array_equal(ours.data, expected.data)


@given(st.lists(text, max_size=8))
def test_hashes_signatures_and_factorizing(reference, values):
    def results():
        strings = sliced(values)
        distinct, ids = factorize(pa.array(values * 2, pa.string()))
        arrays = hash_strings(strings), minhash.signatures(strings)[1], ids
        return distinct.to_pylist(), *(array.tolist() for array in arrays)

    with reference():
        expected = results()
    assert results() == expected


@pytest.mark.parametrize(
    "content", [b"\xff", b"a\xc3", b"\xc0\x80", b"\xed\xa0\x80", b"\xe4\xb8 x"]
)
def test_invalid_utf8_is_refused(content):
    with pytest.raises(InputError, match="not valid UTF-8"):
        TOKENIZERS["words"].tokenize(pa.array([content], pa.large_binary()).view(pa.large_string()))


@pytest.mark.parametrize(
    "model",
    [
        {"kind": "multinomial", "weighting": "count"},
        {"kind": "bernoulli"},
        {"kind": "complement", "weighting": "tfidf"},
        {"kind": "svm", "weighting": "tfidf", "tf": "sublinear", "c": 1},
    ],
    ids=lambda model: model["kind"],
)
def test_fused_scores(reference, corpus, out, model):
    config = plain(features={"max_n": 3}, model=model, decision={"calibrate": False})
    result = textclf_spark.train(corpus(**topical(80)), out(), config)
    values = [*topical(30, seed=1)["text"], "", None, "unknown é", "w1 " * 5000, "w\u00ad1"]
    with reference():
        expected = result.model().predict_log_proba(values)
    loaded = result.model()
    assert loaded.predict_log_proba(values) == pytest.approx(expected, rel=1e-11, abs=1e-12)
    assert loaded._predictor._fused
    assert loaded.predict(values) == loaded.classes_[expected.argmax(axis=1)].tolist()
    assert pickle.loads(pickle.dumps(loaded)).predict(values) == loaded.predict(values)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(loaded.predict, [values] * 20)) == [loaded.predict(values)] * 20


@pytest.mark.parametrize(
    ("data", "features"), [(topical(150), {"char_n": 2}), (tagged(80), {"signals": True})]
)
def test_a_run_without_the_kernel_warns_once_and_writes_the_same(
    reference, corpus, out, data, features
):
    source, config = corpus(**data), plain(features={"max_n": 2, **features})
    compiled = textclf_spark.run(source, out(), config)
    with reference():
        fallback = textclf_spark.run(source, out(), config)
    assert (compiled.manifest["kernel"], fallback.manifest["kernel"]) == ("native", "numpy")
    (warning,) = set(fallback.manifest["warnings"]) - set(compiled.manifest["warnings"])
    assert "The compiled kernel did not run everywhere (it was turned off)" in warning
    comparison = Comparison()
    for name in compiled.tables:
        comparison.compare_tables(name, compiled.table(name), fallback.table(name))
    assert not comparison.differences


def test_workers_without_the_kernel_make_the_run_mixed(corpus, out, monkeypatch):
    from textclf_spark.engine.local import engine, pool

    monkeypatch.setattr(engine, "_IN_PROCESS_BYTES", 0)
    other_machine = "import platform; platform.machine = lambda: 'other'"
    monkeypatch.setattr(pool, "_BOOTSTRAP", other_machine + pool._BOOTSTRAP)
    manifest = textclf_spark.audit(corpus(**topical(30)), out()).manifest
    assert manifest["kernel"] == "mixed"
    assert "some executors could not load" in manifest["warnings"][-1]


def test_arrays_that_do_not_fit_are_refused_before_the_kernel_sees_them():
    spec, words = NgramSpec("", " ", 1, 2), pa.array(["a", "b"], pa.large_string())
    index, settings = native.NgramIndex(words, spec), TOKENIZERS["words"].native_settings(False)
    for ids, offsets in [([0, 2], [0, 2]), ([-1], [0, 1]), ([0], [0, 2]), ([0, 1], [0, 3, 2])]:
        bad = Tokens(words, np.array(ids), np.array(offsets))
        with pytest.raises(ValueError, match=r"indices|offsets"):
            index.vectorise(bad, np.array([0, len(offsets) - 1]))
    for weights, idf in [
        (np.ones((1, 2)), None),
        (np.ones(2), None),
        (np.ones((2, 2)), np.ones(1)),
    ]:
        with pytest.raises(ValueError, match="not fit 2 terms"):
            native.LinearScorer(index, settings, weights, "raw", idf, False)
    offsets = pa.py_buffer(np.array([0, 10**6, 1], np.int64))
    with pytest.raises(pa.ArrowInvalid):
        native.NgramIndex(pa.LargeStringArray.from_buffers(2, offsets, pa.py_buffer(b"a")), spec)
