import json
import re
import unicodedata
import zlib
from hashlib import blake2b

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textclf_spark.errors import InputError
from textclf_spark.formats import text_hashes
from textclf_spark.formats.cell_values import check_labels


@pytest.fixture
def columns(write):
    """A JSON file of these columns. Text and label are filled in if they are not given."""

    def columns(**given):
        count = len(next(iter(given.values())))
        full = {"text": ["x"] * count, "label": ["a"] * count, **given}
        rows = [dict(zip(full, row, strict=True)) for row in zip(*full.values(), strict=True)]
        return write("a.json", json.dumps(rows))

    return columns


def test_the_clean_table_has_its_columns_in_order(tables, columns):
    path = columns(t=[5], s=["train"], g=[" u1 "], f=[2], k=["kept"], title=["T"], ID=[7])
    settings = {"time": "t", "split": "s", "group": "g", "fold": "f", "keep": "k"}
    (table,) = tables(path, text=["title", "text"], **settings)
    expected = {
        "id": ["7"],
        "fingerprint": [zlib.crc32(b"Tx")],
        "skip": pa.nulls(1, pa.string()),
        "label": ["a"],
        "fold": ["2"],
        "group": ["u1"],
        "split": ["train"],
        "time": [5.0],
        "keep_0": ["kept"],
        "text_0": ["T"],
        "text_1": ["x"],
    }
    assert table == pa.table(expected)


def test_prediction_needs_no_training_columns(tables, write):
    (table,) = tables(write("a.csv", "text\nx\n"), labelled=False, fold="f", split="s", time="t")
    assert table.column_names == ["id", "fingerprint", "skip", "text_0"]


def test_copies_share_an_id_and_a_fingerprint_but_texts_stay_as_they_are(read, columns):
    texts = ["café\nau lait", "cafe\u0301\r\nau lait", "café\rau lait"]
    digest = blake2b("café\nau lait".encode(), digest_size=8).hexdigest()
    crc = zlib.crc32("caféaulait".encode())
    assert read(columns(text=texts), "id fingerprint text_0") == [(digest, crc, t) for t in texts]


def test_an_id_tells_where_one_column_ends(read, columns):
    path = columns(a=["x y", "x", "x y"], b=["", " y", None], id=[None, None, "given"])
    ids = read(path, "id", text=["a", "b"])
    assert len(ids[0]) == len(ids[1]) == 16
    assert ids[0] != ids[1]
    assert ids[2] == "given"


def test_unusable_rows_say_why(read, columns):
    path = columns(
        label=["a", " ", "a", "a", "a"],
        text=["", "x", None, None, "x"],
        more=[None, None, None, "y", None],
        at=[1, 1, 1, 1, None],
    )
    skips = read(path, "skip", text=["text", "more"], time="at")
    assert skips == [None, "no_label", "no_text", None, "no_time"]


def test_a_malformed_record_has_nothing_but_its_reason(tables, write):
    (table,) = tables(write("a.csv", "label,text,s\na\n"), on_error="skip", split="s", fold="s")
    (row,) = table.to_pylist()
    assert {name: value for name, value in row.items() if value is not None} == {
        "skip": "malformed"
    }


def test_splits_take_their_usual_spellings(read, columns):
    path = columns(s=[" Training", "DEV", "val", "valid", "Testing "])
    assert read(path, "split", split="s") == ["train", *["validation"] * 3, "test"]


@pytest.mark.parametrize(("value", "message"), [("holdout", '"holdout"'), (None, "no value")])
def test_any_other_split_is_refused(read, columns, value, message):
    with pytest.raises(InputError, match=f"record 2, has {message} for input.split"):
        read(columns(s=["train", value]), split="s")


def test_only_test_rows_may_lack_a_fold(read, columns):
    path = columns(s=["train", "test"], f=[0, None])
    assert read(path, "fold", split="s", fold="f") == ["0", None]
    with pytest.raises(InputError, match=r"record 2, has no value for input\.fold"):
        read(path, fold="f")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("1970-01-02", 86_400),
        ("1970/1/2", 86_400),
        ("1970-01-01T01:00:00Z", 3_600),
        ("1970-01-01 01:00", 3_600),
        ("1970-01-01T01:00:00.25+01:30", -1_799.75),
        ("1970-01-01 00:00:00 -0100", 3_600),
        ("19700101T000001Z", 1),
        ("2 Jan 1970", 86_400),
        ("January 2, 1970 1:00", 90_000),
        ("Thu, 1 Jan 1970 00:00:00 -0100", 3_600),
        (" 12.5 ", 12.5),
    ],
)
def test_times_are_read_as_seconds(read, columns, text, seconds):
    assert read(columns(at=[text]), "time", time="at") == [seconds]


@pytest.mark.parametrize(
    "text",
    ["01/02/2024", "2024-13-01", "yesterday", "1,234", "inf", "2 Foo 2024", "2 Jan 2024 9:00 PM"],
)
def test_unclear_times_are_refused(read, columns, text):
    with pytest.raises(InputError, match=f'record 1, has "{text}" for input.time'):
        read(columns(at=[text]), time="at")


@pytest.mark.parametrize(
    "labels",
    [["Spam", "spam"], ["spam", "spam."], ["1", "1.0"], ["pos", "ｐｏｓ"], ["a  b", "a\xa0b"]],
)
def test_labels_that_are_nearly_equal_are_refused(labels):
    with pytest.raises(InputError, match=rf'"{labels[0]}" and "{labels[1]}".*input\.exact_labels'):
        check_labels([*labels, "01", "10", "1.5", "15"])


def test_labels_that_only_look_alike_are_distinct():
    assert check_labels(["1", "01", "10", "1.1", "1.10", "11", "a.b", "ab", ".", "..."]) is None


def test_tables_are_cut_by_bytes_and_a_large_document_goes_alone(tables, columns):
    megabytes = [3, 3, 3, 9, 1]
    path = columns(text=["é" * (size * 500_000) for size in megabytes])
    assert [len(table) for table in tables(path)] == [2, 1, 1, 1]


def test_tables_are_cut_by_rows_and_run_across_files(tables, write):
    paths = [write(f"{name}.txt", "x\n" * 16_000) for name in "ab"]
    assert [len(table) for table in tables(paths, format="lines")] == [30_000, 2_000]


@pytest.mark.parametrize(
    ("name", "start", "end"),
    [
        ("a.csv", "label,text\na,", ""),
        ("a.jsonl", '{"label": "a", "text": "', '"}'),
        ("a.json", '[{"label": "a", "text": "', '"}]'),
        ("a.txt", "__label__a ", ""),
    ],
)
@pytest.mark.parametrize("size", [501, 2_000_000])
def test_a_document_over_the_limit_is_refused(read, write, name, start, end, size):
    assert read(write(name, start + "é" * 500 + end), "label", document_mb=0.001) == ["a"]
    with pytest.raises(InputError, match=rf"{name}, (line|record) \d, .*limits\.document_mb"):
        read(write(name, start + "é" * size + end), document_mb=0.001, on_error="skip")


@given(st.lists(st.none() | st.text("a \r\né\u0301\u212b好", max_size=5), min_size=1, max_size=5))
def test_fingerprints_and_ids_follow_their_definitions(texts):
    columns = text_hashes.normalised_columns([pa.array(["skipped", *texts], pa.string())[1:]] * 2)
    normal = [unicodedata.normalize("NFC", text or "").encode() for text in texts]
    checksums = [zlib.crc32(b"".join((text * 2).split())) for text in normal]
    assert text_hashes.fingerprints(columns).to_pylist() == checksums
    joined = [re.sub(rb"\r\n?", b"\n", text + b"\xff" + text) for text in normal]
    ids = text_hashes.with_default_ids(pa.nulls(len(texts), pa.string()), columns)
    assert ids.to_pylist() == [blake2b(text, digest_size=8).hexdigest() for text in joined]
