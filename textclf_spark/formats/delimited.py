"""CSV and TSV, by Python's strict reader: Spark's and Arrow's merge broken rows silently."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from textclf_spark.errors import InputError, listed
from textclf_spark.formats import header_rows
from textclf_spark.formats.files import File
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import Record
from textclf_spark.formats.streams import lines

_SEPARATORS = ",\t;|"
_HEAD_LINES = 200
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*[\r\n]*', re.IGNORECASE)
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
        """The first rows, read leniently: faults are reported when the file is read in earnest."""
        rows = self.reader((line.replace("\0", "") for line in head), strict=False)
        try:
            return list(
                islice(
                    (row for row in rows if not header_rows.is_blank(row)), header_rows.HEAD_ROWS
                )
            )
        except csv.Error:
            return []


def read_delimited(file: File, options: Options) -> Iterator[Record]:
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), min(options.document_bytes, 2**31 - 1)))
    source = lines(file, options)
    head = list(islice(source, _HEAD_LINES))
    separator = options.separator
    if head and (declared := _SEP_LINE.fullmatch(head[0])):
        separator, head[0] = separator or declared[1], "\n"
    separator = separator or _separator(head, file, options)
    quotes = options.quotes
    if quotes is None:
        quotes = separator != "\t" or _tsv_has_quoting(file, options)
    dialect = _Dialect(separator, quotes, _is_padded(head, separator, file, options))
    rows = _rows(chain(head, source), dialect, file)
    yield from header_rows.records(rows, file, options, separator)


def _separator(head: list[str], file: File, options: Options) -> str:
    """The one under which a header names the columns, or else rows are of one width."""
    usual = "\t" if file.format == "tsv" else ","
    scores = {}
    for separator in dict.fromkeys(usual + _SEPARATORS):
        rows = _Dialect(separator, separator != "\t" or options.header, True).sample(head)
        widths = [len(row) for row in rows] or [0]
        if options.header and (top := header_rows.find_header(rows, file, options)) is not None:
            scores[separator] = (1, widths[top])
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
    """Only if the header, or every first row, says so: otherwise a leading space is text."""
    if options.header:
        dialect = _Dialect(separator, padded=True)
        top = (
            line
            for line in head
            if header_rows.find_header(dialect.sample([line]), file, options) == 0
        )
        head = list(islice(top, 1))
    bare = _QUOTED.sub("x", "".join(head))
    text = "".join(line.rstrip(separator + " ") for line in re.split("[\r\n]", bare))
    return separator != " " and 0 < text.count(separator) == text.count(separator + " ")


def _tsv_has_quoting(file: File, options: Options) -> bool:
    """Half of all TSV files quote as CSV does, and in the rest a quote is only a character.

    It is a character if some field misuses it, and yet every line is a whole row. That takes a
    pass of its own, because the first such field can be anywhere.
    """

    def source() -> Iterator[str]:
        return islice(lines(file, options), _HEAD_LINES if options.peeking else None)

    width, misused = 0, False
    for line in source():
        # Titles above the first row have no tab.
        if not line.isspace() and (width := width or line.count("\t")) != line.count("\t"):
            return True
        if not misused and '"' in line:
            fields = (field.strip(" ") for field in line.rstrip("\r\n").split("\t"))
            misused = any('"' in field and not _QUOTED.fullmatch(field) for field in fields)
    if not misused:
        return True
    spanning = None
    try:
        for number, row in enumerate(_Dialect("\t").reader(source()), 1):
            if len(row) not in (1, width + 1) and not header_rows.is_blank(row):
                return False
            if spanning is None and any("\n" in cell or "\r" in cell for cell in row):
                spanning = f"line {number}"
    except csv.Error:
        return False
    if spanning is None or options.peeking:
        return False
    raise InputError(
        f"{file}, {spanning}, opens a quote that closes on a later line, yet each line is a whole "
        "row. Set input.quotes = true if that is one text, or false if quotes are ordinary text."
    )


def _rows(source: Iterator[str], dialect: _Dialect, file: File) -> Iterator[header_rows.Row]:
    taken: list[str] = []
    again: deque[str] = deque()

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(source, ""):
            taken.append(line)
            yield line

    number = 1
    while True:
        try:
            for cells in dialect.reader(feed()):
                yield f"line {number}", cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            if "field limit" in str(error):
                raise InputError(
                    f"{file}, line {number}, has a field over limits.document_mb, or a quote that "
                    "never closes. Mend the quote, or raise that limit."
                ) from error
            yield f"line {number}", _problem(error)
            # An open quote has swallowed the lines after it, which are records of their own.
            again.extendleft(reversed(taken[1:]))
            again.extend(islice(source, max(_HEAD_LINES - len(again), 0)))
            own = _lines_until_closed(again, dialect) if taken[0].count('"') % 2 else 0
            for _ in range(own):
                again.popleft()
            number += 1 + own
            taken.clear()


def _lines_until_closed(following: Iterable[str], dialect: _Dialect) -> int:
    """How many lines a broken record still takes: 0 if another quoted field opens first."""
    separator = re.escape(dialect.separator)
    start, end = f"(?:^|{separator}{' ?' * dialect.padded})", rf"{separator}|\s*$"
    edge = re.compile(f'(?P<closes>"(?={end}))|{start}"(?!{end})')
    for count, line in enumerate(islice(following, _HEAD_LINES), 1):
        if (found := edge.search(line)) and not found["closes"]:
            return 0
        if line.count('"') % 2:
            return count if found else 0
    return 0


def _problem(error: csv.Error) -> str:
    if "NUL" in str(error):
        return "holds a zero byte, which Python 3.10 cannot read as CSV"
    return (
        "has a quote that never closes, or that closes before its field ends "
        "(input.quotes = false reads quotes as ordinary text)"
    )
