"""Write records of text files back as they were read, with or without a score added to each."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, takewhile, tee
from typing import Any

import pyarrow as pa

from textclf_spark.errors import InputError, listed
from textclf_spark.formats import delimited, header_rows, json_syntax
from textclf_spark.formats.csv_dialect import Dialect
from textclf_spark.formats.email_files import MAILBOXES
from textclf_spark.formats.files import File, iter_lines, open_text
from textclf_spark.formats.options import Options
from textclf_spark.formats.paths import normalise_name
from textclf_spark.formats.records import Original

_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class TextLayout:
    encoding: str
    opening: str = ""  # such as a byte-order mark and a header
    between: str = ""  # Lines bring their own ends, and need nothing between them.
    closing: str = ""
    add_score: Callable[[str, float | None], str] | None = None
    may_be_empty: bool = True

    @contextmanager
    def writer(self, sink: Any) -> Iterator[Callable[[pa.Table], None]]:
        before_next = b""

        def write_utf8(content: bytes) -> None:
            is_utf8 = self.encoding == "utf-8"
            sink.write(content if is_utf8 else content.decode().encode(self.encoding))

        def append(rows: pa.Table) -> None:
            nonlocal before_next
            write_utf8(before_next + self.between.encode().join(self._records(rows)))
            before_next = self.between.encode()

        write_utf8(self.opening.encode())
        yield append
        write_utf8(self.closing.encode())

    def _records(self, rows: pa.Table) -> list[bytes]:
        records: list[bytes] = rows["original"].to_numpy().tolist()
        if not self.add_score:
            return records
        cells = zip(records, rows["score"].to_pylist(), rows["skip"].to_pylist(), strict=True)
        return [
            record if skip == "malformed" else self.add_score(record.decode(), score).encode()
            for record, score, skip in cells
        ]


def taken_name_error(source: object, name: str) -> InputError:
    return InputError(
        f"{source} already has a column {listed([name])}. Give --score-column another name."
    )


def documents_layout(file: File, options: Options) -> TextLayout:
    """The layout of a mailbox, or of a file that is one document. Both are copied as bytes."""
    return TextLayout("latin-1", may_be_empty=file.extension in MAILBOXES)


def lines_layout(file: File, options: Options) -> TextLayout:
    """The layout of bare lines: the file's encoding, and its byte-order mark if it has one."""
    with open_text(file, "latin-1") as stream:
        start = stream.read(4).encode("latin-1")
    encoding = options.encoding
    if encoding in ("utf-16", "utf-32"):
        is_big_endian = start.startswith(_BYTE_ORDER_MARK.encode(f"{encoding}-be"))
        encoding += "-be" if is_big_endian else "-le"
    has_mark = start.decode(encoding, "replace").startswith(_BYTE_ORDER_MARK)
    return TextLayout(encoding, _BYTE_ORDER_MARK * has_mark)


def json_layout(file: File, options: Options) -> TextLayout:
    layout = lines_layout(file, options)
    if options.score_column:
        add_score = partial(_add_json_key, options.score_column)
        layout = replace(layout, add_score=add_score)
        for position, item in islice(json_syntax.parse_file(file, options), 1):
            if isinstance(item, dict):  # So that a name which is taken is refused at once.
                add_score(_text_at(position), None)
    if json_syntax.has_record_per_line(file, options):
        return layout
    if json_syntax.first_line(file, options).lstrip().startswith("["):
        return replace(layout, opening=layout.opening + "[\n", between=",\n", closing="\n]\n")
    return replace(layout, between="\n", closing="\n")


def _add_json_key(name: str, record: str, score: float | None) -> str:
    """Add a last key to an object, or a last item to a list, and change no other character."""
    key, body = json.dumps(name), record.strip()
    if key in body and isinstance(item := json_syntax.parse_line(body), dict) and name in item:
        raise taken_name_error("The input", name)
    end = len(record.rstrip()[:-1].rstrip())
    comma = "," if body[1:-1].strip() else ""
    member = f"{key}:" if body.startswith("{") else ""
    value = "null" if score is None else repr(score)
    return f"{record[:end]}{comma}{member}{value}{record[end:]}"


def delimited_layout(file: File, options: Options) -> TextLayout:
    """The layout of CSV or TSV, which opens with all the lines above the first record."""
    options = replace(options, peeking=True, skip_malformed=True)
    dialect, rows = delimited.split_rows(file, options)
    rows, again = tee(rows)
    first = next(header_rows.to_records(rows, file, options, dialect.separator), None)
    above = list(takewhile(lambda row: first is None or row[0] is not first.position, again))
    texts = [_text_at(position) for position, _ in above]
    if texts[:1] == ["\n"]:  # The reader blanks a first line such as sep=;
        texts[0] = next(iter_lines(file, options))
    layout = lines_layout(file, options)
    if name := options.score_column:
        cells = [[] if isinstance(row, str) else row for _, row in above]
        header = header_rows.find_header(cells, file, options) if options.header else None
        names = [] if header is None else cells[header]
        if normalise_name(name) in map(normalise_name, names):
            raise taken_name_error(file, name)
        if first and not names:
            names = ["unnamed"] * len(next(iter(dialect.sample([_text_at(first.position)])), []))
        add_cell = _CellAdder(dialect, len(names), is_first=not (names and names[-1].strip()))
        if header is not None:
            texts[header] = add_cell(texts[header], name)
        layout = replace(layout, add_score=add_cell)
    return replace(layout, opening=layout.opening + "".join(texts))


@dataclass(frozen=True)
class _CellAdder:
    """Adds a cell to a row of a delimited file, in line with the header."""

    dialect: Dialect
    width: int
    is_first: bool
    """Whether the cell goes first. It must if the last columns are unnamed: text spills there."""

    def __call__(self, row: str, value: object) -> str:
        separator, body = self.dialect.separator, row.rstrip("\r\n")
        joiner, cell = separator + " " * self.dialect.padded, "" if value is None else value
        if self.is_first:
            return f"{cell}{joiner}{row}"
        ending = row[len(body) :]
        if body.rstrip(" " + self.dialect.quote).endswith(separator):
            # Blank cells beyond the header's width are allowed, and would displace the new one.
            n_cells = len(next(self.dialect.reader([row])))
            body = body.rsplit(separator, max(n_cells - self.width, 0))[0]
        return f"{body}{joiner}{cell}{ending}"


def _text_at(position: object) -> str:
    assert isinstance(position, Original)
    return position.text
