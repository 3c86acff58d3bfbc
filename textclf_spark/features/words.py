"""Options that change a text's words. Each works on the distinct words of a batch."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core import extras
from textclf_spark.core.arrays import Bools
from textclf_spark.core.buffers import joined, number, offsets_of, sizes_of
from textclf_spark.features import characters, marks
from textclf_spark.features.markup import strip_html
from textclf_spark.features.tokenizers import TOKENIZERS, Tokens


@dataclass(frozen=True)
class WordOptions:
    """The settings of the same names, but `stop_words` holds the words themselves."""

    keep_case: bool = False
    strip_html: bool = False
    token_pattern: str | None = None
    stop_words: tuple[str, ...] = ()
    stem: str | None = None
    mark_columns: bool = False

    def __post_init__(self) -> None:
        if self.stem:
            extras.require("Stemmer", "stem", "features.stem")

    def visible(self, texts: pa.Array) -> pa.Array:
        return strip_html(texts) if self.strip_html else texts

    def tokenize(self, tokenizer: str, texts: pa.Array) -> Tokens:
        tokens = self._split(tokenizer, texts, self.keep_case)
        if self.stop_words:
            phrases = self._split(tokenizer, _strings(self.stop_words), keep_case=False)
            tokens = _kept(tokens, ~_within_phrases(tokens, phrases))
        if self.stem:
            from Stemmer import Stemmer

            words = tokens.words.to_pylist()
            stems = Stemmer(self.stem, 0).stemWords(words)
            tokens = _renamed(tokens, (s or word for s, word in zip(stems, words, strict=True)))
        return tokens

    def _split(self, tokenizer: str, texts: pa.Array, keep_case: bool) -> Tokens:
        if self.token_pattern is None:
            return TOKENIZERS[tokenizer].tokenize(texts, keep_case)
        # Python's, since in Arrow's dialect \w and \b know only ASCII.
        pattern = re.compile(self.token_pattern, 0 if keep_case else re.IGNORECASE)
        folded = map(characters.nfkc, texts.to_pylist())
        found = [
            list(map(re.Match.group, pattern.finditer(text if keep_case else text.casefold())))
            for text in folded
        ]
        offsets = offsets_of(np.array([len(each) for each in found], np.int64))
        tokens = Tokens(*number(_strings(chain.from_iterable(found))), offsets)
        tokens = _renamed(tokens, map(marks.unspaced, tokens.words.to_pylist()))
        return _kept(tokens, np.asarray(pc.not_equal(tokens.words, ""))[tokens.ids])


def spaced(tokens: Tokens) -> pa.Array:
    """Each text as its tokens, with one space between."""
    lists = pa.LargeListArray.from_arrays(tokens.offsets, tokens.words.take(tokens.ids))
    return pc.binary_join(lists, pa.scalar(" ", pa.large_string()))


def _strings(values: Iterable[str]) -> pa.Array:
    return pa.array(list(values), pa.large_string())


def _renamed(tokens: Tokens, names: Iterable[str]) -> Tokens:
    words, ids = number(_strings(names))
    return Tokens(words, ids.take(tokens.ids), tokens.offsets)


def _kept(tokens: Tokens, keep: Bools) -> Tokens:
    used, ids = number(pa.array(tokens.ids[keep]))
    return Tokens(tokens.words.take(used), ids, offsets_of(keep.astype(np.int64))[tokens.offsets])


def _within_phrases(tokens: Tokens, phrases: Tokens) -> Bools:
    """Which tokens are part of a whole phrase: "don't" is two tokens, and "Don" must stay."""
    whole = spaced(phrases)
    parts = [phrase.split(" ") for phrase in whole.to_pylist()]
    openings = _strings({" ".join(part[:n]) for part in parts for n in range(1, len(part))})
    words = _strings(map(str.casefold, tokens.words.to_pylist()))
    inside: Bools = np.asarray(pc.is_in(words, whole))[tokens.ids]
    ends = tokens.offsets[1:].repeat(sizes_of(tokens.offsets))
    at = np.flatnonzero(np.asarray(pc.is_in(words, openings))[tokens.ids])
    so_far, length = words.take(tokens.ids[at]), 1
    while len(at):
        going = np.asarray(pc.is_in(so_far, openings)) & (at + length < ends[at])
        at = at[going]
        so_far = joined(so_far.filter(pa.array(going)), " ", words.take(tokens.ids[at + length]))
        length += 1
        inside[at[np.asarray(pc.is_in(so_far, whole)), None] + np.arange(length)] = True
    return inside
