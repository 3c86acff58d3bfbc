"""A TOML file of rules, checked before Spark starts."""

import re
import unicodedata
from difflib import get_close_matches
from typing import Annotated, Any

import pyarrow as pa
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, ValidationError

from textclf_spark.classifiers import rules
from textclf_spark.config.base import Section, Several, read_toml
from textclf_spark.core.values import tidy, written
from textclf_spark.errors import InputError, listed, nearest
from textclf_spark.storage.location import Location

_MOST_WORDS = 12
# The tokenizer drops these, and the rest means something else: `c++` would fire on "vitamin c".
_LOST = re.compile(r"[*|\\^#%$£€¥₹]|(?<!\w)[+@]|[+@](?!\w)")
_LIST = re.compile(r"[,;，、](?!\d)")


def _text(value: Any) -> Any:
    """As the reader spells a cell that holds it."""
    value = written(value) if isinstance(value, bool | int | float) else value
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else value


def _pattern(pattern: str) -> str:
    if "\b" in pattern:
        raise ValueError("holds a backspace. Put a pattern in 'single quotes'")
    try:
        rules.matches(pa.array([""]), pattern)
    except pa.ArrowInvalid as error:
        raise ValueError(f"is not a pattern that RE2 takes ({error})") from None
    return pattern


def _terms(phrases: tuple[str, ...]) -> tuple[str, ...]:
    terms = rules.as_terms(phrases) if phrases else []
    for phrase, term in zip(phrases, terms, strict=True):
        if not term or term.count(" ") >= _MOST_WORDS:
            raise ValueError(
                f"has {listed([phrase])}, which is not 1 to {_MOST_WORDS} words. Use `pattern`"
            )
        if lost := _LOST.search(phrase):
            raise ValueError(
                f"has {listed([phrase])}, but words are matched without {listed([lost[0]])}. "
                "Use `pattern`"
            )
        if _LIST.search(phrase):
            raise ValueError(
                f"has {listed([phrase])}, which would be one phrase. Write a list as "
                '["free", "prize"], and a phrase without its punctuation'
            )
    return tuple(dict.fromkeys(terms))


def _condition(value: Any) -> Any:
    """A string is a pattern. Anything else is one exact value, or a list of them."""
    values = value if isinstance(value, list) else [value]
    return _text(value if isinstance(value, str) else rules.any_of([str(_text(v)) for v in values]))


Text = Annotated[str, BeforeValidator(_text), Field(min_length=1)]
Label = Annotated[Text, AfterValidator(lambda text: tidy(text) or "")]
Pattern = Annotated[Text, AfterValidator(_pattern)]


class _Rule(Section):
    label: Label
    name: str | None = None
    words: Annotated[Several[str], AfterValidator(_terms)] = ()
    at_least: PositiveInt = 1
    pattern: Pattern | None = None
    where: dict[str, Annotated[Pattern, BeforeValidator(_condition)]] = Field(default_factory=dict)


class _File(Section):
    default: Label | None = None
    rule: Several[_Rule] = ()


def read(path: str, needs_default: bool) -> rules.RuleSet:
    try:
        file = _File(**read_toml(Location.of(path)))
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error.errors()[0])}") from None
    if needs_default and not file.default:
        raise InputError(f'{path} needs `default = "LABEL"` above its first rule.')
    if not (file.rule or needs_default):
        raise InputError(f"{path} has no [[rule]].")
    found = []
    for number, rule in enumerate(file.rule, 1):
        if not (rule.words or rule.pattern or rule.where):
            raise InputError(f"{path}: rule {number} needs `words`, `pattern` or `where`.")
        if rule.at_least > max(len(rule.words), 1):
            raise InputError(f"{path}: rule {number} has fewer words than its `at_least`.")
        named: dict[str, Any] = dict(rule) | {"name": rule.name or f"rule {number}"}
        found.append(rules.LabellingRule(**named))
    return rules.RuleSet(path, found, file.default)


def _explain(error: Any) -> str:
    place = " ".join(str(part + 1 if isinstance(part, int) else part) for part in error["loc"])
    if error["type"] == "missing":
        return f"{place} is missing."
    if error["type"] != "extra_forbidden":
        return f"{place} {error['msg'].removeprefix('Value error, ').removeprefix('Input ')}."
    if error["loc"][-1] == "default":
        return "`default` must stand above the first [[rule]]."
    if len(error["loc"]) > 1 and not get_close_matches(error["loc"][-1], _Rule.model_fields):
        return (
            f"{place} is unknown. A rule takes {listed(_Rule.model_fields)}. "
            f"For a column, write where.{error['loc'][-1]}."
        )
    known = (_Rule if len(error["loc"]) > 1 else _File).model_fields
    return f"{place} is unknown. Did you mean `{nearest(error['loc'][-1], known)}`?"
