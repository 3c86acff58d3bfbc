"""The preset `accurate`, and the settings for blends that it is made of."""

import json

import pytest

import textclf_spark
from tests.retraining.batches import week
from tests.samples import metric, rows, topical
from textclf_spark import Config, InputError, Result
from textclf_spark.cli import main
from textclf_spark.config import load
from textclf_spark.config.recorded import apply_overrides, explicit_settings
from textclf_spark.config.settings import build_analyser, expand_grid, with_multilabel_defaults

QUICK = {"evaluate": {"folds": 2}}


def members(*assignments):
    """Return the params of the preset's candidates other than the blend."""
    grid = expand_grid(load(None, assignments, "accurate"))
    return [candidate.params for candidate in grid if not candidate.members]


def uses_characters(result):
    return any("terms=characters" in row["member"] for row in rows(result, "blend"))


def test_the_command_ranks_the_members_and_their_blend(corpus, out, capsys):
    source, folder = str(corpus(**topical(150))), out()
    main(["run", source, "--preset", "accurate", "--set", "evaluate.folds=2", "--out", str(folder)])
    result = Result(folder)
    assert "blend" in capsys.readouterr().out
    weights = rows(result, "blend")
    ranked = {row["candidate"] for row in rows(result, "candidates")}
    assert ranked == {row[column] for row in weights for column in ("candidate", "member")}
    assert min(row["weight"] for row in weights) >= 0
    assert uses_characters(result)
    assert result.manifest["warnings"] == []
    # The audit is the one that the defaults give, with no character n-grams.
    usual = textclf_spark.audit(source, out())
    columns = ["term", "label", "chi2"]
    assert result.table("top_terms").select(columns) == usual.table("top_terms").select(columns)
    again = textclf_spark.evaluate(source, out(), result.manifest["settings"])
    assert rows(again, "candidates") == rows(result, "candidates")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("repeats", "settings", "expected"),
    [
        (20, {}, False),
        (20, {"features": {"char_n": 2}}, True),
        (1, {"features": {"char_n": 0}}, False),
        (1, {"features": {"drop": "w1"}}, False),
        (1, {"limits": {"matrix_mb": 0.1}}, False),
    ],
)
def test_characters_are_for_short_texts(corpus, out, repeats, settings, expected):
    data = topical(60)
    data["text"] = [f"{text} " * repeats for text in data["text"]]
    result = textclf_spark.train(corpus(**data), out(), QUICK | settings, preset="accurate")
    assert uses_characters(result) == expected
    assert expected or not result.model()._predictor.analyser.families


def test_the_test_split_has_no_say_in_the_members(corpus, out):
    data = topical(60) | {"split": ["train"] * 50 + ["test"] * 10}
    data["text"][50:] = [f"{text} " * 500 for text in data["text"][50:]]
    settings = QUICK | {"input": {"split": "split"}}
    assert uses_characters(textclf_spark.train(corpus(**data), out(), settings, preset="accurate"))


@pytest.mark.parametrize(
    ("setting", "value"),
    [("model.alpha", 0.7), ("model.c", 7), ("select.k", 70), ("features.min_df", 7)],
)
def test_the_users_value_of_an_axis_reaches_every_member(setting, value):
    axis = setting.partition(".")[2]
    assert {params[axis] for params in members(f"{setting}={value}") if axis in params} == {value}


def test_the_users_kinds_choose_the_members():
    assert {params["kind"] for params in members("model.kind=[svm,knn]")} == {"svm", "knn"}
    (only,) = expand_grid(load(None, ["model.kind=logistic"], "accurate"))
    assert only.params["kind"] == "logistic"


def test_members_that_the_features_rule_out_are_left_out():
    assert {params["max_n"] for params in members("features.min_n=2")} == {2}
    assert all("terms" not in p for p in members("features.words=false", "features.char_n=3"))


def test_a_config_object_takes_a_preset_too():
    given = {"model": {"c": 3}, "decision": {"reject_cost": 0.2}}
    assert load(Config(**given), preset="accurate") == load(given, preset="accurate")


def test_the_default_that_a_multilabel_store_records_does_not_change_the_members():
    first = load(None, preset="accurate")
    again = apply_overrides(
        explicit_settings(with_multilabel_defaults(first)), {"model": {"members": []}}
    )
    assert load(again, preset="accurate").model.members == first.model.members


def test_members_from_the_command_line():
    listed = 'model.members=[{kind="svm", c=[1, 3], max_n=3}, {kind="nbsvm", alpha=1}]'
    config = load(None, [listed, "model.blend=true"])
    (blend,) = expand_grid(config)
    found = [(m.params["kind"], m.params["c"], m.params["max_n"]) for m in blend.members]
    assert found == [("svm", 1, 3), ("svm", 3, 3), ("nbsvm", 1, 2)]
    assert build_analyser(config).max_n == 3


def test_an_ordinary_grid_can_be_blended():
    assert [len(c.members) for c in expand_grid(Config(model={"blend": True}))] == [16]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": {"members": [{"alhpa": 1}]}}, "Did you mean alpha?"),
        ({"model": {"members": [{"stem": "english"}]}}, "may set only an axis"),
        ({"model": {"members": [{"kind": "svn"}]}}, 'In model.members, kind = .*mean "svm"'),
        ({"model": {"members": [{"max_n": 99}]}}, "over the limit"),
        ({"model": {"members": [{"kind": "rules"}]}}, "needs a TOML file"),
        ({"model": {"members": ["svm"]}}, "is a list of tables"),
        ({"model": {"blend": True}, "limits": {"candidates": 5}}, "over 5 candidates"),
        ({"select": {"terms": "characters"}}, "needs features.char_n"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        build_analyser(load(settings))


def test_an_unknown_preset_is_refused(corpus, out):
    with pytest.raises(InputError, match='The only one is "accurate"'):
        textclf_spark.train(corpus(**topical(20)), out(), preset="best")


@pytest.mark.slow
def test_a_store_records_the_preset_and_the_settings_on_top(corpus, out):
    store, first = out(), QUICK | {"model": {"c": 0.5, "blend": True}}
    textclf_spark.retrain(corpus(**week(1)), store, "1", first, preset="accurate")
    textclf_spark.retrain(corpus(**week(2)), store, "2")
    later = {"model": {"alpha": 0.7}}
    added = textclf_spark.retrain(corpus(**week(3)), store, "3", later, preset="accurate")
    assert added.version == 3
    names = " ".join(row["member"] for row in rows(added, "blend")).split()
    assert {name for name in names if name.startswith(("c=", "alpha="))} == {"c=0.5", "alpha=0.7"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "floor"),
    [
        ("20newsgroups", 0.878),
        ("imdb", 0.916),
        ("banking77", 0.914),
        ("trec", 0.9),
        ("reuters21578", 0.888),
    ],
)
def test_accuracy_on_the_standard_splits(corpora, out, name, floor):
    label = "labels" if name == "reuters21578" else "label"
    settings = {"input": {"split": "split", "label": label}}
    result = textclf_spark.evaluate(corpora / f"{name}.parquet", out(), settings, preset="accurate")
    assert json.loads(rows(result, "candidates", rank=1)[0]["params"])["kind"] == "blend"
    assert metric(result, "micro_f1", "test") >= floor  # With one label each, it is the accuracy.
    assert metric(result, "calibration_error", "test") <= 0.04
