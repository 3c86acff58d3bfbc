"""A blend is an ordinary candidate and model, and its cross-validated score is honest."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

import textclf_spark
from tests.fixtures import make_blends
from tests.retraining.batches import week
from tests.samples import in_order, metric, rows, tagged, topical
from textclf_spark import InputError, Model
from textclf_spark.cli import main
from textclf_spark.evaluation import blending, fit_scheduling
from textclf_spark.model import saving
from textclf_spark.model.blend_weights import BlendWeights

MEMBERS = [
    {"kind": "multinomial", "terms": "words"},
    {"kind": "complement", "terms": "words"},
    {"kind": "svm", "weighting": "tfidf", "terms": "words"},
    {"kind": "logistic", "weighting": "tfidf", "terms": "words"},
    {"kind": "svm", "weighting": "tfidf", "terms": "characters"},
]
RULES = 'default = "c0"\n[[rule]]\nname = "thirty"\nlabel = "c1"\nwords = ["w35", "w36", "w37"]'


def config(members=MEMBERS, **sections):
    """Return settings in which the blend is the only candidate."""
    own = {
        "features": {"char_n": 3},
        "model": {"blend": True, "members": members, "alpha": 1},
        "evaluate": {"folds": 3, "metric": "accuracy"},
    }
    return {name: own.get(name, {}) | sections.get(name, {}) for name in {*own, *sections}}


def with_split(data, *splits):
    return data | {"split": np.resize(splits, len(data["text"])).tolist()}


@pytest.fixture
def fixed_weights(monkeypatch):
    """Give member i the weight 1 / (i + 1), so that none drops out."""

    def fit(scores, truth, multilabel):
        return BlendWeights([1 / (i + 1) for i in range(scores.shape[1])], -0.5 * multilabel)

    monkeypatch.setattr(BlendWeights, "fit", fit)


@pytest.mark.slow
@pytest.mark.parametrize("make", [topical, tagged])
def test_a_saved_blend_gives_the_answers_that_were_evaluated(corpus, out, make):
    data = with_split(make(), "train", "train", "test")
    result = textclf_spark.run(corpus(**data), out(), config(input={"split": "split"}))
    assert result.manifest["winner"] == "blend members=5"
    assert result.manifest["calibrated"]
    assert metric(result, "micro_f1", "test") > 0.6
    evaluated = sorted(rows(result, "predictions", split="test"), key=lambda row: row["id"])
    answers = Model.load(result.path).predict_table(data["text"][2::3]).to_pylist()
    for answer, row in zip(answers, evaluated, strict=True):
        assert answer.pop("predicted_labels", None) == row.get("predicted_labels")
        assert answer == pytest.approx({column: row[column] for column in answer})


@pytest.mark.usefixtures("fixed_weights")
@pytest.mark.parametrize("make", [topical, tagged])
def test_folded_members_score_as_the_weighted_sum_of_separate_models(corpus, out, make):
    source, texts = corpus(**make(150)), [*make(20)["text"], "", "unheard"]
    raw = {"decision": {"calibrate": False}}
    blend = textclf_spark.train(source, out(), config(**raw)).model()
    assert len(blend._predictor.classifier.members) == 3
    total = 0
    for i, member in enumerate(MEMBERS):
        model = textclf_spark.train(source, out(), config([member], **raw)).model()
        (scored,) = model._predictor.score(model._to_arrays(texts))
        divisor = np.sqrt(np.maximum(scored.length, 1))[:, :, None] if i < 2 else 1
        total += scored.scores / divisor / (i + 1)
    if make is tagged:
        expected = softmax(total - np.array([0, 0.5]), axis=2)[:, :, 1]
    else:
        expected = softmax(total[:, 0], axis=1)
    assert blend.predict_proba(texts) == pytest.approx(expected, abs=1e-9)


def test_each_member_sees_only_its_own_terms(corpus, out, fixed_weights):
    blend = textclf_spark.train(corpus(**topical(90)), out(), config()).model()._predictor
    families = [
        {"char：" in term for term in m.terms.to_pylist()} for m in blend.classifier.members
    ]
    assert families == [{False}, {False}, {True}]


def test_random_labels_score_at_chance(corpus, out):
    data = topical(600, shares=(1 / 3,) * 3)
    data["label"] = np.random.default_rng(1).permutation(data["label"]).tolist()
    result = textclf_spark.evaluate(corpus(**data), out(), config(select={"k": 40}))
    assert metric(result, "accuracy") < 1 / 3 + 0.04  # Two standard errors.


@pytest.mark.parametrize(
    "settings",
    [
        {"evaluate": {"repeats": 2, "learning_curve": True}},
        {"input": {"time": "time"}},
        {"input": {"split": "split"}},
    ],
    ids=["repeated", "forward", "validation"],
)
def test_no_document_is_scored_by_weights_that_it_helped_to_fit(corpus, out, monkeypatch, settings):
    checked, rows_to_fit_on = [], blending._rows_to_fit_on

    def spy(plan, fold, sample):
        masks = list(rows_to_fit_on(plan, fold, sample))
        held_out = sample[f"part_{fold.repeat}"].to_numpy() == fold.held_out
        split = sample["identity"].to_numpy() % len(masks)
        for number, mask in enumerate(masks):
            checked.append(mask.any() and not (mask & held_out & (split == number)).any())
        return masks

    monkeypatch.setattr(blending, "_rows_to_fit_on", spy)
    data = with_split(topical(signal=0.6), "train", "train", "validation") | {"time": range(300)}
    result = textclf_spark.evaluate(corpus(**data), out(), config(MEMBERS[1:3], **settings))
    assert len(checked) >= 6
    assert all(checked)
    assert metric(result, "accuracy") > 0.7


def test_each_fold_is_scored_by_its_own_weights(corpus, out, monkeypatch):
    def only_one_member(vectorised, members):
        folds = vectorised.spec.plan.folds
        return {fold: [BlendWeights(np.eye(2)[i % 2].tolist())] for i, fold in enumerate(folds)}

    monkeypatch.setattr(fit_scheduling, "fit_blend_weights", only_one_member)
    settings = config([MEMBERS[0], MEMBERS[4]], model={"blend": [True, False]})
    result = textclf_spark.evaluate(corpus(**topical()), out(), settings)
    found = rows(result, "metrics", metric="accuracy")
    value = {(row["candidate"].split()[0], row["fold"]): row["value"] for row in found}
    expected = [
        value[kind, fold] for fold, kind in enumerate(["multinomial", "svm", "multinomial"])
    ]
    assert [value["blend", fold] for fold in range(3)] == expected
    assert value["svm", 1] != value["multinomial", 1]


@pytest.mark.usefixtures("fixed_weights")
@pytest.mark.parametrize("make", [topical, tagged])
def test_contributions_add_up_to_the_lead(corpus, out, make):
    """What the terms leave unexplained must be the lead of an empty text."""
    model = textclf_spark.train(corpus(**make(150)), out(), config(MEMBERS[2:])).model()
    why = model.explain(make(1)["text"][0])
    (empty,) = model._predictor.score(model._to_arrays([""]))
    label = list(model.classes_).index(why.label)
    if why.rival:
        base = empty.scores[0, 0, label] - empty.scores[0, 0, list(model.classes_).index(why.rival)]
    else:
        base = empty.scores[0, label, 1] - empty.scores[0, label, 0]
    assert why.base == pytest.approx(base)
    terms = why.terms["term"].to_pylist()
    assert len(set(terms)) == len(terms)
    assert {"char：" in term for term in terms} == {True, False}


@pytest.mark.usefixtures("fixed_weights")
def test_naive_bayes_contributes_less_in_a_longer_text(corpus, out):
    source, text = corpus(**topical(150, shares=(0.5, 0.5))), "w1 w2 w3 w4"
    settings = {"features": {"max_n": 1}}
    alone, blend = (
        textclf_spark.train(source, out(), config(members, **settings)).model().explain(text)
        for members in (MEMBERS[:1], MEMBERS[:2])
    )
    # With two classes, complement Naive Bayes has the weights of the multinomial.
    expected = (1 + 1 / 2) * alone.terms["contribution"].to_numpy() / np.sqrt(4)
    assert blend.terms["contribution"].to_numpy() == pytest.approx(expected)


def test_costs_and_rejection_act_on_a_blend(corpus, out):
    source, texts = corpus(**topical()), topical(200, seed=1)["text"]
    plain, costly, careful = (
        textclf_spark.train(source, out(), config(MEMBERS[1:3], decision=decision))
        .model()
        .predict(texts)
        for decision in ({}, {"class_weights": {"c1": 50}}, {"min_probability": 0.9})
    )
    assert costly.count("c1") > plain.count("c1")
    assert plain.count(None) == 0 < careful.count(None) < len(texts)


@pytest.mark.usefixtures("fixed_weights")
def test_any_kind_can_be_a_member_and_overrides_come_first(corpus, out, tmp_path, capsys):
    (rules := tmp_path / "rules.toml").write_text(RULES)
    members = [{"kind": kind} for kind in ("knn", "tree", "mixture", "bernoulli")]
    members.append({"kind": "rules", "rules": str(rules)})
    data = with_split(topical(150, signal=0.6), "train", "train", "test")
    settings = config(members, input={"split": "split"}, model={"overrides": str(rules)})
    result = textclf_spark.run(corpus(**data), out(), settings)
    evaluated = sorted(rows(result, "predictions", split="test"), key=lambda row: row["id"])
    scores = result.model().predict_table(data["text"][2::3])["score"].to_pylist()
    assert scores == pytest.approx([row["score"] for row in evaluated])
    assert result.model().explain("w1 w2 w35").rule == "thirty"
    main(["explain", "w1 w2 w3", "--model", result.path])
    assert "They do not add up." in capsys.readouterr().out


def test_a_blend_whose_only_useful_member_has_no_terms(corpus, out, tmp_path, monkeypatch):
    monkeypatch.setattr(BlendWeights, "fit", lambda *_: BlendWeights([0.0, 1.0]))
    (rules := tmp_path / "rules.toml").write_text(RULES)
    settings = config([MEMBERS[0], {"kind": "rules", "rules": str(rules)}])
    model = textclf_spark.train(corpus(**topical(60)), out(), settings).model()
    assert model.predict(["w35", "w1"]) == ["c1", "c0"]


@pytest.mark.parametrize("command", ["run", "train"])
def test_a_fold_may_lack_a_class_or_every_term(corpus, out, command):
    data = {
        "text": ["red red", "red", "blue", "", "green"],
        "label": ["c0", "c0", "c1", "c1", "c2"],
        "fold": [0, 0, 1, 1, 1],
    }
    settings = config(input={"fold": "fold"})
    model = getattr(textclf_spark, command)(corpus(**data), out(), settings).model()
    assert np.isfinite(model.predict_proba(["red", "", None, "unheard"])).all()
    assert model.predict([]) == []


def test_too_few_documents_for_folds_get_equal_weights(corpus, out):
    source = corpus(text=["red a", "red b", "blue a"], label=["x", "x", "y"])
    result = textclf_spark.train(source, out(), config(features={"min_df": 1}))
    assert result.table("blend")["weight"].to_pylist() == [1] * 5
    assert result.model().predict(["red", "blue"]) == ["x", "y"]


@pytest.mark.slow
def test_a_store_keeps_its_blend_and_equals_training_from_scratch(corpus, out):
    store, settings = out(), config(MEMBERS[1:3], model={"blend": [True, False]})
    first, second = corpus(**week(1, signal=0.9)), corpus(**week(2, signal=0.9))
    assert textclf_spark.retrain(first, store, "1", settings).manifest["winner"].startswith("blend")
    added = textclf_spark.retrain(second, store, "2")
    assert added.verdict == "accepted"
    assert len(added.table("candidates")) == 1
    texts = week(3, 30)["text"]
    for sources in ([first, second], [first]):
        whole = textclf_spark.train(sources, out(), config(MEMBERS[1:3])).model()
        assert Model.load(store).predict_proba(texts) == pytest.approx(whole.predict_proba(texts))
        if len(sources) == 2:
            textclf_spark.forget(store, "2")


def test_a_store_whose_winner_is_a_member_adds_its_counts(corpus, out):
    store, settings = out(), config(MEMBERS[:2], model={"blend": [False, True]})
    for number in (1, 2):
        added = textclf_spark.retrain(
            corpus(**week(number, signal=1)), store, f"{number}", settings
        )
        assert not added.manifest["winner"].startswith("blend")
    assert added.verdict == "accepted"
    assert not any("Rebuilt" in reason for reason in added.reasons)


@pytest.mark.parametrize("name", make_blends.CORPORA)
def test_a_stored_blend_answers_as_it_did_and_is_saved_again_unchanged(name):
    folder = make_blends.FOLDER / name
    expected = json.loads((make_blends.FOLDER / "expected.json").read_text())
    model = Model.load(folder)
    assert model.predict_proba(expected["texts"]) == pytest.approx(np.array(expected[name]))
    stored, described = (
        json.loads((folder / "model.json").read_text()),
        saving.describe(model._predictor),
    )
    assert [described[key] for key in ("blend", "members")] == [stored["blend"], stored["members"]]


@pytest.mark.parametrize("weights", [[1.0], [1.0, -1.0, 1.0], [1.0, 1.0, "many"]])
def test_wrong_weights_are_refused_even_with_no_digest(out, weights):
    file = Path(shutil.copytree(make_blends.FOLDER / "single", out()), "model.json")
    description = json.loads(file.read_text())
    del description["sha256"]
    file.write_text(json.dumps(description | {"blend": {"weights": weights, "bias": 0}}))
    with pytest.raises(InputError, match="is damaged"):
        Model.load(file.parent)


def test_the_order_of_rows_does_not_matter(corpus, out):
    data = topical(90)
    backwards = {column: values[::-1] for column, values in data.items()}
    first, second = (
        in_order(textclf_spark.evaluate(corpus(**ordering), out(), config()), "predictions")
        for ordering in (data, backwards)
    )
    assert all(a == pytest.approx(b) for a, b in zip(first, second, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("io", ["arrow", "spark"])
def test_both_engines_give_the_same_blend(spark, corpus, out, io):
    data = topical(150)
    source, settings = corpus(**data), {"evaluate": {"folds": 2}, "model": {"blend": True}}
    local = textclf_spark.train(source, out(), settings, preset="accurate", engine="local")
    on_spark = textclf_spark.train(source, out(), settings, preset="accurate", io=io)
    assert on_spark.manifest["engine"] == "spark"
    assert rows(on_spark, "blend") == [pytest.approx(row) for row in rows(local, "blend")]
    predictions = textclf_spark.predict(source, on_spark.path, out(), io=io).table("predictions")
    expected = local.model().predict_table(data["text"]).to_pylist()
    for row, answer in zip(predictions.sort_by("id").to_pylist(), expected, strict=True):
        assert {column: row[column] for column in answer} == pytest.approx(answer)
