"""The [features] section, and the building of the analyser that it describes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt

from textclf_spark.config.base import Axis, OneOrMany, Section, one_of
from textclf_spark.config.input import Input
from textclf_spark.core import extras
from textclf_spark.errors import InputError, file_error, listed
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.families import FAMILIES
from textclf_spark.features.tokenizers import TOKENIZERS
from textclf_spark.features.words import WordOptions
from textclf_spark.formats.paths import normalise_name
from textclf_spark.storage.location import Location

NgramLength = Annotated[int, Field(ge=0, le=8)]


def _check_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    if "\b" in pattern:
        raise ValueError("holds a backspace. In TOML, put a pattern in 'single quotes'")
    return pattern


def _refuse_commas(value: Any) -> Any:
    if isinstance(value, str) and "," in value:
        raise ValueError("could be one entry or several. Write a list in brackets: [a, b]")
    return value


class Features(Section):
    _keeps_empty_string = ("time",)

    tokenizer: Annotated[str, one_of(TOKENIZERS)] = "words"
    """How text becomes tokens: `words`, `whitespace` or `punctuation`."""
    min_n: PositiveInt = 1
    """The shortest n-gram."""
    max_n: Axis[PositiveInt] = (2,)
    """The longest n-gram."""
    min_df: Axis[PositiveInt] = (2,)
    """The minimum number of training documents that a term must occur in."""
    max_df: Axis[PositiveFloat] = (1.0,)
    """The maximum document frequency of a term: a fraction if at most 1, otherwise a count."""
    drop: Annotated[OneOrMany[str], BeforeValidator(_refuse_commas)] = ()
    """Terms to leave out of the audit and the model, with every n-gram that contains one."""
    words: bool = True
    """Count word n-grams. Turn it off to use the other features alone."""
    keep_case: bool = False
    """Distinguish `Free` from `free`, in word and character n-grams."""
    stop_words: OneOrMany[str] = ()
    """Languages, such as `english`, or files, whose words are left out."""
    stem: str | None = None
    """The language of a Snowball stemmer, such as `english`."""
    strip_html: bool = False
    """Remove HTML tags, scripts and styles, and decode entities."""
    token_pattern: Annotated[str, AfterValidator(_check_pattern)] | None = None
    """A Python regular expression whose matches are the tokens, in place of `tokenizer`."""
    mark_columns: bool = False
    """Mark each term with its column, so that `free` in a subject and in a body differ."""
    char_n: NgramLength = 0
    """Count character n-grams of lengths 1 to this. 0 is off."""
    char_limit: PositiveInt | None = None
    """Skip candidates on `characters` if training texts are longer than this on average."""
    signals: bool = False
    """Add binned measures of each text's form: length, capitals, digits, compression, links."""
    time: str | None = None
    """A column whose weekday and time are features. Default with `signals`: `input.time`."""
    categorical: OneOrMany[str] = ()
    """Columns whose whole values are features."""
    pos_n: NgramLength = 0
    """Count part-of-speech n-grams of lengths 1 to this, with spaCy. 0 is off."""
    entities: bool = False
    """Count named entities and their types, with spaCy."""
    spacy_model: str = "en_core_web_sm"
    """The name or folder of the spaCy model."""
    topics: Annotated[int, Field(ge=0, le=200)] = 0
    """Fit this many topics on each fold's training documents, and add a document's strongest."""
    topics_per_document: PositiveInt = 3
    """The maximum number of topics added to a document."""
    topic_sample: Annotated[int, Field(ge=10, le=50_000)] = 5_000
    """The maximum number of documents that a topic model is fitted on."""


def make_analyser(features: Features, source: Input, others: Sequence[str]) -> Analyser:
    """Build one analyser for all candidates. `others` are columns that classifiers read."""
    sender = ("sender", "sender_domain") if source.reads_whole_messages else ()
    settings: dict[str, Any] = dict(features) | {
        "stop_words": _resolve_stop_words(features.stop_words),
        "stem": features.stem and _check_stemmer(features.stem),
        "categorical": tuple(dict.fromkeys([*features.categorical, *sender])),
        "time": source.time if features.time is None and features.signals else features.time,
    }
    families = tuple(filter(None, (family.from_settings(settings) for family in FAMILIES.values())))
    columns = [name for family in families for name in family.columns]
    for message in _find_conflicts(features, source, bool(families), columns):
        raise InputError(message)
    return Analyser(
        features.tokenizer,
        features.min_n,
        max(features.max_n),
        source.text_columns,
        tuple(dict.fromkeys([*others, *columns])),
        WordOptions(
            **{
                option.name: settings[option.name]
                for option in fields(WordOptions)
                if option.name in settings
            }
        ),
        features.words,
        families,
        source.email_column,
        source.email_headers,
    )


def _find_conflicts(
    features: Features, source: Input, has_families: bool, columns: Sequence[str]
) -> Iterator[str]:
    if not (features.words or has_families):
        yield "features.words = false leaves no features. Turn on others, such as features.char_n."
    if features.token_pattern and features.tokenizer != "words":
        yield "features.token_pattern and features.tokenizer each decide the tokens. Set only one."
    for label in source.label_columns:
        if normalise_name(label) in map(normalise_name, columns):
            yield f"{listed([label])} holds the labels, so it cannot also be a feature."
    if len(set(map(normalise_name, source.text_columns))) < len(source.text_columns):
        yield f"input.text names a column twice: {listed(source.text_columns)}."
    if source.email_headers and not source.email_column:
        yield 'input.email_headers is for e-mail. Set input.email, or input.format = "email".'


def _resolve_stop_words(sources: Sequence[str]) -> tuple[str, ...]:
    """Expand languages and files into words, so that a model needs neither library nor file."""
    words: set[str] = set()
    for name in sources:
        is_path = re.search(r"[./\\]", name)
        words.update(_read_stop_words(name) if is_path else _language_stop_words(name))
    return tuple(sorted(words - {""}))


def _language_stop_words(name: str) -> list[str]:
    extras.require("stop_words", "stopwords", "features.stop_words")
    from stop_words import AVAILABLE_LANGUAGES, StopWordError, get_stop_words

    try:
        return list(get_stop_words(name.strip().lower()))
    except StopWordError:
        raise InputError(
            f"features.stop_words has {listed([name])}. Name a file, as ./words.txt, or one of "
            f"{listed(sorted(AVAILABLE_LANGUAGES), most=99)}."
        ) from None


def _read_stop_words(path: str) -> list[str]:
    location = Location.of(path)
    try:
        text = location.read_bytes().decode("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise file_error(f"Cannot read {location} (features.stop_words) as UTF-8", error) from error
    lines = (re.sub(r"(^|\s)#(\s.*|$)", "", line) for line in text.splitlines())
    return re.split(r'[\s,;"]+', " ".join(lines))


def _check_stemmer(language: str) -> str:
    extras.require("Stemmer", "stem", "features.stem")
    import Stemmer

    try:
        Stemmer.Stemmer(name := language.strip().lower())
    except (KeyError, UnicodeError):
        raise InputError(
            f"features.stem = {listed([language])} is unknown. "
            f"The choices are {listed(Stemmer.algorithms(), most=99)}."
        ) from None
    return name
