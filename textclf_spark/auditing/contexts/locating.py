"""Find where a term is written in a text, which the analyser's tokens do not record."""

import re
from functools import cached_property

import numpy as np
import pyarrow as pa

from textclf_spark.core import buffers
from textclf_spark.core.arrays import Ints
from textclf_spark.features import characters, marks
from textclf_spark.features.batch import Texts
from textclf_spark.features.tokenizers import TOKENIZERS

Span = tuple[int, int]
"""The start and the end of a part of a text, in code points."""


class LocatedTokens:
    """The tokens of some texts, with the place where each is written.

    The tokenizer's rule is applied to the texts as they are, and each piece is then normalised by
    itself. So a piece is missed only where normalising moves a boundary, as in "brand™".
    """

    def __init__(self, texts: Texts) -> None:
        self.strings: list[str] = texts.strings.to_pylist()
        # A rule needs a line break at the end, and no token reaches across one.
        joined = "".join(f"{string}\n" for string in self.strings)
        self._text_starts = buffers.offsets_of(np.array([len(s) + 1 for s in self.strings], int))
        starts, ends = _token_spans(texts, joined, self.strings, self._text_starts)
        pieces = _substrings(joined, starts, ends)
        self.words, self.ids, offsets = texts.options.tokenize(texts.tokenizer, pieces)
        # A piece gives no token if it is a stop word, and may give several.
        self._starts, self._ends = (e.repeat(buffers.sizes_of(offsets)) for e in (starts, ends))
        self.offsets = np.searchsorted(self._starts, self._text_starts)
        """(texts + 1,): where each text starts in `ids`."""

    @cached_property
    def _word_ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words.to_pylist())}

    def span(self, text: int, first: int, last: int) -> Span:
        """Return where the tokens from `first` to `last`, which index `ids`, are in their text."""
        start = self._text_starts[text]
        return int(self._starts[first] - start), int(self._ends[last] - start)

    def find(self, text: int, term: str) -> Span | None:
        """Return the first place of a word or character n-gram, given with no column mark."""
        if term.startswith(marks.CHARACTERS):
            parts = map(re.escape, term.removeprefix(marks.CHARACTERS).split(marks.SPACE))
            flags = re.IGNORECASE if term == term.casefold() else 0
            match = re.search(r"\s+".join(parts), self.strings[text], flags)
            return match.span() if match else None
        words = [self._word_ids.get(word, -1) for word in term.split(" ")]
        start, end = self.offsets[text : text + 2]
        found = start + np.flatnonzero(self.ids[start:end] == words[0])
        found = found[found + len(words) <= end]
        for position, word in enumerate(words[1:], 1):
            found = found[self.ids[found + position] == word]
        return self.span(text, found[0], found[0] + len(words) - 1) if len(found) else None


def _token_spans(
    texts: Texts, joined: str, strings: list[str], text_starts: Ints
) -> tuple[Ints, Ints]:
    """Return the start and the end of each token in `joined`, which has `strings` as its lines."""
    options, tokenizer = texts.options, TOKENIZERS[texts.tokenizer]
    if options.token_pattern is not None:
        pattern = re.compile(options.token_pattern, 0 if options.keep_case else re.IGNORECASE)
        spans = [
            (start + match.start(), start + match.end())
            for start, string in zip(text_starts.tolist(), strings, strict=False)
            for match in pattern.finditer(string)
        ]
        starts, ends = np.array(spans, int).reshape(-1, 2).T
        return starts, ends
    classes = characters.classify(characters.code_points(joined))
    positions = np.flatnonzero(tokenizer.keeps_selectors | (classes != characters.SELECTOR))
    is_start, inside = tokenizer.rule(classes[positions])
    is_last = inside & np.roll(is_start | ~inside, -1)
    return positions[is_start], positions[is_last] + 1


def _substrings(text: str, starts: Ints, ends: Ints) -> pa.Array:
    """Return `text[start:end]` for spans that are in order and do not overlap."""
    if not len(starts):
        return pa.array([], pa.large_string())
    data = np.frombuffer(text.encode(), np.uint8)
    first_bytes = np.flatnonzero((data & 0xC0) != 0x80)  # not UTF-8 continuation bytes
    edges = first_bytes[np.column_stack([starts, ends]).ravel()]
    return buffers.from_buffers(edges, data).take(np.arange(0, len(edges), 2))
