"""Rows come back in their own file's format. Expected files are built from the input's records."""

import bz2
import csv
import datetime
import decimal
import gzip
import io
import json
import lzma
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

import textclf_spark
from tests.rewriting.corpora import files_in, keep_good, lines_of_json, train_good_or_bad
from textclf_spark import InputError


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train_good_or_bad(tmp_path_factory.mktemp("model"))


@pytest.fixture
def split(model, tmp_path, out):
    """A function that filters files, given by name, and returns the kept and the dropped ones."""

    def run(files, score_column=None, **settings):
        folder = out()
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        result = keep_good(folder, model, out(), {"input": settings}, score_column=score_column)
        return files_in(result, "kept"), files_in(result, "dropped")

    return run


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.jsonl", content)
    return buffer.getvalue()


CODECS = {
    "": (bytes, bytes),
    ".gz": (gzip.compress, gzip.decompress),
    ".bz2": (bz2.compress, bz2.decompress),
    ".xz": (lzma.compress, lzma.decompress),
    ".zst": (
        lambda content: pa.compress(content, "zstd", asbytes=True),
        lambda content: pa.CompressedInputStream(pa.BufferReader(content), "zstd").read(),
    ),
    ".zip": (zipped, lambda content: zipfile.ZipFile(io.BytesIO(content)).read("a.jsonl")),
}


@pytest.mark.slow
@pytest.mark.parametrize("suffix", CODECS)
def test_json_lines_come_out_byte_for_byte_in_their_compression(split, suffix):
    (compress, decompress), name = CODECS[suffix], f"a.jsonl{suffix}"
    lines = lines_of_json(3000)
    kept, dropped = split({name: compress(b"".join(lines))})
    assert decompress(kept[name]) == b"".join(line for line in lines if b"good" in line)
    assert decompress(dropped[name]) == b"".join(line for line in lines if b"good" not in line)


@pytest.mark.parametrize("size", [5, 2000], ids=["by lines", "by blocks"])
def test_rows_that_are_skipped_are_dropped_and_blank_lines_are_not_rows(split, size):
    good = [b'{"text":"good %d","lang":"en"}\r\n' % n for n in range(size)]
    others = [b'{"text": "good\n', b'{"text":null,"lang":"en"}\n', b'{"text":"good","lang":"de"}\n']
    last = b'{"text":"good end","lang":"en"}'
    content = b"\xef\xbb\xbf" + b"".join([*good, b"\n", *good, b" \n", *others, last])
    kept, dropped = split({"a.jsonl": content}, on_error="skip", where={"lang": "en"})
    assert kept == {"a.jsonl": b"\xef\xbb\xbf" + b"".join([*good, *good, last])}
    assert dropped == {"a.jsonl": b"\xef\xbb\xbf" + b"".join(others)}


def test_a_malformed_line_stops_the_run_and_nothing_is_written(model, tmp_path):
    (source := tmp_path / "a.jsonl").write_bytes(b"".join(lines_of_json(3000)) + b"{oops\n")
    with pytest.raises(InputError, match=r"a\.jsonl, line 3001, is not valid JSON"):
        keep_good(source, model, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_json_arrays_and_indented_objects_keep_the_text_of_each_record(split):
    good, bad = '{\n  "text": "good", "n": 1.50\n}', '{"text": "bad",\n"n": 1e3}'
    kept, dropped = split({"a.json": f"[{good}, {bad}, {good}]", "b.json": f"{bad}\n{bad}"})
    assert kept == {"a.json": f"[\n{good},\n{good}\n]\n".encode(), "b.json": b"\n"}
    assert dropped == {"a.json": f"[\n{bad}\n]\n".encode(), "b.json": f"{bad}\n{bad}\n".encode()}


@pytest.mark.parametrize(
    ("encoding", "setting"),
    [("utf-8", "utf-8"), ("utf-16-be", "utf-16"), ("utf-16-le", "utf-16"), ("cp1252", "cp1252")],
)
def test_csv_keeps_its_title_header_quoting_and_encoding(split, encoding, setting):
    top = "\ufeff" * (encoding != "cp1252") + "sep=;\r\nExport;\r\n\r\nn;text\r\n"
    good, bad = ['1;"good\r\n""café"""\r\n', '"3";good\r\n'], "2;bad\r\n"
    content = f"{top}{good[0]}{bad};\r\nn;text\r\n{good[1]}".encode(encoding)
    kept, dropped = split({"a.csv": content}, encoding=setting)
    assert kept == {"a.csv": (top + "".join(good)).encode(encoding)}
    assert dropped == {"a.csv": (top + bad).encode(encoding)}


def test_a_broken_csv_record_is_dropped_whole(split):
    broken = '2,"good "x\nmore",y\n'
    kept, dropped = split({"a.csv": f"n,text\n1,good\n{broken}3,good\n"}, on_error="skip")
    assert kept["a.csv"] == b"n,text\n1,good\n3,good\n"
    assert dropped["a.csv"] == f"n,text\n{broken}".encode()


def test_every_file_has_its_shard_even_if_it_is_empty_or_shares_a_name(split):
    files = {
        "x/a.csv": "text\ngood\n",
        "y/a.csv": "text\nbad\n",
        "y/b.csv": "text\n",
        "c.jsonl": "",
    }
    kept, _ = split(files)
    assert kept == {name: text.replace("bad\n", "").encode() for name, text in files.items()}


def test_links_with_one_name_stay_apart(model, tmp_path):
    (tmp_path / "blobs").mkdir()
    for name in "ab":
        (tmp_path / "blobs" / name).write_text(f"text\ngood {name}\n")
        (tmp_path / name).mkdir()
        (tmp_path / name / "x.csv").symlink_to(tmp_path / "blobs" / name)
    result = keep_good([tmp_path / "a/x.csv", tmp_path / "b/x.csv"], model, tmp_path / "out")
    assert files_in(result, "kept") == {"0/x.csv": b"text\ngood a\n", "1/x.csv": b"text\ngood b\n"}


def test_a_pattern_keeps_the_partition_that_it_matches(model, tmp_path):
    (folder := tmp_path / "table/lang=en").mkdir(parents=True)
    (folder / "a.csv").write_text("text\ngood\n")
    result = keep_good(tmp_path / "table/*/*.csv", model, tmp_path / "out")
    assert list(files_in(result, "kept")) == ["lang=en/a.csv"]


def test_lines_fasttext_documents_and_mail_are_copied(split):
    assert split({"a.txt": "good\r\n\nbad\ngood"}, format="lines")[0] == {"a.txt": b"good\r\ngood"}
    labelled = "__label__x good\n__label__y bad\n"
    assert split({"a.txt": labelled})[1] == {"a.txt": b"__label__y bad\n"}
    documents = {"x/1.txt": "\ufeffgood\r\n".encode(), "y/1.txt": b"bad", "y/2.txt": b"good \xff"}
    kept, dropped = split(documents, on_error="skip")
    assert kept == {"x/1.txt": documents.pop("x/1.txt")}
    assert dropped == documents
    envelope = b"From a@b.c Mon Jan  1 00:00:00 2024\nSubject: \xe9\n\n"
    good, bad = envelope + b"good\n>From here\n\n", envelope + b"bad\n\n"
    kept, dropped = split({"a.mbox": good + bad + good}, format="email", text="body")
    assert (kept, dropped) == ({"a.mbox": good + good}, {"a.mbox": bad})


def stored(write, table, **options):
    write(table, sink := pa.BufferOutputStream(), **options)
    return sink.getvalue().to_pybytes()


def test_parquet_keeps_every_type_its_metadata_and_its_codec(split):
    columns = {
        "text": ["good", "bad", "good too"],
        "n": pa.array([1, None, 2**64 - 1], pa.uint64()),
        "when": pa.array([1, 2, 3], pa.timestamp("ns", "Asia/Tokyo")),
        "price": [decimal.Decimal("1.50"), None, decimal.Decimal("2.25")],
        "kind": pa.array(["a", "b", "c"]).dictionary_encode(),
        "meta.x": [{"tags": ["a"]}, None, {"tags": []}],
        "pairs": pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int8())),
        "nothing": pa.nulls(3),
    }
    table = pa.table(columns, metadata={"origin": "test"})
    files = {
        "a.parquet": stored(pq.write_table, table, compression="zstd", row_group_size=2),
        "b.parquet": stored(pq.write_table, pa.table({"x": [0.5], "text": ["bad"]})),
        "c.parquet": stored(pq.write_table, table[:0]),
    }
    kept, _ = split(files)
    written = {name: pq.ParquetFile(pa.BufferReader(content)) for name, content in kept.items()}
    for name, rows in {"a.parquet": [0, 2], "b.parquet": [], "c.parquet": []}.items():
        given = pq.ParquetFile(pa.BufferReader(files[name])).read()
        assert written[name].schema_arrow.equals(given.schema, check_metadata=True)
        expected = given.take(pa.array(rows, pa.int64()))
        assert written[name].read().to_pylist() == expected.to_pylist()
    assert written["a.parquet"].metadata.row_group(0).column(0).compression == "ZSTD"


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "lz4"])
def test_parquet_as_spark_writes_it_keeps_its_timestamps_and_shows_the_score(split, codec):
    metadata = {"org.apache.spark.sql.parquet.row.metadata": "{}"}
    table = pa.table({"text": ["good"], "at": [datetime.datetime(1500, 1, 1)]}, metadata=metadata)
    options = {"use_deprecated_int96_timestamps": True, "compression": codec}
    content = stored(pq.write_table, table, **options)
    kept, _ = split({"a.parquet": content}, score_column="p")
    before, after = (
        pq.ParquetFile(pa.BufferReader(each), coerce_int96_timestamp_unit="us")
        for each in (content, kept["a.parquet"])
    )
    assert after.schema.column(1).physical_type == "INT96"
    assert len({file.metadata.row_group(0).column(0).compression for file in (before, after)}) == 1
    assert b"org.apache.spark.sql.parquet.row.metadata" not in after.metadata.metadata
    assert after.read().to_pylist() == [table.to_pylist()[0] | {"p": pytest.approx(0.9)}]


def test_parquet_keeps_string_views_as_polars_writes_them(split):
    view = pa.string_view()
    columns = {
        "text": pa.array(["bad", "good"], view),
        "tags": pa.array([["a"], ["b", None]], pa.list_(view)),
        "pairs": pa.array([None, [("k", "v")]], pa.map_(pa.string(), view)),
        "vector": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
    }
    content = stored(pq.write_table, pa.table(columns))
    kept, _ = split({"a.parquet": content})
    before, after = (pq.read_table(pa.BufferReader(each)) for each in (content, kept["a.parquet"]))
    assert after == before[1:]


def test_orc_keeps_its_columns_and_codec(split):
    table = pa.table({"text": ["good", "good too"], "tags": [["a"], None]})
    kept, dropped = split({"a.orc": stored(orc.write_table, table, compression="zlib")})
    written, empty = (orc.ORCFile(pa.BufferReader(side["a.orc"])) for side in (kept, dropped))
    assert (written.read(), written.compression) == (table, "ZLIB")
    assert (empty.schema, empty.nrows) == (table.schema, 0)


def test_the_score_is_added_to_json_and_nothing_else_changes(split):
    lines = '{"text":"good", "a":{"p":1.50} } \r\n{}\nnot json\n'
    kept, dropped = split({"a.jsonl": lines}, score_column="p", on_error="skip")
    score = json.loads(kept["a.jsonl"])["p"]
    assert score == pytest.approx(0.9)
    assert kept["a.jsonl"].decode() == f'{{"text":"good", "a":{{"p":1.50}},"p":{score} }} \r\n'
    assert dropped["a.jsonl"] == b'{"p":null}\nnot json\n'


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('text,n\r\n"good\n,",\r\ngood,1,,\r\n', [["good\n,", "", "P"], ["good", "1", "P"]]),
        ("n,text,,\n1,good,too,\n2,good\n", [["P", "1", "good", "too", ""], ["P", "2", "good"]]),
    ],
    ids=["last", "first, since text spills"],
)
def test_the_score_lines_up_with_its_csv_header(split, content, expected):
    kept, _ = split({"a.csv": content}, score_column="p")
    header, *rows = csv.reader(io.StringIO(kept["a.csv"].decode(), newline=""))
    at = header.index("p")
    assert [float(row[at]) for row in rows] == pytest.approx([0.9, 0.9])
    assert [[*row[:at], "P", *row[at + 1 :]] for row in rows] == expected


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"a.json": '{"x": [{"text": "a"}]}'}, {"records": "x"}, "input.records"),
        ({"a.txt": "good"}, {"format": "lines", "score_column": "p"}, "has no columns"),
        ({"a.csv": "text,P\na,1\n"}, {"score_column": "p"}, 'already has a column "p"'),
        ({"a.jsonl": '{"text":"a"}\n{"text":"a","p":1}'}, {"score_column": "p"}, "already has"),
        ({"a.csv": "text\n"}, {}, "no rows"),
        ({"a.jsonl": '{"text":null}'}, {}, "no usable row"),
    ],
)
def test_what_cannot_be_written_faithfully_is_refused(split, files, options, message):
    with pytest.raises(InputError, match=message):
        split(files, **options)


def test_a_workbook_is_refused_before_anything_is_written(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["text", "label"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="Save the sheet as CSV"):
        textclf_spark.clean(tmp_path / "a.xlsx", tmp_path / "out")
    assert not (tmp_path / "out").exists()
