"""Signals: measures such as length or links, as terms. Fixed bins keep their counts additive."""

import bz2
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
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
    starts: Sequence[float]  # each bin's lower edge; the last bin has no upper edge
    names: Sequence[str]


def _make_bins(starts: Sequence[float], name: Callable[[float, float], str]) -> Bins:
    return Bins(starts, [*(name(*ends) for ends in pairwise(starts)), f"{starts[-1]:g}+"])


_COUNT_BINS = _make_bins(
    [0, *sorted({step << power for step in (2, 3) for power in range(16)} | {1})],
    lambda start, end: f"{start}" if end == start + 1 else f"{start}-{end - 1}",
)
_RATIO_BINS = _make_bins([*(tenth / 10 for tenth in range(11)), 1.2, 1.5, 2], "{:g}-{:g}".format)
_SHARE_BINS = _make_bins([tenth / 10 for tenth in range(11)], "{:g}-{:g}".format)


def _has_digit_and_letter(word: str) -> bool:
    return any(map(str.isdigit, word)) and any(map(str.isalpha, word))


# For each signal: its value for one word, how to reduce that over a text's words, and its bins.
_WORD_SIGNALS: dict[str, tuple[Callable[[str], float], np.ufunc, Bins]] = {
    "word_length_sum": (len, np.add, _COUNT_BINS),
    "longest_word": (len, np.maximum, _COUNT_BINS),
    "capitalised_words": (lambda word: word[0].istitle(), np.add, _COUNT_BINS),
    "upper_case_words": (lambda word: word.isupper() and len(word) > 1, np.add, _COUNT_BINS),
    "mixed_words": (_has_digit_and_letter, np.add, _COUNT_BINS),
    "digit_share": (lambda word: sum(map(str.isdigit, word)) / len(word), np.maximum, _SHARE_BINS),
    "diversity": (lambda word: len(set(word)) / len(word), np.minimum, _SHARE_BINS),
}
# bz2's level is its block size, and the default spends its time clearing 8 MB for each text.
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "zlib_ratio": zlib.compress,
    "bz2_ratio": partial(bz2.compress, compresslevel=1),
}


@dataclass(frozen=True)
class Signals(Family):
    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Family | None:
        return cls() if settings["signals"] else None

    def postings(self, batch: TextBatch) -> Iterator[Postings]:
        for name, column in zip(batch.names, batch.columns, strict=True):
            prefix = marks.column_mark(name) + marks.prefix("signal")
            texts = [_normalise(text) for text in column.to_pylist()]
            rows = np.flatnonzero([bool(text) for text in texts])
            texts = list(filter(None, texts))
            urls = [_URL.findall(text) for text in texts]
            domains = [list(filter(None, map(_domain, text_urls))) for text_urls in urls]
            for signal, values, bins in _measure(texts, urls, domains):
                defined = ~np.isnan(values)
                bin_ids = np.searchsorted(bins.starts, values[defined], "right") - 1
                terms = pa.array(bins.names, pa.large_string()).take(bin_ids)
                yield count_terms(terms, rows[defined]).prefixed(f"{prefix}{signal}=")
            doc_ids = rows.repeat(list(map(len, domains)))
            yield count_terms(list(chain(*domains)), doc_ids).prefixed(f"{prefix}domain=")


def _normalise(text: str) -> str:
    """Unify Unicode forms and line endings, so that how a file was saved changes no signal."""
    return characters.nfkc(text).replace("\r\n", "\n").replace("\r", "\n").strip()


def _domain(url: str) -> str:
    match = _HOST.match(url.casefold())
    return match[1].strip(".") if match else ""


def _measure(
    texts: list[str], urls: list[list[str]], domains: list[list[str]]
) -> Iterator[tuple[str, Floats, Bins]]:
    """Yield each signal's name, its values (texts,) with NaN where undefined, and its bins."""
    strings = pa.array(texts, pa.large_string())
    counts = {
        "characters": pc.utf8_length(strings),
        "urls": [len(text_urls) for text_urls in urls],
        "distinct_urls": [len(set(text_urls)) for text_urls in urls],
        "domains": [len(set(text_domains)) for text_domains in domains],
        "addresses": pc.count_substring_regex(strings, _ADDRESS),
    }
    for name, values in counts.items():
        yield name, np.asarray(values).astype(float), _COUNT_BINS
    for name, compress in _COMPRESSORS.items():
        ratios = [len(compress(data)) / len(data) for data in map(str.encode, texts)]
        yield name, np.array(ratios, float), _RATIO_BINS
    words, ids, offsets = TOKENIZERS["words"].tokenize(strings, keep_case=True)
    distinct, has_words = words.to_pylist(), sizes_of(offsets) > 0
    for name, (measure, combine, bins) in _WORD_SIGNALS.items():
        per_token = np.array([measure(word) for word in distinct], float)[ids]
        per_text = np.full(len(texts), 0.0 if combine is np.add else np.nan)
        per_text[has_words] = combine.reduceat(per_token, offsets[:-1][has_words])
        yield name, per_text, bins
