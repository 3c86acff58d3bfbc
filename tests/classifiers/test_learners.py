"""Each classifier against an independent statement of it."""

import sys

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import ComplementNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import SVC, LinearSVC

import textclf_spark
from tests.samples import metric, plain, rows, tagged, topical, trained
from textclf_spark import InputError

DATA, NEW = topical(), topical(60, seed=1)["text"]
RAW = {"calibrate": False}
SMOOTH = {"weighting": "tfidf", "tf": "sublinear", "idf": "smooth"}


def ours(corpus, out, data=DATA, limits=None, **model):
    sections = {"model": model, "decision": RAW, "limits": limits or {}}
    return trained(corpus, out, data["text"], data["label"], **sections)


def theirs(classifier, data=DATA):
    vectoriser = TfidfVectorizer(sublinear_tf=True)
    fitted = classifier.fit(vectoriser.fit_transform(data["text"]), data["label"])
    return fitted, vectoriser.transform(NEW)


@pytest.mark.parametrize("limits", [{}, {"matrix_mb": 0.001}], ids=["one task", "cluster"])
@pytest.mark.parametrize("data", [DATA, topical(shares=(0.6, 0.4))], ids=["three", "two"])
class TestLinear:
    @pytest.mark.parametrize(
        ("kind", "peer"), [("svm", LinearSVC(C=2)), ("llsf", RidgeClassifier(alpha=0.25))]
    )
    def test_margins(self, corpus, out, data, limits, kind, peer):
        fitted, x = theirs(peer, data)
        margins = fitted.decision_function(x)
        best = np.abs(margins) if margins.ndim == 1 else margins.max(axis=1)
        model = ours(corpus, out, data, limits, kind=kind, c=2, **SMOOTH)
        assert model.predict_table(NEW)["score"].to_numpy() == pytest.approx(best, abs=0.01)

    def test_logistic_probabilities(self, corpus, out, data, limits):
        fitted, x = theirs(LogisticRegression(C=2, tol=1e-8), data)
        model = ours(corpus, out, data, limits, kind="logistic", c=2, **SMOOTH)
        assert model.predict_proba(NEW) == pytest.approx(fitted.predict_proba(x), abs=0.005)


def test_nbsvm_follows_wang_and_mannings_equations(corpus, out):
    data, vectoriser = topical(shares=(0.6, 0.4)), CountVectorizer(binary=True)
    x, y = vectoriser.fit_transform(data["text"]).toarray(), np.array(data["label"]) == "c1"
    p, q = 1 + x[y].sum(axis=0), 1 + x[~y].sum(axis=0)
    r = np.log((p / p.sum()) / (q / q.sum()))
    svm = LinearSVC(C=1, max_iter=10_000).fit(x * r, y)
    w = 0.25 * svm.coef_[0] + 0.75 * np.abs(svm.coef_).mean()
    margins = (vectoriser.transform(NEW).toarray() * r) @ w + 0.25 * svm.intercept_
    actual = ours(corpus, out, data, kind="nbsvm").predict_table(NEW)
    signs = np.where(np.array(actual["predicted"]) == "c1", 1, -1)
    assert signs * actual["score"].to_numpy() == pytest.approx(margins, abs=0.01)


def test_rennies_full_recipe(corpus, out):
    vectoriser = CountVectorizer()
    counts = vectoriser.fit_transform(DATA["text"]).toarray()
    idf = np.log(len(counts) / (counts > 0).sum(axis=0))
    peer = ComplementNB(norm=True).fit(normalize(np.log1p(counts) * idf), DATA["label"])
    scores = peer.predict_joint_log_proba(
        normalize(np.log1p(vectoriser.transform(NEW).toarray()) * idf)
    )
    actual = ours(corpus, out, kind="complement", weighting="tfidf", weight_norm=True)
    leads = np.diff(actual.predict_log_proba(NEW)) / np.diff(scores)
    # Ours are theirs times one positive number.
    assert leads.min() > 0
    assert leads == pytest.approx(leads.mean())


def test_neighbours_vote_with_their_cosine(corpus, out):
    peer = KNeighborsClassifier(7, metric="cosine", weights=lambda distance: 1 - distance)
    fitted, x = theirs(peer)
    model = ours(corpus, out, kind="knn", neighbours=7, **SMOOTH)
    assert model.predict_proba(NEW) == pytest.approx(fitted.predict_proba(x), abs=0.01)


def test_the_kernel_is_libsvms(corpus, out):
    data = topical(shares=(0.6, 0.4))
    variance = TfidfVectorizer(sublinear_tf=True).fit_transform(data["text"]).toarray().var(axis=0)
    fitted, x = theirs(SVC(gamma=1 / variance.sum()), data)
    scores = ours(corpus, out, data, kind="rbf_svm", **SMOOTH).predict_table(NEW)["score"]
    assert scores.to_numpy() == pytest.approx(np.abs(fitted.decision_function(x)), abs=0.01)


XOR = {"text": ["", "a", "b", "a b"], "label": ["same", "differ", "differ", "same"]}


@pytest.mark.parametrize("kind", ["tree", "rbf_svm"])
def test_xor_is_solved(corpus, out, kind):
    assert ours(corpus, out, XOR, kind=kind).predict(XOR["text"]) == XOR["label"]


def test_naive_bayes_cannot_solve_xor(corpus, out):
    assert ours(corpus, out, XOR).predict_proba(XOR["text"]) == pytest.approx(0.5)


def test_a_mixture_finds_two_subjects_in_a_class(corpus, out):
    pairs = {"a b": "x", "c d": "x", "a c": "y", "b d": "y"}
    texts = [f"{pair} {pair} n{i}" for pair in pairs for i in range(25)]
    data = {"text": texts, "label": [pairs[text[:3]] for text in texts]}
    model = ours(corpus, out, data, kind="mixture", components=4)
    assert model.predict(list(pairs)) == list(pairs.values())


def test_a_mixture_of_one_is_naive_bayes(corpus, out):
    mixture = ours(corpus, out, kind="mixture", components=1)
    assert mixture.predict_proba(NEW) == pytest.approx(ours(corpus, out).predict_proba(NEW))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["svm", "nbsvm", "mixture", "knn"])
def test_the_cluster_path_is_as_accurate(corpus, out, kind):
    source = corpus(**(tagged() if kind == "svm" else DATA))
    one, spread = (
        metric(textclf_spark.evaluate(source, out(), settings), "micro_f1")
        for limit in (500, 0.001)
        for settings in [
            plain(model={"kind": kind}, evaluate={"folds": 2}, limits={"matrix_mb": limit})
        ]
    )
    assert spread == pytest.approx(one, abs=0.003)


def test_idf_comes_from_the_training_folds_alone(corpus, out):
    fold = np.arange(300) % 2
    settings = plain(input={"fold": "fold"}, model={"kind": "llsf", **SMOOTH})
    result = textclf_spark.evaluate(corpus(**DATA, fold=fold), out(), settings)
    texts, labels = np.array(DATA["text"]), np.array(DATA["label"])
    vectoriser = TfidfVectorizer(sublinear_tf=True).fit(texts[fold == 1])
    peer = RidgeClassifier(alpha=0.5).fit(vectoriser.transform(texts[fold == 1]), labels[fold == 1])
    expected = peer.decision_function(vectoriser.transform(texts[fold == 0])).max(axis=1)
    actual = {row["id"]: row["score"] for row in rows(result, "predictions")}
    assert [actual[doc_id] for doc_id in DATA["id"][::2]] == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("limit", [500, 0.001])
def test_failure_to_converge_is_a_warning(corpus, out, limit):
    settings = plain(model={"kind": "svm"}, limits={"iterations": 2, "matrix_mb": limit})
    warnings = textclf_spark.train(corpus(**DATA), out(), settings).manifest["warnings"]
    assert sum("did not converge in 2 iterations" in warning for warning in warnings) == 1


@pytest.mark.parametrize(
    ("kind", "limits"),
    [
        ("rbf_svm", {"kernel_documents": 299}),
        ("tree", {"matrix_mb": 0.001}),
        ("knn", {"matrix_mb": 0.001}),
    ],
)
def test_a_size_limit_is_named(corpus, out, kind, limits):
    with pytest.raises(InputError, match=f"limits.{next(iter(limits))} is"):
        ours(corpus, out, limits=limits, kind=kind)


def test_a_missing_extra_is_named_before_the_engine_starts(corpus, out, monkeypatch):
    monkeypatch.setattr("textclf_spark.core.extras.find_spec", lambda module: None)
    monkeypatch.setattr("textclf_spark.commands.lifecycle.start_engine", None)
    with pytest.raises(InputError, match=r"model.kind = svm needs .*textclf-spark\[sklearn\]"):
        ours(corpus, out, kind="svm")


def test_a_linear_model_predicts_without_scikit_learn(corpus, out, monkeypatch):
    path = textclf_spark.train(corpus(**DATA), out(), plain(model={"kind": "svm"})).path
    for module in ("sklearn", "sklearn.svm", "pickle"):
        monkeypatch.setitem(sys.modules, module, None)
    assert textclf_spark.Model.load(path).predict(["w45 w55 w65"]) == ["c2"]
