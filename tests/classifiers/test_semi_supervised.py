"""`model.unlabelled`: the EM itself, which rows may join it, and the hints for few labels."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

import textclf_spark
from tests.samples import in_order, plain, rows, tagged, topical
from textclf_spark import Config, InputError
from textclf_spark.config.settings import expand_grid
from textclf_spark.sklearn import TextClassifier

ALONE = {"kind": "semi_supervised", "unlabelled": True}


def few_labels(size=600, labelled=24):
    data = topical(size, shares=(1 / 3,) * 3, signal=0.6)
    return data | {"label": data["label"][:labelled] + [None] * (size - labelled)}


def reference_em(data, alpha):
    """Run EM with scikit-learn: an unlabelled text is one weighted copy for each class."""
    vectoriser = CountVectorizer(binary=True, min_df=2).fit(data["text"])
    x, labels = vectoriser.transform(data["text"]).toarray(), np.array(data["label"])
    known = np.array([label is not None for label in labels])
    model = MultinomialNB(alpha=alpha).fit(x[known], labels[known].astype(str))
    classes = model.classes_
    for _ in range(100):
        tempered = softmax(model.predict_log_proba(x) / np.sqrt(x.sum(axis=1))[:, None], axis=1)
        shares = np.where(known[:, None], labels[:, None] == classes, tempered)
        copies = x.repeat(len(classes), axis=0), np.tile(classes, len(x))
        model = MultinomialNB(alpha=alpha).fit(*copies, sample_weight=shares.ravel())
    return lambda texts: model.predict_proba(vectoriser.transform(texts))


@pytest.mark.parametrize("matrix_mb", [500, 0.001], ids=["one task", "distributed"])
def test_it_reaches_the_fixed_point_of_em(corpus, out, matrix_mb):
    data, new = few_labels(), topical(50, signal=0.6, seed=1)["text"]
    config = plain(model=ALONE, features={"min_df": 2}, limits={"matrix_mb": matrix_mb})
    model = textclf_spark.train(corpus(**data), out(), config).model()
    assert model.predict_proba(new) == pytest.approx(reference_em(data, 1)(new), abs=0.02)


def test_it_wins_with_few_labels(corpus, out):
    source, new = corpus(**few_labels()), topical(300, shares=(1 / 3,) * 3, signal=0.6, seed=1)
    without = textclf_spark.train(source, out())
    result = textclf_spark.run(source, out(), {"model": {"unlabelled": True}})
    before, after = (
        np.mean(np.equal(r.model().predict(new["text"]), new["label"])) for r in (without, result)
    )
    assert result.manifest["winner"].startswith("semi_supervised")
    assert 1 - after < (1 - before) / 2
    manifest = result.manifest
    assert (manifest["documents"], manifest["unlabelled_documents"]) == (24, 576)
    assert manifest["skipped"] == {}
    assert not any("no_label" in text or "min_df" in text for text in manifest["warnings"])
    supervised = {row["candidate"]: row["mean"] for row in rows(without, "candidates")}
    assert (
        supervised.items() < {r["candidate"]: r["mean"] for r in rows(result, "candidates")}.items()
    )


def test_it_loses_where_the_texts_cluster_by_something_else(corpus, out):
    data = topical(1500, shares=(0.5, 0.5), signal=0.9)
    labels = np.random.default_rng(1).choice(["yes", "no"], 1500).tolist()
    texts = [f"{text} {label}" for text, label in zip(data["text"], labels, strict=True)]
    source = corpus(text=texts, label=labels[:100] + [None] * 1400)
    result = textclf_spark.evaluate(source, out(), plain(model={"unlabelled": True}))
    assert [row["candidate"].split()[0] for row in rows(result, "candidates")] == [
        "multinomial",
        "semi_supervised",
    ]


def test_test_documents_never_join(corpus, out):
    extra = [  # Text, label, split and group.
        ("labelledtest w1", "c0", "test", "g"),
        ("labelledtest  w1", None, "train", None),
        ("blanktest w1", None, "test", None),
        ("blanktest w1", None, None, None),
        ("samegroup w1", None, "train", "g"),
        (None, None, "train", None),
        ("joins w1", None, None, "h"),
    ]
    data = few_labels(100) | {"split": ["train"] * 100, "group": [None] * 100}
    names = "text", "label", "split", "group"
    columns = {name: data[name] + [row[i] for row in extra] for i, name in enumerate(names)}
    config = plain(model=ALONE, input={"split": "split", "group": "group"})
    result = textclf_spark.train(corpus(**columns), out(), config)
    known = result.model().explain("labelledtest blanktest samegroup joins").terms["term"]
    assert known.to_pylist() == ["joins"]
    assert result.manifest["unlabelled_documents"] == 77
    assert any("Of 82 unlabelled rows, 5 cannot teach" in w for w in result.manifest["warnings"])


SCHEMES = {
    "stratified": {"evaluate": {"folds": 2, "repeats": 2, "learning_curve": True}},
    "holdout": {"evaluate": {"folds": 2, "holdout": 0.3}},
    "near-duplicates": {"evaluate": {"folds": 2, "group_near_duplicates": True}},
    "group": {"input": {"group": "key"}, "evaluate": {"folds": 2, "holdout": 0.3}},
    "fold": {"input": {"fold": "key"}},
    "time": {"input": {"time": "time"}, "evaluate": {"folds": 2, "holdout": 0.3}},
    "validation": {"input": {"split": "split"}},
}


@pytest.mark.slow
@pytest.mark.parametrize("scheme", SCHEMES)
def test_no_fold_learns_the_words_of_its_held_out_documents(corpus, out, scheme):
    """Each document has a word of its own. So has an unlabelled row that belongs with it."""
    numbers, settings = [*range(12)] * 2, SCHEMES[scheme]
    twins = [f"own{n} shared" + " twin" * ("input" in settings) for n in range(12)]
    source = corpus(
        text=[*(f"own{n} shared" for n in range(12)), *twins, "free shared"],
        label=["a", "b"] * 6 + [None] * 13,
        key=[*map(str, numbers), None],
        time=[*(f"2020-01-{n + 10}" for n in numbers), "2020-01-01"],
        split=[*("train" if n < 8 else "validation" for n in numbers), None],
    )
    result = textclf_spark.run(source, out(), plain(model=ALONE, **settings))
    assert {row["known_terms"] for row in rows(result, "predictions")} == {1}
    assert result.model().predict_table(["free"])["known_terms"].to_pylist() == [1]


def test_it_can_be_a_member_of_a_blend(corpus, out):
    config = {"model": {"unlabelled": True, "blend": True}}
    result = textclf_spark.train(corpus(**few_labels()), out(), config, preset="accurate")
    best = max(rows(result, "blend"), key=lambda row: row["weight"])
    assert best["member"].startswith("semi_supervised")
    assert result.model().predict(["w1 w5 w7", "w61 w65 w67"]) == ["c0", "c2"]


@pytest.mark.parametrize(
    ("named", "others"),
    [
        ({"kind": "semi_supervised"}, set()),
        ({"kind": ["semi_supervised", "bernoulli"]}, {"bernoulli"}),
        ({"members": [{"kind": "semi_supervised"}, {"kind": "svm"}]}, {"svm"}),
    ],
)
def test_it_has_its_own_defaults_also_where_it_is_named(named, others):
    grid = [c.params for c in expand_grid(Config(model={"unlabelled": True, **named}))]
    own = [(p["alpha"], p["max_n"]) for p in grid if p["kind"] == "semi_supervised"]
    assert own == [(0.01, 1), (0.1, 1), (0.3, 1)]
    assert {(p["kind"], p["max_n"]) for p in grid if p["kind"] != "semi_supervised"} == {
        (kind, 2) for kind in others
    }


def test_terms_from_unlabelled_rows_are_not_taken_for_drift(corpus, out):
    random = np.random.default_rng(0)
    shares = 1 / np.arange(10, 3010)  # Zipf's law, so that the labelled texts lack most words.
    words = random.choice(3000, (2000, 30), p=shares / shares.sum())
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    source = corpus(text=texts[:1000], label=["a", "b"] * 50 + [None] * 900)
    model = textclf_spark.train(source, out(), plain(model=ALONE, features={"min_df": 2})).path

    def verdict(new):
        result = textclf_spark.predict(corpus(text=new), model, out(), {"predict": {"drift": True}})
        return result.manifest["drift"]["verdict"]

    assert verdict(texts[1000:]) == "stable"
    assert verdict([f"{text} w50 w51 w52 w53 w54" for text in texts[1000:]]) == "drifted"


@pytest.mark.parametrize(
    ("classes", "marker", "form"),
    [
        (["a", "b", "c"], None, list),
        (["a", "b", "c"], np.nan, pd.Series),
        ([-1, 0, 1], None, list),
        ([0, 1, 2], pd.NA, partial(pd.Series, dtype="Int64")),
        ([0, 1, 2], -1, np.array),
    ],
)
def test_the_estimator_takes_rows_with_no_label(classes, marker, form):
    data = few_labels(200)
    y = form([classes[int(label[1])] if label else marker for label in data["label"]][::-1])
    fitted = TextClassifier(plain(model=ALONE)).fit(data["text"][::-1], y)
    assert fitted.classes_.tolist() == classes
    assert fitted.predict(["w1 w5 w7", "w61 w65 w67"]).tolist() == [classes[0], classes[2]]
    if not isinstance(marker, int):
        with pytest.raises(InputError, match=r"y lacks 176 labels.*model\.unlabelled"):
            TextClassifier().fit(data["text"], y)


def test_rows_that_teach_are_not_called_skipped(corpus, out):
    source = corpus(**few_labels(100), side=["in"] * 90 + ["out"] * 10)
    result = textclf_spark.train(source, out(), plain(model=ALONE, input={"where": {"side": "in"}}))
    assert result.manifest["unlabelled_documents"] == 66
    assert "Skipped rows: 10 where." in result.manifest["warnings"]


def test_where_it_cannot_work_it_says_so(corpus, out):
    config = {"model": {"unlabelled": True}}
    with pytest.raises(InputError, match=r"model\.unlabelled needs one label per document"):
        textclf_spark.train(corpus(**tagged(60)), out(), config)
    with pytest.raises(InputError, match="keeps only labelled rows"):
        textclf_spark.retrain(corpus(**few_labels()), out(), "1", config)
    with pytest.raises(InputError, match=r"needs model\.unlabelled"):
        Config(model={"kind": "semi_supervised"})
    result = textclf_spark.train(corpus(**topical(30)), out(), plain(model=ALONE))
    assert any("every row has a label" in text for text in result.manifest["warnings"])


@pytest.mark.parametrize(("size", "labelled", "hinted"), [(200, 12, True), (320, 300, False)])
def test_the_summary_has_hints_only_for_few_labels(corpus, out, size, labelled, hinted):
    data = few_labels(size, labelled)
    result = textclf_spark.train(
        corpus(**data), out(), {"model": {"kind": "multinomial", "alpha": 1}}
    )
    warnings = " ".join(result.manifest["warnings"])
    assert ("model.unlabelled = true" in warnings) == ("min_df" in warnings) == hinted
    df = CountVectorizer(binary=True).fit_transform(data["text"][:labelled]).toarray().sum(axis=0)
    assert (f"{(df >= 2).sum()} of the {len(df)} words" in warnings) == hinted


@pytest.mark.slow
@pytest.mark.parametrize(("io", "matrix_mb"), [("arrow", 0.001), ("spark", 500)])
def test_the_engines_agree(spark, corpus, out, io, matrix_mb):
    source, config = corpus(**few_labels()), plain(model=ALONE, evaluate={"folds": 2})
    local = textclf_spark.evaluate(source, out(), config, engine="local")
    config["limits"] = {"matrix_mb": matrix_mb}
    on_spark = textclf_spark.evaluate(source, out(), config, io=io)
    pairs = zip(in_order(on_spark, "predictions"), in_order(local, "predictions"), strict=True)
    assert all(first == pytest.approx(second) for first, second in pairs)
