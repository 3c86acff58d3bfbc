"""The df pre-filter runs only on small corpora. Counts must be the same with and without it."""

from collections import Counter

import numpy as np
import pytest

import textclf_spark
from tests.samples import plain
from textclf_spark.counting import term_counting
from textclf_spark.counting.buckets import CountMerger
from textclf_spark.counting.counts import Counts
from textclf_spark.counting.min_df_filter import MinDfFilter

MIN_DF = 3


def zipf_corpus():
    """Return texts with many words below, at and above MIN_DF, and their labels."""
    words = np.random.default_rng(0).zipf(1.3, (120, 15))
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    return texts, [f"c{number % 3}" for number in range(len(texts))]


def count_in_python(texts, labels):
    """Return {(term, label): (tf, df)} for the terms that reach MIN_DF."""
    docs = [(text.split(), label) for text, label in zip(texts, labels, strict=True)]
    tf = Counter((word, label) for words, label in docs for word in words)
    df = Counter((word, label) for words, label in docs for word in set(words))
    total_df = Counter(word for words, _ in docs for word in set(words))
    assert {MIN_DF - 1, MIN_DF} <= set(total_df.values())
    return {key: (tf[key], df[key]) for key in tf if total_df[key[0]] >= MIN_DF}


def read_buckets(buckets, plan):
    """Return {(term, label): (tf, df)} over all training documents."""
    result = {}
    for table in buckets.tables.collect():
        counts = Counts.from_table(table, plan.layout.docs.size)
        sums = counts.by_class(plan.layout, plan.final.train)
        for term, label, tf, df in zip(sums.term_of, sums.column_of, sums.tf, sums.df, strict=True):
            result[counts.terms[term].as_py(), plan.classes[label]] = tf, df
    return result


@pytest.mark.parametrize("limit", ["bytes", "tasks"])
@pytest.mark.parametrize("repeats", [1, 2])
def test_counts_are_the_same_with_and_without_the_prefilter(
    corpus, out, monkeypatch, limit, repeats
):
    texts, labels = zipf_corpus()
    source = corpus(text=texts, label=labels)
    settings = plain(features={"min_df": MIN_DF}, evaluate={"repeats": repeats})
    filter_calls, counted_terms, results = [], set(), []
    passing, count, merge = MinDfFilter.passing, Counts.of, CountMerger.run

    def spy_on_filter(self, hashes):
        filter_calls.append(len(hashes))
        return passing(self, hashes)

    def spy_on_counting(matrix, cells):
        counted_terms.update(matrix.terms.to_pylist())
        return count(matrix, cells)

    def spy_on_merging(self, *arguments):
        buckets = merge(self, *arguments)
        results.append(read_buckets(buckets, self.plan))
        return buckets

    def run():
        filter_calls.clear()
        counted_terms.clear()
        textclf_spark.evaluate(source, out(), settings)
        return results.pop()

    monkeypatch.setattr(MinDfFilter, "passing", spy_on_filter)
    monkeypatch.setattr(Counts, "of", spy_on_counting)
    monkeypatch.setattr(CountMerger, "run", spy_on_merging)
    vocabulary = set(" ".join(texts).split())

    filtered = run()
    assert filter_calls
    assert len(counted_terms) < len(vocabulary)

    if limit == "bytes":
        monkeypatch.setattr(term_counting, "_MAX_PREFILTER_BYTES", 0)
    else:
        monkeypatch.setattr(term_counting, "_MAX_PREFILTER_TASKS", 0)
    unfiltered = run()
    assert not filter_calls
    assert counted_terms == vocabulary

    assert filtered == unfiltered == count_in_python(texts, labels)
