"""How a delimited file separates, quotes and escapes its fields."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from textclf_spark.formats import header_rows


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str
    escape: str | None
    quotes: bool = True
    padded: bool = False  # a space follows each separator

    def reader(self, source: Iterable[str], *, strict: bool = True) -> Iterator[list[str]]:
        """Yield the rows of these lines."""
        is_mid_row = False

        def with_doubled_quotes(escape: str) -> Iterator[str]:
            nonlocal is_mid_row
            for line in source:
                # The reader asks for a second line of a row only inside a quoted field.
                in_quotes, is_mid_row = is_mid_row, True
                yield self._double_quotes(line, in_quotes) if escape in line else line

        def rows(reader: Iterator[list[str]]) -> Iterator[list[str]]:
            nonlocal is_mid_row
            for row in reader:
                is_mid_row = False
                yield row

        # Python's escapechar also acts outside quotes, where Spark writes a backslash as it is.
        escape = self.escape if self.quotes and self.escape != self.quote else None
        reader = csv.reader(
            with_doubled_quotes(escape) if escape else source,
            delimiter=self.separator,
            quotechar=self.quote,
            escapechar=None if self.quotes or self.escape == self.quote else self.escape,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
            skipinitialspace=self.padded,
            strict=strict,
        )
        return rows(reader) if escape else reader

    def sample(self, head: list[str]) -> list[list[str]]:
        """Parse the first non-blank rows leniently. The full read reports any errors."""
        rows = self.reader((line.replace("\0", "") for line in head), strict=False)
        non_blank = (row for row in rows if not header_rows.is_blank(row))
        try:
            return list(islice(non_blank, header_rows.HEADER_SEARCH_ROWS))
        except csv.Error:
            return []

    @cached_property
    def quoted_text(self) -> str:
        """A pattern for an opening quote and what follows, up to the closing quote."""
        quote, escape = re.escape(self.quote), re.escape(self.escape or self.quote)
        escaped = "" if escape == quote else rf"|{escape}[\s\S]"
        plain = f"[^{quote}{escape}]*"
        return f"{quote}{plain}(?:(?:{quote}{quote}{escaped}){plain})*"

    def _double_quotes(self, line: str, in_quotes: bool) -> str:
        """Rewrite the escapes in a line's quoted fields as standard CSV."""
        quote, escape = self.quote, self.escape or ""
        escaped = f"{re.escape(escape)}([{re.escape(quote + escape)}])"
        start = f"(?:^|(?<={re.escape(self.separator)})){' *' * self.padded}"

        def rewrite(field: re.Match[str]) -> str:
            return re.sub(escaped, lambda m: quote * 2 if m[1] == quote else escape, field[0])

        rewritten = re.sub(start + self.quoted_text, rewrite, quote * in_quotes + line)
        return rewritten[in_quotes:]
