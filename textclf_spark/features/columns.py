"""Terms from columns that are not running text: categories and timestamps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Annotated, Any

import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core import values
from textclf_spark.core.buffers import factorize
from textclf_spark.core.stored import Stored
from textclf_spark.errors import InputError, listed
from textclf_spark.features import marks
from textclf_spark.features.batch import Family, TextBatch
from textclf_spark.features.ngrams import Postings, count_terms

# Not `calendar.day_name`, which depends on the locale.
_WEEKDAYS = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"


@dataclass(frozen=True)
class Categories(Family):
    """One term for the whole value of each categorical column."""

    names: Annotated[tuple[str, ...], Stored("names")]

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Family | None:
        return cls(tuple(settings["categorical"])) if settings["categorical"] else None

    @property
    def columns(self) -> Sequence[str]:
        return self.names

    def postings(self, batch: TextBatch) -> Iterator[Postings]:
        for name in self.names:
            prefix = marks.column_mark(name) + marks.prefix("is")
            yield _count_values(batch.others[name], _category_terms).prefixed(prefix)


def _category_terms(text: str) -> list[str]:
    value = values.canonical_text(values.clean_label(text) or "")
    return [marks.escape_spaces(value)] if value else []


@dataclass(frozen=True)
class Clock(Family):
    """The weekday, hour and ten-minute interval of a time column."""

    column: Annotated[str, Stored("column")]

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Family | None:
        return cls(settings["time"]) if settings["time"] else None

    @property
    def columns(self) -> Sequence[str]:
        return (self.column,)

    def postings(self, batch: TextBatch) -> Iterator[Postings]:
        yield _count_values(batch.others[self.column], self._terms).prefixed(marks.prefix("time"))

    def _terms(self, text: str) -> list[str]:
        try:
            parsed = values.parse_timestamp(text)
        except ValueError as error:
            raise InputError(
                f"The column {listed([self.column])} has {listed([text])} for a time. {error}."
            ) from error
        # Unix seconds from 1973 to 2286. Any other number only orders the rows.
        if isinstance(parsed, float) and 1e8 <= parsed < 1e10:
            parsed = values.ParsedTime(datetime.fromtimestamp(parsed, timezone.utc), has_time=True)
        if not isinstance(parsed, values.ParsedTime):
            return []
        when, start = parsed.when, parsed.when.minute // 10 * 10
        time_terms = [f"hour={when.hour:02}", f"minute={start:02}-{start + 9:02}"]
        return [f"weekday={_WEEKDAYS[when.weekday()]}", *(time_terms if parsed.has_time else ())]


def _count_values(column: pa.Array, terms_of: Callable[[str], list[str]]) -> Postings:
    """Count the terms of each row's value, calling `terms_of` once per distinct value."""
    distinct, ids = factorize(column)
    terms = [terms_of(value) for value in distinct.to_pylist()]
    lists = pa.array(terms, pa.list_(pa.large_string())).take(ids)
    return count_terms(lists.flatten(), pc.list_parent_indices(lists).to_numpy())
