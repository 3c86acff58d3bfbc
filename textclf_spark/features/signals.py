"""Measures of a text's form, each binned at fixed edges so that counts still add."""

import bz2
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Floats
from textclf_spark.core.buffers import sizes_of
from textclf_spark.features import characters, marks
from textclf_spark.features.batch import Family, TextBatch
from textclf_spark.features.ngrams import Postings, count_terms
from textclf_spark.features.tokenizers import TOKENIZERS

_URL = re.compile(r"\b(?:(?:https?|ftp)://|www\.)[^\s<>\"']*[^\s<>\"'.,;:!?)\]]", re.IGNORECASE)
_HOST = re.compile(r"(?:\w+://)?(?:[^/?#]*@)?(?:www\.)?([\w.-]*)")
_ADDRESS = r"[\pL\pN_.+-]@[\pL\pN-]+(?:\.[\pL\pN-]+)+"


class Bins(NamedTuple):
    starts: Sequence[float]
    names: Sequence[str]


def _bins(starts: Sequence[float], name: Callable[[float, float], str]) -> Bins:
    return Bins(starts, [*(name(*ends) for ends in pairwise(starts)), f"{starts[-1]:g}+"])


COUNTS = _bins(
    [0, *sorted({step << power for step in (2, 3) for power in range(16)} | {1})],
    lambda start, end: f"{start}" if end == start + 1 else f"{start}-{end - 1}",
)
RATIOS = _bins([*(tenth / 10 for tenth in range(11)), 1.2, 1.5, 2], "{:g}-{:g}".format)
SHARES = _bins([tenth / 10 for tenth in range(11)], "{:g}-{:g}".format)


def _mixed(word: str) -> bool:
    return any(map(str.isdigit, word)) and any(map(str.isalpha, word))


# A measure of one word, and how a text's words combine.
_OF_WORDS: dict[str, tuple[Callable[[str], float], np.ufunc, Bins]] = {
    "word_length_sum": (len, np.add, COUNTS),
    "longest_word": (len, np.maximum, COUNTS),
    "capitalised_words": (lambda word: word[0].istitle(), np.add, COUNTS),
    "upper_case_words": (lambda word: word.isupper() and len(word) > 1, np.add, COUNTS),
    "mixed_words": (_mixed, np.add, COUNTS),
    "digit_share": (lambda word: sum(map(str.isdigit, word)) / len(word), np.maximum, SHARES),
    "diversity": (lambda word: len(set(word)) / len(word), np.minimum, SHARES),
}
# bz2's level is its block size, and the default spends its time clearing 8 MB for each text.
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "zlib_ratio": zlib.compress,
    "bz2_ratio": partial(bz2.compress, compresslevel=1),
}


@dataclass(frozen=True)
class Signals(Family):
    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Family | None:
        return cls() if settings["signals"] else None

    def postings(self, batch: TextBatch) -> Iterator[Postings]:
        for name, column in zip(batch.names, batch.columns, strict=True):
            prefix = marks.column_mark(name) + marks.prefix("signal")
            texts = [_normalised(text) for text in column.to_pylist()]
            rows = np.flatnonzero([bool(text) for text in texts])
            texts = list(filter(None, texts))
            urls = [_URL.findall(text) for text in texts]
            domains = [list(filter(None, map(_domain, own))) for own in urls]
            for signal, values, bins in _measures(texts, urls, domains):
                known = ~np.isnan(values)
                found = np.searchsorted(bins.starts, values[known], "right") - 1
                terms = pa.array(bins.names, pa.large_string()).take(found)
                yield count_terms(terms, rows[known]).prefixed(f"{prefix}{signal}=")
            owners = rows.repeat([len(own) for own in domains])
            yield count_terms([d for own in domains for d in own], owners).prefixed(
                f"{prefix}domain="
            )


def _normalised(text: str) -> str:
    """How a file was saved must not move a text to another bin."""
    return characters.nfkc(text).replace("\r\n", "\n").replace("\r", "\n").strip()


def _domain(url: str) -> str:
    found = _HOST.match(url.casefold())
    return found[1].strip(".") if found else ""


def _measures(
    texts: list[str], urls: list[list[str]], domains: list[list[str]]
) -> Iterator[tuple[str, Floats, Bins]]:
    """Each signal's values (texts,), NaN where it has none."""
    strings = pa.array(texts, pa.large_string())
    counts = {
        "characters": pc.utf8_length(strings),
        "urls": [len(own) for own in urls],
        "distinct_urls": [len(set(own)) for own in urls],
        "domains": [len(set(own)) for own in domains],
        "addresses": pc.count_substring_regex(strings, _ADDRESS),
    }
    for name, values in counts.items():
        yield name, np.asarray(values).astype(float), COUNTS
    for name, compress in _COMPRESSORS.items():
        ratios = [len(compress(data)) / len(data) for data in map(str.encode, texts)]
        yield name, np.array(ratios, float), RATIOS
    words, ids, offsets = TOKENIZERS["words"].tokenize(strings, keep_case=True)
    distinct, has_words = words.to_pylist(), sizes_of(offsets) > 0
    for name, (measure, combine, bins) in _OF_WORDS.items():
        of_tokens = np.array([measure(word) for word in distinct], float)[ids]
        of_texts = np.full(len(texts), 0.0 if combine is np.add else np.nan)
        of_texts[has_words] = combine.reduceat(of_tokens, offsets[:-1][has_words])
        yield name, of_texts, bins
