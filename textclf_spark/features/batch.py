"""The base class of feature families, and the batch of documents that a family reads."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Ints
from textclf_spark.core.stored import from_stored, to_stored
from textclf_spark.features import marks
from textclf_spark.features.ngrams import Postings, TokenizedTexts
from textclf_spark.features.words import WordOptions
from textclf_spark.kernel.structures import Tokens


@dataclass(frozen=True)
class Texts:
    """The texts of one or more columns, whose terms are counted together."""

    strings: pa.Array  # after `WordOptions.preprocess`
    doc_ids: Ints  # (texts,): the document of each text, ascending
    mark: str  # the column mark to put before each term, or ""
    tokenizer: str
    options: WordOptions

    @cached_property
    def tokens(self) -> Tokens:
        return self.options.tokenize(self.tokenizer, self.strings)


@dataclass(frozen=True)
class TextBatch:
    """A batch of documents. Every column is an array of non-null large strings."""

    names: Sequence[str]  # of the text columns
    columns: Sequence[pa.Array]  # the text columns, as they were read
    others: Mapping[str, pa.Array]  # the columns that are not running text, by name
    tokenizer: str
    options: WordOptions

    @property
    def rows(self) -> int:
        return len(self.columns[0])

    @cached_property
    def pooled(self) -> Texts:
        """All the text columns together, with no column mark."""
        return self._interleave(self.columns, "")

    @cached_property
    def texts(self) -> list[Texts]:
        """The pooled texts, or one item per column under features.mark_columns."""
        if not self.options.mark_columns:
            return [self.pooled]
        named = zip(self.names, self.columns, strict=True)
        return [self._interleave([column], marks.column_mark(name)) for name, column in named]

    def _interleave(self, columns: Sequence[pa.Array], mark: str) -> Texts:
        """Merge columns into one array, in which the texts of each document are adjacent."""
        strings, width = columns[0], len(columns)
        if width > 1:
            strings = pa.concat_arrays(columns).take(
                np.arange(width * self.rows).reshape(width, self.rows).T.ravel()
            )
        doc_ids = np.arange(self.rows, dtype=np.int32).repeat(width)
        return Texts(self.options.preprocess(strings), doc_ids, mark, self.tokenizer, self.options)


@dataclass(frozen=True)
class Family(ABC):
    """A source of terms other than word n-grams. Its fields are saved, so need `Stored` names."""

    @classmethod
    @abstractmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "Family | None":
        """Build the family from the [features] settings. Return None if it is turned off."""

    def postings(self, batch: TextBatch) -> Iterator[Postings]:
        """Count the family's terms. Yield each term once, with a `marks.prefix` and no space."""
        yield from ()

    def tokenized(self, batch: TextBatch) -> Iterator[TokenizedTexts]:
        """Yield tokens whose n-grams are terms. For those, this is much faster than `postings`."""
        yield from ()

    @property
    def columns(self) -> Sequence[str]:
        """The names of the columns that the family reads from `TextBatch.others`."""
        return ()

    def to_json(self) -> dict[str, Any]:
        return dict(to_stored(self))

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Family":
        return from_stored(cls, lists_to_tuples(saved))


def lists_to_tuples(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Turn a JSON object's lists into tuples, so that a loaded value equals the one saved."""
    return {key: tuple(item) if isinstance(item, list) else item for key, item in saved.items()}
