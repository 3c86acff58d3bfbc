"""Paths into nested values, input.records and input.where."""

import json

import pyarrow as pa
import pytest

import textclf_spark
from textclf_spark import InputError
from textclf_spark.config import load

ROWS = [
    {
        "meta": {"label": "a", "n": 1, "tags": ["x", "y"]},
        "turns": [
            {"say": "hi", "words": ["h", "i"]},
            {"say": None, "words": None},
            {"say": "bye", "words": ["b"]},
        ],
    },
    {"meta": {"label": "b", "n": 2, "tags": []}, "turns": []},
    {"meta": None, "turns": None},
]


@pytest.mark.parametrize(
    ("path", "texts"),
    [
        ("meta.label", ["a", "b", None]),
        ("Meta.N", ["1", "2", None]),
        ("meta.tags", ["x\ny", "", None]),
        ("meta.tags.1", ["y", None, None]),
        ("turns.0.say", ["hi", None, None]),
        ("turns.-1.say", ["bye", None, None]),
        ("turns.say", ["hi\nbye", None, None]),
        ("turns.words", ["h\ni\nb", None, None]),
        ("turns.words.0", ["h\nb", None, None]),
    ],
)
def test_paths_read_alike_in_every_format(read, typed, path, texts):
    assert read(typed(ROWS), "text_0", labelled=False, text=path) == texts


def test_every_column_setting_takes_a_path(read, typed):
    settings = {"text": "turns.say", "label": "meta.label", "id": "meta.n", "keep": "meta.tags.0"}
    rows = read(typed(ROWS), "label id keep_0 group", group="turns.0.say", **settings)
    assert rows[0] == ("a", "1", "x", "hi")


def test_a_column_that_has_the_name_wins(read, typed):
    path = typed([{"text": "x", "meta": {"label": "inner"}, "meta.label": "outer"}])
    assert read(path, "label", label="meta.label") == ["outer"]


def test_a_path_leads_into_a_map(read, corpus):
    meta = pa.array([[("label", "a")], []], pa.map_(pa.string(), pa.string()))
    assert read(corpus(text=["x", "y"], meta=meta), "label", label="meta.label") == ["a", None]


def test_messages_list_the_paths_that_exist(read, typed):
    with pytest.raises(InputError, match=r'no column "meta.lable".*path: "meta.label"'):
        read(typed(ROWS), text="turns.say", label="meta.lable")
    with pytest.raises(InputError, match=r'inside it: "turns.say"'):
        read(typed(ROWS), text="turns", label="meta.label")


@pytest.mark.parametrize("indent", [None, 1])
def test_records_are_streamed_from_inside_an_object(read, write, indent):
    rows = [{"text": "é" * n, "label": "a"} for n in range(600)]
    content = {"other": list(range(30_000)), "data": {"n": 1.5, "train": rows}, "end": None}
    path = write("a.json", json.dumps(content, indent=indent))
    assert read(path, "text_0", records="data.train") == [row["text"] for row in rows]
    with pytest.raises(InputError, match=r'no list where input\.records.*"n", "train"'):
        read(path, records="data.test")


def test_objects_may_span_lines(read, write):
    rows = [{"text": "x", "label": "a"}, {"text": "y", "label": "b"}]
    path = write("a.json", "\n".join(json.dumps(row, indent=2) for row in rows))
    assert read(path) == [("a", "x"), ("b", "y")]


def test_rows_that_do_not_match_are_counted_and_not_checked(read, typed):
    rows = [
        {"text": "x", "label": "a", "s": "train", "m": {"ok": True, "tags": ["p", "q"]}},
        {"text": "x", "label": "a", "s": "nonsense", "m": {"ok": False, "tags": ["q"]}},
        {"text": "x", "label": None, "s": "train", "m": {"ok": True, "tags": []}},
    ]
    where = load(None, ["input.where.m.ok=True", "input.where.m.tags=[q,r]"]).input.where
    assert read(typed(rows), "skip", split="s", where=where) == [None, "where", "where"]


def test_predict_leaves_out_the_rows_that_do_not_match(corpus, out):
    source = corpus(
        text=[f"{word} {n}" for n in range(4) for word in ("good", "bad")],
        label=["p", "n"] * 4,
        n=[1, 2, 2, 3] * 2,
    )
    model = textclf_spark.train(source, out(), {"model": {"alpha": 1}, "select": {"k": "all"}}).path
    result = textclf_spark.predict(source, model, out(), {"input": {"where": {"n": 2}}})
    assert result.table("predictions")["predicted"].to_pylist() == ["n", "p"] * 2
    assert (result.manifest["documents"], result.manifest["skipped"]) == (4, {"where": 4})
