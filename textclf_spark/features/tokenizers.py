"""The tokenizers, which turn texts into token ids.

Texts are first split into chunks at ASCII characters that no token can contain, which needs no
knowledge of Unicode. Chunks repeat, so the slower Unicode rule runs only on the distinct ones.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core import buffers
from textclf_spark.core.arrays import Bools, Ints
from textclf_spark.core.buffers import factorize, offsets_of, string_buffers
from textclf_spark.errors import InputError
from textclf_spark.features import characters, token_boundaries
from textclf_spark.kernel import library, native
from textclf_spark.kernel.structures import TokenizerSettings, Tokens

_EIGHT_SPACES = np.uint64(0x2020202020202020)


@dataclass(frozen=True)
class Tokenizer:
    rule: Callable[[characters.CharClasses], tuple[Bools, Bools]]  # from `token_boundaries`
    separators: bytes  # ASCII where splitting changes no token, including space and line break
    keeps_selectors: bool = False  # whether Unicode variation selectors stay in the text

    def tokenize(self, texts: pa.Array, keep_case: bool = False) -> Tokens:
        """Tokenize an array of non-null large strings."""
        if library.load():
            return native.tokenize(self.native_settings(keep_case), texts)
        # Case is folded later: lowering "J" before NFKC changes which marks compose with it.
        chunks, chunk_ids, chunk_offsets = split_chunks(texts, self.separators)
        words, word_ids, starts, lengths = self._tokenize_chunks(chunks, keep_case)
        positions, offsets = buffers.concat_ranges(starts.take(chunk_ids), lengths.take(chunk_ids))
        return Tokens(words, word_ids.take(positions), offsets[chunk_offsets])

    def native_settings(self, keep_case: bool, delete_joiners: bool = False) -> TokenizerSettings:
        return _native_settings(self.rule.__name__, self.separators, keep_case, delete_joiners)

    def _tokenize_chunks(
        self, chunks: pa.Array, keep_case: bool
    ) -> tuple[pa.Array, Ints, Ints, Ints]:
        """Return the distinct words, all token ids, and each chunk's start and length in those."""
        is_plain = pc.ascii_is_alnum(chunks)  # Such a chunk is one token under every rule.
        tokens = chunks.filter(is_plain)
        tokens = tokens if keep_case else pc.ascii_lower(tokens)
        lengths = is_plain.to_numpy(zero_copy_only=False).astype(np.int64)
        starts = offsets_of(lengths)[:-1]
        if len(others := (lengths == 0).nonzero()[0]):
            other_tokens, offsets = self._apply_rule(chunks.take(others), keep_case)
            starts[others], lengths[others] = len(tokens) + offsets[:-1], np.diff(offsets)
            tokens = pa.concat_arrays([tokens, other_tokens])
        return *factorize(tokens), starts, lengths

    def _apply_rule(self, chunks: pa.Array, keep_case: bool) -> tuple[pa.Array, Ints]:
        """Tokenize by the Unicode rule. Return all the tokens, and each chunk's offset in them."""
        lines = characters.normalise(_join_lines(chunks))
        codes = characters.code_points(lines if keep_case else lines.casefold())
        classes = characters.classify(codes)
        if not self.keeps_selectors:
            keep = classes != characters.SELECTOR
            codes, classes = codes[keep], classes[keep]
        starts, inside = self.rule(classes)
        # Folding can make spaces, but never a line break.
        ends = np.searchsorted(np.flatnonzero(starts), np.flatnonzero(codes == ord("\n")))
        return _to_strings(codes[inside], starts[inside]), np.concatenate([[0], ends])


def split_chunks(texts: pa.Array, separators: bytes) -> Tokens:
    """Split non-null large strings at the separator bytes, which must include the space."""
    offsets, data = string_buffers(buffers.concat_strings(" ", texts, " "))
    inside = np.frombuffer(data.tobytes().translate(_non_separator_table(separators)), np.bool_)
    edges = (inside[1:] != inside[:-1]).nonzero()[0]
    if not len(edges):
        return Tokens(texts[:0], edges, np.zeros_like(offsets))
    # The even spans are the chunks, and the odd spans are the separators between them.
    spans, starts = buffers.from_buffers(edges, data[1:]), edges[::2]
    sizes, text_offsets = edges[1::2] - starts, edges.searchsorted(offsets) >> 1
    if len(starts) < buffers.SMALL_INPUT:
        return Tokens(*factorize(spans.take(np.arange(0, len(edges), 2))), text_offsets)

    # Most chunks fit in one integer, which is factorized several times as fast as a string. After
    # the XOR only a space is zero, so such a key's top byte is not, unlike a long chunk's id.
    keys = buffers.sliding_uint64(data[1:])[starts]
    keys ^= _EIGHT_SPACES
    keys <<= (64 - 8 * np.minimum(sizes, 8)).view(np.uint64)
    if len(long := (sizes > 8).nonzero()[0]):
        keys[long] = factorize(spans.take(2 * long))[1]
    ids = factorize(pa.array(keys))[1]
    # Ids are in order of first occurrence, so their running maximum rises at each new chunk.
    running_max = np.maximum.accumulate(ids)
    first_occurrences = running_max.searchsorted(np.arange(running_max[-1] + 1, dtype=ids.dtype))
    return Tokens(spans.take(2 * first_occurrences), ids, text_offsets)


@cache
def _non_separator_table(separators: bytes) -> bytes:
    return bytes(byte not in separators for byte in range(256))


@cache
def _native_settings(
    rule: str, separators: bytes, keep_case: bool, delete_joiners: bool
) -> TokenizerSettings:
    callbacks = characters.describe, _fold_chunk
    return TokenizerSettings(rule, separators, keep_case, delete_joiners, *callbacks)


def _fold_chunk(chunk: bytes, keep_case: bool) -> str:
    return characters.fold(_decode(chunk), keep_case)


def _join_lines(chunks: pa.Array) -> str:
    """Decode the chunks into one str, with a line break after each."""
    offsets, data = string_buffers(chunks)
    return _decode(np.insert(data, offsets[1:], ord("\n")).data)


def _decode(content: bytes | memoryview) -> str:
    try:
        return str(content, "utf-8")
    except UnicodeDecodeError as error:
        nearby = error.object[max(error.start - 10, 0) : error.end]
        raise InputError(
            f"A text is not valid UTF-8, at {nearby!r}. Decode it with its real encoding."
        ) from None


def _to_strings(codes: characters.CodePoints, starts: Bools) -> pa.Array:
    """Encode code points as an array of strings, beginning a new one wherever `starts` is true."""
    data = np.frombuffer(str(codes.data, "utf-32-le").encode(), np.uint8)
    first_bytes = np.flatnonzero((data & 0xC0) != 0x80)  # not UTF-8 continuation bytes
    return buffers.from_buffers(np.append(first_bytes[starts], len(data)), data)


_ASCII = bytes(range(128))
_SPACES = bytes(code for code in _ASCII if chr(code).isspace())
_NOT_ALPHANUMERIC = bytes(code for code in _ASCII if not chr(code).isalnum())
_NOT_VISIBLE = bytes(code for code in _ASCII if not "!" <= chr(code) <= "~")

TOKENIZERS: dict[str, Tokenizer] = {
    # "<", "=" and ">" compose with U+0338, but into symbols, which `words` drops as well.
    "words": Tokenizer(token_boundaries.words, _NOT_ALPHANUMERIC),
    "whitespace": Tokenizer(token_boundaries.whitespace, _SPACES, keeps_selectors=True),
    "punctuation": Tokenizer(token_boundaries.punctuation, _NOT_VISIBLE),
}
