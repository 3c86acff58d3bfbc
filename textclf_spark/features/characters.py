"""Unicode support for the tokenizers: fast normalisation, and the class of each character."""

import unicodedata
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from textclf_spark.core.arrays import Ints
from textclf_spark.core.buffers import string_buffers

CodePoints = NDArray[np.uint32]
CharClasses = NDArray[np.uint8]  # one of the constants below for each character

OTHER = 0
SPACE = 1
LETTER = 2  # or digit
UNSPACED = 3  # a letter or digit of a script that is written without spaces
MARK = 4
SYMBOL = 5  # or punctuation mark
EMOJI = 6
SKIN_TONE = 7
FLAG_HALF = 8  # a regional indicator: two of them make a flag
TAG = 9  # spells out the region after a black flag
JOINER = 10  # the zero-width joiner, which combines emoji
SELECTOR = 11  # a variation selector, which changes the glyph but not the meaning


def _parse_ranges(text: str) -> list[range]:
    """Parse hexadecimal code points and inclusive ranges, such as "200D FE00-FE0F"."""
    bounds = (part.split("-") for part in text.split())
    return [range(int(ends[0], 16), int(ends[-1], 16) + 1) for ends in bounds]


# Fixed ranges: `unicodedata` knows neither scripts nor emoji, and it changes with Python.
_UNSPACED_RANGES = _parse_ranges(
    "0E00-0EFF 1780-17FF"  # Thai, Lao, Khmer
    " 1000-109F A9E0-A9FF AA60-AA7F 116D0-116FF"  # Myanmar
    " 1950-19DF 1A20-1AAF AA80-AADF"  # Tai Le, New Tai Lue, Tai Tham, Tai Viet
    " 1B00-1B7F A980-A9DF A000-A48F"  # Balinese, Javanese, Yi
    " 3005-312F 31A0-31FF 1AFF0-1B16F"  # iteration marks, kana, Bopomofo
    " 3400-9FFF F900-FAFF 16FE3 16FF2-16FF6 20000-3FFFF"  # Han
)
_EMOJI_RANGES = _parse_ranges(
    "2194-2199 21A9-21AA 231A-231B 2328 23CF 23E9-23F3 23F8-23FA 25AA-25AB 25B6 25C0 25FB-25FE"
    " 2600-27BF 2934-2935 2B05-2B07 2B1B-2B1C 2B50 2B55 3030 303D 1F000-1FAFF"
)
# Hangul's vowels and final consonants, and a vowel of Kirat Rai: not marks, but they compose.
_COMBINING_LETTERS = _parse_ranges("1160-11FF 16D67")
# The first match wins.
_CLASS_RANGES = {
    SELECTOR: _parse_ranges("180B-180D 180F FE00-FE0F E0100-E01EF"),
    JOINER: _parse_ranges("200D"),
    TAG: _parse_ranges("E0020-E007F"),
    FLAG_HALF: _parse_ranges("1F1E6-1F1FF"),
    SKIN_TONE: _parse_ranges("1F3FB-1F3FF"),
    EMOJI: _EMOJI_RANGES,
}

_BLOCK_BYTES = 256
nfkc = partial(unicodedata.normalize, "NFKC")


def code_points(text: str) -> CodePoints:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def normalise(lines: str) -> str:
    """Return `unicodedata.normalize("NFKC", lines)`, computed faster."""
    # Python is slow unless a quick check finds nothing to change, and one full-width comma fails
    # that check. So normalise each character alone first, and then each line by itself.
    distinct, ids = factorize_codes(code_points(lines))
    replacements = pa.array([nfkc(chr(code)) for code in distinct], pa.large_string())
    _, replaced = string_buffers(replacements.take(ids))
    return "\n".join(map(nfkc, str(replaced.data, "utf-8").split("\n")))


def delete_joiners(texts: pa.Array) -> pa.Array:
    """Delete U+00AD, U+2060 and U+FEFF from strings. Few texts have any, so look first."""
    offsets, data = string_buffers(texts)
    if data.max(initial=0) < 0x80:
        return texts
    starts = _joiner_starts(data)
    if not len(starts):
        return texts
    suspect = np.zeros(len(texts), bool)
    suspect[offsets.searchsorted(starts, "right") - 1] = True
    mask = pa.array(suspect)
    cleaned = pc.replace_substring_regex(texts.filter(mask), "[\u00ad\u2060\ufeff]", "")
    return pc.replace_with_mask(texts, mask, cleaned)


def _joiner_starts(data: NDArray[np.uint8]) -> Ints:
    """Return the positions in UTF-8 whose two bytes may start a joiner."""
    block_starts = np.arange(0, len(data), _BLOCK_BYTES)
    block_starts = block_starts[np.maximum.reduceat(data, block_starts) >= 0xC2]
    if len(block_starts) * _BLOCK_BYTES * 16 < len(data):  # Nearly all ASCII, as English is.
        starts = (block_starts[:, None] + np.arange(_BLOCK_BYTES)).ravel()
        starts = starts[(data.take(starts, mode="clip") >= 0xC2) & (starts < len(data) - 1)]
    else:
        starts = np.flatnonzero(data[:-1] & 0xD2 == 0xC2)  # This mask passes 0xC2, 0xE2 and 0xEF.
    first_two = data[starts].astype(np.uint16) << 8 | data[starts + 1]
    return np.asarray(starts[(first_two == 0xC2AD) | (first_two == 0xE281) | (first_two == 0xEFBB)])


def fold(text: str, keep_case: bool) -> str:
    return nfkc(text) if keep_case else nfkc(text).casefold()


def describe(code: int, keep_case: bool) -> tuple[int, int | None]:
    """Return a code point's class, and the one code point that it folds to wherever it stands.

    That is None if it folds to several, or if it can combine with the character before it.
    """
    folded, first = fold(chr(code), keep_case), unicodedata.normalize("NFKD", chr(code))[0]
    combines = unicodedata.category(first)[0] == "M" or any(
        ord(first) in r for r in _COMBINING_LETTERS
    )
    return _char_class(code), None if combines or len(folded) != 1 else ord(folded)


def classify(codes: CodePoints) -> CharClasses:
    distinct, ids = factorize_codes(codes)
    return np.array([_char_class(code) for code in distinct], np.uint8).take(ids)


def factorize_codes(codes: CodePoints) -> tuple[list[int], Ints]:
    """Return the distinct code points, ascending, and each code point's index in them."""
    indices = codes.astype(np.intp)
    seen = np.zeros(indices.max(initial=0) + 1, np.bool_)
    seen[indices] = True
    distinct = np.flatnonzero(seen)
    id_of_code = np.empty(len(seen), np.intp)
    id_of_code[distinct] = np.arange(len(distinct))
    return distinct.tolist(), id_of_code[indices]


@cache
def _char_class(code: int) -> int:
    category = unicodedata.category(chr(code))[0]
    if category in "LN":
        return UNSPACED if any(code in block for block in _UNSPACED_RANGES) else LETTER
    for char_class, blocks in _CLASS_RANGES.items():
        if any(code in block for block in blocks):
            return char_class
    if chr(code).isspace():
        return SPACE
    return {"M": MARK, "P": SYMBOL, "S": SYMBOL}.get(category, OTHER)
