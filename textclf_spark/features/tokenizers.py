"""Texts to numbered tokens.

Texts are first cut into chunks at ASCII characters that no token can hold, which needs no
knowledge of Unicode. Chunks repeat, so the full rule runs only on the distinct ones.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools, Ints
from textclf_spark.core.buffers import number, offsets_of, ranges, string_buffers, strings_from
from textclf_spark.errors import InputError
from textclf_spark.features import characters, token_boundaries
from textclf_spark.features.chunks import cut


class Tokens(NamedTuple):
    words: pa.Array  # distinct large strings, each of which occurs
    ids: Ints  # (tokens,): indices into `words`, in reading order
    offsets: Ints  # (texts + 1,): where each text starts in `ids`


@dataclass(frozen=True)
class Tokenizer:
    rule: Callable[[characters.Kinds], tuple[Bools, Bools]]
    # ASCII characters, the line break among them, where cutting changes none of the tokens.
    separators: bytes
    keeps_selectors: bool = False

    def tokenize(self, texts: pa.Array, keep_case: bool = False) -> Tokens:
        """The tokens of large strings that hold no null."""
        # Case stays for now: lowering "J" before NFKC changes which marks compose with it.
        chunks, chunk_ids, chunk_offsets = cut(texts, self.separators)
        words, word_ids, starts, lengths = self._tokenize_distinct(chunks, keep_case)
        positions, offsets = ranges(starts.take(chunk_ids), lengths.take(chunk_ids))
        return Tokens(words, word_ids.take(positions), offsets[chunk_offsets])

    def _tokenize_distinct(
        self, chunks: pa.Array, keep_case: bool
    ) -> tuple[pa.Array, Ints, Ints, Ints]:
        """Distinct words, the ids of all tokens, and each chunk's start and length in those."""
        is_plain = pc.ascii_is_alnum(chunks)
        tokens = chunks.filter(is_plain)
        tokens = tokens if keep_case else pc.ascii_lower(tokens)
        lengths = is_plain.to_numpy(zero_copy_only=False).astype(np.int64)
        starts = offsets_of(lengths)[:-1]
        others = (lengths == 0).nonzero()[0]
        if len(others):
            more, offsets = self._apply_rule(chunks.take(others), keep_case)
            starts[others], lengths[others] = len(tokens) + offsets[:-1], np.diff(offsets)
            tokens = pa.concat_arrays([tokens, more])
        return *number(tokens), starts, lengths

    def _apply_rule(self, chunks: pa.Array, keep_case: bool) -> tuple[pa.Array, Ints]:
        """All the tokens, and where each chunk starts among them."""
        fold = characters.normalise if keep_case else characters.fold
        codes = characters.code_points(fold(_as_lines(chunks)))
        kinds = characters.kinds_of(codes)
        if not self.keeps_selectors:
            kept = kinds != characters.SELECTOR
            codes, kinds = codes[kept], kinds[kept]
        starts, inside = self.rule(kinds)
        # Folding can make spaces, but never a line break.
        ends = np.searchsorted(np.flatnonzero(starts), np.flatnonzero(codes == ord("\n")))
        return _encode(codes[inside], starts[inside]), np.concatenate([[0], ends])


def _as_lines(chunks: pa.Array) -> str:
    offsets, data = string_buffers(chunks)
    try:
        return str(np.insert(data, offsets[1:], ord("\n")).data, "utf-8")
    except UnicodeDecodeError as error:
        nearby = error.object[max(error.start - 10, 0) : error.end]
        raise InputError(
            f"A text is not valid UTF-8, at {nearby!r}. Decode it with its real encoding."
        ) from None


def _encode(codes: characters.CodePoints, starts: Bools) -> pa.Array:
    """Code points as strings, with a new string at each start."""
    data = np.frombuffer(str(codes.data, "utf-32-le").encode(), np.uint8)
    first_bytes = np.flatnonzero((data & 0xC0) != 0x80)
    return strings_from(np.append(first_bytes[starts], len(data)), data)


def _ascii(test: Callable[[str], bool]) -> bytes:
    return bytes(code for code in range(128) if test(chr(code)))


TOKENIZERS: dict[str, Tokenizer] = {
    # "<", "=" and ">" compose with U+0338, but into symbols, which `words` drops as well.
    "words": Tokenizer(token_boundaries.words, _ascii(lambda char: not char.isalnum())),
    "whitespace": Tokenizer(token_boundaries.whitespace, _ascii(str.isspace), keeps_selectors=True),
    "punctuation": Tokenizer(
        token_boundaries.punctuation, _ascii(lambda char: not "!" <= char <= "~")
    ),
}
