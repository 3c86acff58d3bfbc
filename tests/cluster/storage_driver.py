"""python storage_driver.py DATA OUT: run every kind of command, and on Spark print some facts."""

import json
import logging
import os
import sys

import textclf_spark
from textclf_spark import InputError, Model, Result

ONE_MODEL = {"select": {"k": 300}, "model": {"kind": "multinomial", "alpha": 1}}
QUICK = ONE_MODEL | {"evaluate": {"folds": 2}, "retrain": {"margin": 1}}


def use_files(data, out):
    batch, other_batch = f"{data}/day-x.csv", f"{data}/day-y.csv"
    textclf_spark.run(f"{data}/corpus", f"{out}/run", QUICK)
    keep = {"input": {"keep": ["at"]}}
    textclf_spark.predict(f"{data}/new/*.parquet", f"{out}/run", f"{out}/predict", keep)
    # These read a whole checkpoint inside a task.
    fits = QUICK | {"model": {"kind": ["svm", "knn"]}}
    textclf_spark.train(batch, f"{out}/fits", fits, scratch=f"{out}/scratch")
    solver = {"model": {"kind": "logistic"}, "limits": {"matrix_mb": 0.001, "iterations": 2}}
    textclf_spark.train(batch, f"{out}/solver", QUICK | solver)
    textclf_spark.retrain(batch, f"{out}/store", "x", QUICK)
    textclf_spark.retrain(other_batch, f"{out}/store", "y", force=True)
    textclf_spark.forget(f"{out}/store", "x")


def use_catalog(data, out):
    from pyspark.sql import SparkSession

    spark = SparkSession.active()
    rows = spark.read.csv(f"{data}/day-x.csv", header=True, escape='"', multiLine=True)
    rows = rows.fillna("")  # Spark reads an empty cell as null.
    spark.sql("CREATE DATABASE reports")
    rows.write.format("hive").option("fileFormat", "parquet").saveAsTable("reports.reviews")
    for part, codec in zip(rows.randomSplit([1.0] * 3), ["snappy", "lz4", "deflate"], strict=True):
        part.write.mode("append").json(f"{out}/packed", compression=codec)
    textclf_spark.audit(f"{out}/packed", f"{out}/codecs")

    def audit(source, folder, prefix="reports.textclf_"):
        result = textclf_spark.audit(source, f"{out}/{folder}", overwrite=True, tables=prefix)
        return result.manifest["catalog_run"]

    runs = [audit("table:reports.reviews", "hive") for _ in range(2)]
    runs.append(audit(f"{data}/day-y.csv", "it's other"))
    terms = spark.table("reports.textclf_terms")
    terms.where(terms.run == runs[0]).write.parquet(f"{out}/from-catalog")
    try:
        audit(f"{data}/day-y.csv", "refused", "no_such`; DROP DATABASE reports; --.x_")
    except InputError as error:
        refusal = str(error)
    rows_by_run = dict(terms.groupBy("run").count().collect())
    return {"catalog_runs": runs, "rows_by_run": rows_by_run, "refusal": refusal}


def main(data, out):
    logging.basicConfig(level="WARNING", format="%(asctime)s %(message)s")
    logging.getLogger("textclf_spark").setLevel("INFO")
    use_files(data, out)
    if "PYSPARK_SUBMIT_ARGS" not in os.environ:
        textclf_spark.audit(f"{data}/day-x.csv", f"{out}/audit")
        return
    facts = {
        "path": Result(f"{out}/run").path,
        "version": textclf_spark.history(f"{out}/store").version,
        "predicted": Model.load(f"{out}/store").predict(["café"])[0],
    }
    print(json.dumps(facts | use_catalog(data, out)))


if __name__ == "__main__":
    main(*sys.argv[1:])
