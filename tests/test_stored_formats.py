"""What format version 1 wrote must open for ever. tests/fixtures/make.py wrote it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import textclf_spark
from tests.fixtures import make_edited_store as edited
from tests.retraining.batches import part, week, weights
from textclf_spark import Config, InputError, Model, Result
from textclf_spark.cli import main

FOLDER = Path(__file__).parent / "fixtures" / "format-1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=pytest.mark.slow) if n == "spacy" else n for n in EXPECTED["answers"]],
)
def test_a_stored_model_answers_as_it_did(name):
    if name == "spacy":
        pytest.importorskip("en_core_web_sm", reason="run scripts/ensure_spacy_model.py")
    model, answers = Model.load(FOLDER / name), EXPECTED["answers"][name]
    assert model.predict(EXPECTED["records"]) == answers["labels"]
    assert model.predict_proba(EXPECTED["records"]) == pytest.approx(np.array(answers["p"]))


def test_defaults_stay_since_stores_and_models_record_only_what_differs():
    now = Config().model_dump(mode="json")
    for section, then in Result(FOLDER / "run").manifest["settings"].items():
        assert {name: now[section][name] for name in then} == then


def test_a_new_run_has_a_stored_runs_folds_and_columns(corpus, out):
    old, new = Result(FOLDER / "run"), textclf_spark.run(corpus(**EXPECTED["batches"]["1"]), out())
    assert textclf_spark.compare(old.path, new.path).table()["difference"].to_pylist() == [0]
    for name in old.tables:
        assert set(old.table(name).column_names) <= set(new.table(name).column_names)


def test_a_stored_store_carries_on(corpus, out):
    store, batches = shutil.copytree(FOLDER / "store", out()), EXPECTED["batches"]
    first, second, third = (corpus(**rows) for rows in (batches["1"], batches["2"], week(4)))
    verdicts = textclf_spark.history(store).table()["verdict"].to_pylist()
    assert verdicts == ["accepted", "accepted", "rejected"]
    assert textclf_spark.retrain(second, store, "2").verdict == "unchanged"
    added = textclf_spark.retrain(third, store, "4")
    assert "recount" not in added.manifest["seconds"]
    whole = textclf_spark.train([first, second, third], out(), EXPECTED["config"])
    assert weights(store) == weights(whole.path)
    textclf_spark.forget(store, "4")
    assert weights(store)[1][0] == weights(FOLDER / "store")[1][0]


@pytest.mark.slow
def test_a_stored_store_keeps_its_editions_and_erasures(corpus, out):
    store = shutil.copytree(edited.FOLDER, out())
    textclf_spark.rollback(store)
    assert textclf_spark.forget(store, where="customer=2").rows == {"erased": 1}
    old_names = edited.FIRST | {"label": [c.replace("c0", "old") for c in edited.FIRST["label"]]}
    again = textclf_spark.retrain(corpus(**part(old_names, slice(0, 19))), store, "again")
    assert again.rows == {"new": 0, "unchanged": 17, "corrected": 0, "erased": 2}
    remaining = corpus(**part(edited.FIRST, [1, *range(3, 20)]))
    assert weights(store) == weights(textclf_spark.train(remaining, out(), edited.CONFIG).path)


@pytest.mark.parametrize("name", ["run", "store"])
def test_stored_tables_still_draw_a_report(out, name):
    main(["report", str(place := shutil.copytree(FOLDER / name, out()))])
    run = Result(place)
    assert run.manifest["winner"] in Path(run.path, "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("multinomial", "model.json"),
        ("store", "store.json"),
        ("store", "rejected/*/state.json"),
        ("run", "manifest.json"),
    ],
)
def test_a_newer_format_is_refused_by_name(out, name, file):
    place = shutil.copytree(FOLDER / name, out())
    (path,) = place.glob(file)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="has format version 99, and this release reads up to"):
        (Result if name == "run" else Model.load)(place)
