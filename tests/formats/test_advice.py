"""Follow the remedy that each message or warning suggests, and check the result."""

import io
import json
import tarfile
import zipfile

import pytest

import textclf_spark
from textclf_spark import InputError
from textclf_spark.config import load
from textclf_spark.corpus.label_warnings import describe_odd_labels

PLAIN = "b,plain\n" * 10
OBJECTS = [{"text": "x", "label": "a"}, {"text": "y", "label": "b"}]


def refusal(read, source, **settings):
    with pytest.raises(InputError) as error:
        read(source, **settings)
    return str(error.value)


@pytest.mark.parametrize(
    ("rows", "remedy", "text"),
    [
        ('a,"say \\"hi\\", twice"\n', {"escape": "\\"}, 'say "hi", twice'),
        ('a,"say \\"hi\\""\n', {"escape": "\\"}, 'say "hi"'),
        ("a,'one, it''s late'\n", {"quote": "'"}, "one, it's late"),
        ("a,'one, it\\'s late'\n", {"quote": "'", "escape": "\\"}, "one, it's late"),
        ('a,"Hi" he said\n', {"quotes": False}, '"Hi" he said'),
        ("a,one, two\n", {"on_error": "skip"}, None),
        ('a,"Hi" he said\n' + 'b,"quoted"\n' * 5, {"on_error": "skip"}, None),
    ],
)
def test_a_csv_file_gets_the_one_remedy_that_reads_it(read, write, advised, rows, remedy, text):
    path = write("a.csv", f"label,text\n{rows}{PLAIN}")
    assert advised(refusal(read, path)) == remedy
    texts = read(path, "text_0", **remedy)
    assert (texts[0], texts[-10:]) == (text, ["plain"] * 10)


def test_a_file_with_a_header_is_told_of_its_columns_of_flags(read, write, advised):
    path = write("a.csv", "text,a,b\nx,1,0\ny,1,1\n")
    assert read(path, "label", **advised(refusal(read, path))) == [["a"], ["a", "b"]]


def test_skipping_is_not_advised_if_it_loses_many_rows(read, write):
    message = refusal(read, write("a.csv", "label,text\n" + "a,one, two\n" * 9 + PLAIN))
    assert "9 of its first 19 records" in message
    assert "input." not in message


def test_one_bad_file_is_skipped_and_no_encoding_is_advised(read, write, tmp_path, advised):
    for number in range(6):
        write(f"a/{number}.txt", "£5")
    write("b/bad.txt", b"\xa35")
    message = refusal(read, tmp_path)
    assert "input.encoding" not in message
    assert read(tmp_path, "skip", **advised(message)) == [None] * 6 + ["malformed"]


def test_an_encoding_is_advised_if_all_files_need_it(read, write, tmp_path):
    for number in range(6):
        write(f"a/{number}.txt", b"\xa35")
    message = refusal(read, tmp_path)
    assert "cp1252" in message and "on_error" not in message
    assert read(tmp_path, "text_0", encoding="cp1252") == ["£5"] * 6


@pytest.mark.parametrize("indent", [None, 1])
def test_one_object_is_told_which_list_to_name(read, write, advised, indent):
    path = write("a.json", json.dumps({"version": 1, "data": OBJECTS}, indent=indent))
    message = refusal(read, path)
    assert "valid" not in message
    assert read(path, **advised(message)) == [("a", "x"), ("b", "y")]
    pairs = write(
        "b.json", json.dumps({"train": [["x", "a"]], "test": [["y", "b"]]}, indent=indent)
    )
    assert read(pairs, text=1, label=2, **advised(refusal(read, pairs))) == [("a", "x")]


def test_an_object_too_large_to_hold_is_told_so_too(read, write, advised):
    path = write("a.json", json.dumps({"data": [{"text": "x" * 900, "label": "a"}] * 3000}))
    remedy = advised(refusal(read, path, document_mb=0.001))
    assert len(read(path, document_mb=0.001, **remedy)) == 3000


@pytest.mark.parametrize(
    "table",
    [
        {"text": {"0": "x", "1": "y"}, "label": {"0": "a", "1": "b"}},
        {"text": ["x", "y"], "label": ["a", "b"]},
        dict(enumerate(OBJECTS)),
    ],
)
def test_other_layouts_of_pandas_are_not_one_document(read, write, table):
    assert 'orient="records"' in refusal(read, write("a.json", json.dumps(table)))


@pytest.mark.parametrize("shard", ["0.jsonl", "0.json", "part-00000"])
@pytest.mark.parametrize("settings", [{}, {"format": "folders"}])
def test_shards_in_class_folders_are_not_documents(read, write, tmp_path, advised, settings, shard):
    for name in ("good", "web"):
        write(f"{name}/{shard}", '{"text": "x"}\n{"text": "y"}\n')
    remedy = advised(refusal(read, tmp_path, **settings))
    assert read(tmp_path, "label", **settings | remedy) == ["good", "good", "web", "web"]


@pytest.mark.parametrize("settings", [{}, {"format": "lines"}])
def test_parallel_files_are_not_classes(read, write, tmp_path, advised, settings):
    write("train_text.txt", '"Hi", she said\nbye\n')
    write("train_labels.txt", "0\n1\n")
    message = refusal(read, tmp_path, **settings)
    assert "paste train_labels.txt train_text.txt" in message
    joined = write("joined.tsv", '0\t"Hi", she said\n1\tbye\n')
    assert read(joined, **advised(message)) == [("0", '"Hi", she said'), ("1", "bye")]


@pytest.mark.parametrize("settings", [{}, {"format": "folders"}])
def test_archives_are_to_be_unpacked(read, tmp_path, settings):
    with (
        zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped,
        tarfile.open(tmp_path / "a.tar.gz", "w:gz") as tarred,
    ):
        for name in ("a/1.txt", "b/1.txt"):
            zipped.writestr(name, "")
            tarred.addfile(tarfile.TarInfo(name), io.BytesIO())
    for name in ("a.zip", "a.tar.gz"):
        assert "Unpack it" in refusal(read, tmp_path / name, **settings)


@pytest.mark.parametrize(
    "cells", [("a", "b", "a,b"), ("a", "b", "a#b"), ("['a']", "['b']", "['a', 'b']")]
)
def test_joined_labels_get_a_warning_that_splits_them(read, corpus, advised, cells):
    remedy = advised(describe_odd_labels(cells))
    assert read(corpus(text=["x"] * 3, label=cells), "label", **remedy) == [
        ["a"],
        ["b"],
        ["a", "b"],
    ]


@pytest.mark.parametrize(
    "labels",
    [
        ["positive", "very positive", "negative", "very negative"],
        ["Sci/Tech", "World", "Arts, crafts", "C#", "C"],
        ["news|sport", "news|world", "shop|food", "shop|toys"],
        [str(half / 2) for half in range(1, 11)],
    ],
)
def test_ordinary_labels_get_no_warning(labels):
    assert describe_odd_labels(labels, 100) is None


def test_a_class_for_nearly_every_row_gets_a_warning():
    assert "wrong column" in describe_odd_labels([f"n{n}" for n in range(19)], 20)


def test_an_audit_warns_of_scores_duplicate_ids_and_written_line_breaks(corpus, out, advised):
    scores = [0.03, 0.16, 0.33, 0.6, 0.66, 0.9] * 2
    source = corpus(id=[7, *range(11)], text=["one\\ntwo"] * 12, label=scores, key=range(12))
    warnings = " ".join(textclf_spark.audit(source, out()).manifest["warnings"])
    assert "continuous scores" in warnings and '1 duplicate ids, such as "7"' in warnings
    groups = {str(score): "high" if score > 0.5 else "low" for score in scores}
    settings = advised(warnings) | {"label_map": groups, "id": "key"}
    manifest = textclf_spark.audit(source, out(), {"input": settings}).manifest
    assert manifest["classes"] == 2
    assert not [warning for warning in manifest["warnings"] if "input.text" not in warning]


@pytest.mark.parametrize("assignment", ["input.weight=w", "input.format=arff"])
def test_an_unrelated_name_is_not_suggested(assignment):
    with pytest.raises(InputError) as error:
        load(None, [assignment])
    assert "Did you mean" not in str(error.value)
