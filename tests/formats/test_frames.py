"""DataFrames, and the CSV files that Spark writes."""

import random

import pytest

import textclf_spark
from textclf_spark.config.input import Input, Limits
from textclf_spark.engine.spark import frames
from textclf_spark.errors import InputError
from textclf_spark.formats.options import Options
from textclf_spark.formats.tasks import read_batches

pytestmark = pytest.mark.slow
SCHEMA = (
    "turns array<struct<say: string>>, meta struct<label: string, n: int>, hot array<double>, "
    "unclear array<int>, cats map<string, boolean>, joined string, a int, b boolean"
)
ROWS = [
    ([("hi",), ("bye",)], ("x", 1), [1.0, 1.0], [0, 1], {"a": True, "b": True}, "a#b", 1, True),
    ([("no",)], ("y", 2), [0.0, 1.0], [1, 0], {"a": False, "b": True}, "b", 0, True),
]


@pytest.fixture
def read_frame(spark):
    def read_frame(**settings):
        options = Options.from_settings(
            Input(text="turns.say", **settings), Limits(), labelled=True
        )
        frame = spark.createDataFrame(ROWS, SCHEMA)
        selected, options, kept = frames.select_columns(frame, "The DataFrame", options)
        batches = (
            selected.toArrow().to_batches()
            if hasattr(selected, "toArrow")
            else selected._collect_as_arrow()
        )
        (table,) = read_batches("The DataFrame", options, batches)
        return table.to_pydict(), kept

    return read_frame


def test_paths_and_conditions_apply_to_a_data_frame(read_frame):
    rows, kept = read_frame(label="meta.label", keep="meta.n", where={"meta.n": 1})
    assert (rows["text_0"][0], rows["label"][0], rows["keep_0"][0]) == ("hi\nbye", "x", 1)
    assert rows["skip"] == [None, "where"]
    assert (kept.names, str(kept.types[0])) == (["meta.n"], "int32")


@pytest.mark.parametrize(
    "settings",
    [
        {"label": "hot", "label_names": ["a", "b"]},
        {"label": "cats"},
        {"label": "joined", "label_separator": "#"},
        {"label": ["a", "b"]},
    ],
)
def test_every_form_of_labels_is_read_from_a_data_frame(read_frame, settings):
    assert list(map(sorted, read_frame(**settings)[0]["label"])) == [["a", "b"], ["b"]]


def test_unclear_vectors_in_a_data_frame_are_refused(read_frame):
    with pytest.raises(InputError, match=r"input\.multi_hot"):
        read_frame(label="unclear")


@pytest.mark.parametrize("header", [False, True])
def test_what_spark_writes_is_read_back(spark, read, tmp_path, header):
    draw = random.Random(0)
    texts = [
        "".join(draw.choices('a\\\\"",;|\'\t\n\r #é', k=draw.randrange(8))) for _ in range(3000)
    ]
    rows = [(text.strip(), str(number)) for number, text in enumerate(texts)]  # Spark trims.
    frame = spark.createDataFrame(rows, "text string, label string")
    frame.write.csv(str(tmp_path / "csv"), header=header)
    settings = {} if header else {"header": False, "text": 1, "label": 2}
    assert sorted(read(tmp_path / "csv", "text_0 label", escape="\\", **settings)) == sorted(rows)


def test_an_audit_of_a_data_frame_counts_and_warns(spark, out):
    rows = [(n // 2, (f"word {n}", ["a", "b", "a,b"][n % 3]), n < 9) for n in range(12)]
    frame = spark.createDataFrame(
        rows, "id int, doc struct<text: string, label: string>, ok boolean"
    )
    settings = {"text": "doc.text", "label": "doc.label", "where": {"ok": True}}
    manifest = textclf_spark.audit(frame, out(), {"input": settings}).manifest
    assert (manifest["documents"], manifest["skipped"]) == (9, {"where": 3})
    warnings = " ".join(manifest["warnings"])
    assert "4 duplicate ids" in warnings and 'input.label_separator = ","' in warnings


def test_the_form_of_labels_is_found_after_many_empty_lists(spark):
    rows = [("x", [])] * 1500 + [("x", [1, 0]), ("x", [1, 1])]
    frame = spark.createDataFrame(rows, "text string, label array<int>")
    options = Options.from_settings(Input(), Limits(), labelled=True)
    assert frames.select_columns(frame, "The DataFrame", options)[1].multi_hot
