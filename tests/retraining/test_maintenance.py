import subprocess
import sys

import pytest

from tests.retraining.batches import flipped, week, weights
from tests.samples import plain, rows
from textclf_spark import InputError, Model, forget, history, prune, rollback
from textclf_spark.cli import main
from textclf_spark.storage.location import Location


def batch_statuses(store):
    return {row["batch"]: row["standing"] for row in rows(history(store), "batches")}


def test_a_rolled_back_batch_enters_no_later_model(started, add, trained, store):
    add(2)
    second = weights(store)
    assert rollback(store).version == 1
    assert weights(store) == weights(started.path)
    assert add(2).verdict == "unchanged"
    assert add(3).version == 3
    assert weights(store) == weights(trained([week(1), week(3)], plain()))
    assert batch_statuses(store) == {"1": "in the model", "2": "rolled back", "3": "in the model"}
    rollback(store, to=2)
    assert weights(store) == second


@pytest.mark.slow
def test_a_rollback_brings_back_the_old_features(started, add, trained, store):
    add(2, config={"features": {"max_n": 2}})
    rollback(store)
    assert "Counted again" in str(add(3))
    assert weights(store) == weights(trained([week(1), week(3)], plain()))


def test_forgetting_removes_the_data_and_its_effect(started, add, trained, store):
    add(2), add(3), add("bad", flipped(week(4)))
    assert forget(store, "2").version == 4
    assert weights(store) == weights(trained([week(1), week(3)], plain()))
    with pytest.raises(InputError, match="has forgotten"):
        rollback(store)
    assert forget(store, "bad").version == forget(store, "2").version == 4
    prune(store)
    for file in store.rglob("*.parquet"):
        content = str(Location.of(file).read_table().to_pydict())
        assert "week2" not in content
        assert "week4" not in content
    assert add(2, week(5)).verdict == "accepted"


def test_pruning_keeps_what_the_remaining_versions_need(add, trained, store):
    add(1, config=plain(retrain={"window": 2}))
    add("bad", flipped(week(9))), add(2), add(3), add(4)
    assert "Deleted 2 versions, and the data of 2 batches" in str(prune(store, keep=2))
    kept = [len(list(store.glob(f"{area}/*"))) for area in ("versions", "rows", "counts")]
    assert kept == [2, 3, 3]
    assert add(1).verdict == "unchanged"
    rollback(store)
    add(5)
    assert weights(store) == weights(trained([week(3), week(5)], plain()))


def test_what_cannot_be_done_is_refused(started, store, tmp_path):
    for call, message in [
        (lambda: rollback(store), "is the first"),
        (lambda: rollback(store, 7), "no version 7"),
        (lambda: forget(store, "1"), "too few classes"),
        (lambda: forget(store, "x"), 'no batch "x"'),
        (lambda: prune(store, 0), "1 or more"),
        (lambda: history(tmp_path / "none"), "no store"),
        (lambda: prune(tmp_path / "none"), "no store"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    assert len(history(store).table()) == 1
    assert not (tmp_path / "none").exists()


def test_history_and_rollback_need_no_spark(started, add, store):
    add(2), add("bad", flipped(week(3)))
    code = (
        "import sys; sys.modules['pyspark'] = None; from textclf_spark.cli import main\n"
        "for command in ('rollback', 'prune', 'history'): main([command, '--store', sys.argv[1]])"
    )
    process = subprocess.run([sys.executable, "-c", code, store], capture_output=True, text=True)
    for part in ("rejected", "check the labels", "rolled back", "version is 1, from 200 documents"):
        assert part in process.stdout, process.stderr


def test_predict_uses_the_current_version(started, add, corpus, store, out):
    add(2, {"text": ["late news"] * 3, "label": ["late"] * 3})
    folder, source = out(), corpus(text=["late news late news late news"])
    main(["predict", str(source), "--model", str(store), "--out", str(folder)])
    table = Location.of(folder / "predictions").read_table()
    assert table["predicted"].to_pylist() == ["late"]
    rollback(store)
    assert "late" not in Model.load(store).classes_


def test_a_lost_manifest_is_damage_and_not_a_step_back(started, add, store):
    add(2)
    (manifest,) = store.glob("versions/000002-*/manifest.json")
    manifest.unlink()
    with pytest.raises(InputError, match=r"damaged: it lacks versions/000002.*manifest\.json"):
        prune(store, 1)
    assert len(list(store.glob("rows/*"))) == 2
