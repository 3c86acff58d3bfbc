"""Find boilerplate: passages, such as footers and notices, that many different texts share.

Each trigram that is common enough is grown, a word at a time, for as long as most of its
documents agree on the next word. An everyday phrase stops at once, and boilerplate goes on.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.contexts.locating import LocatedTokens
from textclf_spark.core.arrays import Hashes, Ints
from textclf_spark.core.buffers import offsets_of, run_boundaries, sizes_of
from textclf_spark.core.hashing import mix
from textclf_spark.kernel.structures import Tokens

MAX_PASSAGES = 100
_MIN_SHARE, _MIN_DOCS = 0.005, 5  # Of the sample's distinct texts.
_SEED_WORDS, _DISTINCTIVE_WORDS, _LONG_WORDS, _MAX_WORDS = 3, 5, 8, 300
_MOST, _LINES_CHECKED = 0.8, 30
_REST_OF_LINE = re.compile(r"\W{0,20}?(\n|\Z)")


class Passage(NamedTuple):
    words: list[str]  # As the tokenizer gives them.
    text: str  # As one document writes them.


class _Words:
    """The tokens of some documents, end to end. A document has `width` texts, side by side."""

    def __init__(self, tokens: Tokens, width: int) -> None:
        self.ids, sizes = tokens.ids, sizes_of(tokens.offsets)
        self.text = np.repeat(np.arange(len(sizes)), sizes)
        self.doc = self.text // width
        self.start, self.end = tokens.offsets[self.text], tokens.offsets[self.text + 1]
        hashes = mix(self.ids.astype(np.uint64))
        (self.trigram_starts,) = np.nonzero(np.arange(len(hashes)) + _SEED_WORDS <= self.end)
        self.trigrams = _hash_trigrams(hashes, self.trigram_starts)


def _hash_trigrams(word_hashes: Hashes, starts: Ints) -> Hashes:
    hashes = np.zeros(len(starts), np.uint64)
    for offset in range(_SEED_WORDS):
        hashes = mix(hashes + word_hashes[starts + offset])
    return hashes


def find_passages(sample: LocatedTokens, n_docs: int) -> list[Passage]:
    """Return the passages that take up the most room in a sample of `n_docs` distinct documents."""
    tokens = Tokens(sample.words, sample.ids, sample.offsets)
    words = _Words(tokens, len(sample.strings) // n_docs)
    in_doc = np.unique(words.ids.astype(np.int64) * n_docs + words.doc)
    df = np.bincount(in_doc // n_docs, minlength=len(sample.words))
    min_docs, covered = max(_MIN_DOCS, _MIN_SHARE * n_docs), np.zeros(len(words.ids), bool)
    found = []
    for seeds in _common_trigrams(words, min_docs):
        # Only where no passage has been found, so that a variant does not list it again.
        seeds = seeds[~(covered[seeds] | covered[seeds + _SEED_WORDS - 1])]
        if len(seeds := seeds[run_boundaries(words.doc[seeds])[:-1]]) < min_docs:
            continue
        starts, length = _grow(words, seeds)
        first, last = starts[0], starts[0] + length - 1
        ids = words.ids[first : last + 1]
        # A short passage is an everyday phrase, unless it has a word of its own or ends its line.
        min_words = _DISTINCTIVE_WORDS if len(starts) >= _MOST * df[ids].min() else _LONG_WORDS
        if length >= min_words or _usually_ends_a_line(sample, words, starts + length - 1):
            covered[starts[:, None] + np.arange(length)] = True
            start, end = sample.span(words.text[first], first, last)
            text = sample.strings[words.text[first]][start:end]
            found.append((len(starts) * length, Passage(sample.words.take(ids).to_pylist(), text)))
    found.sort(key=lambda item: -item[0])
    distinct = {tuple(passage.words): passage for _, passage in found}
    return list(distinct.values())[:MAX_PASSAGES]


def _usually_ends_a_line(sample: LocatedTokens, words: _Words, tokens: Ints) -> bool:
    ends = [
        _REST_OF_LINE.match(sample.strings[text], sample.span(text, token, token)[1]) is not None
        for token, text in zip(tokens[:_LINES_CHECKED], words.text[tokens], strict=False)
    ]
    return sum(ends) >= _MOST * len(ends)


def _common_trigrams(words: _Words, min_docs: float) -> Iterator[Ints]:
    """Yield where each trigram occurs, in order. Those that most documents have come first."""
    order = np.argsort(words.trigrams, kind="stable")
    positions, is_first = words.trigram_starts[order], run_boundaries(words.trigrams[order])
    offsets = np.flatnonzero(is_first)
    in_new_doc = (is_first | run_boundaries(words.doc[positions]))[:-1]
    df = sizes_of(offsets_of(in_new_doc.astype(np.int64))[offsets])
    common = np.flatnonzero(df >= min_docs)
    for trigram in common[np.argsort(-df[common], kind="stable")]:
        yield positions[offsets[trigram] : offsets[trigram + 1]]


def _grow(words: _Words, seeds: Ints) -> tuple[Ints, int]:
    """Extend a trigram both ways while most of its documents agree. Return starts and a length."""
    starts, length = seeds, _SEED_WORDS
    for leftwards in (False, True):
        while length < _MAX_WORDS:
            at = starts - 1 if leftwards else starts + length
            in_text = (at >= words.start[starts]) & (at < words.end[starts])
            following = words.ids[at[in_text]]
            # A word that most of them have is their median.
            median = np.sort(following)[len(following) // 2] if len(following) else -1
            if len(agreeing := starts[in_text][following == median]) < _MOST * len(seeds):
                break
            starts, length = agreeing - leftwards, length + 1
    return starts, length


def count_documents(passages: Sequence[Passage], tokens: Tokens, width: int) -> Ints:
    """Count the documents that have each passage. A document has `width` texts."""
    counts = np.zeros(len(passages), np.int64)
    wanted = [pa.array(passage.words, pa.large_string()) for passage in passages]
    word_ids = pc.index_in(pa.concat_arrays(wanted), tokens.words).fill_null(-1).to_numpy()
    frequency = np.bincount(tokens.ids, minlength=len(tokens.words))
    for index, ids in enumerate(np.split(word_ids, np.cumsum(list(map(len, wanted)))[:-1])):
        if ids.min() < 0:
            continue
        rarest = frequency[ids].argmin()
        starts = np.flatnonzero(tokens.ids == ids[rarest]) - rarest
        starts = starts[starts >= 0]
        text = np.searchsorted(tokens.offsets, starts, "right") - 1
        fits = starts + len(ids) <= tokens.offsets[text + 1]
        starts, text = starts[fits], text[fits]
        for position, word in enumerate(ids):
            same = tokens.ids[starts + position] == word
            starts, text = starts[same], text[same]
        counts[index] = len(np.unique(text // width))
    return counts


def worth_listing(documents: Sequence[tuple[Passage, int]]) -> list[tuple[Passage, int]]:
    """Leave out each passage that is part of a longer one in over half of its documents."""
    spaced = [(f" {' '.join(passage.words)} ", size) for passage, size in documents]
    return [
        item
        for item, (part, size) in zip(documents, spaced, strict=True)
        if size and not any(part != whole and part in whole and 2 * n > size for whole, n in spaced)
    ]
