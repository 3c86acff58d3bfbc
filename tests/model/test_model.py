import json
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pytest

import textclf_spark
from tests.samples import plain
from textclf_spark import InputError, Model


@pytest.fixture
def saved(corpus, tmp_path):
    source = corpus(text=["good fun", "bad dull"], label=["pos", "neg"])
    textclf_spark.train(source, tmp_path / "run", plain())
    return tmp_path / "run"


def test_a_model_predicts_without_spark_or_the_drivers_libraries(saved):
    code = (
        "import sys, textclf_spark; print(textclf_spark.Model.load(sys.argv[1]).predict(['fun']),"
        " {'pyspark', 'pydantic', 'sklearn', 'textclf_spark.engine', 'textclf_spark.formats'}"
        " & set(sys.modules))"
    )
    message = subprocess.check_output([sys.executable, "-c", code, saved / "model"], text=True)
    assert message.strip() == "['pos'] set()"


@pytest.mark.parametrize(
    "form",
    [
        tuple,
        iter,
        pd.Series,
        pa.array,
        lambda t: pd.DataFrame({"text": t}),
        lambda t: pa.table({"text": t}),
    ],
)
def test_documents_come_in_any_usual_form(saved, form):
    assert Model.load(saved).predict(form(["fun", "dull", None])) == ["pos", "neg", "neg"]


def test_no_documents_give_no_answers(saved):
    assert Model.load(saved).predict([]) == []
    assert Model.load(saved).predict_proba([]).shape == (0, 2)


@pytest.mark.parametrize(
    ("documents", "message"),
    [("fun", "a list of documents"), ([3], "string or None"), ([{"body": "x"}], 'lacks "text"')],
)
def test_what_is_not_a_list_of_texts_is_refused(saved, documents, message):
    with pytest.raises(InputError, match=message):
        Model.load(saved).predict(documents)


def test_a_model_of_several_columns_takes_records(corpus, out):
    source = corpus(title=["good", "bad"], body=["fun", "dull"], label=["pos", "neg"])
    model = textclf_spark.train(source, out(), plain(input={"text": ["title", "body"]})).model()
    assert model.predict([{"title": None, "body": "fun"}]) == ["pos"]
    with pytest.raises(InputError, match='lacks "body"'):
        model.predict([{"title": "good"}])


def test_a_model_is_parquet_and_json(saved):
    files = [path for path in (saved / "model").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".parquet"}


def test_a_newer_format_is_refused_by_name(saved):
    path = saved / "model/model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="format version 99"):
        Model.load(saved)


def test_a_damaged_or_missing_model_is_named(saved, tmp_path):
    next((saved / "model/weights").iterdir()).write_bytes(b"PAR1")
    with pytest.raises(InputError, match="damaged"):
        Model.load(saved)
    with pytest.raises(InputError, match="no model"):
        Model.load(tmp_path / "nowhere")


def test_a_model_of_nested_text_takes_nested_records(corpus, out):
    chats = [[{"content": "hello"}, {"content": fruit}] for fruit in ("apple", "pear")]
    config = plain(input={"text": "messages.content"})
    model = textclf_spark.train(corpus(messages=chats, label=["a", "p"]), out(), config).model()
    assert model.predict([{"messages": chat} for chat in chats[::-1]]) == ["p", "a"]
    with pytest.raises(InputError, match=r'lacks "messages\.content"'):
        model.predict([{"text": "pear"}])


def test_a_polars_frame_and_series_are_documents(corpus, out):
    polars = pytest.importorskip("polars")
    source = corpus(text=["red apple", "green pear"] * 3, label=["a", "b"] * 3)
    config = {
        "select": {"k": "all"},
        "model": {"kind": "multinomial", "weighting": "count", "alpha": 1},
    }
    model = textclf_spark.train(source, out(), config).model()
    frame = polars.DataFrame({"other": ["apple", "pear"], "text": ["pear", "apple"]})
    assert model.predict(frame) == model.predict(frame["text"]) == ["b", "a"]
