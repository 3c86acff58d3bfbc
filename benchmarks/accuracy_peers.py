"""The peers of the accuracy table. Each tunes itself on the training split, then refits on it all.

Each imports its libraries itself, so that its process pays for no other's.
"""

import os
import random
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks import mllib as spark_peer
from benchmarks.harness import Work

MIN_DF, FOLDS = 2, 5
_AUTOTUNED = "epoch", "lr", "dim", "minn", "maxn", "wordNgrams", "bucket", "loss"

_Split = tuple[list[str], list[list[str]]]  # Texts, and the labels of each.


def is_multilabel(corpus: Path) -> bool:
    return "labels" in pq.read_schema(corpus).names


def read_split(corpus: Path, split: str) -> _Split:
    rows = pq.read_table(corpus).filter(pc.field("split") == split)
    if is_multilabel(corpus):
        return rows["text"].to_pylist(), rows["labels"].to_pylist()
    return rows["text"].to_pylist(), [[label] for label in rows["label"].to_pylist()]


def micro_f1(truth: list[list[str]], predicted: list[list[str]]) -> float:
    """Return the micro-averaged F1. With one label and one answer each, that is the accuracy."""
    right = sum(len({*a} & {*b}) for a, b in zip(truth, predicted, strict=True))
    return 2 * right / sum(map(len, [*truth, *predicted]))


def scikit_learn(corpus: Path) -> Work:
    """Search a linear SVM and complement Naive Bayes, on sublinear tf-idf of words and pairs."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.naive_bayes import ComplementNB
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import MultiLabelBinarizer
    from sklearn.svm import LinearSVC

    start, multilabel = time.perf_counter(), is_multilabel(corpus)
    (texts, labels), (test_texts, truth) = read_split(corpus, "train"), read_split(corpus, "test")
    tfidf = TfidfVectorizer(
        token_pattern=r"[^\W_]+", ngram_range=(1, 2), min_df=MIN_DF, sublinear_tf=True
    )
    binarizer = MultiLabelBinarizer()
    y = binarizer.fit_transform(labels)
    models = [LinearSVC(C=c, random_state=0) for c in (0.3, 1, 3, 10)]
    if multilabel:
        models = [OneVsRestClassifier(model) for model in models]
    else:
        models, y = models + [ComplementNB(alpha=alpha) for alpha in (0.1, 0.3)], y.argmax(axis=1)
    folds = (KFold if multilabel else StratifiedKFold)(FOLDS, shuffle=True, random_state=0)
    search = GridSearchCV(
        Pipeline([("model", models[0])]), {"model": models}, scoring="f1_micro", cv=folds, n_jobs=-1
    )
    answers = search.fit(tfidf.fit_transform(texts), y).predict(tfidf.transform(test_texts))
    names = binarizer.classes_
    predicted = binarizer.inverse_transform(answers) if multilabel else names[answers, None]
    return Work(time.perf_counter() - start, micro_f1(truth, list(map(list, predicted))))


def fasttext_autotuned(corpus: Path, seconds: int) -> Work:
    """Let fastText search its settings for so long, against a tenth of the training split."""
    import fasttext

    def tokenised(texts: list[str]) -> list[str]:
        spaced = pc.replace_substring_regex(pc.utf8_lower(texts), r"([^\pL\pN])", r" \1 ")
        return [" ".join(text.split()) for text in spaced.to_pylist()]

    start, multilabel = time.perf_counter(), is_multilabel(corpus)
    (texts, labels), (test_texts, truth) = read_split(corpus, "train"), read_split(corpus, "test")
    marked = [" ".join(f"__label__{label}" for label in own) for own in labels]
    lines = [f"{own} {text}\n" for own, text in zip(marked, tokenised(texts), strict=True)]
    random.Random(0).shuffle(lines)
    tenth = len(lines) // 10
    fixed = {"thread": os.cpu_count(), "verbose": 0} | ({"loss": "ova"} if multilabel else {})
    with tempfile.TemporaryDirectory() as folder:
        whole, train, validation = (f"{folder}/{name}" for name in ("all", "fit", "check"))
        for path, part in {whole: lines, train: lines[tenth:], validation: lines[:tenth]}.items():
            Path(path).write_text("".join(part), encoding="utf-8")
        model = fasttext.train_supervised(
            train, autotuneValidationFile=validation, autotuneDuration=seconds, **fixed
        )
        best = {name: getattr(model.f.getArgs(), name) for name in _AUTOTUNED}
        with suppress(RuntimeError):  # "Encountered NaN". The model of nine tenths then stands.
            model = fasttext.train_supervised(whole, **best | {"loss": best["loss"].name} | fixed)
    choice = {"k": -1, "threshold": 0.5} if multilabel else {}
    answers, _ = model.predict(tokenised(test_texts), **choice)
    predicted = [[label.removeprefix("__label__") for label in own] for own in answers]
    return Work(time.perf_counter() - start, micro_f1(truth, predicted))


def mllib(corpus: Path) -> Work:
    """Choose Naive Bayes or logistic regression on tf-idf, by a fifth of the training split."""
    from pyspark.ml import Pipeline, classification, evaluation, feature

    start, spark = time.perf_counter(), spark_peer.session()
    rows = spark.read.parquet(str(corpus)).repartition(spark.sparkContext.defaultParallelism)
    train, test = (rows.where(rows["split"] == split).cache() for split in ("train", "test"))
    weighting = [
        feature.IDF(inputCol="counts", outputCol="tfidf"),
        feature.Normalizer(inputCol="tfidf", outputCol="features"),
    ]
    vectoriser = Pipeline(stages=[*spark_peer.vectorising(MIN_DF), *weighting]).fit(train)
    train, test = (
        vectoriser.transform(part).selectExpr("features", "class AS label").cache()
        for part in (train, test)
    )
    models: list[Any] = [classification.LogisticRegression(regParam=0.03, maxIter=20)]
    models += [
        classification.NaiveBayes(modelType=kind, smoothing=smoothing)
        for kind, smoothing in [("multinomial", 0.03), ("complement", 0.3)]
    ]
    accuracy = evaluation.MulticlassClassificationEvaluator(metricName="accuracy").evaluate
    fitting, validation = train.randomSplit([0.8, 0.2], seed=0)
    best = max(models, key=lambda model: accuracy(model.fit(fitting).transform(validation)))
    score = accuracy(best.fit(train).transform(test))
    return Work(time.perf_counter() - start, score)
