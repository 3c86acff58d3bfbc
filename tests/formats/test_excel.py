import sys
from datetime import date

import pytest

from textclf_spark.errors import InputError

openpyxl = pytest.importorskip("openpyxl")


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()  # its first sheet stays empty
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "a.XLSX")
        return tmp_path / "a.XLSX"

    return workbook


def test_the_sheet_with_the_columns_is_read_with_typed_cells(read, workbook):
    path = workbook(
        notes=[["Read me"]],
        data=[
            ["Reviews"],
            [],
            [None, "Text", "Day", "Label"],
            [None, "one_x000D_\ntwo", date(1970, 1, 2), 1.0],
            [],
            [None, 42, date(1970, 1, 3), True],
            [None, "unlabelled", date(1970, 1, 4)],
        ],
    )
    assert read(path, "text_0 time label", time="day") == [
        ("one\r\ntwo", 86_400, "1"),
        ("42", 172_800, "true"),
        ("unlabelled", 259_200, None),
    ]


def test_two_sheets_of_data_need_input_sheet(read, workbook):
    path = workbook(a=[["label", "text"], ["x", "one"]], b=[["label", "text"], ["y", "two"]])
    with pytest.raises(InputError, match=r'sheets "a", "b". Set input\.sheet'):
        read(path)
    with pytest.raises(InputError, match=r'no sheet "c".*"a", "b"'):
        read(path, sheet="c")
    assert read(path, sheet="b") == [("y", "two")]


def test_without_openpyxl_the_message_says_what_to_install(read, write, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(InputError, match=r"textclf-spark\[excel\]"):
        read(write("a.xlsx", "x"))


def test_a_file_of_no_bytes_is_called_empty(read, write):
    with pytest.raises(InputError, match=r"a\.xlsx is empty"):
        read(write("a.xlsx", b""))
