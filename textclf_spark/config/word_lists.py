"""Turn the names of languages and files into what the analyser saves."""

import re
from collections.abc import Iterable, Sequence

from textclf_spark.core import extras
from textclf_spark.errors import InputError, listed
from textclf_spark.storage.location import Location


def stop_words(sources: Sequence[str]) -> tuple[str, ...]:
    """The words themselves, so that a model needs neither the file nor the library."""
    lists = (_from_file(s) if re.search(r"[./\\]", s) else _of_language(s) for s in sources)
    return tuple(sorted({word for words in lists for word in words if word}))


def _of_language(name: str) -> Iterable[str]:
    extras.require("stop_words", "stopwords", "features.stop_words")
    from stop_words import AVAILABLE_LANGUAGES, StopWordError, get_stop_words

    try:
        return list(get_stop_words(name.strip().lower()))
    except StopWordError:
        raise InputError(
            f"features.stop_words has {listed([name])}. Name a file, as ./words.txt, or one of "
            f"{listed(sorted(AVAILABLE_LANGUAGES), most=99)}."
        ) from None


def _from_file(path: str) -> Iterable[str]:
    place = Location.of(path)
    try:
        text = place.read_bytes().decode("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {place} (features.stop_words) as UTF-8: {error}") from error
    lines = (re.sub(r"(^|\s)#(\s.*|$)", "", line) for line in text.splitlines())
    return re.split(r'[\s,;"]+', " ".join(lines))


def stemmer(language: str) -> str:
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
