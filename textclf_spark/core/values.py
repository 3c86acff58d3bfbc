"""Cleaning and parsing of single cell values, shared by the file readers and `Model.predict`."""

import math
import re
import unicodedata
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from email.utils import parsedate_to_datetime
from typing import NamedTuple

_OUTER_SPACE = re.compile(r"\A[\s\ufeff\u200b]+|(?<![\s\ufeff\u200b])[\s\ufeff\u200b]+\Z")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# Year first, so that day and month cannot be confused. Python 3.10's parser is too strict.
_YEAR_FIRST = re.compile(
    r"(\d{4})[-/]?(\d\d|(?<=[-/])\d(?=[-/]))[-/]?(\d\d|(?<=[-/])\d)"
    r"(?:[T ](\d\d?):?(\d\d)(?::?(\d\d)([.,]\d+)?)?"
    r" ?(?:Z|UTC|GMT|([+-])(\d\d)(?::?(\d\d))?)?)?",
    re.IGNORECASE,
)
# With its month spelled out, as in e-mail, a date cannot be misread either.
_NAMED_MONTH = re.compile(
    r"(?:[a-z]{3,9},? )?(\d\d? [a-z]{3,9}|[a-z]{3,9} \d\d?),? (\d{4})"
    r"( \d\d?:\d\d(?::\d\d)?(?: (?:[+-]\d{4}|UTC?|GMT|[ECMP][SD]T))?)?(?: \(.*\))?",
    re.IGNORECASE,
)


class ParsedTime(NamedTuple):
    when: datetime  # with the UTC offset that the text gave, or else in UTC
    has_time: bool  # False if the text gave a date but no time of day


def to_text(value: object) -> str | None:
    """Convert a value to text as a person would write it (2.0 is "2"). NaN and NaT give None."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, date) and value != value:  # pandas's NaT
        return None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float | Decimal):
        if math.isnan(value):
            return None
        if -(10**18) < value < 10**18 and value == int(value):
            return str(int(value))
    return value.isoformat() if isinstance(value, date | time) else str(value)


def clean_label(text: str) -> str | None:
    """Trim and NFC-normalise a label, fold or group. Return None if it is blank."""
    return unicodedata.normalize("NFC", _OUTER_SPACE.sub("", text)) or None


def fold_text(text: str) -> str:
    """Apply NFKC and case folding, and collapse white space."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def canonical_text(text: str) -> str:
    """Fold text and turn "1.0" into "1", as pandas writes integers so in a column with nulls."""
    return re.sub(r"\A([+-]?\d+)\.0+\Z", r"\1", fold_text(text))


def parse_timestamp(text: str) -> ParsedTime | float | None:
    """Parse a date, a timestamp or a plain number. Return None if blank, else raise ValueError."""
    if not (text := " ".join(text.split())):
        return None
    if _NUMBER.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    if match := _NAMED_MONTH.fullmatch(text):
        when = parsedate_to_datetime(f"{match[1]} {match[2]}{match[3] or ' 00:00'}")
        return ParsedTime(when.replace(tzinfo=when.tzinfo or timezone.utc), bool(match[3]))
    if not (match := _YEAR_FIRST.fullmatch(text)):
        raise ValueError(
            "Write times as numbers or in ISO 8601, year first: 2024-01-31 or 2024-01-31T09:30:00Z"
        )
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    fraction, sign, offset_hours, offset_minutes = match.groups()[6:]
    offset = timedelta(hours=int(offset_hours or 0), minutes=int(offset_minutes or 0))
    zone = timezone(-offset if sign == "-" else offset)
    when = datetime(year, month, day, hour, minute, second, tzinfo=zone)
    subsecond = timedelta(seconds=float((fraction or "0").replace(",", ".")))
    return ParsedTime(when + subsecond, match[4] is not None)
