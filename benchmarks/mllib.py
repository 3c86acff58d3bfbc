"""MLlib as a peer, and `textclf predict` against it."""

import os
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.evaluation import ALPHAS, CONFIG, FOLDS, KS, MIN_DF
from benchmarks.harness import Work


def session() -> Any:
    from pyspark.sql import SparkSession

    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    memory_mb = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2**20
    # Not our session: its JVM is tuned to start fast, and here the JVM does all the work.
    spark = (
        SparkSession.builder.master("local[*]")
        .config("spark.driver.memory", f"{memory_mb // 2}m")
        .config("spark.driver.extraJavaOptions", "-XX:+UseParallelGC")
        .config("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
        .config("spark.ui.enabled", "false")
        .getOrCreate()
    )
    spark.conf.set("spark.sql.shuffle.partitions", spark.sparkContext.defaultParallelism)
    return spark


def _rows(spark: Any, corpus: Path) -> Any:
    rows = spark.read.parquet(str(corpus)).select("text", "label").dropna()
    return rows.repartition(spark.sparkContext.defaultParallelism)


def vectorising(min_df: int = MIN_DF) -> list[Any]:
    from pyspark.ml import feature

    return [
        feature.RegexTokenizer(inputCol="text", outputCol="words", pattern=r"[^\p{L}\p{N}]+"),
        feature.NGram(n=2, inputCol="words", outputCol="pairs"),
        feature.SQLTransformer(statement="SELECT *, concat(words, pairs) AS terms FROM __THIS__"),
        feature.StringIndexer(inputCol="label", outputCol="class"),
        feature.CountVectorizer(
            inputCol="terms", outputCol="counts", minDF=min_df, vocabSize=2**24
        ),
    ]


def mllib_one_model(corpus: Path) -> Work:
    """Vectorise and fit one model, with no selection or scoring: the second time in a session.

    The step `predict` is the second time that the model's pipeline writes its predictions.
    """
    from pyspark.ml import Pipeline
    from pyspark.ml.classification import NaiveBayes

    spark = session()
    pipeline = Pipeline(stages=[*vectorising(), NaiveBayes(featuresCol="counts", labelCol="class")])
    for _ in range(2):
        spark.catalog.clearCache()
        start = time.perf_counter()
        # Cached, because each of the three estimators reads it.
        model = pipeline.fit(_rows(spark, corpus).cache())
    fitting = time.perf_counter() - start
    spark.catalog.clearCache()
    with tempfile.TemporaryDirectory() as out:
        for _ in range(2):
            start = time.perf_counter()
            answers = model.transform(_rows(spark, corpus)).select("prediction", "probability")
            answers.write.parquet(out, mode="overwrite")
        return Work(fitting, steps={"predict": time.perf_counter() - start})


def textclf_predict(corpus: Path) -> Work:
    """Time `predict` with the same model as MLlib's, the second time in a session."""
    from textclf_spark import predict, train

    config = CONFIG | {"select": {"k": "all"}, "model": CONFIG["model"] | {"alpha": 1}}
    with tempfile.TemporaryDirectory() as model, tempfile.TemporaryDirectory() as out:
        train(str(corpus), model, config, engine="spark")
        for _ in range(2):
            start = time.perf_counter()
            result = predict(str(corpus), model, out, overwrite=True, engine="spark")
        return Work(time.perf_counter() - start, steps=result.manifest["seconds"])


def mllib_cross_validator(corpus: Path) -> Work:
    """Time the 60 fits, on counts that are made once and cached."""
    from pyspark.ml import Pipeline, classification, evaluation, feature, tuning

    spark, start = session(), time.perf_counter()
    rows = _rows(spark, corpus).cache()
    counts = Pipeline(stages=vectorising()).fit(rows).transform(rows).select("counts", "class")
    select = feature.ChiSqSelector(featuresCol="counts", outputCol="features", labelCol="class")
    model = classification.NaiveBayes(labelCol="class")
    grid = tuning.ParamGridBuilder().addGrid(select.numTopFeatures, KS)
    search = tuning.CrossValidator(
        estimator=Pipeline(stages=[select, model]),
        estimatorParamMaps=grid.addGrid(model.smoothing, ALPHAS).build(),
        evaluator=evaluation.MulticlassClassificationEvaluator(
            labelCol="class", metricName="accuracy"
        ),
        numFolds=FOLDS,
        seed=0,
    ).fit(counts.cache())
    return Work(time.perf_counter() - start, max(search.avgMetrics))
