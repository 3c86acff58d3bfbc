"""driver.py DATA OUT [managed | files]: call the package as a user does, in one process.

Every cluster, and the local engine, runs this program, and each must leave the same tables in OUT.
`managed` forbids what managed Spark forbids. `files` leaves out the calls that take a DataFrame.
"""

import json
import logging
import platform
import sys
from pathlib import Path
from unittest import mock

import textclf_spark
from textclf_spark.classifiers.training import TrainingSet
from textclf_spark.cli import main

KEEP_TIME = {"input": {"keep": ["at"]}}
SMALL = {"select": {"k": 300}, "evaluate": {"folds": 2}}


def start_managed_session():
    """Start a session that refuses caching, RDDs, the SparkContext and changes of settings."""
    from pyspark.sql import SparkSession

    def refuse(*arguments, **options):
        raise PermissionError("Managed Spark does not allow this.")

    spark = SparkSession.builder.getOrCreate()
    frame = type(spark.range(1))
    frame.cache = frame.persist = frame.checkpoint = frame.localCheckpoint = refuse
    frame.rdd = type(spark).sparkContext = property(refuse)
    type(spark.conf).set = type(spark.conf).unset = refuse


def spark_settings(spark):
    return dict(spark.sql("SET").collect())


def spy_on(owner, method):
    """Return a context that records the calls of a method, and still makes them."""
    return mock.patch.object(owner, method.__name__, autospec=True, side_effect=method)


def train_distributed(data, out, kind, remote_stages):
    """Train with a matrix too large for one task. Return each solver step's remote stages."""
    stages_by_step, aggregate = [], TrainingSet.aggregate

    def counting_aggregate(*arguments):
        stages_before = remote_stages.call_count
        sums = aggregate(*arguments)
        stages_by_step.append(remote_stages.call_count - stages_before)
        return sums

    config = SMALL | {
        "model": {"kind": kind, "weighting": "tfidf", "c": 1},
        "decision": {"calibrate": False},
        "limits": {"matrix_mb": 0.01, "iterations": 3},
    }
    with mock.patch.object(TrainingSet, aggregate.__name__, counting_aggregate):
        textclf_spark.train(f"{data}/corpus", f"{out}/{kind}", config)
    return stages_by_step


def use_files(data, out, remote_stages):
    """Evaluate, retrain and train on files. Return facts for the tests to check."""
    # kNN is fitted in tasks, and not from the counts.
    learners = {"model": {"kind": ["knn", "complement"], "weighting": "tfidf", "alpha": 1}}
    textclf_spark.evaluate(f"{data}/day-x.csv", f"{out}/evaluate", SMALL | learners)
    bayes = {"model": {"kind": "multinomial", "alpha": 1}, "retrain": {"margin": 1}}
    for day in "xy":
        added = textclf_spark.retrain(f"{data}/day-{day}.csv", f"{out}/store", day, SMALL | bayes)
    stages = {
        kind: train_distributed(data, out, kind, remote_stages) for kind in ("svm", "logistic")
    }
    return {"version": added.version, "retrained": str(added.path), "solver_stages": stages}


def use_dataframes(spark, data, out):
    """Predict into a folder, lazily and as a stream. Return the message that refuses bad input."""
    model, new = f"{out}/run", spark.read.parquet(f"{data}/new")
    textclf_spark.predict(new, model, f"{out}/predict", KEEP_TIME)
    textclf_spark.predict(new, model, config=KEEP_TIME).write.parquet(f"{out}/lazy")
    stream = spark.readStream.schema(new.schema).option("maxFilesPerTrigger", 1)
    answers = textclf_spark.predict(stream.parquet(f"{data}/new"), model, config=KEEP_TIME)
    write_stream(answers, f"{out}/stream")

    not_utf8 = spark.createDataFrame([(b"\xff", "a")], "text binary, label string")
    try:
        textclf_spark.train(not_utf8, f"{out}/bad")
    except textclf_spark.InputError as error:
        return str(error)
    return None


def use_sql_and_ml(spark, data, out):
    """Predict through a SQL function, and through a stage that is fitted, saved and loaded."""
    import pandas as pd
    from pyspark.ml import Pipeline, PipelineModel
    from pyspark.ml.evaluation import MulticlassClassificationEvaluator

    from textclf_spark.ml import TextClassifier

    new = spark.read.parquet(f"{data}/new")
    stream = spark.readStream.schema(new.schema).parquet(f"{data}/new")
    textclf_spark.register_udf(spark, "classify", f"{out}/run")
    query = "SELECT id, answer.*, at FROM (SELECT *, classify(text) AS answer FROM arrivals)"
    new.createOrReplaceTempView("arrivals")
    spark.sql(query).write.parquet(f"{out}/sql")
    stream.createOrReplaceTempView("arrivals")
    write_stream(spark.sql(query), f"{out}/sql-stream")

    day = pd.read_csv(f"{data}/day-x.csv").dropna()
    labelled = spark.createDataFrame(day.values.tolist(), "id string, text string, label string")
    stage = TextClassifier(kind="multinomial", alpha=1, config=SMALL)
    fitted = Pipeline(stages=[stage]).fit(labelled)
    fitted.save(f"{out}/pipeline")
    fitted.stages[0].write().overwrite().save(f"{out}/stage")
    loaded = PipelineModel.load(f"{out}/pipeline")
    write_stream(loaded.transform(stream).select("id", "predictedLabel"), f"{out}/stage-stream")
    evaluator = MulticlassClassificationEvaluator(labelCol="indexedLabel", metricName="logLoss")
    # The same training, from the driver's memory.
    textclf_spark.train(
        day, f"{out}/memory", SMALL | {"model": {"kind": "multinomial", "alpha": 1}}
    )
    return evaluator.evaluate(loaded.transform(labelled))


def write_stream(rows, path):
    writer = rows.writeStream.option("checkpointLocation", f"{path}-checkpoint")
    writer.trigger(availableNow=True).start(path).awaitTermination()


def use_spark(data, out):
    from textclf_spark.engine.spark.partitions import SparkPartitions
    from textclf_spark.engine.spark.session import get_session

    spark = get_session()
    facts = {"spark": spark.version, "settings_before": spark_settings(spark)}
    facts["refusal"] = use_dataframes(spark, data, out)
    facts["stage_log_loss"] = use_sql_and_ml(spark, data, out)
    with spy_on(SparkPartitions, SparkPartitions.run) as spark_jobs:
        facts |= use_files(data, out, spark_jobs)
    return facts | {"settings_after": spark_settings(spark)}


def use_local_engine(data, out):
    from textclf_spark.engine.local.pool import WorkerPool

    textclf_spark.predict(f"{data}/new", f"{out}/run", f"{out}/predict", KEEP_TIME)
    with spy_on(WorkerPool, WorkerPool.map_unordered) as worker_stages:
        facts = use_files(data, out, worker_stages)
    return facts | {"imported_pyspark": "pyspark" in sys.modules}


def drive(data, out, mode=None):
    if mode == "managed":
        start_managed_session()
    # This comes before any get_session(): the command must choose and start its engine by itself.
    main(["run", f"{data}/corpus", "--out", f"{out}/run", "--config", f"{data}/settings.toml"])
    facts = use_local_engine(data, out) if mode == "files" else use_spark(data, out)
    facts |= {"python": platform.python_version(), "package": textclf_spark.__file__}
    Path(out, "facts.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    drive(*sys.argv[1:])
