"""What the tokenizers know about Unicode: how text is folded, and each character's kind."""

import unicodedata
from functools import cache, partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from textclf_spark.core.arrays import Ints
from textclf_spark.core.buffers import string_buffers

CodePoints = NDArray[np.uint32]
Kinds = NDArray[np.uint8]

OTHER = 0
SPACE = 1
LETTER = 2  # or digit
UNSPACED = 3  # a letter or digit of a script that is written without spaces
MARK = 4
SYMBOL = 5  # or punctuation mark
EMOJI = 6
SKIN_TONE = 7
FLAG_HALF = 8
TAG = 9  # spells out the region after a black flag
JOINER = 10
SELECTOR = 11  # chooses a glyph, and never a meaning


def _parse(text: str) -> list[range]:
    bounds = (part.split("-") for part in text.split())
    return [range(int(ends[0], 16), int(ends[-1], 16) + 1) for ends in bounds]


# Fixed ranges: `unicodedata` knows neither scripts nor emoji, and it changes with Python.
_UNSPACED = _parse(
    "0E00-0EFF 1780-17FF"  # Thai, Lao, Khmer
    " 1000-109F A9E0-A9FF AA60-AA7F 116D0-116FF"  # Myanmar
    " 1950-19DF 1A20-1AAF AA80-AADF"  # Tai Le, New Tai Lue, Tai Tham, Tai Viet
    " 1B00-1B7F A980-A9DF A000-A48F"  # Balinese, Javanese, Yi
    " 3005-312F 31A0-31FF 1AFF0-1B16F"  # iteration marks, kana, Bopomofo
    " 3400-9FFF F900-FAFF 16FE3 16FF2-16FF6 20000-3FFFF"  # Han
)
_EMOJI = _parse(
    "2194-2199 21A9-21AA 231A-231B 2328 23CF 23E9-23F3 23F8-23FA 25AA-25AB 25B6 25C0 25FB-25FE"
    " 2600-27BF 2934-2935 2B05-2B07 2B1B-2B1C 2B50 2B55 3030 303D 1F000-1FAFF"
)
# The first match wins.
_FIXED_KINDS = {
    SELECTOR: _parse("180B-180D 180F FE00-FE0F E0100-E01EF"),
    JOINER: _parse("200D"),
    TAG: _parse("E0020-E007F"),
    FLAG_HALF: _parse("1F1E6-1F1FF"),
    SKIN_TONE: _parse("1F3FB-1F3FF"),
    EMOJI: _EMOJI,
}

nfkc = partial(unicodedata.normalize, "NFKC")


def code_points(text: str) -> CodePoints:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def fold(lines: str) -> str:
    return normalise(lines).casefold()


def normalise(lines: str) -> str:
    """`unicodedata.normalize("NFKC", lines)`, but faster."""
    # Python normalises slowly unless a quick check finds nothing to do, which one full-width
    # comma prevents. So first settle each character alone, and then let a line that still
    # needs work slow only itself.
    distinct, index = number_codes(code_points(lines))
    alone = pa.array([nfkc(chr(code)) for code in distinct], pa.large_string())
    _, settled = string_buffers(alone.take(index))
    return "\n".join(map(nfkc, str(settled.data, "utf-8").split("\n")))


def kinds_of(codes: CodePoints) -> Kinds:
    distinct, index = number_codes(codes)
    return np.array([_kind(code) for code in distinct], np.uint8).take(index)


def number_codes(codes: CodePoints) -> tuple[list[int], Ints]:
    """The distinct code points, and the index among them of each one."""
    wide = codes.astype(np.intp)
    seen = np.zeros(wide.max(initial=0) + 1, np.bool_)
    seen[wide] = True
    distinct = np.flatnonzero(seen)
    index = np.empty(len(seen), np.intp)
    index[distinct] = np.arange(len(distinct))
    return distinct.tolist(), index[wide]


@cache
def _kind(code: int) -> int:
    category = unicodedata.category(chr(code))[0]
    if category in "LN":
        return UNSPACED if any(code in block for block in _UNSPACED) else LETTER
    for kind, blocks in _FIXED_KINDS.items():
        if any(code in block for block in blocks):
            return kind
    if chr(code).isspace():
        return SPACE
    return {"M": MARK, "P": SYMBOL, "S": SYMBOL}.get(category, OTHER)
