"""Word options, such as stop words and stemming. They work on a batch's distinct words."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core import extras
from textclf_spark.core.arrays import Bools
from textclf_spark.core.buffers import concat_strings, factorize, offsets_of, sizes_of
from textclf_spark.core.stored import Stored
from textclf_spark.features import characters, marks
from textclf_spark.features.markup import strip_html
from textclf_spark.features.tokenizers import TOKENIZERS
from textclf_spark.kernel.structures import Tokens

# Increment this whenever some text would yield different terms. A saved model keeps its version.
# Version 1 split words at soft hyphens and word joiners.
ANALYSER_VERSION = 2


@dataclass(frozen=True)
class WordOptions:
    """The [features] settings of the same names, except that `stop_words` lists the words."""

    keep_case: Annotated[bool, Stored("keep_case")] = False
    strip_html: Annotated[bool, Stored("strip_html")] = False
    token_pattern: Annotated[str | None, Stored("token_pattern")] = None
    stop_words: Annotated[tuple[str, ...], Stored("stop_words")] = ()
    stem: Annotated[str | None, Stored("stem")] = None
    mark_columns: Annotated[bool, Stored("mark_columns")] = False
    analyser_version: Annotated[int, Stored("analyser_version")] = ANALYSER_VERSION

    def __post_init__(self) -> None:
        if self.stem:
            extras.require("Stemmer", "stem", "features.stem")

    def preprocess(self, texts: pa.Array) -> pa.Array:
        return self.without_joiners(strip_html(texts) if self.strip_html else texts)

    @property
    def deletes_joiners(self) -> bool:
        return self.analyser_version >= 2

    def without_joiners(self, texts: pa.Array) -> pa.Array:
        """Delete soft hyphens and word joiners, which are invisible and must not split a word."""
        return characters.delete_joiners(texts) if self.deletes_joiners else texts

    def tokenize(self, tokenizer: str, texts: pa.Array) -> Tokens:
        """Split preprocessed texts into tokens, then remove stop words, then stem."""
        tokens = self._split(tokenizer, texts, self.keep_case)
        if self.stop_words:
            phrases = self._split(tokenizer, _strings(self.stop_words), keep_case=False)
            tokens = _filter_tokens(tokens, ~_mask_phrases(tokens, phrases))
        if self.stem:
            from Stemmer import Stemmer

            words = tokens.words.to_pylist()
            stems = Stemmer(self.stem, 0).stemWords(words)
            tokens = _replace_words(
                tokens, (new or old for new, old in zip(stems, words, strict=True))
            )
        return tokens

    def _split(self, tokenizer: str, texts: pa.Array, keep_case: bool) -> Tokens:
        """Split texts with `token_pattern` if it is set, or else with the named tokenizer."""
        if self.token_pattern is None:
            return TOKENIZERS[tokenizer].tokenize(texts, keep_case)
        # This uses Python's `re`, because \w and \b match only ASCII in Arrow's dialect.
        pattern = re.compile(self.token_pattern, 0 if keep_case else re.IGNORECASE)
        normalised = map(characters.nfkc, texts.to_pylist())
        folded = normalised if keep_case else map(str.casefold, normalised)
        matches = [list(map(re.Match.group, pattern.finditer(text))) for text in folded]
        offsets = offsets_of(np.array(list(map(len, matches)), np.int64))
        tokens = Tokens(*factorize(_strings(chain.from_iterable(matches))), offsets)
        tokens = _replace_words(tokens, map(marks.escape_spaces, tokens.words.to_pylist()))
        return _filter_tokens(tokens, np.asarray(pc.not_equal(tokens.words, ""))[tokens.ids])


def join_tokens(tokens: Tokens) -> pa.Array:
    """Join each text's tokens into one string, separated by spaces."""
    lists = pa.LargeListArray.from_arrays(tokens.offsets, tokens.words.take(tokens.ids))
    return pc.binary_join(lists, pa.scalar(" ", pa.large_string()))


def _strings(values: Iterable[str]) -> pa.Array:
    return pa.array(list(values), pa.large_string())


def _replace_words(tokens: Tokens, new_words: Iterable[str]) -> Tokens:
    """Replace each of the distinct words, merging those that become equal."""
    words, ids = factorize(_strings(new_words))
    return Tokens(words, ids.take(tokens.ids), tokens.offsets)


def _filter_tokens(tokens: Tokens, keep: Bools) -> Tokens:
    """Keep the tokens where `keep` (tokens,) is true, and drop words that no longer occur."""
    used, ids = factorize(pa.array(tokens.ids[keep]))
    return Tokens(tokens.words.take(used), ids, offsets_of(keep.astype(np.int64))[tokens.offsets])


def _mask_phrases(tokens: Tokens, phrases: Tokens) -> Bools:
    """Mask the tokens inside a complete phrase: "don't" is two tokens, and "Don" must stay."""
    complete = join_tokens(phrases)
    split = [phrase.split(" ") for phrase in complete.to_pylist()]
    prefixes = _strings({" ".join(phrase[:n]) for phrase in split for n in range(1, len(phrase))})
    words = _strings(map(str.casefold, tokens.words.to_pylist()))
    inside: Bools = np.asarray(pc.is_in(words, complete))[tokens.ids]
    text_ends = tokens.offsets[1:].repeat(sizes_of(tokens.offsets))
    starts = np.flatnonzero(np.asarray(pc.is_in(words, prefixes))[tokens.ids])
    partial, length = words.take(tokens.ids[starts]), 1
    while len(starts):  # Extend every partial match by one token.
        can_extend = np.asarray(pc.is_in(partial, prefixes)) & (starts + length < text_ends[starts])
        starts = starts[can_extend]
        next_words = words.take(tokens.ids[starts + length])
        partial = concat_strings(partial.filter(pa.array(can_extend)), " ", next_words)
        length += 1
        inside[starts[np.asarray(pc.is_in(partial, complete)), None] + np.arange(length)] = True
    return inside
