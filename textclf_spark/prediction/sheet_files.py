"""Write rows of cells as one CSV or xlsx file, in which no text can become a formula."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

from textclf_spark.engine.partitioning import chunk_by_size
from textclf_spark.formats.layouts import COMPRESSORS
from textclf_spark.prediction.sheet_cells import Cell
from textclf_spark.storage.location import Location

Rows = Iterable[Sequence[Cell]]

# Some programs trim a cell first, and some take the full-width forms for these signs.
_FORMULA_START = re.compile(r"[\t\r\n]|[\s\x00-\x1f\ufeff\u200b]*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_EXCEL_DIGITS = 15
_FIRST_EXCEL_DAY = date(1900, 3, 1).toordinal()  # Before it, Excel's calendar is a day off.
_WRITE_CHARACTERS = 1 << 20


def write_csv(header: list[str], rows: Rows, file: Location, extension: str | None) -> None:
    """Write RFC 4180 text. Excel reads it as UTF-8 only if it starts with a byte-order mark."""
    lines = (",".join(map(_csv_field, row)) + "\r\n" for row in chain([header], rows))
    system, path = file.resolve()
    with (
        system.open_output_stream(path, compression=None) as raw,
        COMPRESSORS[extension](raw, "") as stream,
    ):
        for chunk in chunk_by_size(chain(["\ufeff"], lines), len, _WRITE_CHARACTERS):
            stream.write("".join(chunk).encode())


def _csv_field(cell: Cell) -> str:
    if isinstance(cell, str):
        is_risky = _FORMULA_START.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell)
        return ("\"'" if is_risky else '"') + cell.replace('"', '""') + '"'
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return "" if cell is None else str(cell)


def write_xlsx(header: list[str], rows: Rows, file: Location, title: str) -> None:
    """Write a workbook of one sheet, a row at a time, with a frozen header that filters."""
    from xlsxwriter import Workbook

    with tempfile.TemporaryDirectory(prefix="textclf-") as folder:
        local = Path(folder, "book.xlsx")
        with Workbook(
            local, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        ) as book:
            sheet, bold, last = book.add_worksheet(title), book.add_format({"bold": True}), 0
            times = {
                date: book.add_format({"num_format": "yyyy-mm-dd"}),
                datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
            }
            for column, name in enumerate(header):
                sheet.set_column(column, column, 60 if name == "text" else max(len(name) + 4, 20))
                _write_text(sheet, 0, column, name, bold)
            for last, row in enumerate(rows, 1):
                for column, cell in enumerate(row):
                    _write_cell(sheet, last, column, cell, times)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, last, len(header) - 1)
        system, path = file.resolve()
        with local.open("rb") as source, system.open_output_stream(path, compression=None) as copy:
            shutil.copyfileobj(source, copy)


def _write_cell(sheet: Any, row: int, column: int, cell: Cell, times: dict[Any, Any]) -> None:
    """Write a cell by its type. `Worksheet.write` would make formulas and links of some texts."""
    if cell is None:
        return
    if isinstance(cell, str) or not _excel_can_hold(cell):
        _write_text(sheet, row, column, str(cell))
    elif isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif isinstance(cell, date):
        sheet.write_datetime(row, column, cell, times[datetime if hasattr(cell, "hour") else date])
    else:
        sheet.write_number(row, column, cell)


def _excel_can_hold(cell: Cell) -> bool:
    """Return False for what Excel would change, such as an account number of 16 digits."""
    if isinstance(cell, int):
        return len(str(abs(cell))) <= _EXCEL_DIGITS
    if isinstance(cell, Decimal):
        return len("".join(map(str, cell.as_tuple().digits)).rstrip("0")) <= _EXCEL_DIGITS
    return not isinstance(cell, date) or cell.toordinal() >= _FIRST_EXCEL_DAY


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, and copy it into the XML unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)
