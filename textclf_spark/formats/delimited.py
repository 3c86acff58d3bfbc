"""Read CSV and TSV with Python's strict reader: Spark's and Arrow's silently merge broken rows."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from textclf_spark.errors import InputError, listed
from textclf_spark.formats import header_rows
from textclf_spark.formats.files import File, iter_lines
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import Record

_SEPARATORS = ",\t;|"
_HEAD_LINES = 200
_EXCEL_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*[\r\n]*', re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)*"')


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quotes: bool = True
    padded: bool = False  # a space follows each separator

    def reader(self, source: Iterable[str], *, strict: bool = True) -> Iterator[list[str]]:
        return csv.reader(
            source,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
            skipinitialspace=self.padded,
            strict=strict,
        )

    def sample(self, head: list[str]) -> list[list[str]]:
        """Parse the first non-blank rows leniently. The full read reports any errors."""
        rows = self.reader((line.replace("\0", "") for line in head), strict=False)
        non_blank = (row for row in rows if not header_rows.is_blank(row))
        try:
            return list(islice(non_blank, header_rows.HEADER_SEARCH_ROWS))
        except csv.Error:
            return []


def read_delimited(file: File, options: Options) -> Iterator[Record]:
    """Yield a file's records, after detecting its separator, quoting and padding."""
    # The limit is global to the process, so never lower it.
    csv.field_size_limit(max(csv.field_size_limit(), min(options.max_document_bytes, 2**31 - 1)))
    source = iter_lines(file, options)
    head = list(islice(source, _HEAD_LINES))
    separator = options.separator
    if head and (declared := _EXCEL_SEP_LINE.fullmatch(head[0])):
        separator, head[0] = separator or declared[1], "\n"
    separator = separator or _detect_separator(head, file, options)
    quotes = options.quotes
    if quotes is None:
        quotes = separator != "\t" or _tsv_has_quoting(file, options)
    dialect = _Dialect(separator, quotes, _is_padded(head, separator, file, options))
    rows = _parse_rows(chain(head, source), dialect, file)
    yield from header_rows.to_records(rows, file, options, separator)


def _detect_separator(head: list[str], file: File, options: Options) -> str:
    """Return the separator that reveals the header, or else gives most rows the same width."""
    default = "\t" if file.format == "tsv" else ","
    scores = {}
    for separator in dict.fromkeys(default + _SEPARATORS):
        rows = _Dialect(separator, separator != "\t" or options.header, padded=True).sample(head)
        widths = [len(row) for row in rows] or [0]
        header = header_rows.find_header(rows, file, options) if options.header else None
        if header is not None:
            scores[separator] = (1, widths[header])
        else:
            width = max(widths, key=widths.count)
            scores[separator] = (0, widths.count(width) if width > 1 else 0)
    best = [separator for separator, score in scores.items() if score == max(scores.values())]
    if options.header or len(best) == 1 or not any(scores[best[0]]):
        return best[0]
    if "\t" in best:  # texts hold commas far more often than tabs
        return "\t"
    raise InputError(f"{file} could be separated by any of {listed(best)}. Set input.separator.")


def _is_padded(head: list[str], separator: str, file: File, options: Options) -> bool:
    """Return whether a space follows every separator in the header (if none, the first rows)."""
    if options.header:
        parse = _Dialect(separator, padded=True).sample
        headers = (row for row in head if header_rows.find_header(parse([row]), file, options) == 0)
        head = list(islice(headers, 1))
    unquoted = _QUOTED.sub("x", "".join(head))
    text = "".join(line.rstrip(separator + " ") for line in re.split("[\r\n]", unquoted))
    return separator != " " and 0 < text.count(separator) == text.count(separator + " ")


def _tsv_has_quoting(file: File, options: Options) -> bool:
    """Return whether a TSV file quotes its fields as CSV does. About half of them do.

    Quotes are ordinary text if some field misuses one, and yet every line is a whole row. Finding
    out takes an extra pass, because the first such field can be anywhere.
    """

    def source() -> Iterator[str]:
        return islice(iter_lines(file, options), _HEAD_LINES if options.peeking else None)

    n_tabs, misused = 0, False
    for line in source():
        # Titles above the first row have no tab.
        if not line.isspace() and (n_tabs := n_tabs or line.count("\t")) != line.count("\t"):
            return True
        if not misused and '"' in line:
            fields = (field.strip(" ") for field in line.rstrip("\r\n").split("\t"))
            misused = any('"' in field and not _QUOTED.fullmatch(field) for field in fields)
    if not misused:
        return True
    position = None
    try:
        for number, row in enumerate(_Dialect("\t").reader(source()), 1):
            if len(row) not in (1, n_tabs + 1) and not header_rows.is_blank(row):
                return False
            if position is None and any("\n" in cell or "\r" in cell for cell in row):
                position = f"line {number}"
    except csv.Error:
        return False
    if position is None or options.peeking:
        return False
    raise InputError(
        f"{file}, {position}, opens a quote that closes on a later line, yet each line is a whole "
        "row. Set input.quotes = true if that is one text, or false if quotes are ordinary text."
    )


def _parse_rows(source: Iterator[str], dialect: _Dialect, file: File) -> Iterator[header_rows.Row]:
    """Yield each row with its line number. After a quoting error, resume at the next record."""
    row_lines: list[str] = []
    to_reread: deque[str] = deque()

    def feed() -> Iterator[str]:
        while line := to_reread.popleft() if to_reread else next(source, ""):
            row_lines.append(line)
            yield line

    number = 1
    while True:
        try:
            for cells in dialect.reader(feed()):
                yield f"line {number}", cells
                number += len(row_lines)
                row_lines.clear()
            return
        except csv.Error as error:
            if "field limit" in str(error):
                raise InputError(
                    f"{file}, line {number}, has a field over limits.document_mb, or a quote that "
                    "never closes. Fix the quote, or raise that limit."
                ) from error
            yield f"line {number}", _describe_error(error)
            # An open quote has swallowed the lines after it, which may be valid records.
            to_reread.extendleft(reversed(row_lines[1:]))
            to_reread.extend(islice(source, max(_HEAD_LINES - len(to_reread), 0)))
            n_broken = _lines_until_closed(to_reread, dialect) if row_lines[0].count('"') % 2 else 0
            for _ in range(n_broken):
                to_reread.popleft()
            number += 1 + n_broken
            row_lines.clear()


def _lines_until_closed(following: Iterable[str], dialect: _Dialect) -> int:
    """Count the remaining lines of a broken record: 0 if another quoted field opens first."""
    separator = re.escape(dialect.separator)
    start, end = f"(?:^|{separator}{' ?' * dialect.padded})", rf"{separator}|\s*$"
    field_edge = re.compile(f'(?P<closes>"(?={end}))|{start}"(?!{end})')
    for count, line in enumerate(islice(following, _HEAD_LINES), 1):
        if (match := field_edge.search(line)) and not match["closes"]:
            return 0
        if line.count('"') % 2:
            return count if match else 0
    return 0


def _describe_error(error: csv.Error) -> str:
    if "NUL" in str(error):
        return "holds a zero byte, which Python 3.10 cannot read as CSV"
    return (
        "has a quote that never closes, or that closes before its field ends "
        "(input.quotes = false reads quotes as ordinary text)"
    )
