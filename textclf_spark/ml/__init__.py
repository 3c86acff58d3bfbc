"""A Spark ML Estimator and Model. Saved pipelines record this module's name and the classes'."""

from __future__ import annotations

import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark import ml
from pyspark.ml.functions import array_to_vector
from pyspark.ml.util import DefaultParamsReadable, MLReadable, MLWritable
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, NumericType

from textclf_spark.commands.learning import train
from textclf_spark.config import load
from textclf_spark.engine.choice import locate_output
from textclf_spark.engine.spark.functions import vectorised_function
from textclf_spark.errors import InputError, listed
from textclf_spark.formats.options import Column as InputColumn
from textclf_spark.formats.options import Options
from textclf_spark.integrations import mllib_columns, udf
from textclf_spark.integrations.archive import ArchivedModel
from textclf_spark.integrations.columns import argument_names
from textclf_spark.integrations.estimator_settings import (
    decoding_settings,
    reading_options,
    training_settings,
)
from textclf_spark.ml.params import StageParams, TrainingParams
from textclf_spark.ml.persistence import ModelReader, Writer
from textclf_spark.model.model import Model
from textclf_spark.storage.location import Location

__all__ = ["TextClassifier", "TextClassifierModel"]
_ANSWERS = "_textclf_answers"


class TextClassifier(
    TrainingParams,
    ml.Estimator["TextClassifierModel"],
    DefaultParamsReadable["TextClassifier"],
    MLWritable,
):
    """Trains on columns of raw text and labels, as `textclf_spark.train` does.

    Give Params by name: `TextClassifier(inputCol="review", labelCol="stars", kind="svm")`.
    `explainParams()` lists them. Where the settings leave several candidates, `fit` picks the best
    by cross-validation.
    """

    def _fit(self, dataset: DataFrame) -> TextClassifierModel:
        named = {"text": self._text_columns(), "label": self._given("labelCol")}
        columns: dict[str, Any] = {name: value for name, value in named.items() if value}
        if load(self._given("config")).input.multi_hot is None:
            columns["multi_hot"] = False  # In MLlib, an array of numbers lists the classes.
        config = training_settings(self._given("config"), self._shortcuts(), columns)
        with _temporary_folder(self._given("scratch")) as folder:
            result = train(dataset, folder, config, engine="spark", preset=self._given("preset"))
            archive = ArchivedModel.of(result.path)
        model = TextClassifierModel()._with_model(archive)._resetUid(self.uid)
        if isinstance(config.input.label, str):
            model._setDefault(labelCol=config.input.label)
        shared = {p.name: value for p, value in self._paramMap.items() if model.hasParam(p.name)}
        return model.setParams(**shared | {"config": decoding_settings(config)})

    def write(self) -> Writer:
        return Writer(self)


@contextmanager
def _temporary_folder(parent: str | None) -> Iterator[str]:
    """Yield a folder for a run. If executors cannot see it, it is on Spark's file system."""
    with ExitStack() as cleanup:
        if parent:
            path = f"{parent.rstrip('/')}/textclf-{uuid.uuid4().hex[:12]}"
        else:
            path = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="textclf-"))
        folder: Location = locate_output("spark", path)
        cleanup.callback(folder.delete)
        try:
            yield str(folder)
        except InputError as error:
            if "--scratch" not in str(error):
                raise
            raise InputError(
                f"Executors cannot see {folder}, where fit keeps its files. Set the Param scratch "
                "to a URI such as hdfs:// or s3a://, or to a folder that every machine mounts."
            ) from error


class TextClassifierModel(StageParams, ml.Model, MLReadable["TextClassifierModel"], MLWritable):
    """Adds MLlib's columns of predictions to a DataFrame or a stream.

    Get one from `TextClassifier.fit`, or from `TextClassifierModel.load`, which opens a saved stage
    or any folder that `textclf_spark.Model.load` does.
    """

    _archive: ArchivedModel | None = None

    def _with_model(self, archive: ArchivedModel) -> TextClassifierModel:
        self._archive = archive
        return self

    def _require_model(self) -> ArchivedModel:
        if self._archive is None:
            raise InputError("This stage has no model. Use TextClassifierModel.load(path).")
        return self._archive

    @property
    def model(self) -> Model:
        """The model itself, which predicts and explains without Spark."""
        return self._require_model().model

    @property
    def labels(self) -> list[str | None]:
        """The class at each position of the vectors, or None where a number is no class."""
        return mllib_columns.Numbering.of(self.model._predictor.classes).labels

    def _transform(self, dataset: DataFrame) -> DataFrame:
        spark, config = dataset.sparkSession, load(self._given("config"))
        predictor = udf.decided_by(config, self.model)
        numbering = mllib_columns.Numbering.of(predictor.classes)
        multilabel = predictor.rule.policy.multilabel
        options = reading_options(config, predictor.analyser)
        answer = partial(mllib_columns.answers, numbering)
        schema = mllib_columns.answer_schema(multilabel)
        function = udf.model_function(spark, predictor, options, answer, schema)
        arguments = [_column(dataset, name) for name in self._argument_names(options)]
        answers = F.col(_ANSWERS)
        outputs = {
            "rawPredictionCol": array_to_vector(answers["rawPrediction"]),
            "probabilityCol": array_to_vector(answers["probability"]),
            "predictionCol": answers["prediction"],
        }
        metadata = {}
        if not numbering.is_numeric:
            outputs["predictedLabelCol"] = answers["predictedLabel"]
            # As StringIndexer records them, which is where IndexToString looks.
            nominal = {"ml_attr": {"type": "nominal", "vals": numbering.labels}}
            metadata = {} if multilabel else {"predictionCol": nominal}
        if (numbers := self._label_numbers(dataset, numbering, multilabel)) is not None:
            outputs["indexedLabelCol"] = numbers
        added = [
            outputs[param].alias(name, metadata=metadata.get(param, {}))
            for param, name in self._output_names(dataset, list(outputs)).items()
        ]
        answered = dataset.withColumn(_ANSWERS, function(*arguments))
        return answered.select("*", *added).drop(_ANSWERS)

    def _argument_names(self, options: Options) -> list[str]:
        """Return the model's columns, with inputCol or inputCols in place of those of text."""
        names, given = argument_names(options.columns), self._text_columns()
        if not given or given == [column.name for column in options.columns_for("text")]:
            return names
        trained = argument_names(options.columns_for("text"))
        if len(given) != len(trained):
            raise InputError(
                f"The model reads the text columns {listed(trained)}. Name as many in inputCols, "
                "in that order."
            )
        return [*given, *names[len(trained) :]]

    def _label_numbers(
        self, dataset: DataFrame, numbering: mllib_columns.Numbering, multilabel: bool
    ) -> Column | None:
        """Return the true labels as the predictions number them, unless they are so already."""
        name = self.getLabelCol()
        if name not in dataset.columns:
            return None
        dtype = dataset.schema[name].dataType
        if isinstance(dtype, ArrayType) != multilabel:
            return None
        label_type = dtype.elementType if isinstance(dtype, ArrayType) else dtype
        if numbering.is_numeric and isinstance(label_type, NumericType):
            return None
        schema = pa.schema({"number": mllib_columns.answer_schema(multilabel)[2].type})
        task = partial(mllib_columns.number_labels, numbering)
        function = vectorised_function(dataset.sparkSession, task, schema)
        labels = _column(dataset, name).cast("array<string>" if multilabel else "string")
        numbers: Column = function(labels)["number"]
        return numbers

    def _output_names(self, dataset: DataFrame, params: list[str]) -> dict[str, str]:
        """Return each Param's column name. As in MLlib, an empty name leaves the column out."""
        names = {param: name for param in params if (name := self.getOrDefault(param))}
        taken = {name.lower() for name in dataset.columns}
        for param, name in names.items():
            if name.lower() in taken:
                raise InputError(
                    f"There is already a column {listed([name])}. Set {param} to another name."
                )
            taken.add(name.lower())
        return names

    def write(self) -> Writer:
        return Writer(self, self._require_model())

    @classmethod
    def read(cls) -> ModelReader:
        return ModelReader(cls)  # type: ignore[arg-type]


def _column(dataset: DataFrame, name: str) -> Column:
    """Return the column of this name, as training matches names, or else the nested field."""
    matches = InputColumn("text", name).matches(dataset.columns)
    if len(matches) != 1:
        return F.col(name)
    return F.col("`{}`".format(dataset.columns[matches[0]].replace("`", "``")))
