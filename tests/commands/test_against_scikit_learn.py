"""The whole path against a slow, obvious one that refits everything from each fold's text."""

import json
from collections import Counter
from functools import cache

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.stats import chi2_contingency
from sklearn import metrics
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB

import textclf_spark
from tests.samples import metric, rows

KINDS = {"multinomial": MultinomialNB, "complement": ComplementNB, "bernoulli": BernoulliNB}


@cache
def chi2(*cells):
    return chi2_contingency(np.reshape(cells, (2, 2)), correction=False).statistic


def best_terms(x, labels, k):
    """Terms are in code-point order, so a stable sort breaks ties as documented."""
    df, scores = (x > 0).sum(axis=0).A1, []
    for label in set(labels):
        inside, size = (x[labels == label] > 0).sum(axis=0).A1, (labels == label).sum()
        outside, rest = df - inside, len(labels) - size
        scores.append(list(map(chi2, inside, size - inside, outside, rest - outside)))
    return np.argsort(-np.max(scores, axis=0).round(8), kind="stable")[:k]


def predictions(params, train, labels, held):
    if params["k"] != "all":
        selected = best_terms(train, labels, params["k"])
        train, held = train[:, selected], held[:, selected]
    if params.get("weighting") == "binary":
        train, held = train.sign(), held.sign()
    model = KINDS[params["kind"]](alpha=params["alpha"]).fit(train, labels)
    actual = model.classes_[model.predict_joint_log_proba(held).round(9).argmax(axis=1)]
    if params["kind"] == "complement":
        actual[held.getnnz(axis=1) == 0] = model.classes_[model.class_count_.argmax()]
    return actual


def test_every_folds_confusion_matrix(spark, corpora, corpus, out):
    trec = pq.read_table(corpora / "trec.parquet").to_pandas()
    trec = trec[trec.text.map(str.isascii)]
    texts, labels, folds = np.array(trec.text), np.array(trec.label), np.arange(len(trec)) % 3
    config = {
        "input": {"fold": "fold"},
        "select": {"k": [300, "all"]},
        "model": {"kind": list(KINDS), "weighting": ["binary", "count"], "alpha": 0.3},
    }
    result = textclf_spark.evaluate(corpus(text=texts, label=labels, fold=folds), out(), config)
    candidates = rows(result, "candidates")
    assert len(candidates) == 10
    for fold in range(3):
        held = folds == fold
        words = CountVectorizer(token_pattern="[a-z0-9]+", ngram_range=(1, 2), min_df=2)
        x = words.fit_transform(texts[~held]), labels[~held], words.transform(texts[held])
        for point in candidates:
            expected = Counter(
                zip(labels[held], predictions(json.loads(point["params"]), *x), strict=True)
            )
            actual = rows(result, "confusion", candidate=point["candidate"], fold=fold)
            assert {(r["label"], r["predicted"]): r["count"] for r in actual} == expected, point


@pytest.mark.parametrize(
    "name",
    [
        "trec",
        pytest.param("20newsgroups", marks=pytest.mark.slow),
        pytest.param("imdb", marks=pytest.mark.slow),
        pytest.param("banking77", marks=pytest.mark.slow),
    ],
)
def test_curve_areas_and_log_loss_on_the_test_split(default_run, corpora, name):
    result = default_run(name)
    test = pq.read_table(corpora / f"{name}.parquet", filters=[("split", "=", "test")])
    model, truth = result.model(), np.array(test["label"].to_pylist())
    log_p = model.predict_log_proba(test["text"])
    for label, scores in zip(model.classes_, log_p.T, strict=True):
        roc = metrics.roc_auc_score(truth == label, scores)
        pr = metrics.average_precision_score(truth == label, scores)
        assert metric(result, "roc_auc", "test", label) == pytest.approx(roc, abs=0.002)
        assert metric(result, "pr_auc", "test", label) == pytest.approx(pr, abs=0.002)
    loss = metrics.log_loss(truth, np.exp(log_p))
    assert metric(result, "log_loss", "test") == pytest.approx(loss, abs=0.002)
