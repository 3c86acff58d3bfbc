"""Where tokens start and end, decided for all the characters of a text at once.

A rule takes the kinds of the characters of folded text that ends with a line break. It gives two
masks of the same shape: the characters that start a token, and those that belong to one.
Looking back from the first character wraps round to that line break, which is in no token.
"""

import numpy as np

from textclf_spark.core.arrays import Bools, Ints
from textclf_spark.core.buffers import changes, sizes_of
from textclf_spark.features import characters as ch
from textclf_spark.features.characters import Kinds


def whitespace(kinds: Kinds) -> tuple[Bools, Bools]:
    inside = kinds != ch.SPACE
    return inside & ~_after(inside), inside


def words(kinds: Kinds) -> tuple[Bools, Bools]:
    letter, unspaced, mark = kinds == ch.LETTER, kinds == ch.UNSPACED, kinds == ch.MARK
    in_word = _extended(letter, over=mark)
    starts_emoji, in_emoji = _emoji(kinds)
    starts_flag, in_flag = _flags(kinds)
    starts = (letter & ~_after(in_word)) | unspaced | starts_emoji | starts_flag
    return starts, in_word | _extended(unspaced, over=mark) | in_emoji | in_flag


def punctuation(kinds: Kinds) -> tuple[Bools, Bools]:
    starts, inside = words(kinds)
    symbol = kinds == ch.SYMBOL
    return starts | symbol, inside | symbol


def _emoji(kinds: Kinds) -> tuple[Bools, Bools]:
    skin_tone = kinds == ch.SKIN_TONE
    picture = (kinds == ch.EMOJI) | skin_tone
    inside = _extended(picture, over=kinds == ch.TAG)
    joined = picture & _after((kinds == ch.JOINER) & _after(inside))
    starts = picture & ~joined & ~(skin_tone & _after(inside))
    inside[:-1] |= joined[1:]
    return starts, inside


def _flags(kinds: Kinds) -> tuple[Bools, Bools]:
    """Nothing separates flags in a row, so halves pair up from the start of their run."""
    inside = kinds == ch.FLAG_HALF
    positions, run_starts = _runs(inside)
    starts = inside.copy()
    starts[positions] = (positions - run_starts) % 2 == 0
    return starts, inside


def _extended(heads: Bools, over: Bools) -> Bools:
    """The heads, and each run of `over` that directly follows one."""
    positions, run_starts = _runs(over)
    extended = heads.copy()
    extended[positions] = heads[run_starts - 1]
    return extended


def _runs(mask: Bools) -> tuple[Ints, Ints]:
    """The positions that are set, and for each the position where its run starts."""
    positions = mask.nonzero()[0]
    offsets = changes(positions - np.arange(len(positions))).nonzero()[0]
    return positions, positions[offsets[:-1]].repeat(sizes_of(offsets))


def _after(mask: Bools) -> Bools:
    """Whether the character before is in the mask."""
    return np.concatenate([mask[-1:], mask[:-1]])
