"""Read and validate a TOML file of labelling rules."""

import re
import unicodedata
from difflib import get_close_matches
from typing import Annotated, Any

import pyarrow as pa
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, ValidationError

from textclf_spark.classifiers import rules
from textclf_spark.config.base import OneOrMany, Section, read_toml
from textclf_spark.core.values import clean_label, to_text
from textclf_spark.errors import InputError, listed, nearest
from textclf_spark.storage.location import Location

_MAX_WORDS = 12
# The tokenizer drops these symbols, so that a rule for `c++` would match "vitamin c".
_DROPPED_SYMBOL = re.compile(r"[*|\\^#%$£€¥₹]|(?<!\w)[+@]|[+@](?!\w)")
_LIST_SEPARATOR = re.compile(r"[,;，、](?!\d)")


def _as_text(value: Any) -> Any:
    """Spell a TOML value as the input readers would spell a cell that holds it."""
    value = to_text(value) if isinstance(value, bool | int | float) else value
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else value


def _check_pattern(pattern: str) -> str:
    if "\b" in pattern:
        raise ValueError("holds a backspace. Put a pattern in 'single quotes'")
    try:
        rules.matches(pa.array([""]), pattern)
    except pa.ArrowInvalid as error:
        raise ValueError(f"is not a pattern that RE2 takes ({error})") from None
    return pattern


def _phrases_to_terms(phrases: tuple[str, ...]) -> tuple[str, ...]:
    """Tokenise phrases into terms, refusing any that would not match as it is written."""
    terms = rules.phrases_to_terms(phrases) if phrases else []
    for phrase, term in zip(phrases, terms, strict=True):
        if not term or term.count(" ") >= _MAX_WORDS:
            raise ValueError(
                f"has {listed([phrase])}, which is not 1 to {_MAX_WORDS} words. Use `pattern`"
            )
        if symbol := _DROPPED_SYMBOL.search(phrase):
            raise ValueError(
                f"has {listed([phrase])}, but words are matched without {listed([symbol[0]])}. "
                "Use `pattern`"
            )
        if _LIST_SEPARATOR.search(phrase):
            raise ValueError(
                f"has {listed([phrase])}, which would be one phrase. Write a list as "
                '["free", "prize"], and a phrase without its punctuation'
            )
    return tuple(dict.fromkeys(terms))


def _condition_to_pattern(value: Any) -> Any:
    """Return a string as a pattern. Any other value, or list of values, must match exactly."""
    values = value if isinstance(value, list) else [value]
    pattern = (
        value
        if isinstance(value, str)
        else rules.exact_match_pattern([str(_as_text(v)) for v in values])
    )
    return _as_text(pattern)


Text = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]
Label = Annotated[Text, AfterValidator(lambda text: clean_label(text) or "")]
Pattern = Annotated[Text, AfterValidator(_check_pattern)]
Condition = Annotated[Pattern, BeforeValidator(_condition_to_pattern)]


class _Rule(Section):
    label: Label
    name: str | None = None
    words: Annotated[OneOrMany[str], AfterValidator(_phrases_to_terms)] = ()
    at_least: PositiveInt = 1
    pattern: Pattern | None = None
    where: dict[str, Condition] = Field(default_factory=dict)


class _RuleFile(Section):
    default: Label | None = None
    rule: OneOrMany[_Rule] = ()


def read(path: str, needs_default: bool) -> rules.RuleSet:
    """Read a rule file. A `rules` classifier needs a default label, and overrides do not."""
    try:
        file = _RuleFile(**read_toml(Location.of(path)))
    except ValidationError as error:
        raise InputError(f"{path}: {_describe_error(error.errors()[0])}") from None
    if needs_default and not file.default:
        raise InputError(f'{path} needs `default = "LABEL"` above its first rule.')
    if not (file.rule or needs_default):
        raise InputError(f"{path} has no [[rule]].")
    parsed = []
    for number, rule in enumerate(file.rule, 1):
        if not (rule.words or rule.pattern or rule.where):
            raise InputError(f"{path}: rule {number} needs `words`, `pattern` or `where`.")
        if rule.at_least > max(len(rule.words), 1):
            raise InputError(f"{path}: rule {number} has fewer words than its `at_least`.")
        arguments: dict[str, Any] = dict(rule) | {"name": rule.name or f"rule {number}"}
        parsed.append(rules.LabellingRule(**arguments))
    return rules.RuleSet(path, parsed, file.default)


def _describe_error(error: Any) -> str:
    path = " ".join(str(part + 1 if isinstance(part, int) else part) for part in error["loc"])
    if error["type"] == "missing":
        return f"{path} is missing."
    if error["type"] != "extra_forbidden":
        return f"{path} {error['msg'].removeprefix('Value error, ').removeprefix('Input ')}."
    if error["loc"][-1] == "default":
        return "`default` must stand above the first [[rule]]."
    if len(error["loc"]) > 1 and not get_close_matches(error["loc"][-1], _Rule.model_fields):
        return (
            f"{path} is unknown. A rule takes {listed(_Rule.model_fields)}. "
            f"For a column, write where.{error['loc'][-1]}."
        )
    known = (_Rule if len(error["loc"]) > 1 else _RuleFile).model_fields
    return f"{path} is unknown. Did you mean `{nearest(error['loc'][-1], known)}`?"
