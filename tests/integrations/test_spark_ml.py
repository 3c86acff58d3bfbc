"""The Spark ML stages, in MLlib's own tools, against scikit-learn's Naive Bayes and metrics."""

import shutil

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import (
    BinaryClassificationEvaluator,
    MulticlassClassificationEvaluator,
    MultilabelClassificationEvaluator,
)
from pyspark.ml.feature import IndexToString, StringIndexer
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from sklearn import metrics
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer

import textclf_spark
from tests.samples import plain, tagged, topical
from textclf_spark import InputError
from textclf_spark.integrations.mllib_columns import Numbering
from textclf_spark.ml import TextClassifier, TextClassifierModel

RAW = plain(decision={"calibrate": False})


def frame_of(spark, **columns):
    return spark.createDataFrame(list(zip(*columns.values(), strict=True)), list(columns))


def peer(texts, labels, alpha=1):
    return make_pipeline(CountVectorizer(), MultinomialNB(alpha=alpha)).fit(texts, labels)


def stage_of(data, out, config=RAW):
    """Return the stage of a run's folder, which is then deleted."""
    folder = textclf_spark.train(pd.DataFrame(data), out(), config, engine="local").path
    stage = TextClassifierModel.load(folder)
    shutil.rmtree(folder)
    return stage


@pytest.mark.parametrize(
    ("classes", "numbers", "labels"),
    [
        (["0", "1"], [0, 1], ["0", "1"]),
        (["1", "3"], [1, 3], [None, "1", None, "3"]),
        (["-1", "1"], [-1, 1], ["-1", "1"]),
        (["1000", "200"], [1000, 200], ["200", "1000"]),
        (["0.5", "10", "2"], [0.5, 10, 2], ["0.5", "2", "10"]),
        (["1", "a"], [0, 1], ["1", "a"]),
        (["01", "1"], [0, 1], ["01", "1"]),
        (["1", "nan"], [0, 1], ["1", "nan"]),
    ],
)
def test_classes_are_numbered_by_value_where_they_have_one(classes, numbers, labels):
    numbering = Numbering.of(classes)
    assert (numbering.numbers.tolist(), numbering.labels) == (numbers, labels)


def test_twelve_numeric_classes_fit_and_evaluate_as_in_scikit_learn(spark, tmp_path):
    data = topical(240, shares=[1 / 12] * 12)
    texts, y = data["text"], [float(label[1:]) for label in data["label"]]
    frame = frame_of(spark, **{"the.review": texts, "stars": y})
    estimator = TextClassifier(inputCol="the.review", config=RAW, scratch=tmp_path)
    scored = estimator.setLabelCol("stars").fit(frame).transform(frame)
    assert not list(tmp_path.iterdir())
    assert scored.columns == [*frame.columns, "rawPrediction", "probability", "prediction"]
    rows, expected = scored.collect(), peer(texts, y).predict_proba(texts)
    assert [row.prediction for row in rows] == expected.argmax(axis=1).tolist()
    assert np.array([row.probability for row in rows]) == pytest.approx(expected, abs=1e-6)
    evaluator = MulticlassClassificationEvaluator(labelCol="stars", metricName="logLoss")
    assert evaluator.evaluate(scored) == pytest.approx(metrics.log_loss(y, expected), rel=1e-4)


def test_string_labels_are_numbered_for_evaluators(spark, out):
    data, new = topical(shares=(0.6, 0.4)), topical(80, shares=(0.6, 0.4), seed=1)
    stage, theirs = stage_of(data, out), peer(data["text"], data["label"])
    scored = stage.transform(frame_of(spark, **new))
    rows = IndexToString(inputCol="prediction", outputCol="name").transform(scored).collect()
    assert stage.labels == ["c0", "c1"]
    assert [r.predictedLabel for r in rows] == [r.name for r in rows]
    assert [r.name for r in rows] == theirs.predict(new["text"]).tolist()
    area = metrics.roc_auc_score(new["label"], theirs.predict_proba(new["text"])[:, 1])
    evaluator = BinaryClassificationEvaluator(labelCol="indexedLabel")
    assert evaluator.evaluate(scored) == pytest.approx(area)
    odd = frame_of(spark, text=[None, "a", "b"], label=["c1 ", "unseen", None])
    assert [row.indexedLabel for row in stage.transform(odd).collect()] == [1, 2, None]


def test_several_labels_suit_the_multilabel_evaluator(spark, out):
    data = tagged(120)
    stage = stage_of(data, out, plain())
    scored = stage.transform(frame_of(spark, **data))
    expected = stage.model.predict(data["text"])
    assert [row.predictedLabel for row in scored.collect()] == expected
    truth, predicted = map(MultiLabelBinarizer().fit_transform, (data["label"], expected))
    evaluator = MultilabelClassificationEvaluator(
        labelCol="indexedLabel", metricName="microF1Measure"
    )
    assert evaluator.evaluate(scored) == pytest.approx(
        metrics.f1_score(truth, predicted, average="micro")
    )


@pytest.mark.slow
def test_a_saved_pipeline_needs_no_other_folder_and_transforms_a_stream(spark, out):
    data, saved = topical(), str(out())
    stage = stage_of(data, out, plain()).setConfig({"decision": {"min_probability": 0.8}})
    PipelineModel([stage.setInputCol("body").setRawPredictionCol("")]).save(saved)
    frame = frame_of(spark, id=data["id"], body=data["text"])
    frame.write.parquet(inbox := str(out()))
    stream = PipelineModel.load(saved).transform(
        spark.readStream.schema(frame.schema).parquet(inbox)
    )
    assert stream.columns == ["id", "body", "probability", "prediction", "predictedLabel"]
    writer = stream.writeStream.option("checkpointLocation", str(out())).trigger(availableNow=True)
    writer.start(answers := str(out())).awaitTermination()
    rows, expected = (
        spark.read.parquet(answers).orderBy("id").collect(),
        stage.model.with_decision(min_probability=0.8).predict(data["text"]),
    )
    assert [row.predictedLabel for row in rows] == expected
    assert [row.prediction for row in rows] == [label and float(label[1]) for label in expected]
    assert None in expected


@pytest.mark.slow
def test_a_cross_validator_tunes_a_pipeline_and_is_saved(spark, out):
    data = topical(200)
    fold = np.arange(200) % 2
    frame = frame_of(spark, text=data["text"], topic=data["label"], fold=fold.tolist())
    classifier, alphas = TextClassifier(config=RAW), [30.0, 0.5]
    indexer = StringIndexer(inputCol="topic", outputCol="label", stringOrderType="alphabetAsc")
    validator = CrossValidator(
        estimator=Pipeline(stages=[indexer, classifier]),
        estimatorParamMaps=ParamGridBuilder().addGrid(classifier.alpha, alphas).build(),
        evaluator=MulticlassClassificationEvaluator(metricName="accuracy"),
        numFolds=2,
        foldCol="fold",
        parallelism=2,
    )
    validator.fit(frame).save(saved := str(out()))
    loaded, x, y = CrossValidatorModel.load(saved), np.array(data["text"]), np.array(data["label"])
    sides = fold == 0, fold == 1
    expected = [np.mean([peer(x[~s], y[~s], a).score(x[s], y[s]) for s in sides]) for a in alphas]
    assert loaded.avgMetrics == pytest.approx(expected)
    predicted = [f"c{row.prediction:.0f}" for row in loaded.transform(frame).collect()]
    assert predicted == peer(x, y, alphas[np.argmax(expected)]).predict(x).tolist()


def test_an_estimator_keeps_its_params_when_saved(spark, out, tmp_path):
    (settings := tmp_path / "settings.toml").write_text("features.char_n = 3")
    estimator = TextClassifier(config=settings, alpha=np.array([0.1, 1])).setMaxN(np.int64(1))
    settings.unlink()
    estimator.save(saved := str(out()))
    estimator.setK("all").write().overwrite().save(saved)
    loaded = TextClassifier.load(saved)
    assert (loaded.getAlpha(), loaded.getMaxN(), loaded.getK()) == ([0.1, 1], 1, "all")
    assert loaded.getConfig() == {"features": {"char_n": 3}}


def test_mistakes_are_refused_before_any_job(spark, out, tmp_path):
    stage, frame = stage_of(topical(60), out), frame_of(spark, text=["a"], prediction=[1.0])
    with pytest.raises(InputError, match=r'already a column "prediction"\. Set predictionCol'):
        stage.transform(frame)
    with pytest.raises(InputError, match="Name as many"):
        stage.transform(frame, {stage.inputCols: ["text", "text"]})
    with pytest.raises(InputError, match='no column "label"'):
        TextClassifier().fit(frame)
    with pytest.raises(InputError, match='no preset "fast"'):
        TextClassifier(preset="fast").fit(frame)
    with pytest.raises(TypeError, match='no Param "featuresCol"'):
        TextClassifier(featuresCol="text")
    with pytest.raises(InputError, match="no model"):
        TextClassifierModel.load(str(tmp_path))
