import bz2
import csv
import gzip
import json
import lzma
import re
import zipfile
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.utils.escape import unescape

import textclf_spark
from tests.samples import tagged, topical
from textclf_spark import Config, InputError
from textclf_spark.cli import main
from textclf_spark.formats import json_types
from textclf_spark.formats.json_text import to_json
from textclf_spark.prediction import json_lines, sheet_cells

NEW = topical(30, seed=1)
FORMULAS = ["=1+1", "+1+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1", "{=1}", "#N/A"]
TEXTS = [*FORMULAS, "café 中文 😀", 'a "b",\nc', "007", "-1.5", "http://a.example", "x\x01\x00y"]
TEXTS += ["<r><t>a</t></r></is><f>1+1</f><is><r><t>b</t></r>", "_x0041_"]
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("aAb"), inner),
    max_leaves=6,
)


def lines_of(result, name="predictions", decompress=bytes):
    files = sorted(Path(result.path, name).glob("part-*"))
    return "".join(decompress(file.read_bytes()).decode() for file in files).splitlines()


def csv_rows(result, name="predictions"):
    content = Path(result.path, f"{name}.csv").read_bytes()
    assert content.startswith(b"\xef\xbb\xbf")
    # Python 3.10's reader refuses a zero byte.
    text = content[3:].decode().replace("\0", "␀")
    return list(csv.DictReader(re.findall(r"[^\n]*\n", text)))


def xlsx_rows(result, name="predictions"):
    (sheet,) = openpyxl.load_workbook(Path(result.path, f"{name}.xlsx")).worksheets
    assert not [cell for row in sheet.rows for cell in row if cell.data_type in "fe"]
    header, *rows = sheet.values
    return [dict(zip(header, row, strict=True)) for row in rows]


@pytest.mark.parametrize("name", ["jsonl", "csv", "xlsx"])
def test_the_result_and_the_report_do_not_depend_on_the_format(predict, corpus, name):
    source, config = corpus(**NEW), {"input": {"keep": "*"}, "predict": {"top": 2}}
    usual, result = predict(source, **config), predict(source, **config, output={"format": name})
    assert result.tables == ["predictions"]
    assert result.table("predictions").to_pylist() == usual.table("predictions").to_pylist()
    assert result.manifest["warnings"] == []
    (page := Path(result.path, "report.html")).unlink()
    main(["report", result.path])
    for title in ("Predicted labels", "How sure the model is"):
        assert title in page.read_text(encoding="utf-8")


@pytest.mark.parametrize("copies", [1, 2000], ids=["strict reader", "block reader"])
@pytest.mark.parametrize("keep", ["*", ["text", "n", "any", "meta"]])
def test_json_values_keep_their_types_and_nesting(predict, shards, keep, copies):
    plain = '{"text":"é \\"q\\"\\n\\u2028","n":160,"any":"160","meta":true}'
    others = [
        '{"text":"b","n":1.10,"any":[1,{"k":null}],"meta":{"lang":"en","p":0.12345678901234567891}}',
        '{"text":"c","n":123456789012345678901234567890,"any":false,"meta":{}}',
    ]
    lines = [plain] * copies + others
    source = shards(a_jsonl="\n".join(lines))
    written = lines_of(predict(source, input={"keep": keep}, output={"format": "jsonl"}))
    assert ["{" + line[line.index('"text"') :] for line in written] == lines


def test_typed_values_become_json(predict, shards):
    columns = {
        "text": ["a"],
        "at": [datetime(2024, 1, 2, 3, tzinfo=timezone(timedelta(hours=2)))],
        "price": [Decimal("1.50")],
        "raw": [b"\xff"],
        "nan": [float("nan")],
        "single": pa.array([0.1], pa.float32()),
        "map": pa.array([[("k", [1])]], pa.map_(pa.string(), pa.list_(pa.int8()))),
    }
    expected = {"text": "a", "at": "2024-01-02T01:00:00+00:00", "price": 1.5, "raw": "/w=="}
    expected |= {"nan": None, "single": 0.1, "map": {"k": [1]}}
    for others in ({}, {"b_jsonl": [{"text": "b", "single": 2}]}):
        source = shards(a_parquet=pa.table(columns), **others)
        row = json.loads(
            lines_of(predict(source, input={"keep": "*"}, output={"format": "jsonl"}))[0]
        )
        assert {name: row[name] for name in columns} == expected


@given(st.lists(JSON_VALUES, min_size=1, max_size=4))
def test_any_json_is_written_back_and_fits_the_type_found_for_it(values):
    assert json.dumps(json.loads(to_json(values))) == json.dumps(values)
    dtype = json_types.storable(json_types.type_of(values).value_type)
    table = pa.table({"value": json_types.to_array(values, dtype)})
    pq.write_table(table, pa.BufferOutputStream())
    assert table["value"].is_null().to_pylist() == [value is None for value in values]


@pytest.mark.parametrize(
    ("codec", "extension", "decompress"),
    [
        ("gzip", "gz", gzip.decompress),
        ("bz2", "bz2", bz2.decompress),
        ("xz", "xz", lzma.decompress),
        ("zstd", "zst", lambda data: pa.input_stream(pa.py_buffer(data), "zstd").read()),
    ],
)
def test_text_is_compressed(predict, corpus, codec, extension, decompress):
    result = predict(source := corpus(**NEW), output={"format": "jsonl", "compression": codec})
    assert Path(result.path, f"predictions/part-00000.jsonl.{extension}").exists()
    assert [json.loads(line)["id"] for line in lines_of(result, decompress=decompress)] == NEW["id"]
    assert result.table("predictions")["id"].to_pylist() == NEW["id"]
    result = predict(source, output={"format": "csv", "compression": codec})
    assert (
        decompress(Path(result.path, f"predictions.csv.{extension}").read_bytes()).count(b"\r\n")
        == 31
    )


def test_parquet_is_compressed_and_a_codec_must_fit_its_format(predict, corpus):
    result = predict(corpus(**NEW), output={"compression": "zstd"})
    footer = pq.read_metadata(Path(result.path, "predictions/part-00000.parquet"))
    assert footer.row_group(0).column(0).compression == "ZSTD"
    for name, codec in {"parquet": "xz", "jsonl": "snappy", "xlsx": "gzip"}.items():
        with pytest.raises(InputError, match=f"output.compression .* is not for {name}"):
            Config(output={"format": name, "compression": codec})


def test_many_files_keep_the_order(predict, corpus, monkeypatch):
    monkeypatch.setattr(json_lines, "_FILE_BYTES", 1)
    monkeypatch.setattr("textclf_spark.formats.clean.BATCH_ROWS", 4)
    result = predict(corpus(**NEW), output={"format": "jsonl"})
    assert len(list(Path(result.path, "predictions").glob("part-*.jsonl"))) == 8
    assert [json.loads(line)["id"] for line in lines_of(result)] == NEW["id"]


@pytest.mark.parametrize(
    ("name", "read"), {"jsonl": lines_of, "csv": csv_rows, "xlsx": xlsx_rows}.items()
)
def test_no_rows_give_an_empty_export(predict, corpus, name, read):
    result = predict(corpus(**NEW), input={"where": {"label": "none"}}, output={"format": name})
    assert read(result) == []
    assert len(result.table("predictions")) == 0


def test_no_text_in_csv_starts_a_formula(predict, corpus):
    source = corpus(text=TEXTS, **{"=name": TEXTS})
    rows = csv_rows(predict(source, input={"keep": "*"}, output={"format": "csv"}))
    expected = [f"'{text}" if text in FORMULAS[:8] else text.replace("\0", "␀") for text in TEXTS]
    assert [row["text"] for row in rows] == [row["'=name"] for row in rows] == expected
    assert all(float(row["score"]) < 0 for row in rows)


def test_text_in_xlsx_stays_as_it_is(predict, corpus):
    source = corpus(text=TEXTS, **{"=name": TEXTS})
    result = predict(source, input={"keep": "*"}, output={"format": "xlsx"})
    assert [unescape(row["=name"]) for row in xlsx_rows(result)] == TEXTS
    with zipfile.ZipFile(Path(result.path, "predictions.xlsx")) as book:
        assert not re.search(b"<f>|<hyperlink", book.read("xl/worksheets/sheet1.xml"))


def test_values_in_xlsx_keep_their_types_unless_excel_would_change_them(predict, shards):
    at = datetime(2024, 1, 2, 3, tzinfo=timezone(timedelta(hours=2)))
    typed = {"text": "a", "at": at, "old": date(1850, 1, 2), "card": 4111111111111111, "l": [1]}
    untyped = {"text": "b", "n": 160, "s": "160", "ok": True, "meta": {"lang": "é"}}
    source = shards(a_parquet=[typed], b_jsonl=[untyped])
    result = predict(source, input={"keep": "*"}, output={"format": "xlsx"})
    first, second = xlsx_rows(result)
    expected = ["a", datetime(2024, 1, 2, 1), "1850-01-02", "4111111111111111", "[1]"]
    assert [first[name] for name in typed] == expected
    assert [second[name] for name in untyped] == ["b", 160, "160", True, '{"lang":"é"}']
    assert result.table("predictions")["meta"].to_pylist() == [None, {"lang": "é"}]


def test_lists_of_answers_become_flat_columns(tagger, corpus, out):
    source = corpus(text=tagged(20)["text"], top_label_1=range(20))
    config = {"predict": {"top": 9}, "output": {"format": "xlsx"}, "input": {"keep": "top_label_1"}}
    result = textclf_spark.predict(source, tagger, out(), config)
    for row, nested in zip(xlsx_rows(result), result.table("predictions").to_pylist(), strict=True):
        assert [row[f"top_label_{n}"] for n in (1, 2, 3)] == nested["top_labels"]
        assert row["top_probability_3"] == pytest.approx(nested["top_probabilities"][2])
        assert (row["predicted_labels"] or "") == "; ".join(nested["predicted_labels"])
        assert row["input_top_label_1"] == nested["top_label_1"]


@pytest.mark.parametrize("name", ["csv", "xlsx"])
def test_what_excel_cannot_open_is_refused(model, corpus, out, monkeypatch, name):
    def run(**columns):
        config = {"input": {"keep": "*"}, "output": {"format": name}}
        return textclf_spark.predict(corpus(**columns), model, folder, config, overwrite=True)

    folder = out()
    run(text=["a" * 32_767])
    before = (folder / f"predictions.{name}").read_bytes()
    with pytest.raises(InputError, match=r'id "long" has more than the 32,767 .* under "text"'):
        run(id=["short", "long"], text=["a", "😀" * 16_384])
    monkeypatch.setattr(sheet_cells, "MAX_ROWS", 30)
    with pytest.raises(InputError, match="30 rows, and Excel opens 29"):
        run(**NEW)
    monkeypatch.setattr(sheet_cells, "MAX_COLUMNS", 5)
    with pytest.raises(InputError, match="6 columns, and Excel opens 5"):
        run(text=["a"])
    assert (folder / f"predictions.{name}").read_bytes() == before


def test_compressed_csv_has_no_limits(predict, corpus):
    output = {"format": "csv", "compression": "gzip"}
    result = predict(corpus(text=["a" * 40_000]), input={"keep": "*"}, output=output)
    assert b"a" * 40_000 in gzip.decompress(Path(result.path, "predictions.csv.gz").read_bytes())


@pytest.mark.parametrize("config", [{"output": {"format": "csv"}}, {"predict": {"to_label": 1}}])
def test_a_lazy_dataframe_writes_nothing(model, corpus, config):
    with pytest.raises(InputError, match="needs `out`"):
        textclf_spark.predict(corpus(**NEW), model, config=config)


def test_an_exported_workbook_is_read_back_with_the_same_texts(predict, corpus):
    texts = [*TEXTS, "page\x0cbreak", "\x1b[31mred", "Due_x0020_Date", "_x000D_"]
    sheet = predict(corpus(text=texts), input={"keep": "text"}, output={"format": "xlsx"})
    again = predict(Path(sheet.path, "predictions.xlsx"), input={"keep": "text"})
    assert again.table("predictions")["text"].to_pylist() == texts
