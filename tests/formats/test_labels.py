import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import textclf_spark
from textclf_spark import InputError
from textclf_spark.config import load
from textclf_spark.config.input import Input, Limits
from textclf_spark.formats.input_source import locate


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def labelled(*labels):
    return jsonl(*({"text": "some text", "label": label} for label in labels))


def test_label_map_renames_once_and_drops_rows(read, write):
    path = write("a.jsonl", labelled("a", " b", "c", "d", None, 1))
    rows = read(path, "label skip", label_map={"a": "b", "b": "a", "c": "", 1: "one"})
    assert rows == [
        ("b", None),
        ("a", None),
        (None, "label_map"),
        ("d", None),
        (None, "no_label"),
        ("one", None),
    ]


def test_label_map_drops_labels_from_lists_and_merges_repeats(read, write):
    path = write("a.jsonl", labelled(["a", "b", "c"], ["c"], [], None))
    rows = read(path, "label skip", label_map={"a": "b", "c": ""})
    assert rows == [(["b"], None), ([], None), ([], None), (None, "no_label")]


def rows_of(*labels):
    return [{"text": "some text", "label": label} for label in labels]


@pytest.mark.parametrize("separator", [",", "#", " ", "||"])
def test_a_separator_splits_cells(read, typed, separator):
    path = typed(rows_of("a", f"b{separator} a{separator}b", "", None))
    assert read(path, "label", label_separator=separator) == [["a"], ["b", "a"], None, None]


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        ('["a", "b, c"]', ["a", "b, c"]),
        ("""['a', "it's"]""", ["a", "it's"]),
        ("['a' 'b'\n 'c']", ["a", "b", "c"]),  # NumPy's way
        ('["\\ud83d\\ude00"]', ["😀"]),
        ("('a',)", ["a"]),
        ("[3, 12]", ["3", "12"]),
        ("[1. 0. 1.]", ["0", "2"]),
        ("{'a': True, 'b': False}", ["a"]),
        ("[]", []),
        ("(1)", ["(1)"]),
    ],
)
def test_a_written_list_is_that_list(read, write, cell, labels):
    assert read(write("a.jsonl", labelled(cell)), "label", multilabel=True) == [labels]


def test_columns_of_flags_are_classes(read, write):
    path = write("a.csv", "text,a,b\nx,1,0\nx,TRUE,1.0\nx,0,0\nx,,1\nx,,\nx,-1,-1\n")
    settings = load(None, ["input.label=[a,b]"]).input.model_dump(exclude_unset=True)
    assert read(path, "label", **settings) == [["a"], ["a", "b"], [], ["b"], None, None]
    with pytest.raises(InputError, match=r'line 2, has "0\.3" under "b"'):
        read(write("b.csv", "text,a,b\nx,1,0.3\n"), **settings)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ([[1, 0, 0], [1, 1, 0], [0, 0, 0], None], [["0"], ["0", "1"], [], None]),
        ([[1, None, 1], [None, 1, 0]], [["0", "2"], ["1"]]),
        ([[0.0, 1.0], [1.0, 1.0]], [["1"], ["0", "1"]]),
        ([[False, True], [True, False]], [["1"], ["0"]]),
        ([[0, 1], [1], []], [["0", "1"], ["1"], []]),
        ([[0, 1], [2, 1]], [["0", "1"], ["2", "1"]]),
        ([{"a": 1, "b": 0}, {"a": 1, "b": 1}, {"a": 0, "b": 0}], [["a"], ["a", "b"], []]),
        ([{"a": True, "b": False}, {"a": False, "b": True}, None], ["a", "b", None]),
    ],
)
def test_vectors_are_read_by_position_and_objects_by_key(read, typed, cells, labels):
    assert read(typed(rows_of(*cells)), "label") == labels


def test_a_setting_decides_between_vectors_and_class_numbers(read, typed):
    path = typed(rows_of([0, 1], [1, 0]))
    with pytest.raises(InputError, match=r"input\.multi_hot = true"):
        read(path)
    assert read(path, "label", multi_hot=True, label_names=["a", "b"]) == [["b"], ["a"]]
    assert read(path, "label", multi_hot=False) == [["0", "1"], ["1", "0"]]
    assert read(path, "label", multilabel=False) == ["1", "0"]


@pytest.mark.parametrize(
    ("first", "late", "labels"),
    [([1, 0, 0], [2], ["2"]), ({"a": 1}, {"a": 1, "b": 1}, ["a", "b"]), ({"a": 1}, {"a": 0}, [])],
)
def test_a_late_cell_of_another_form_is_not_misread(read, write, advised, first, late, labels):
    path = write("a.jsonl", labelled(*[first] * 1100, late))
    with pytest.raises(InputError, match="line 1101") as error:
        read(path)
    assert read(path, "label", **advised(error.value))[-1] == labels


def test_single_labels_can_be_lists_of_one(read, typed):
    assert read(typed(rows_of(["a"], [])), "label skip", multilabel=False) == [
        ("a", None),
        (None, "no_label"),
    ]
    with pytest.raises(InputError, match=r"several labels.*input\.multilabel = true"):
        read(typed(rows_of(["a", "b"])), multilabel=False)


def hugging_face(path, labels, names, *, lists=False):
    feature = {"names": names, "_type": "ClassLabel"}
    feature = {"feature": feature, "_type": "Sequence"} if lists else feature
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": feature}}})}
    pq.write_table(pa.Table.from_pylist(rows_of(*labels), metadata=metadata), path)
    return path


def test_class_labels_have_names_and_minus_one_is_none(read, tmp_path, advised):
    files = [
        hugging_face(tmp_path / "a.parquet", [0, 1, -1], ["neg", "pos"]),
        hugging_face(tmp_path / "b.parquet", [0], ["pos", "neg"]),
    ]
    assert read(files, "label") == ["0", "1", None, "0"]
    (warning,) = locate(files, Input(), Limits(), labelled=True).warnings
    assert '"neg", "pos"' in warning
    assert read(files, "label", **advised(warning)) == ["neg", "pos", None, "pos"]
    lists = hugging_face(tmp_path / "c.parquet", [[0, 1]], ["a", "b"], lists=True)
    assert read(lists, "label", label_names=True) == [["a", "b"]]


def test_numbers_without_a_name_are_refused(read, typed):
    path = typed(rows_of(1, -1))
    assert read(path, "label") == ["1", "-1"]
    with pytest.raises(InputError, match=r"Give input\.label_names as a list"):
        read(path, label_names=True)
    with pytest.raises(InputError, match=r'"-1".*input\.label_map'):
        read(path, label_names=["a", "b"])
    assert read(path, "label", label_names=["a", "b"], label_map={"-1": "", "b": "c"}) == [
        "c",
        None,
    ]


def test_labels_come_from_folders_or_files(read, write, tmp_path):
    write("good/2024/a.jsonl", labelled("overridden"))
    write("web/day=1/b.csv.txt.csv", "text\nx\n")
    folders = [tmp_path / "good", tmp_path / "web"]
    assert read(folders, "label", label_from="folder") == ["good", "web"]
    assert read(tmp_path, "label", label_from="folder") == ["good", "web"]
    assert read(folders[1], "label", label_from="folder") == ["web"]
    assert read(folders, "label", label_from="file") == ["a", "b.csv.txt"]


@pytest.mark.parametrize("between", [", ", ",", " , "])
def test_commas_between_fasttext_labels_are_not_part_of_them(read, write, between):
    path = write("a.txt", f"__label__a one\n__label__a{between}__label__b two, three\n")
    assert read(path) == [(["a"], "one"), (["a", "b"], "two, three")]


def test_a_label_from_the_path_can_be_a_list(read, typed):
    assert read(typed(rows_of("a")), "label", label_from="file", multilabel=True) == [["rows"]]


@pytest.mark.slow
@pytest.mark.parametrize("labels", [{"label": ["a", "b"]}, {"label_from": "file"}])
def test_a_store_repeats_the_settings_for_labels(write, tmp_path, labels):
    def batch(name):
        return [
            write(
                f"{name}/{label}.csv",
                "text,a,b,ok\n"
                + "".join(f"{label * 3} {name} {n},{flags},{n % 6 > 0}\n" for n in range(12)),
            )
            for label, flags in (("a", "1,0"), ("b", "0,1"))
        ]

    settings = {
        "input": labels | {"where": {"ok": True}},
        "model": {"alpha": 1},
        "select": {"k": "all"},
    }
    textclf_spark.retrain(batch("first"), tmp_path / "store", "first", settings)
    textclf_spark.retrain(batch("second"), tmp_path / "store", "second", force=True)
    model = textclf_spark.Model.load(tmp_path / "store")
    assert model.predict(["aaa", "bbb"]) == ([["a"], ["b"]] if "label" in labels else ["a", "b"])


def test_the_settings_in_a_manifest_repeat_a_multi_label_run(corpus, out):
    source = corpus(text=["aaa", "aaa bbb"] * 3, label=[["a"], ["a", "b"]] * 3)
    settings = textclf_spark.audit(source, out()).manifest["settings"]
    assert textclf_spark.audit(source, out(), settings).manifest["classes"] == 2
