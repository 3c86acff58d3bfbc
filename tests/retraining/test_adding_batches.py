from collections import Counter

import numpy as np
import pytest

import textclf_spark
from tests.retraining.batches import files, flipped, watch_tokenising, week, weights
from tests.samples import plain, rows, tagged
from textclf_spark import Config, InputError, Model
from textclf_spark.config import recorded, settings
from textclf_spark.retraining import earlier_documents


def test_a_late_class_and_its_terms_join_the_model(add, store):
    add("one", {"text": ["red apple", "green pear"], "label": ["a", "b"]}, plain())
    assert add("two", {"text": ["blue plum"], "label": ["c"]}).verdict == "accepted"
    model = Model.load(store)
    assert list(model.classes_) == ["a", "b", "c"]
    assert len(weights(store)[1][0]["term"]) == 6
    assert model.predict_proba(["plum"])[0] == pytest.approx([0.25, 0.25, 0.5])


@pytest.mark.slow
@pytest.mark.parametrize(
    "config",
    [
        {"select": {"k": 60}, "model": {"kind": "complement", "alpha": 0.3}},
        plain(features={"max_n": 2, "min_df": 3, "drop": ["w7"]}, model={"kind": "bernoulli"}),
    ],
)
def test_the_model_is_what_train_makes_of_all_batches(add, trained, store, config):
    batches = [
        week(1, shares=(0.5, 0.5)),
        week(2, 40, shares=(0, 1)),
        week(3, shares=(0, 0.5, 0.5)),
    ]
    for number, batch in enumerate(batches):
        assert add(number, batch, config if number == 0 else None).verdict == "accepted"
    assert weights(store) == weights(trained(batches, config))


def test_lists_of_labels_add_up_too(add, trained, store):
    data = tagged(400)
    data["label"][-1] = ["late"]
    batches = [{key: data[key][part] for key in data} for part in (slice(300), slice(300, None))]
    config = plain(select={"k": 30})
    assert [add(i, batch, config).verdict for i, batch in enumerate(batches)] == ["accepted"] * 2
    assert weights(store) == weights(trained(batches, config))


def test_only_the_new_batch_and_a_bounded_sample_are_tokenised(add, monkeypatch):
    add(1, config=plain(features={"max_n": [1, 2]}, model={"alpha": [0.1, 1]}))
    monkeypatch.setattr(earlier_documents, "_MAX_SAMPLE", 25)
    seen = watch_tokenising(monkeypatch)
    assert add(2).verdict == "accepted"
    assert Counter(text.split()[-1] for text in seen) == {"week2": 200, "week1": 25}


@pytest.mark.slow
def test_the_candidate_stays_until_asked_to_choose_again(add, trained, store):
    grid = plain(select={"k": [3, 100], "per_class": [False, True]}, model={"alpha": [0.1, 1]})
    first, second = add(1, config=grid), add(2, config=grid)
    assert second.manifest["winner"] == first.manifest["winner"]
    assert "candidates" not in second.tables
    assert len(add(3, choose=True).table("candidates")) == 8
    assert weights(store) == weights(trained([week(1), week(2), week(3)], grid))


def test_every_candidate_of_a_mixed_grid_can_be_kept():
    select = {"method": ["chi2", "forward"], "k": [5, 100], "shortlist": [10, 200]}
    model = {"kind": ["vader", "complement"], "alpha": 1, "weight_norm": [True, False]}
    config = Config(select=select, model=model, features={"drop": ["a", "b"]})
    for candidate in settings.expand_grid(config):
        narrowed = recorded.narrow_to_candidate(config, candidate.params)
        assert settings.expand_grid(narrowed) == [candidate]
        assert narrowed.features.drop == ("a", "b")


def test_changed_features_rebuild_once_and_say_so(started, add, trained, store):
    second = add(2, config={"features": {"max_n": 2}})
    assert "Rebuilt from the stored rows, because settings changed (features.max_n)" in str(second)
    third = add(3)
    assert "Rebuilt" not in str(third)
    assert "recount" not in third.manifest["seconds"]
    expected = trained([week(1), week(2), week(3)], plain(features={"max_n": 2}))
    assert weights(store) == weights(expected)


@pytest.mark.parametrize(
    "sections",
    [
        {"model": {"kind": "svm", "weighting": "tfidf", "c": 1}},
        *(
            pytest.param(sections, marks=pytest.mark.slow)
            for sections in [
                {"model": {"kind": "knn", "neighbours": 5}},
                {"model": {"weighting": "tfidf"}},
                {"features": {"topics": 3}},
                {"select": {"method": "term_strength", "k": 100}},
            ]
        ),
    ],
)
def test_what_counts_do_not_give_is_rebuilt_from_rows(add, trained, store, sections):
    add(1, config=plain(**sections))
    second, fresh = add(2), week(3)["text"]
    assert "Rebuilt from the stored rows, because counts alone do not give" in str(second)
    assert second.manifest["retrain"]["duel"]["documents"] == pytest.approx(60, abs=3)
    expected = Model.load(trained([week(1), week(2)], plain(**sections))).predict_proba(fresh)
    assert Model.load(store).predict_proba(fresh) == pytest.approx(expected, abs=1e-6)
    assert add(3, flipped(week(3))).verdict == "rejected"


@pytest.mark.slow
def test_other_columns_are_stored_and_outlive_their_feature(add, trained, store):
    batches = [week(n) | {"shop": [f"s{i % 3}" for i in range(200)]} for n in (1, 2, 3)]
    config = plain(features={"categorical": "shop"})
    add(1, batches[0], config), add(2, batches[1])
    assert weights(store) == weights(trained(batches[:2], config))
    assert add(3, batches[2], {"features": {"categorical": []}}).model().predict(["w1"]) == ["c0"]
    assert weights(store) == weights(trained(batches, plain()))


def test_a_window_keeps_the_last_batches(add, trained, store):
    add(1, config=plain(retrain={"window": 2}))
    add(2, week(2, shares=(0.5, 0.5)))
    last = add(3, week(3, shares=(0.5, 0.5)))
    kept = [week(number, shares=(0.5, 0.5)) for number in (2, 3)]
    assert weights(store) == weights(trained(kept, plain()))
    assert {"term": "week1", "change": "left"} in rows(last, "drift_model")


def test_a_batch_with_no_terms_still_counts_its_documents(started, add, trained, store):
    blank = {"id": ["a", "b", "c"], "text": ["", "?!", " "], "label": ["c2"] * 3}
    assert add("空/..", blank).verdict == add(2).verdict == "accepted"
    assert weights(store) == weights(trained([week(1), blank, week(2)], plain()))


def test_test_rows_enter_no_model(add, store):
    for number in (1, 2):
        data = week(number) | {"split": ["test"] + ["train"] * 199}
        data["text"][0] += " secret"
        add(number, data, plain(input={"split": "split"}))
    assert "secret" not in weights(store)[1][0]["term"]


def test_calibration_is_refreshed_from_held_out_scores(add, store):
    add(1, week(1, 30), plain())
    assert not Model.load(store).calibrated
    assert "refitted on 600 held-out scores" in str(add(2, week(2, 2000, signal=0.3)))
    fresh, model = week(3, 3000, signal=0.3), Model.load(store)
    right = np.equal(model.predict(fresh["text"]), fresh["label"]).mean()
    assert model.calibrated
    assert model.predict_proba(fresh["text"]).max(axis=1).mean() == pytest.approx(right, abs=0.04)


def test_drift_tables(add):
    add(1, {"text": ["a b", "a c", "a d", "e f"], "label": ["x", "x", "x", "y"]}, plain())
    outcome = add(2, {"text": ["e g g", "e b"], "label": ["y", "y"]})
    assert rows(outcome, "drift", measure="unknown_term_rate")[0]["batch"] == 2 / 5
    assert rows(outcome, "drift_classes") == [
        {"label": "x", "documents": 0, "share": 0, "history_share": 0.75},
        {"label": "y", "documents": 2, "share": 1, "history_share": 0.25},
    ]
    # N(ad - bc)^2 over the margins is 6 * 36 / (2 * 4 * 3 * 3).
    for term, change, now, before in [("e", "rose", 1, 0.25), ("a", "fell", 0, 0.75)]:
        expected = {"change": change, "share": now, "history_share": before, "chi2": 3}
        assert rows(outcome, "drift_terms", term=term) == [{"term": term, **expected}]
    assert rows(outcome, "drift_model") == [{"term": "g", "change": "entered"}]
    assert not any("report.html" in warning for warning in outcome.manifest["warnings"])


@pytest.mark.slow
def test_vague_documents_raise_the_low_margin_share(started, add):
    usual, vague = (
        rows(add(number, week(number, signal=signal)), "drift", measure="low_margin_share")[0]
        for number, signal in [(2, 0.6), (3, 0)]
    )
    assert usual["batch"] < 0.12
    assert vague["batch"] > 0.3


def test_the_same_documents_again_change_nothing(started, add, store):
    before = files(store)
    backwards = {key: values[::-1] for key, values in week(1).items()}
    assert add(1, backwards, force=True).verdict == "unchanged"
    assert 'as "1"' in str(add("other name", week(1)))
    with pytest.raises(InputError, match='already has a batch "1", with other documents'):
        add(1, week(1) | {"label": flipped(week(1))["label"][:1] + week(1)["label"][1:]})
    assert files(store) == before


@pytest.mark.parametrize(
    ("columns", "config", "message"),
    [
        ({"label": ["C0"] * 200}, None, "input.exact_labels"),
        ({"label": [["c0"]] * 200}, None, "lists of labels"),
        ({"label": [None] * 200}, None, "no usable row"),
        ({}, {"input": {"group": "id"}}, "input.group does not match the store"),
        ({}, {"features": {"categorical": "id"}}, "the store's rows do not have"),
        ({}, {"evaluate": {"holdout": 0.2}}, "retrain.holdout"),
    ],
)
def test_a_batch_that_does_not_fit_leaves_the_store_alone(
    started, add, store, columns, config, message
):
    before = files(store)
    with pytest.raises(InputError, match=message):
        add(2, week(2) | columns, config)
    assert files(store) == before


def test_a_first_batch_with_one_class_makes_no_store(add, store):
    with pytest.raises(InputError, match="only one class"):
        add(1, week(1, shares=(1,)))
    assert not store.exists()


def test_other_folders_are_refused(started, corpus, store, tmp_path):
    source = corpus(**week(2))
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not a store"):
        textclf_spark.retrain(source, tmp_path / "mine", "2")
    with pytest.raises(InputError, match="overlaps"):
        textclf_spark.retrain(source.rename(store / source.name), store, "2")
    for folder in (store, started.path):
        with pytest.raises(InputError, match="belongs to a store"):
            textclf_spark.train(corpus(**week(2)), folder, overwrite=True)


def test_lost_counts_are_an_error_and_not_a_smaller_model(started, add, store):
    next(store.glob("counts/*/*.parquet")).unlink()
    with pytest.raises(InputError, match="is damaged"):
        add(2)
