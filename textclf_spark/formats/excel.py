"""Read Excel workbooks, through the optional openpyxl."""

import re
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError

from textclf_spark.core.values import to_text
from textclf_spark.errors import InputError, listed
from textclf_spark.formats import header_rows
from textclf_spark.formats.files import File, open_bytes
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import Record

# Excel escapes control characters, and an underscore that would start such an escape.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F)_")


def read_excel(file: File, options: Options) -> Iterator[Record]:
    try:
        from openpyxl import load_workbook
    except ImportError as error:
        raise InputError(
            f"Reading {file} needs openpyxl, on every machine that reads it. "
            'Run: pip install "textclf-spark[excel]"'
        ) from error
    if not file.size:
        raise InputError(f"{file} is empty, and so not a workbook.")
    with open_bytes(file) as stream:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about styles, which do not concern us
                book = load_workbook(stream, read_only=True, data_only=True)
            rows = _read_rows(_choose_sheet(book, file, options))
            yield from header_rows.to_records(rows, file, options, ",")
        except (KeyError, ParseError) as error:
            raise InputError(f"{file} is not a complete .xlsx workbook: {error}") from error


def _choose_sheet(book: Any, file: File, options: Options) -> Any:
    """Return the sheet that input.sheet names, or else the only one that has the columns."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if options.sheet is not None:
        if options.sheet not in sheets:
            raise InputError(
                f"{file} has no sheet {listed([options.sheet])} (input.sheet). "
                f"Its sheets are: {listed(sheets)}."
            )
        return sheets[options.sheet]
    heads = {
        name: [cells for _, cells in islice(_read_rows(sheet), header_rows.HEADER_SEARCH_ROWS)]
        for name, sheet in sheets.items()
    }
    non_empty = [name for name, head in heads.items() if head]
    matching = [
        name
        for name in non_empty
        if not options.header or header_rows.find_header(heads[name], file, options) is not None
    ]
    if len(matching) > 1:
        raise InputError(f"{file} has data on the sheets {listed(matching)}. Set input.sheet.")
    return sheets[(matching or non_empty or list(sheets))[0]]


def _read_rows(sheet: Any) -> Iterator[tuple[str, list[str]]]:
    """Yield the position and the cells, as text, of each row that is not blank."""
    # Some writers record the wrong size, and openpyxl would stop there.
    sheet.reset_dimensions()
    width = 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_unescape(to_text(value) or "") for value in values]
        if not header_rows.is_blank(cells):
            # Empty cells at the end of a row are not stored.
            width = max(width, len(cells))
            yield f"row {number}", cells + [""] * (width - len(cells))


def _unescape(cell: str) -> str:
    """Decode the escapes that openpyxl leaves."""
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), cell)
