"""Hand-written rules. The first whose conditions all hold gives a document its label."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools, Floats, Ints, indicator
from textclf_spark.errors import InputError, listed
from textclf_spark.features.analyser import Analyser, ngram_length
from textclf_spark.features.vocabulary import Vocabulary
from textclf_spark.features.words import spaced

NO_RULE = -1
DEFAULT = "(default)"
"""What stands for the name of a rule, where none fired."""


@dataclass(frozen=True)
class LabellingRule:
    name: str
    label: str
    words: Sequence[str]
    """Spelled as terms: see `as_terms`."""
    at_least: int
    pattern: str | None
    where: Mapping[str, str]
    """A pattern for each of some columns."""


@dataclass(frozen=True)
class RuleSet:
    name: str
    rules: Sequence[LabellingRule]
    default: str | None

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for rule in self.rules for name in rule.where))

    @property
    def labels(self) -> list[str | None]:
        """By what `read` gives: NO_RULE finds the default."""
        return [*(rule.label for rule in self.rules), self.default]

    def check(self, classes: Sequence[str]) -> None:
        if unknown := {label for label in self.labels if label} - set(classes):
            raise InputError(
                f"{self.name} gives the label {listed(sorted(unknown))}, which no training "
                f"document has. The classes are {listed(classes)}."
            )

    def read(self, texts: Sequence[pa.Array], named: Mapping[str, pa.Array]) -> Ints:
        """The rule that fires on each document, or NO_RULE."""
        fired, found = np.full(len(texts[0]), NO_RULE), self._words_found(texts)
        if any(rule.pattern for rule in self.rules):
            texts = [_composed(text) for text in texts]
        named = {name: _composed(named[name]) for name in self.columns}
        for index, rule in enumerate(self.rules):
            holds = fired == NO_RULE
            if rule.words:
                holds &= found[:, [index]].toarray().ravel() >= rule.at_least
            for name, pattern in rule.where.items():
                holds &= matches(named[name], pattern)
            if rule.pattern:
                holds &= np.any([matches(text, rule.pattern) for text in texts], axis=0)
            fired[holds] = index
        return fired

    def scores(self, fired: Ints, classes: Sequence[str]) -> tuple[Floats, Bools]:
        """1 for the label and 0 for the others, and whether a rule gave it."""
        position = np.array([classes.index(label) if label else -1 for label in self.labels])
        return 1.0 * (position[fired, None] == np.arange(len(classes))), fired != NO_RULE

    @cached_property
    def _words(self) -> tuple[Vocabulary, Any]:
        """Every rule's words, and which rules (words, rules) have each."""
        words = pa.array([word for rule in self.rules for word in rule.words], pa.string())
        owners = np.repeat(np.arange(len(self.rules)), [len(rule.words) for rule in self.rules])
        encoded = words.dictionary_encode()
        shape = len(encoded.dictionary), len(self.rules)
        return Vocabulary(encoded.dictionary), indicator(np.asarray(encoded.indices), owners, shape)

    def _words_found(self, texts: Sequence[pa.Array]) -> Any:
        """(documents, rules): how many of the rule's distinct words occur."""
        vocabulary, owners = self._words
        if not len(vocabulary.terms):
            return None
        analyser = Analyser(max_n=int(ngram_length(vocabulary.terms).max()))
        return (vocabulary.vectorise(analyser, texts).sign() @ owners).tocsc()

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> RuleSet:
        return cls(
            saved["name"], [LabellingRule(**rule) for rule in saved["rules"]], saved["default"]
        )


def as_terms(phrases: Sequence[str]) -> list[str]:
    """Each phrase as the `words` tokenizer spells it."""
    terms: list[str] = spaced(Analyser().words(pa.array(phrases, pa.large_string()))).to_pylist()
    return terms


def any_of(values: Sequence[str]) -> str:
    """A pattern for exactly these values."""
    escaped = (re.sub(r"([!-/:-@\[-^`{-~])", r"\\\1", value.strip()) for value in values)
    return rf"^\s*(?:{'|'.join(escaped)})\s*$"


def matches(values: pa.Array, pattern: str) -> Bools:
    # RE2 takes linear time, so that no pattern can hang a job.
    found = pc.match_substring_regex(values, pattern, ignore_case=True)
    return np.asarray(found.fill_null(False))


def _composed(texts: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(texts)).as_py() is not False:
        return texts
    composed = [text and unicodedata.normalize("NFC", text) for text in texts.to_pylist()]
    return pa.array(composed, pa.large_string())
