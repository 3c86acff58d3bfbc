"""A damaged model or store is refused: it never crashes, and with digests never misleads."""

import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import textclf_spark
from tests.model.flip_bits import flipped, outcomes
from tests.retraining.batches import week
from textclf_spark import InputError, Model
from textclf_spark.engine import file_digests

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures" / "format-1"


def test_no_flipped_bit_changes_a_new_models_answers(corpus, out):
    rows = week(1)
    model = Path(textclf_spark.train(corpus(**rows), out()).path, "model")
    counts = outcomes(model, rows["text"][:20], flips=40)
    assert counts["different"] == 0
    assert counts["refused"] >= 150


def test_a_model_survives_other_line_endings(corpus, out):
    file = Path(textclf_spark.train(corpus(**week(1)), out()).path, "model", "model.json")
    classes = list(Model.load(file.parent).classes_)
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert list(Model.load(file.parent).classes_) == classes


@pytest.mark.slow
def test_no_flipped_bit_crashes_a_model_without_digests():
    models = [file.parent for file in FIXTURES.glob("*/model.json") if file.parent.name != "spacy"]
    command = [sys.executable, "-m", "tests.model.flip_bits", "25", *sorted(models)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert sum(json.loads(done.stdout).values()) == 25 * 4 * len(models)


@pytest.mark.parametrize(
    ("name", "table", "column", "value", "problem"),
    [
        ("multinomial", "weights", "weights_indices", 2**20, "out of range"),
        ("multinomial", "weights", "weights_indices", -1, "out of range"),
        ("multinomial", "weights", "weights_indptr", 2**20, "overlap"),
        ("multinomial", "weights", "weights_data", float("nan"), "not all numbers"),
        ("multinomial", "weights", "weights_shape", 2**30, "shape"),
        ("multinomial", "weights", "bias", None, "nulls"),
        ("multinomial", "columns", "positions", 2**20, "out of range"),
        ("multilabel", "columns", "positions", 0, "out of order"),
        ("knn", "weights", "x_indices", 2**20, "out of range"),
        ("rbf_svm", "weights", "support_indices", 2**20, "out of range"),
        ("tree", "weights", "children", 0, "cycle"),
        ("tree", "weights", "children", 2**20, "out of range"),
        ("svm", "weights", "idf", float("nan"), "not all numbers"),
    ],
)
def test_an_old_models_arrays_are_validated(out, name, table, column, value, problem):
    folder = Path(shutil.copytree(FIXTURES / name, out()))
    saved = pq.read_table(file := folder / table / "part-0.parquet")
    rows = saved.to_pylist()
    rows[0][column][1] = value
    pq.write_table(pa.Table.from_pylist(rows, saved.schema), file)
    with pytest.raises(InputError, match=f"is damaged: .*{problem}"):
        Model.load(folder)


@pytest.mark.parametrize("second", [b"", b"\xff"])
def test_an_old_models_terms_are_sorted_text(out, second):
    folder = Path(shutil.copytree(FIXTURES / "multinomial", out()))
    terms = pq.read_table(file := folder / "terms" / "part-0.parquet")["term"].to_pylist()
    terms = [term.encode() for term in terms]
    terms[-1] = second
    pq.write_table(pa.table({"term": pa.array(terms).view(pa.string())}), file)
    with pytest.raises(InputError, match="is damaged"):
        Model.load(folder)


@pytest.fixture
def store(corpus, out):
    path = Path(out())
    for number in (1, 2):
        textclf_spark.retrain(corpus(**week(number)), path, str(number), force=True)
    return path


def test_a_flipped_bit_in_a_store_is_refused(store, corpus):
    third, generator = corpus(**week(3)), random.Random(0)
    current = ["state.json", "held_out/*", "model/*/*.parquet"]
    for pattern in ["rows/*/*", "counts/*/*", *(f"versions/000002-*/{name}" for name in current)]:
        file = sorted(store.glob(pattern))[-1]
        with flipped(file, generator), pytest.raises(InputError, match="is damaged"):
            textclf_spark.retrain(third, store, "3")


def test_tasks_check_large_files_and_a_damaged_batch_can_be_forgotten(store, corpus, monkeypatch):
    monkeypatch.setattr(file_digests, "_MAX_DRIVER_BYTES", 0)
    third = corpus(**week(3))
    with flipped(file := next(store.glob("counts/*-2-*/*.parquet")), random.Random(0)):
        with pytest.raises(InputError, match=f"{file.name} has changed"):
            textclf_spark.retrain(third, store, "3")
        textclf_spark.forget(store, "2")
        assert textclf_spark.retrain(third, store, "3").verdict == "accepted"
        file.parent.mkdir()  # So that `flipped` can write it back.
