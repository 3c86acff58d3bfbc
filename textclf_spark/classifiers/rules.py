"""Hand-written rules. The first whose conditions all hold gives a document its label."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools, Floats, Ints, indicator
from textclf_spark.core.stored import Stored, from_stored, to_stored
from textclf_spark.errors import InputError, listed
from textclf_spark.features.analyser import Analyser, ngram_length
from textclf_spark.features.vocabulary import Vocabulary
from textclf_spark.features.words import join_tokens

NO_RULE = -1
DEFAULT_RULE_NAME = "(default)"  # Reported in place of a rule's name when none fired.


@dataclass(frozen=True)
class LabellingRule:
    """One [[rule]] of a rules file. The fields have the names of its keys."""

    name: Annotated[str, Stored("name")]
    label: Annotated[str, Stored("label")]
    words: Annotated[Sequence[str], Stored("words")]  # As `phrases_to_terms` spells them.
    at_least: Annotated[int, Stored("at_least")]  # How many distinct words must occur.
    pattern: Annotated[str | None, Stored("pattern")]  # Must match some text column.
    where: Annotated[Mapping[str, str], Stored("where")]  # Patterns by column. All must match.


@dataclass(frozen=True)
class RuleSet:
    """The ordered rules of one file, which act as a `RuleBasedClassifier`."""

    name: Annotated[str, Stored("name")]
    rules: Annotated[Sequence[LabellingRule], Stored("rules")]
    default: Annotated[str | None, Stored("default")]  # The label when no rule fires.

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for rule in self.rules for name in rule.where))

    @property
    def labels(self) -> list[str | None]:
        """Each rule's label, then the default, so that the index NO_RULE selects the default."""
        return [*(rule.label for rule in self.rules), self.default]

    def check_classes(self, classes: Sequence[str]) -> None:
        if unknown := {label for label in self.labels if label} - set(classes):
            raise InputError(
                f"{self.name} gives the label {listed(sorted(unknown))}, which no training "
                f"document has. The classes are {listed(classes)}."
            )

    def apply(self, texts: Sequence[pa.Array], columns: Mapping[str, pa.Array]) -> Ints:
        """Return the index of the rule that fires on each document, or NO_RULE."""
        fired, word_counts = np.full(len(texts[0]), NO_RULE), self._count_words(texts)
        if any(rule.pattern for rule in self.rules):
            texts = [_to_nfc(text) for text in texts]
        columns = {name: _to_nfc(columns[name]) for name in self.columns}
        for index, rule in enumerate(self.rules):
            holds = fired == NO_RULE
            if rule.words:
                holds &= word_counts[:, [index]].toarray().ravel() >= rule.at_least
            for name, pattern in rule.where.items():
                holds &= matches(columns[name], pattern)
            if rule.pattern:
                holds &= np.any([matches(text, rule.pattern) for text in texts], axis=0)
            fired[holds] = index
        return fired

    def scores(self, fired: Ints, classes: Sequence[str]) -> tuple[Floats, Bools]:
        """Return one-hot scores for each document's label, and whether a rule fired."""
        position = np.array([classes.index(label) if label else -1 for label in self.labels])
        return 1.0 * (position[fired, None] == np.arange(len(classes))), fired != NO_RULE

    @cached_property
    def _word_index(self) -> tuple[Vocabulary, Any]:
        """The vocabulary of all rules, and an indicator matrix (words, rules)."""
        words = pa.array([word for rule in self.rules for word in rule.words], pa.string())
        rule_of = np.repeat(np.arange(len(self.rules)), [len(rule.words) for rule in self.rules])
        encoded = words.dictionary_encode()
        shape = len(encoded.dictionary), len(self.rules)
        word_in_rule = indicator(np.asarray(encoded.indices), rule_of, shape)
        return Vocabulary(encoded.dictionary), word_in_rule

    def _count_words(self, texts: Sequence[pa.Array]) -> Any:
        """Count each rule's distinct words in each document, as (documents, rules)."""
        vocabulary, word_in_rule = self._word_index
        if not len(vocabulary.terms):
            return None
        # Version 1 leaves joiners alone. The model's own analyser has deleted them, if it does.
        analyser = Analyser(max_n=int(ngram_length(vocabulary.terms).max())).at_version(1)
        return (vocabulary.vectorise(analyser, texts).sign() @ word_in_rule).tocsc()

    def to_json(self) -> dict[str, Any]:
        return dict(to_stored(self))

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "RuleSet":
        rules = [from_stored(LabellingRule, rule) for rule in saved["rules"]]
        return cls(saved["name"], rules, saved["default"])


def phrases_to_terms(phrases: Sequence[str]) -> list[str]:
    """Return each phrase as the `words` tokenizer spells it."""
    return list(join_tokens(Analyser().tokenize(pa.array(phrases, pa.large_string()))).to_pylist())


def exact_match_pattern(values: Sequence[str]) -> str:
    """Return a pattern that matches exactly these values, ignoring surrounding whitespace."""
    escaped = (re.sub(r"([!-/:-@\[-^`{-~])", r"\\\1", value.strip()) for value in values)
    return rf"^\s*(?:{'|'.join(escaped)})\s*$"


def matches(values: pa.Array, pattern: str) -> Bools:
    """Return which values match, ignoring case. RE2 takes linear time, so no job can hang."""
    matched = pc.match_substring_regex(values, pattern, ignore_case=True)
    return np.asarray(matched.fill_null(False))


def _to_nfc(texts: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(texts)).as_py() is not False:
        return texts
    composed = [text and unicodedata.normalize("NFC", text) for text in texts.to_pylist()]
    return pa.array(composed, pa.large_string())
