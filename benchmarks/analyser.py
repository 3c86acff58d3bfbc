"""The analyser alone: spaced against unspaced text, and characters against scikit-learn."""

import time
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.harness import Work

PASSES = 7  # One takes a fraction of a second, too short to trust.


def analyser_english(english: Path, unspaced: Path) -> Work:
    return _analyse(english, no_more_than=unspaced)


def analyser_unspaced(english: Path, unspaced: Path) -> Work:
    return _analyse(unspaced, no_more_than=english)


def _analyse(corpus: Path, no_more_than: Path) -> Work:
    import numpy as np
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    from textclf_spark.features.analyser import Analyser, split_batches

    texts, other = (
        pq.read_table(path, columns=["text"])["text"].drop_null().combine_chunks()
        for path in (corpus, no_more_than)
    )
    ends = pc.binary_length(texts).to_numpy().cumsum()
    rows = int(np.searchsorted(ends[:-1], pc.sum(pc.binary_length(other)).as_py())) + 1
    seconds = []
    for _ in range(PASSES):
        start = time.perf_counter()
        analyser = Analyser()
        for batch in split_batches([texts[:rows]]):
            analyser.analyse(batch)
        seconds.append(time.perf_counter() - start)
    return Work(median(seconds), text_bytes=int(ends[rows - 1]))


def characters_textclf(corpus: Path) -> Work:
    from textclf_spark.features.analyser import Analyser, split_batches
    from textclf_spark.features.character_ngrams import CharacterNgrams

    texts, analyser = (
        _first_texts(corpus),
        Analyser(word_ngrams=False, families=(CharacterNgrams(3),)),
    )
    start = time.perf_counter()
    for batch in split_batches([texts]):
        analyser.analyse(batch)
    return Work(time.perf_counter() - start)


def characters_scikit_learn(corpus: Path) -> Work:
    from sklearn.feature_extraction.text import CountVectorizer

    texts = _first_texts(corpus).to_pylist()
    start = time.perf_counter()
    CountVectorizer(analyzer="char", ngram_range=(1, 3)).fit_transform(texts)
    return Work(time.perf_counter() - start)


def _first_texts(corpus: Path) -> Any:
    """Return one batch, so that both contenders give one matrix and scikit-learn takes seconds."""
    import pyarrow.parquet as pq

    from textclf_spark.features.analyser import split_batches

    return next(split_batches([pq.read_table(corpus, columns=["text"])["text"]]))[0]
