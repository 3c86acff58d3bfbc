"""Rows that the store already has: unchanged, corrected, replaced or renamed."""

import pytest

from tests.retraining.batches import (
    files,
    flipped,
    joined,
    part,
    watch_tokenising,
    week,
    weights,
)
from tests.samples import plain, rows, tagged
from textclf_spark import InputError, history, prune, rollback
from textclf_spark.storage.location import Location
from textclf_spark.storage.store import log

WRONG = slice(0, 30)


def with_wrong_labels(data):
    return joined(flipped(part(data, WRONG)), part(data, slice(WRONG.stop, None)))


def known_predictions(store):
    """Return how many predictions the known error rate rests on."""
    errors = log.require_head(Location.of(store)).state.current_version.error_counts
    return sum(predictions for _, predictions in errors.values())


def test_a_cumulative_export_adds_only_its_new_rows(started, add, trained, store):
    export = joined(week(1), week(2, 40))
    outcome = add("export", export)
    assert "Rows: 40 new, 200 unchanged, 0 corrected." in str(outcome)
    assert [rows(history(store), "events")[-1][key] for key in ("new", "unchanged")] == [40, 200]
    assert weights(store) == weights(trained([export], plain()))
    assert known_predictions(store) == 240
    assert len(outcome.table("held_out")) == outcome.manifest["retrain"]["duel"]["documents"]
    before = files(store)
    assert add("part", part(export, slice(100, 220))).verdict == "unchanged"
    assert files(store) == before


@pytest.mark.slow
def test_a_reused_id_with_another_text_is_a_new_document(started, add, trained, store):
    reused = week(2) | {"id": week(1)["id"]}
    reused["text"][0] = week(1)["text"][0].replace(" ", "", 1)
    assert add(2, reused).rows == {"new": 200, "unchanged": 0, "corrected": 0}
    assert weights(store) == weights(trained([week(1), reused], plain()))


@pytest.mark.slow
def test_without_ids_copies_count_but_not_in_the_error_rate(add, trained, store):
    first, export = week(1), joined(week(1), week(2, 40))
    del first["id"], export["id"]
    add(1, first, plain())
    assert "set input.id" in add(2, export).manifest["warnings"][0]
    assert weights(store) == weights(trained([first, export], plain()))
    assert known_predictions(store) == 240
    assert add(3, flipped(first)).verdict == "rejected"


def test_corrections_replace_labels_until_rolled_back(add, trained, store, monkeypatch):
    wrong, fixes = with_wrong_labels(week(1)), part(week(1), WRONG)
    before = weights(add(1, wrong, plain(retrain={"window": 1})).path)
    with monkeypatch.context() as patch:
        seen = watch_tokenising(patch)
        outcome = add("fixes", fixes)
    assert (outcome.verdict, outcome.rows["corrected"]) == ("accepted", 30)
    assert seen == set(fixes["text"])
    assert weights(store) == weights(trained([week(1)], plain()))
    assert add(1, wrong).verdict == "unchanged"
    rollback(store)
    assert weights(store) == before
    assert add("again", part(wrong, slice(0, 50))).rows == {
        "new": 0,
        "unchanged": 50,
        "corrected": 0,
    }


@pytest.mark.slow
@pytest.mark.parametrize("model", [{}, {"kind": "svm", "weighting": "tfidf", "c": 1}])
def test_a_flipped_copy_is_no_correction(add, store, model):
    add(1, with_wrong_labels(week(1)), plain(model=model))
    assert "copy with wrong labels" in str(add("flipped", flipped(week(1))))
    coded = week(1) | {"label": [label[1] for label in week(1)["label"]]}
    assert "exported as codes" in str(add("coded", coded))
    assert history(store).version == 1
    assert add("fixed", week(1)).rows == {"new": 0, "unchanged": 170, "corrected": 30}
    assert history(store).version == 2


def test_two_labels_for_one_stored_document_are_refused(started, add):
    one = part(week(1), [0])
    with pytest.raises(InputError, match='"1-d00000" more than one label'):
        add(2, joined(one, flipped(one)))


@pytest.mark.slow
def test_a_replaced_batch_keeps_its_place(add, trained, store):
    add(1, config=plain(retrain={"window": 2}))
    add(2, with_wrong_labels(week(2))), add(3)
    edition = joined(part(week(2), slice(0, 150)), week(7, 40))
    assert add(2, flipped(edition), replace=True).verdict == "rejected"
    outcome = add(2, edition, replace=True)
    assert outcome.rows == {"new": 40, "unchanged": 120, "corrected": 30}
    assert weights(store) == weights(trained([edition, week(3)], plain()))
    assert add(2, edition, replace=True).verdict == "unchanged"
    add(4)
    assert weights(store) == weights(trained([week(3), week(4)], plain()))
    with pytest.raises(InputError, match='no batch "9"'):
        add(9, replace=True)


def renamed(data, names):
    return data | {"label": [names.get(label, label) for label in data["label"]]}


@pytest.mark.slow
def test_a_label_map_applies_once_to_history_and_always_to_batches(started, add, trained, store):
    swap = {"c0": "c1", "c1": "c0"}
    for number in (2, 3):
        assert add(number, config={"input": {"label_map": swap}}).verdict == "accepted"
    everything = renamed(joined(week(1), week(2), week(3), week(4)), swap)
    add(4)
    assert weights(store) == weights(trained([everything], plain()))
    # The last batch again is enough to carry a new entry.
    add(4, config={"input": {"label_map": {"c2": ""}}})
    remaining = part(everything, [i for i, c in enumerate(everything["label"]) if c != "c2"])
    assert weights(store) == weights(trained([remaining], plain()))
    rollback(store, 1), prune(store, 1), add(5)
    assert weights(store) == weights(trained([week(1), week(5)], plain()))


@pytest.mark.slow
def test_lists_of_labels_are_corrected_and_merged(add, trained, store):
    data = tagged(200)
    add(1, data | {"label": [["c0", "c1", "c2"]] * 9 + [[]] + data["label"][10:]}, plain())
    assert add("fixes", part(data, slice(0, 50))).verdict == "accepted"
    assert weights(store) == weights(trained([data], plain()))
    merge = {"label_map": {"c1": "c0"}}
    add("fixes", part(data, slice(0, 50)), {"input": merge})
    more = {"id": ["x", "y"], "text": ["c1x1 c1x2", "c2x1"], "label": [["c1"], ["c2"]]}
    add(2, more)
    assert weights(store) == weights(trained([data, more], plain(input=merge)))
