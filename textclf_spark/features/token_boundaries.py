"""The tokenizers' rules, which find token boundaries for all the characters of a text at once.

A rule takes the character classes of folded text that ends with a line break. It returns two masks
of the same shape: the characters that start a token, and those that are inside one. Looking back
from the first character wraps round to that line break, which is in no token.
"""

import numpy as np

from textclf_spark.core.arrays import Bools, Ints
from textclf_spark.core.buffers import run_boundaries, sizes_of
from textclf_spark.features import characters as ch
from textclf_spark.features.characters import CharClasses


def whitespace(classes: CharClasses) -> tuple[Bools, Bools]:
    inside = classes != ch.SPACE
    return inside & ~_follows(inside), inside


def words(classes: CharClasses) -> tuple[Bools, Bools]:
    """Match runs of letters and digits, single characters of unspaced scripts, emoji and flags."""
    letter, unspaced, mark = classes == ch.LETTER, classes == ch.UNSPACED, classes == ch.MARK
    in_word = _extend(letter, over=mark)
    starts_emoji, in_emoji = _emoji(classes)
    starts_flag, in_flag = _flags(classes)
    starts = (letter & ~_follows(in_word)) | unspaced | starts_emoji | starts_flag
    return starts, in_word | _extend(unspaced, over=mark) | in_emoji | in_flag


def punctuation(classes: CharClasses) -> tuple[Bools, Bools]:
    """Match what `words` does, and also each punctuation mark or symbol."""
    starts, inside = words(classes)
    symbol = classes == ch.SYMBOL
    return starts | symbol, inside | symbol


def _emoji(classes: CharClasses) -> tuple[Bools, Bools]:
    """Match each emoji together with its skin tone, its tags and any emoji joined to it."""
    skin_tone = classes == ch.SKIN_TONE
    picture = (classes == ch.EMOJI) | skin_tone
    inside = _extend(picture, over=classes == ch.TAG)
    joined = picture & _follows((classes == ch.JOINER) & _follows(inside))
    starts = picture & ~joined & ~(skin_tone & _follows(inside))
    inside[:-1] |= joined[1:]
    return starts, inside


def _flags(classes: CharClasses) -> tuple[Bools, Bools]:
    """Match flags. Nothing separates adjacent flags, so halves pair up from their run's start."""
    inside = classes == ch.FLAG_HALF
    positions, run_starts = _runs(inside)
    starts = inside.copy()
    starts[positions] = (positions - run_starts) % 2 == 0
    return starts, inside


def _extend(heads: Bools, over: Bools) -> Bools:
    """Extend the mask `heads` across each run of `over` that directly follows a head."""
    positions, run_starts = _runs(over)
    extended = heads.copy()
    extended[positions] = heads[run_starts - 1]
    return extended


def _runs(mask: Bools) -> tuple[Ints, Ints]:
    """Return the true positions of a mask, and for each the position where its run starts."""
    positions = mask.nonzero()[0]
    offsets = run_boundaries(positions - np.arange(len(positions))).nonzero()[0]
    return positions, positions[offsets[:-1]].repeat(sizes_of(offsets))


def _follows(mask: Bools) -> Bools:
    """Return, for each character, whether the character before it is in the mask."""
    return np.concatenate([mask[-1:], mask[:-1]])
