"""The predict command."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

from textclf_spark.commands.lifecycle import start_run
from textclf_spark.commands.manifest import DocumentCounts, StepResults
from textclf_spark.commands.options import RunOptions
from textclf_spark.commands.result import Result
from textclf_spark.config import Config, ConfigLike, load
from textclf_spark.context import RunContext, logger
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.documents import Corpus
from textclf_spark.drift import traffic
from textclf_spark.drift.verdict import DriftCheck
from textclf_spark.engine.choice import requested_engine, requested_io
from textclf_spark.errors import InputError
from textclf_spark.model import saving
from textclf_spark.model.prediction_table import Extras
from textclf_spark.model.predictor import Predictor
from textclf_spark.model.training_profile import TrainingProfile
from textclf_spark.prediction.steps import predict_rows
from textclf_spark.storage.location import Location, PathLike

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_NO_EFFECT = "[decision] has no effect here: the model keeps the rule it was trained with."


@overload
def predict(
    source: object,
    model: PathLike,
    out: PathLike,
    config: ConfigLike = None,
    *,
    overwrite: bool = False,
    engine: str | None = None,
    io: str | None = None,
    scratch: PathLike | None = None,
    tables: str | None = None,
) -> Result: ...
@overload
def predict(
    source: object,
    model: PathLike,
    out: None = None,
    config: ConfigLike = None,
    *,
    engine: str | None = None,
    io: str | None = None,
) -> DataFrame: ...
def predict(
    source: object,
    model: PathLike,
    out: PathLike | None = None,
    config: ConfigLike = None,
    *,
    overwrite: bool = False,
    engine: str | None = None,
    io: str | None = None,
    scratch: PathLike | None = None,
    tables: str | None = None,
) -> Result | DataFrame:
    """Classify every row with a saved model.

    With no `out`, nothing runs and nothing is written: the `predictions` table is returned as a
    lazy Spark DataFrame, which is a stream if `source` is one.
    """
    options = RunOptions(engine, io, scratch, tables).prepare(source, model, out)
    settings, folder = load(config), Location.of(model)
    if not settings.predict.drift:
        predictor, profile = saving.load(folder), None
    elif out is None:
        raise InputError("predict.drift writes tables and a verdict, so it needs `out`.")
    else:
        predictor, profile = saving.load_with_profile(folder)
    settings = settings.model_copy(update={"input": settings.input.for_model(predictor.analyser)})
    if out is None:
        return _predict_lazily(source, predictor, settings, options)
    saved = folder, predictor.analyser
    with start_run("predict", source, out, settings, overwrite, options, saved) as started:
        context, corpus = started.context, started.corpus
        if settings.decision.model_fields_set:
            context.log.warn(_NO_EFFECT)
        documents = _count_rows(context, corpus)
        extras = _extras(settings, predictor, context.log.warn)
        with context.step("predict", "Writing predictions"):
            rows, schema = predict_rows(corpus.docs, corpus.passthrough_schema, predictor, extras)
            context.engine.write_table(rows, schema, context.results / "predictions")
        drift = None
        if settings.predict.drift:
            drift = _check_drift(context, corpus, predictor, profile)
        started.publish(StepResults(settings, documents, applied=folder, drift=drift))
    return Result(started.out)


def _extras(config: Config, predictor: Predictor, warn: Callable[[str], None]) -> Extras:
    extras = Extras(config.predict.top, config.predict.probabilities)
    if any(extras) and not predictor.rule.calibration:
        warn("The model is not calibrated, so its classes' probabilities are good only to rank by.")
    return extras


def _check_drift(
    context: RunContext, corpus: Corpus, predictor: Predictor, profile: TrainingProfile | None
) -> dict[str, Any]:
    """Write the drift tables, and return the verdict for the manifest."""
    with context.step("drift", "Measuring drift"):
        check = DriftCheck(predictor, profile, traffic.summarise(corpus.docs, predictor))
        for name, table in check.tables().items():
            (context.results / name).write_table(table)
        return check.to_json()


def _count_rows(context: RunContext, corpus: Corpus) -> DocumentCounts:
    """Count the rows that get an answer, which is all that parse and match input.where."""
    with context.step("survey", "Counting rows"):
        counts = label_counts.count_by(corpus, label_counts.constant_key)
    if malformed := counts.skipped.get("malformed", 0):
        context.log.warn(f"{malformed:,} malformed records have a row of nulls.")
    if blank := counts.skipped.get("no_text"):
        context.log.warn(f"{blank:,} rows have a null text. Their known_terms is 0.")
    skipped = {
        reason: n for reason, n in counts.skipped.items() if reason in ("malformed", "where")
    }
    n_answered = corpus.docs.num_rows - sum(skipped.values())
    return DocumentCounts(n_answered, skipped, corpus.malformed_messages)


def _predict_lazily(
    source: object, predictor: Predictor, config: Config, options: RunOptions
) -> DataFrame:
    if options.tables:
        raise InputError("`tables` needs `out`. Or save the DataFrame that predict returns.")
    if requested_engine(options.engine) == "local":
        raise InputError(
            "With no `out`, predict returns a Spark DataFrame, which the local engine cannot make. "
            'Give `out`, pass engine="spark", or use Model.predict.'
        )
    from textclf_spark.engine.spark.engine import SparkEngine

    others = predictor.analyser.other_columns
    located = options.locate_input(source, config.input, config.limits, False, others)
    if config.decision.model_fields_set:
        logger.warning(_NO_EFFECT)
    spark = SparkEngine.start(None, located.frame, io=requested_io(options.io))
    docs, passthrough_schema, _ = spark.read_input(located)
    extras = _extras(config, predictor, logger.warning)
    return spark.to_dataframe(*predict_rows(docs, passthrough_schema, predictor, extras))
