"""The [features] section, and the analyser that it describes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt

from textclf_spark.config.base import Axis, Section, Several, one_of
from textclf_spark.config.input import Input
from textclf_spark.config.word_lists import stemmer, stop_words
from textclf_spark.errors import InputError, listed
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.families import FAMILIES
from textclf_spark.features.tokenizers import TOKENIZERS
from textclf_spark.features.words import WordOptions
from textclf_spark.formats.options import loose

Length = Annotated[int, Field(ge=0, le=8)]


def _pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    if "\b" in pattern:
        raise ValueError("holds a backspace. In TOML, put a pattern in 'single quotes'")
    return pattern


def _one_entry(value: Any) -> Any:
    if isinstance(value, str) and "," in value:
        raise ValueError("could be one entry or several. Write a list in brackets: [a, b]")
    return value


class Features(Section):
    _empty_is_a_value = ("time",)

    tokenizer: Annotated[str, one_of(TOKENIZERS)] = "words"
    """How text becomes tokens: `words`, `whitespace` or `punctuation`."""
    min_n: PositiveInt = 1
    """The shortest n-gram."""
    max_n: Axis[PositiveInt] = (2,)
    """The longest n-gram."""
    min_df: Axis[PositiveInt] = (2,)
    """The fewest training documents that a term must occur in."""
    max_df: Axis[PositiveFloat] = (1.0,)
    """The most training documents that a term may occur in: a share up to 1, else a number."""
    drop: Annotated[Several[str], BeforeValidator(_one_entry)] = ()
    """Terms to leave out of the audit and the model, with every longer n-gram that holds one."""
    words: bool = True
    """Count word n-grams. Turn it off to use the other features alone."""
    keep_case: bool = False
    """Tell `Free` from `free`, in word and character n-grams."""
    stop_words: Several[str] = ()
    """Languages, such as `english`, or files, whose words are left out."""
    stem: str | None = None
    """The language of a Snowball stemmer, such as `english`."""
    strip_html: bool = False
    """Remove HTML tags, scripts and styles, and decode entities."""
    token_pattern: Annotated[str, AfterValidator(_pattern)] | None = None
    """A Python regular expression whose matches are the tokens, in place of `tokenizer`."""
    mark_columns: bool = False
    """Mark each term with its column, so that a subject's `free` is not a body's."""
    char_n: Length = 0
    """Count character n-grams of lengths 1 to this. 0 is off."""
    signals: bool = False
    """Add binned measures of each text's form: length, capitals, digits, compression, links."""
    time: str | None = None
    """A column whose weekday and clock are features. Default with `signals`: `input.time`."""
    categorical: Several[str] = ()
    """Columns whose whole values are features."""
    pos_n: Length = 0
    """Count part-of-speech n-grams of lengths 1 to this, with spaCy. 0 is off."""
    entities: bool = False
    """Count named entities and their types, with spaCy."""
    spacy_model: str = "en_core_web_sm"
    """The name or folder of the spaCy model."""
    topics: Annotated[int, Field(ge=0, le=200)] = 0
    """Fit this many topics on each fold's training documents, and add a document's strongest."""
    topics_per_document: PositiveInt = 3
    """The most topics that a document gets."""
    topic_sample: Annotated[int, Field(ge=10, le=50_000)] = 5_000
    """The most documents that a topic model is fitted on."""


def analyser(features: Features, source: Input, others: Sequence[str]) -> Analyser:
    """The one that yields the terms of every candidate. Classifiers read `others` themselves."""
    sender = ("sender", "sender_domain") if source.reads_whole_messages else ()
    settings: dict[str, Any] = dict(features) | {
        "stop_words": stop_words(features.stop_words),
        "stem": features.stem and stemmer(features.stem),
        "categorical": tuple(dict.fromkeys([*features.categorical, *sender])),
        "time": source.time if features.time is None and features.signals else features.time,
    }
    families = tuple(filter(None, (kind.of(settings) for kind in FAMILIES.values())))
    columns = [name for family in families for name in family.columns]
    for message in _conflicts(features, source, bool(families), columns):
        raise InputError(message)
    return Analyser(
        features.tokenizer,
        features.min_n,
        max(features.max_n),
        source.text_columns,
        tuple(dict.fromkeys([*others, *columns])),
        WordOptions(**{option.name: settings[option.name] for option in fields(WordOptions)}),
        features.words,
        families,
        source.messages,
        source.email_headers,
    )


def _conflicts(
    features: Features, source: Input, has_families: bool, columns: Sequence[str]
) -> Iterator[str]:
    if not (features.words or has_families):
        yield "features.words = false leaves no features. Turn on others, such as features.char_n."
    if features.token_pattern and features.tokenizer != "words":
        yield "features.token_pattern and features.tokenizer each decide the tokens. Set only one."
    if loose(source.label) in map(loose, columns):
        yield f"{listed([source.label])} holds the labels, so it cannot also be a feature."
    if len(set(map(loose, source.text_columns))) < len(source.text_columns):
        yield f"input.text names a column twice: {listed(source.text_columns)}."
    if source.email_headers and not source.messages:
        yield 'input.email_headers is for e-mail. Set input.email, or input.format = "email".'
