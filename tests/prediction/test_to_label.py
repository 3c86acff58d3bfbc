import itertools

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

import textclf_spark
from benchmarks import to_label as simulation
from tests.prediction.test_exports import csv_rows, xlsx_rows
from tests.samples import plain, tagged, topical
from textclf_spark import Config, Model
from textclf_spark.prediction import variety

POOL = topical(600, seed=1)


def margins(model, texts):
    ranked = np.sort(Model.load(model).predict_proba(texts))
    return ranked[:, -1] - ranked[:, -2]


def test_the_documents_are_uncertain_and_ready_to_label(predict, model, corpus):
    result = predict(corpus(**POOL), predict={"to_label": 10}, input={"keep": ["text", "label"]})
    table = result.table("to_label")
    assert table.column_names == [
        "id",
        "text",
        "label",
        "top_labels",
        "top_probabilities",
        "input_label",
    ]
    rows = dict(zip(POOL["id"], zip(POOL["text"], POOL["label"], strict=True), strict=True))
    for row in table.to_pylist():
        assert (row["text"], row["input_label"]) == rows.pop(row["id"])
        assert row["label"] is None
        (p,) = Model.load(model).predict_proba([row["text"]])
        assert row["top_probabilities"] == pytest.approx(sorted(p, reverse=True))
    assert len(table) == 10
    assert margins(model, table["text"]).max() < np.quantile(margins(model, POOL["text"]), 0.25)


def test_the_choice_does_not_depend_on_order_or_batches(predict, corpus, monkeypatch):
    first = predict(corpus(**POOL), predict={"to_label": 12}).table("to_label")
    monkeypatch.setattr("textclf_spark.formats.clean.BATCH_ROWS", 50)
    monkeypatch.setattr("textclf_spark.engine.partitioning._REDUCE_BYTES", 1)
    backwards = corpus(**{name: values[::-1] for name, values in POOL.items()})
    assert predict(backwards, predict={"to_label": 12}).table("to_label") == first


def test_a_flood_of_near_copies_gets_one_place(predict, model, corpus):
    least_sure = POOL["text"][margins(model, POOL["text"]).argmin()]
    endings = map("".join, itertools.product("xyzuv", repeat=4))
    texts = [*POOL["text"], *(f"{least_sure} {ending}" for ending in endings), *[least_sure] * 99]
    chosen = predict(corpus(text=texts), predict={"to_label": 10}).table("to_label")["text"]
    assert len(chosen) == 10
    assert sum(text.startswith(least_sure) for text in chosen.to_pylist()) == 1


def test_too_few_distinct_documents_are_all_given_with_a_warning(predict, corpus):
    texts = ["Order 12 is late", "ORDER 345 is late!", "wa wb", "", " ...", None]
    result = predict(corpus(text=texts), predict={"to_label": 5})
    assert len(result.table("to_label")) == 2
    assert "to_label has 2 of the 5 documents" in result.manifest["warnings"][-1]
    nothing = predict(corpus(text=[""]), predict={"to_label": 5}, output={"format": "csv"})
    assert csv_rows(nothing, "to_label") == nothing.table("to_label").to_pylist() == []


def test_lazy_evaluation_chooses_as_plain_greedy_search_does():
    texts, weights = POOL["text"][:80], np.random.default_rng(0).random(80)
    has_word = CountVectorizer(binary=True).fit_transform(texts).toarray()
    x = normalize(has_word * np.log(81 / has_word.sum(axis=0)))
    cosines, nearest, expected = x @ x.T, np.zeros(80), []
    for _ in range(15):
        expected.append(int((np.maximum(cosines, nearest) @ weights).argmax()))
        nearest = np.maximum(nearest, cosines[expected[-1]])
    assert variety.choose_varied(pa.array(texts), weights, 15) == expected


def test_a_filled_in_sheet_is_input_for_training(predict, corpus, tmp_path, out):
    source = corpus(id=POOL["id"], text=POOL["text"])
    result = predict(source, predict={"to_label": 30, "top": 2}, output={"format": "xlsx"})
    assert {"to_label.xlsx", "predictions.xlsx"} <= set(result.manifest["outputs"])
    book = openpyxl.load_workbook(f"{result.path}/to_label.xlsx")
    for identifier, _, label, *_ in book.active.iter_rows(min_row=2):
        label.value = POOL["label"][POOL["id"].index(identifier.value)]
    book.save(filled := tmp_path / "filled.xlsx")
    assert textclf_spark.train(filled, out(), plain()).manifest["documents"] == 30


def test_a_sheet_to_label_is_written_though_the_input_is_past_excels_limits(
    predict, corpus, monkeypatch
):
    monkeypatch.setattr("textclf_spark.commands.predict.MAX_ROWS", 2)
    source = corpus(text=["wa " * 20_000, "wb"])
    result = predict(source, predict={"to_label": 2}, output={"format": "xlsx"})
    assert "predictions.xlsx" not in result.manifest["outputs"]
    assert max(len(row["text"]) for row in xlsx_rows(result, "to_label")) == 32_766
    assert max(map(len, result.table("to_label")["text"].to_pylist())) == 60_000
    assert len(result.manifest["warnings"]) == 2


def test_a_multilabel_document_is_uncertain_if_any_label_is(train, corpus, out):
    data = tagged(600)
    path = train({name: values[:300] for name, values in data.items()})
    config = {"predict": {"to_label": 5}, "output": {"format": "jsonl"}}
    result = textclf_spark.predict(corpus(text=data["text"][300:]), path, out(), config)
    model, chosen = Model.load(path), result.table("to_label")["text"]
    doubts = [
        np.abs(model.predict_proba(t) - 0.5).min(axis=1) for t in (chosen, data["text"][300:])
    ]
    assert len(chosen) == 5
    assert doubts[0].mean() < np.quantile(doubts[1], 0.25)


@pytest.mark.slow
def test_it_beats_labelling_at_random(corpora):
    pool, test = simulation.split(
        pq.read_table(corpora / "banking77.parquet"), np.random.default_rng(0)
    )
    sizes, config = range(300, 901, 300), Config()
    at_random, asked = (simulation.curve(pool, test, sizes, config, asks) for asks in (False, True))
    assert asked[-1] > at_random[-1] + 2
