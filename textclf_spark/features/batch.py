"""What a family of features is given, and what it must do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Ints
from textclf_spark.features import marks
from textclf_spark.features.ngrams import Postings
from textclf_spark.features.tokenizers import Tokens
from textclf_spark.features.words import WordOptions


@dataclass(frozen=True)
class Texts:
    """Texts whose terms are counted together."""

    strings: pa.Array  # after features.strip_html
    owners: Ints  # each one's document, ascending
    mark: str  # goes before each of their terms
    tokenizer: str
    options: WordOptions

    @cached_property
    def tokens(self) -> Tokens:
        return self.options.tokenize(self.tokenizer, self.strings)


@dataclass(frozen=True)
class TextBatch:
    """Some documents. Columns are large strings that hold no null."""

    names: Sequence[str]
    columns: Sequence[pa.Array]  # the text columns, as they were read
    others: Mapping[str, pa.Array]
    tokenizer: str
    options: WordOptions

    @property
    def rows(self) -> int:
        return len(self.columns[0])

    @cached_property
    def pooled(self) -> Texts:
        return self._texts(self.columns, "")

    @cached_property
    def texts(self) -> list[Texts]:
        """All text columns as one, or each by itself if terms are marked by their column."""
        if not self.options.mark_columns:
            return [self.pooled]
        named = zip(self.names, self.columns, strict=True)
        return [self._texts([column], marks.column_mark(name)) for name, column in named]

    def _texts(self, columns: Sequence[pa.Array], mark: str) -> Texts:
        strings, width = pa.concat_arrays(columns), len(columns)
        if width > 1:
            strings = strings.take(np.arange(len(strings)).reshape(width, self.rows).T.ravel())
        owners = np.arange(self.rows, dtype=np.int32).repeat(width)
        return Texts(self.options.visible(strings), owners, mark, self.tokenizer, self.options)


@dataclass(frozen=True)
class Family(ABC):
    """Its fields are saved in the model, as JSON."""

    @classmethod
    @abstractmethod
    def of(cls, settings: Mapping[str, Any]) -> Family | None:
        """From the [features] section. None if the family is off."""

    @abstractmethod
    def postings(self, batch: TextBatch) -> Iterator[Postings]:
        """No term may come twice. Each starts with a `marks.prefix`, and holds no space."""

    @property
    def columns(self) -> Sequence[str]:
        """What it reads from `TextBatch.others`."""
        return ()

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Family:
        return cls(**frozen(saved))


def frozen(saved: Mapping[str, Any]) -> dict[str, Any]:
    """With tuples for JSON's lists, so that what was saved equals what is loaded."""
    return {name: tuple(v) if isinstance(v, list) else v for name, v in saved.items()}
