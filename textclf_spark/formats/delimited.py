"""Read CSV and TSV with Python's strict reader: Spark's and Arrow's silently merge broken rows."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from textclf_spark.errors import InputError, listed
from textclf_spark.formats import header_rows
from textclf_spark.formats.csv_dialect import Dialect
from textclf_spark.formats.files import File, iter_lines
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import Record, with_original, with_path_columns

_SEPARATORS = ",\t;|"
_HEAD_LINES = 200
_EXCEL_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*[\r\n]*', re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)*"')


def read_delimited(file: File, options: Options) -> Iterator[Record]:
    dialect, rows = split_rows(file, options)
    yield from header_rows.to_records(rows, file, options, dialect.separator)


def split_rows(file: File, options: Options) -> tuple[Dialect, Iterator[header_rows.Row]]:
    """Detect a file's separator, quoting and padding. Return those, and all of its rows."""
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
        is_described = options.quote != '"' or options.escape is not None
        quotes = separator != "\t" or is_described or _tsv_has_quoting(file, options)
    if separator in (options.quote, options.escape):
        raise InputError(f"{listed([separator])} cannot both separate and quote or escape fields.")
    dialect = Dialect(separator, options.quote, options.escape, quotes)
    dialect = replace(dialect, padded=_is_padded(head, dialect, file, options))
    return dialect, _parse_rows(chain(head, source), dialect, file, options)


def _detect_separator(head: list[str], file: File, options: Options) -> str:
    """Return the separator that reveals the header, or else gives most rows the same width."""
    default = "\t" if file.format == "tsv" else ","
    scores = {}
    for separator in dict.fromkeys(default + _SEPARATORS):
        if separator in (options.quote, options.escape):
            continue
        quotes = separator != "\t" or options.header or options.escape is not None
        rows = Dialect(separator, options.quote, options.escape, quotes, padded=True).sample(head)
        widths = [len(row) for row in rows] or [0]
        # Spark writes no header, and a part of a few rows may fit another separator by chance.
        if options.escape and not options.header and separator == default and len(set(widths)) == 1:
            numbers = [str(number + 1) for number in range(widths[0])]
            if not options.missing_columns(with_path_columns(numbers, file)):
                return separator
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


def _is_padded(head: list[str], dialect: Dialect, file: File, options: Options) -> bool:
    """Return whether a space follows every separator in the header (if none, the first rows)."""
    separator = dialect.separator
    if options.header:
        parse = replace(dialect, quotes=True, padded=True).sample
        headers = (row for row in head if header_rows.find_header(parse([row]), file, options) == 0)
        head = list(islice(headers, 1))
    unquoted = re.sub(dialect.quoted_text + re.escape(dialect.quote), "x", "".join(head))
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
        for number, row in enumerate(Dialect("\t", '"', None).reader(source()), 1):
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


def _parse_rows(
    source: Iterator[str], dialect: Dialect, file: File, options: Options
) -> Iterator[header_rows.Row]:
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
                yield with_original(f"line {number}", "".join(row_lines), options), cells
                number += len(row_lines)
                row_lines.clear()
            return
        except csv.Error as error:
            if "field limit" in str(error):
                raise InputError(
                    f"{file}, line {number}, has a field over limits.document_mb, or a quote that "
                    "never closes. Fix the quote, or raise that limit."
                ) from error
            # An open quote has swallowed the lines after it, which may be valid records.
            to_reread.extendleft(reversed(row_lines[1:]))
            to_reread.extend(islice(source, max(_HEAD_LINES - len(to_reread), 0)))
            is_open = row_lines[0].count(dialect.quote) % 2
            n_broken = _lines_until_closed(to_reread, dialect) if is_open else 0
            broken = row_lines[0] + "".join(to_reread.popleft() for _ in range(n_broken))
            yield with_original(f"line {number}", broken, options), _describe_error(error)
            number += 1 + n_broken
            row_lines.clear()


def _lines_until_closed(following: Iterable[str], dialect: Dialect) -> int:
    """Count the remaining lines of a broken record: 0 if another quoted field opens first."""
    separator, quote = re.escape(dialect.separator), re.escape(dialect.quote)
    start, end = f"(?:^|{separator}{' ?' * dialect.padded})", rf"{separator}|\s*$"
    field_edge = re.compile(f"(?P<closes>{quote}(?={end}))|{start}{quote}(?!{end})")
    for count, line in enumerate(islice(following, _HEAD_LINES), 1):
        if (match := field_edge.search(line)) and not match["closes"]:
            return 0
        if line.count(dialect.quote) % 2:
            return count if match else 0
    return 0


def _describe_error(error: csv.Error) -> str:
    if "NUL" in str(error):
        return "holds a zero byte, which Python 3.10 cannot read as CSV"
    return "has a quote that never closes, or that closes before its field ends"
