"""driver.py DATA OUT [managed]: what a user does with the package, in one SparkSession.

Every kind of Spark runs this, and each must leave the same tables in OUT.
"""

import json
import logging
import platform
import sys
from pathlib import Path

import textclf_spark
from textclf_spark.cli import main
from textclf_spark.engine.spark.session import get_session


def forbid_what_managed_spark_forbids(spark):
    def refuse(*arguments, **options):
        raise PermissionError("Managed Spark does not allow this.")

    frame = type(spark.range(1))
    frame.cache = frame.persist = frame.checkpoint = frame.localCheckpoint = refuse
    frame.rdd = type(spark).sparkContext = property(refuse)
    type(spark.conf).set = type(spark.conf).unset = refuse


def settings(spark):
    return dict(spark.sql("SET").collect())


def use(data, out, managed=False):
    # Not our get_session() first: the command must find or start Spark by itself.
    given = ["--config", f"{data}/settings.toml"]
    if managed:
        from pyspark.sql import SparkSession

        forbid_what_managed_spark_forbids(SparkSession.builder.getOrCreate())
    main(["run", f"{data}/corpus", "--out", f"{out}/run", *given])

    spark = get_session()
    before = settings(spark)
    config = {"input": {"keep": ["at"]}}
    new = spark.read.parquet(f"{data}/new")
    textclf_spark.predict(new, f"{out}/run", f"{out}/predict", config)
    textclf_spark.predict(new, f"{out}/run", config=config).write.parquet(f"{out}/lazy")
    stream = spark.readStream.schema(new.schema).option("maxFilesPerTrigger", 1)
    answers = textclf_spark.predict(stream.parquet(f"{data}/new"), f"{out}/run", config=config)
    writer = answers.writeStream.option("checkpointLocation", f"{out}/checkpoint")
    writer.trigger(availableNow=True).start(f"{out}/stream").awaitTermination()

    # These kinds are fitted in tasks, and not from the counts.
    slower = {"model": {"kind": ["knn", "complement"], "weighting": "tfidf", "alpha": 1}}
    small = {"select": {"k": 300}, "evaluate": {"folds": 2}}
    textclf_spark.evaluate(f"{data}/day-x.csv", f"{out}/evaluate", small | slower)
    for day in "xy":
        bayes = {"model": {"kind": "multinomial", "alpha": 1}, "retrain": {"margin": 1}}
        added = textclf_spark.retrain(f"{data}/day-{day}.csv", f"{out}/store", day, small | bayes)

    try:
        textclf_spark.train(
            spark.createDataFrame([(b"\xff", "a")], "text binary, label string"), f"{out}/bad"
        )
        refusal = None
    except textclf_spark.InputError as error:
        refusal = str(error)
    facts = {"before": before, "after": settings(spark), "refusal": refusal}
    facts |= {"spark": spark.version, "python": platform.python_version()}
    facts |= {"version": added.version, "retrained": str(added.path)}
    Path(out, "facts.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    use(*sys.argv[1:])
