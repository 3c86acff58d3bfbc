"""The scikit-learn classifier, in scikit-learn's own tools and against its Naive Bayes."""

import pickle
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer

import textclf_spark
from tests.samples import plain, tagged, topical
from textclf_spark import InputError
from textclf_spark.sklearn import TextClassifier

RAW = plain(decision={"calibrate": False})
DATA = topical(240, shares=[1 / 12] * 12, signal=0.6)
X, NUMBERS = DATA["text"], np.array([int(label[1:]) for label in DATA["label"]])
NEW = topical(60, shares=[1 / 12] * 12, signal=0.6, seed=1)["text"]


def peer():
    return make_pipeline(CountVectorizer(), MultinomialNB())


@pytest.fixture(scope="module")
def fitted():
    return TextClassifier(RAW).fit(X, NUMBERS)


@pytest.mark.parametrize(
    "y",
    [
        NUMBERS,
        (NUMBERS - 5).astype(np.int8),
        NUMBERS.astype(float),
        NUMBERS > 5,
        pd.Series(NUMBERS, dtype="Int64"),
        pl.Series(NUMBERS),
        DATA["label"],
        pd.Series(DATA["label"], dtype="category"),
        np.where(NUMBERS > 5, "Spam", "spam"),
    ],
    ids=["int", "negative", "float", "bool", "nullable", "polars", "list", "categorical", "case"],
)
def test_it_answers_as_scikit_learns_naive_bayes_in_the_labels_own_type(y):
    ours, theirs = TextClassifier(RAW).fit(X, y), peer().fit(X, y)
    assert ours.classes_.tolist() == theirs.classes_.tolist()
    assert ours.predict(NEW).dtype == np.asarray(y).dtype
    assert ours.predict(NEW).tolist() == theirs.predict(NEW).tolist()
    assert ours.predict_proba(NEW) == pytest.approx(theirs.predict_proba(NEW), abs=1e-6)


def test_cross_validation_and_grid_search_agree_with_the_peers():
    ours = make_pipeline(FunctionTransformer(np.char.lower), TextClassifier(RAW))
    shouted, options = np.char.upper(X), {"cv": 2, "scoring": "neg_log_loss"}
    expected = cross_val_score(peer(), X, NUMBERS, **options)
    assert cross_val_score(ours, shouted, NUMBERS, **options) == pytest.approx(expected, rel=1e-5)
    alphas = np.array([0.1, 10])
    search = GridSearchCV(ours, {"textclassifier__alpha": alphas}, **options).fit(shouted, NUMBERS)
    theirs = GridSearchCV(peer(), {"multinomialnb__alpha": alphas}, **options).fit(X, NUMBERS)
    scores = [each.cv_results_["mean_test_score"] for each in (search, theirs)]
    assert scores[0] == pytest.approx(scores[1], rel=1e-5)
    assert search.predict(NEW).tolist() == theirs.predict(NEW).tolist()


def test_a_clone_has_the_parameters_and_no_model(fitted):
    copy = clone(fitted)
    assert is_classifier(copy)
    assert copy.get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        copy.predict(NEW)
    assert not hasattr(copy, "model_")


@pytest.mark.slow
def test_a_pickle_predicts_in_a_new_process_without_spark(fitted):
    program = (
        "import pickle, sys; model, texts = pickle.load(sys.stdin.buffer);"
        "print(model.predict(texts).tolist(), 'pyspark' in sys.modules)"
    )
    given = pickle.dumps((fitted, NEW))
    printed = subprocess.check_output([sys.executable, "-c", program], input=given).decode()
    assert printed.strip() == f"{fitted.predict(NEW).tolist()} False"


def test_no_file_is_left_and_spark_is_not_chosen(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEXTCLF_ENGINE", "spark")
    monkeypatch.setattr("textclf_spark.engine.spark.engine.SparkEngine.start", None)
    model = pickle.loads(pickle.dumps(TextClassifier().fit(X, NUMBERS)))
    assert model.score(X, NUMBERS) > 0.8
    with pytest.raises(InputError, match="only one class"):
        TextClassifier().fit(X, [1] * len(X))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        iter,
        pa.array,
        pl.Series,
        lambda texts: pd.Series(texts, index=pd.RangeIndex(len(texts), name="n")[::-1]),
        lambda texts: np.array(texts, object)[:, None],
        lambda texts: pd.DataFrame({"text": texts, "other": 1}),
        lambda texts: [{"text": text} for text in texts],
        lambda texts: [text.split() for text in texts],
    ],
)
def test_texts_come_in_any_usual_form(form, fitted):
    assert fitted.predict(form(NEW)).tolist() == fitted.predict(NEW).tolist()


def test_missing_texts_and_no_texts_are_answered(fitted):
    priors = np.bincount(NUMBERS) / len(NUMBERS)
    assert fitted.predict_proba([None, np.nan, ""]) == pytest.approx(np.tile(priors, (3, 1)))
    assert fitted.predict([]).shape == (0,)
    assert fitted.predict_proba([]).shape == (0, 12)


def test_columns_are_found_by_name(fitted):
    def halves(texts):
        return pd.DataFrame([text.split(" ", 1) for text in texts], columns=["head", "label"])

    config = RAW | {"input": {"text": ["head", "label"]}}
    several = TextClassifier(config).fit(halves(X), NUMBERS)
    assert several.predict_proba(halves(NEW).iloc[:, ::-1]) == pytest.approx(
        fitted.predict_proba(NEW)
    )
    single = TextClassifier(RAW).fit(pd.DataFrame({"review": X}), NUMBERS)
    assert single.predict(NEW).tolist() == fitted.predict(NEW).tolist()
    with pytest.raises(InputError, match='no column "review"'):
        single.predict(pd.DataFrame({"title": NEW}))


def test_a_class_with_no_usable_text_keeps_its_column():
    model = TextClassifier(RAW).fit([*X, None], [*NUMBERS, -1])
    expected = peer().fit(X, NUMBERS).predict_proba(NEW)
    assert model.predict_proba(NEW) == pytest.approx(np.pad(expected, [(0, 0), (1, 0)]), abs=1e-6)


def test_a_preset_is_passed_on(out):
    data, config = topical(120), {"evaluate": {"folds": 2}}
    ours = TextClassifier(config, preset="accurate").fit(data["text"], data["label"])
    expected = textclf_spark.train(pa.table(data), out(), config, preset="accurate").model()
    assert ours.predict_proba(NEW) == pytest.approx(expected.predict_proba(NEW))


def test_a_fitted_classifier_needs_no_file_that_its_settings_named(tmp_path):
    (rules := tmp_path / "rules.toml").write_text('[[rule]]\nlabel = "11"\nwords = "urgent"')
    model = TextClassifier(plain(model={"overrides": rules})).fit(X, NUMBERS)
    rules.unlink()
    assert pickle.loads(pickle.dumps(model)).predict(["w1 urgent"]).tolist() == [11]


def test_a_rejected_document_has_no_label():
    model = TextClassifier(plain(decision={"min_probability": 0.9})).fit(X, NUMBERS)
    is_sure = model.predict_proba(NEW).max(axis=1) >= 0.9
    assert 0 < is_sure.sum() < len(NEW)
    assert [label is not None for label in model.predict(NEW)] == is_sure.tolist()


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_an_indicator_matrix_makes_the_task_multi_label(form):
    data = tagged(200)
    y = np.pad(MultiLabelBinarizer().fit_transform(data["label"]), [(0, 0), (9, 0)])
    model = TextClassifier(plain()).fit(data["text"], form(y))
    assert model.predict(data["text"]).shape == model.predict_proba(data["text"]).shape == y.shape
    assert (model.predict(data["text"]) == y)[:, 9:].mean() > 0.95


@pytest.mark.parametrize(
    ("parameters", "texts", "y", "message"),
    [
        ({}, X, NUMBERS[1:], "X has 240 rows, and y has 239"),
        ({}, "one text", [1], "list of documents"),
        ({}, CountVectorizer().fit_transform(X), NUMBERS, "no vectoriser"),
        ({}, np.ones((240, 3)), NUMBERS, "no vectoriser"),
        ({}, X, NUMBERS / 7, "continuous"),
        ({}, ["a", "b"], ["x", "x "], "outer spaces"),
        ({"alpha": -1}, X, NUMBERS, "model.alpha"),
        ({"config": {"input": {"label_map": {"1": "2"}}}}, X, NUMBERS, "before fitting"),
    ],
)
def test_bad_input_is_refused(parameters, texts, y, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier(**parameters).fit(texts, y)
