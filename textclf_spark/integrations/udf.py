"""A model as a function of Spark SQL."""

from __future__ import annotations

import json
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from textclf_spark.config import Config, ConfigLike, load
from textclf_spark.engine.spark.engine import SparkEngine
from textclf_spark.engine.spark.functions import vectorised_function
from textclf_spark.formats.options import Options
from textclf_spark.integrations import scoring
from textclf_spark.integrations.estimator_settings import reading_options
from textclf_spark.model import prediction_table, saving
from textclf_spark.model.model import Model
from textclf_spark.model.predictor import Predictor
from textclf_spark.storage.location import PathLike

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def register_udf(
    spark: SparkSession, name: str, model: PathLike | Model, config: ConfigLike = None
) -> Any:
    """Register a model as a SQL function: `SELECT name(text).predicted FROM t`.

    Its arguments are the columns that the model was trained on, and its value is a struct of the
    columns of `predictions`. The function is also returned, for use with DataFrames.
    """
    settings = load(config)
    predictor = decided_by(settings, model if isinstance(model, Model) else Model.load(model))
    extras = prediction_table.Extras(settings.predict.top, settings.predict.probabilities)
    answer = partial(prediction_table.answers, extras=extras)
    schema = prediction_table.answers_schema(predictor, extras)
    options = reading_options(settings, predictor.analyser)
    function = model_function(spark, predictor, options, answer, schema)
    spark.udf.register(name, function)
    return function


def decided_by(config: Config, model: Model) -> Predictor:
    """Return the model's predictor, with any [decision] settings that `config` was given."""
    return model.with_decision(**config.decision.model_dump(exclude_unset=True))._predictor


def model_function(
    spark: SparkSession,
    predictor: Predictor,
    options: Options,
    answer: scoring.Answer,
    schema: pa.Schema,
) -> Any:
    """Return a function of the model's columns. Each executor fetches the model once a session."""
    model = SparkEngine(spark, None).broadcast(saving.to_tables(predictor))
    description = json.dumps(saving.describe(predictor))
    task = partial(scoring.answer_batches, description, model, options, answer)
    return vectorised_function(spark, task, schema)
