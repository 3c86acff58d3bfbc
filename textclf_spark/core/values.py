"""Single values as users write them. Files and `Model.predict` share these rules."""

import math
import re
import unicodedata
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from email.utils import parsedate_to_datetime
from typing import NamedTuple

_EDGES = re.compile(r"\A[\s\ufeff\u200b]+|(?<![\s\ufeff\u200b])[\s\ufeff\u200b]+\Z")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# Year first, so that day and month cannot be confused. Python 3.10's own parser takes too few.
_MOMENT = re.compile(
    r"(\d{4})[-/]?(\d\d|(?<=[-/])\d(?=[-/]))[-/]?(\d\d|(?<=[-/])\d)"
    r"(?:[T ](\d\d?):?(\d\d)(?::?(\d\d)([.,]\d+)?)?"
    r" ?(?:Z|UTC|GMT|([+-])(\d\d)(?::?(\d\d))?)?)?",
    re.IGNORECASE,
)
# With its month spelled out, as in e-mail, a date cannot be misread either.
_SPELLED = re.compile(
    r"(?:[a-z]{3,9},? )?(\d\d? [a-z]{3,9}|[a-z]{3,9} \d\d?),? (\d{4})"
    r"( \d\d?:\d\d(?::\d\d)?(?: (?:[+-]\d{4}|UTC?|GMT|[ECMP][SD]T))?)?(?: \(.*\))?",
    re.IGNORECASE,
)


class Moment(NamedTuple):
    when: datetime  # with the offset that was written, or else in UTC
    has_clock: bool


def written(value: object) -> str | None:
    """A typed value as a person would write it. NaN is how pandas writes a missing one."""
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


def tidy(text: str) -> str | None:
    """A label, fold or group: trimmed and composed. A blank one is missing."""
    return unicodedata.normalize("NFC", _EDGES.sub("", text)) or None


def folded(text: str) -> str:
    """Without its case, its compatibility forms and its stray white space."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def canonical(text: str) -> str:
    """Folded, and with 1.0 as 1: pandas writes whole numbers so in a column that has a gap."""
    return re.sub(r"\A([+-]?\d+)\.0+\Z", r"\1", folded(text))


def moment(text: str) -> Moment | float | None:
    """A date or time; a number as it is; None if blank. Anything else is a ValueError."""
    if not (text := " ".join(text.split())):
        return None
    if _NUMBER.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    if found := _SPELLED.fullmatch(text):
        when = parsedate_to_datetime(f"{found[1]} {found[2]}{found[3] or ' 00:00'}")
        return Moment(when.replace(tzinfo=when.tzinfo or timezone.utc), bool(found[3]))
    if not (found := _MOMENT.fullmatch(text)):
        raise ValueError(
            "Write times as numbers or in ISO 8601, year first: 2024-01-31 or 2024-01-31T09:30:00Z"
        )
    year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
    fraction, sign, hours, minutes = found.groups()[6:]
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    zone = timezone(-offset if sign == "-" else offset)
    when = datetime(year, month, day, hour, minute, second, tzinfo=zone)
    rest = timedelta(seconds=float((fraction or "0").replace(",", ".")))
    return Moment(when + rest, found[4] is not None)
