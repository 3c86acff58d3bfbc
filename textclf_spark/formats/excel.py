"""Excel workbooks, through the optional openpyxl."""

import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError

from textclf_spark.core.values import written
from textclf_spark.errors import InputError, listed
from textclf_spark.formats import header_rows
from textclf_spark.formats.files import File
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import Record
from textclf_spark.formats.streams import open_bytes


def read_excel(file: File, options: Options) -> Iterator[Record]:
    try:
        from openpyxl import load_workbook
    except ImportError as error:
        raise InputError(
            f"Reading {file} needs openpyxl, on the driver and the executors. "
            'Run: pip install "textclf-spark[excel]"'
        ) from error
    if not file.size:
        raise InputError(f"{file} is empty, and so not a workbook.")
    with open_bytes(file) as stream:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about styles, which do not concern us
                book = load_workbook(stream, read_only=True, data_only=True)
            yield from header_rows.records(_rows(_sheet(book, file, options)), file, options, ",")
        except (KeyError, ParseError) as error:
            raise InputError(f"{file} is not a whole .xlsx workbook: {error}") from error


def _sheet(book: Any, file: File, options: Options) -> Any:
    """The sheet that was asked for, or else the only one that has the columns."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if options.sheet is not None:
        if options.sheet not in sheets:
            raise InputError(
                f"{file} has no sheet {listed([options.sheet])} (input.sheet). "
                f"Its sheets are: {listed(sheets)}."
            )
        return sheets[options.sheet]
    heads = {name: _head(sheet) for name, sheet in sheets.items()}
    used = [name for name, head in heads.items() if head]
    fitting = [
        name
        for name in used
        if not options.header or header_rows.find_header(heads[name], file, options) is not None
    ]
    if len(fitting) > 1:
        raise InputError(f"{file} has data on the sheets {listed(fitting)}. Set input.sheet.")
    return sheets[(fitting or used or list(sheets))[0]]


def _head(sheet: Any) -> list[list[str]]:
    rows = (cells for _, cells in _rows(sheet) if not header_rows.is_blank(cells))
    return list(islice(rows, header_rows.HEAD_ROWS))


def _rows(sheet: Any) -> Iterator[tuple[str, list[str]]]:
    # Some writers record the wrong size, and openpyxl would stop there.
    sheet.reset_dimensions()
    width = 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        # Excel escapes a carriage return, and openpyxl leaves it so.
        cells = [(written(value) or "").replace("_x000D_", "\r") for value in values]
        if not header_rows.is_blank(cells):
            # Empty cells at the end of a row are not stored.
            width = max(width, len(cells))
            yield f"row {number}", cells + [""] * (width - len(cells))
