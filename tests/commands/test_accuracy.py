"""Published figures and floors, on real corpora."""

import numpy as np
import pyarrow.parquet as pq
import pytest

import textclf_spark
from tests.samples import metric, plain, rows

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("spark")]
SPLIT = {"split": "split"}


def wang_and_manning(max_n, tokenizer="whitespace", **sections):
    features = {"tokenizer": tokenizer, "max_n": max_n}
    return plain(features=features, model={"weighting": "binary"}, **sections)


@pytest.mark.parametrize(("max_n", "accuracy"), [(1, 0.83548), (2, 0.86644)])
def test_imdb_as_scikit_learn_scores_it(corpora, out, max_n, accuracy):
    config = wang_and_manning(max_n, input=SPLIT, evaluate={"folds": 2})
    result = textclf_spark.evaluate(corpora / "imdb.parquet", out(), config)
    # The margin is for Unicode, which scikit-learn folds differently.
    assert metric(result, "accuracy", "test") == pytest.approx(accuracy, abs=0.0003)


def test_rt_2k_in_its_authors_folds(corpora, out):
    config = wang_and_manning([1, 2], input={"fold": "fold"}, evaluate={"metric": "accuracy"})
    result = textclf_spark.evaluate(corpora / "rt_2k.parquet", out(), config)
    assert [row["mean"] for row in rows(result, "candidates")] == pytest.approx([0.8555, 0.8290])


@pytest.mark.parametrize(
    ("name", "published"), [("rt_polarity", [79.03, 77.94]), ("subjectivity", [93.56, 92.58])]
)
def test_wang_and_mannings_naive_bayes(corpora, out, name, published):
    config = wang_and_manning([1, 2], evaluate={"metric": "accuracy", "folds": 10})
    result = textclf_spark.evaluate(corpora / f"{name}.parquet", out(), config)
    means = [100 * row["mean"] for row in rows(result, "candidates")]
    assert means == pytest.approx(published, abs=1)


@pytest.mark.parametrize(
    ("name", "floor"), [("20newsgroups", 0.85), ("imdb", 0.875), ("banking77", 0.855)]
)
def test_the_defaults_are_accurate_and_calibrated(default_run, name, floor):
    result = default_run(name)
    assert metric(result, "accuracy", "test") >= floor
    assert metric(result, "calibration_error", "test") <= 0.04


def test_routing_at_a_target_precision(corpora, out):
    config = {"input": SPLIT, "decision": {"target_precision": 0.95}}
    result = textclf_spark.evaluate(corpora / "banking77.parquet", out(), config)
    test = rows(result, "predictions", split="test")
    routed = [row["predicted"] == row["label"] for row in test if row["predicted"]]
    assert np.mean(routed) >= 0.95
    assert len(routed) >= 0.7 * len(test)


def test_a_costly_false_positive(corpora, out):
    config = {"decision": {"costs": {"ham": {"spam": 10}}}}
    result = textclf_spark.evaluate(corpora / "sms_spam.parquet", out(), config)
    wrong = [
        row["label"] for row in rows(result, "predictions") if row["predicted"] != row["label"]
    ]
    assert 10 * wrong.count("ham") + wrong.count("spam") <= 140


def test_multi_label_reuters(corpora, out):
    config = {"input": SPLIT | {"label": "labels"}}
    result = textclf_spark.evaluate(corpora / "reuters21578.parquet", out(), config)
    assert metric(result, "micro_f1", "test") >= 0.77
    assert metric(result, "macro_f1", "test") >= 0.43


def on_the_test_split(source, out, model, **sections):
    """Two folds and no calibration: only the final fit bears on the test split's answers."""
    quick = {"evaluate": {"folds": 2}, "decision": {"calibrate": False}}
    config = {"input": SPLIT, "select": {"k": "all"}, "model": model} | quick | sections
    return textclf_spark.evaluate(source, out(), config)


@pytest.mark.parametrize(
    ("name", "kind", "floor"),
    [
        ("20newsgroups", "svm", 0.865),
        ("imdb", "svm", 0.905),
        ("banking77", "svm", 0.89),
        ("imdb", "nbsvm", 0.91),
    ],
)
def test_linear_classifiers(corpora, out, name, kind, floor):
    model = {"kind": kind, "weighting": "tfidf", "alpha": 1}
    result = on_the_test_split(corpora / f"{name}.parquet", out, model)
    assert metric(result, "accuracy", "test") >= floor


@pytest.mark.parametrize(("kind", "floor"), [("svm", 0.86), ("knn", 0.82)])
def test_other_kinds_on_multi_label_reuters(corpora, out, kind, floor):
    config = {"input": SPLIT | {"label": "labels"}, "model": {"kind": kind, "weighting": "tfidf"}}
    config |= {"features": {"max_n": 1}, "select": {"k": 1000}}
    result = textclf_spark.evaluate(corpora / "reuters21578.parquet", out(), config)
    assert metric(result, "micro_f1", "test") >= floor


def test_an_svm_trained_across_the_cluster_is_as_accurate(corpora, out, tmp_path):
    docs = pq.read_table(corpora / "rt_polarity.parquet")
    pq.write_table(docs.take(np.arange(0, len(docs), 2)), source := tmp_path / "half.parquet")
    config = {"model": {"kind": "svm", "weighting": "tfidf"}, "select": {"k": "all"}}
    config["decision"] = {"calibrate": False}
    texts, labels = (docs[name].to_numpy()[1::2] for name in ("text", "label"))
    one, spread = (
        np.mean(
            textclf_spark.train(source, out(), config | limits).model().predict(texts) == labels
        )
        for limits in ({}, {"limits": {"matrix_mb": 0.01}})
    )
    assert spread == pytest.approx(one, abs=0.003)
