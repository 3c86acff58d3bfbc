"""Arrow text columns in, a sparse matrix of term counts out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from textclf_spark.core.arrays import Ints
from textclf_spark.core.buffers import large_strings, string_buffers
from textclf_spark.core.values import written
from textclf_spark.errors import InputError, listed
from textclf_spark.features import mail
from textclf_spark.features.batch import Family, TextBatch, frozen
from textclf_spark.features.families import FAMILIES
from textclf_spark.features.ngrams import Postings, count_ngrams, count_terms
from textclf_spark.features.tokenizers import TOKENIZERS, Tokens
from textclf_spark.features.words import WordOptions

# Raise this whenever some text would yield other terms: saved models record it.
ANALYSER_VERSION = 1

BATCH_BYTES = 8 << 20
BATCH_ROWS = 30_000
_MOST_TERM_BYTES = 2**31 - 1

Columns = Sequence[pa.Array | pa.ChunkedArray]


class TermMatrix(NamedTuple):
    terms: pa.Array  # distinct strings, in no set order
    counts: scipy.sparse.csr_array  # (terms, documents): int32 occurrences


@dataclass(frozen=True)
class Analyser:
    tokenizer: str = "words"
    min_n: int = 1
    max_n: int = 2
    text_columns: Sequence[str] = ("text",)
    other_columns: Sequence[str] = ()
    """Columns that are not running text. In every batch they follow the text columns."""
    options: WordOptions = field(default_factory=WordOptions)
    word_ngrams: bool = True
    families: tuple[Family, ...] = ()
    email: str | None = None
    """The column of raw messages that the other columns were parsed from."""
    headers: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.tokenizer not in TOKENIZERS:
            raise InputError(
                f"Unknown tokenizer {listed([self.tokenizer])}. "
                f"Set features.tokenizer to one of {listed(TOKENIZERS)}."
            )
        if not 1 <= self.min_n <= self.max_n:
            raise InputError(
                f"features.min_n is {self.min_n}. Set it from 1 to features.max_n, {self.max_n}."
            )

    @property
    def columns(self) -> list[str]:
        return [*self.text_columns, *self.other_columns]

    def to_json(self) -> dict[str, Any]:
        names = {kind: name for name, kind in FAMILIES.items()}
        families = {names[type(family)]: family.to_json() for family in self.families}
        return asdict(replace(self, families=())) | {"families": families}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Analyser":
        options = WordOptions(**frozen(saved["options"]))
        own = saved["families"]
        if unknown := own.keys() - FAMILIES.keys():
            raise InputError(
                f"The model has the features {listed(unknown)}. Upgrade textclf-spark."
            )
        families = tuple(
            kind.from_json(own[name]) for name, kind in FAMILIES.items() if name in own
        )
        return cls(**frozen({**saved, "options": options, "families": families}))

    def record(self, document: object) -> object:
        """A document given in Python, with its columns as the reader would deliver them."""
        raw = document.get(self.email) if isinstance(document, Mapping) else document
        if self.email and isinstance(raw, str | bytes):
            fields = mail.parse(raw, self.headers).fields
            found = {
                name: fields[key] for name in self.columns if (key := mail.key(name)) in fields
            }
            document = {**document, **found} if isinstance(document, Mapping) else found
        if not (isinstance(document, Mapping) and self.other_columns):
            return document
        others = {name: written(document[name]) for name in self.other_columns if name in document}
        return {**document, **others}

    def words(self, texts: pa.Array) -> Tokens:
        """The tokens of large strings that hold no null, under all the word options."""
        return self.options.tokenize(self.tokenizer, self.options.visible(texts))

    def batch(self, columns: Columns) -> TextBatch:
        arrays = [large_strings(column) for column in columns]
        width = len(arrays) - len(self.other_columns)
        if width != len(self.text_columns) and (self.families or self.options.mark_columns):
            raise InputError(
                f"The model reads the text columns {listed(self.text_columns)}. "
                "Name as many in input.text, in that order."
            )
        others = dict(zip(self.other_columns, arrays[width:], strict=True))
        return TextBatch(self.text_columns, arrays[:width], others, self.tokenizer, self.options)

    def analyse(self, columns: Columns) -> TermMatrix:
        """Count the terms of one batch. A document is a row, and a null is an empty text."""
        found = self.postings(columns)
        return TermMatrix(found.terms, found.matrix(len(columns[0])))

    def postings(self, columns: Columns) -> Postings:
        """The same, as plain arrays."""
        batch = self.batch(columns)
        parts = [
            postings.prefixed(texts.mark)
            for texts in (batch.texts if self.word_ngrams else ())
            for postings in count_ngrams(texts.tokens, texts.owners, self.min_n, self.max_n)
        ]
        parts += [postings for family in self.families for postings in family.postings(batch)]
        return _stack(parts or [count_terms([], np.zeros(0, np.int32))])


def batches(columns: Columns) -> Iterator[list[pa.Array]]:
    """Cut rows, in order, into batches of the size that `analyse` is made for."""
    arrays = [large_strings(column) for column in columns]
    bytes_before = reduce(np.add, (string_buffers(array)[0] for array in arrays))
    start = 0
    while start < len(arrays[0]):
        fitting = bytes_before.searchsorted(bytes_before[start] + BATCH_BYTES, "right") - 1
        rows = min(max(int(fitting) - start, 1), BATCH_ROWS)
        yield [array.slice(start, rows) for array in arrays]
        start += rows


def ngram_length(terms: pa.Array) -> Ints:
    """The number of words in each term. A term that is not a word n-gram counts as one."""
    spaces: Ints = pc.count_substring(terms, " ").to_numpy()
    return spaces + 1


def _stack(parts: list[Postings]) -> Postings:
    """Join postings that share no term."""
    terms, lengths, documents, counts = zip(*parts, strict=True)
    all_terms = pa.concat_arrays(terms)
    if all_terms.buffers()[2].size > _MOST_TERM_BYTES:
        raise InputError(
            "The terms of one batch take over 2 GB. "
            "Lower features.max_n, or split the longest documents."
        )
    return Postings(
        all_terms.cast(pa.string()),
        np.concatenate(lengths),
        np.concatenate(documents, dtype=np.int32),
        np.concatenate(counts, dtype=np.int32),
    )
