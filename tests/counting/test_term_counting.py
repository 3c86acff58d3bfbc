"""Counting has routes that depend on size or on the analyser. Each must give the same tables."""

from collections import Counter

import pytest

import textclf_spark
from tests.samples import in_order, plain, topical
from textclf_spark.counting import analysis, buckets, shuffle_format
from textclf_spark.features.analyser import Analyser

DATA = topical(120)


def spy(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(name) or function(*given))
    return calls


@pytest.mark.parametrize("combine_bytes", [1, 1 << 30])
@pytest.mark.parametrize("chunk_bytes", [1, 1 << 30])
def test_counts_are_exact_however_they_travel(corpus, out, monkeypatch, combine_bytes, chunk_bytes):
    monkeypatch.setattr(buckets, "_COMBINE_BYTES", combine_bytes)
    monkeypatch.setattr(analysis, "_COUNT_BYTES", chunk_bytes)
    monkeypatch.setattr("textclf_spark.formats.clean.BATCH_ROWS", 50)
    sums, batches = spy(monkeypatch, shuffle_format, "add"), spy(monkeypatch, Analyser, "prepare")
    only_counting = dict.fromkeys(["leaks", "term_strength", "examples"], False)
    config = plain(features={"min_df": 3}, audit=only_counting)
    terms = textclf_spark.audit(corpus(**DATA), out(), config).table("terms").to_pylist()
    assert (bool(sums), len(batches)) == ((True, 3) if chunk_bytes == 1 else (False, 1))
    tf = Counter(word for text in DATA["text"] for word in text.split())
    df = Counter(word for text in DATA["text"] for word in set(text.split()))
    expected = {word: (tf[word], df[word]) for word in df if df[word] >= 3}
    assert {row["term"]: (row["tf"], row["df"]) for row in terms} == expected


def test_a_slow_analyser_runs_once_and_gives_the_same_tables(corpus, out, monkeypatch):
    source, runs = corpus(**DATA), []
    config = plain(features={"max_n": 2, "char_n": 2, "signals": True})
    batches = spy(monkeypatch, Analyser, "prepare")
    for is_slow, passes in [(True, 1), (False, 2)]:
        batches.clear()
        monkeypatch.setattr(Analyser, "is_slow", is_slow)
        runs.append(textclf_spark.evaluate(source, out(), config))
        assert len(batches) == passes
    for name in runs[0].tables:
        assert in_order(runs[0], name) == in_order(runs[1], name), name
