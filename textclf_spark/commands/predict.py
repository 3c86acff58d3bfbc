"""The predict command."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, overload

from textclf_spark.commands.lifecycle import start_run
from textclf_spark.commands.manifest import DocumentCounts, StepResults
from textclf_spark.commands.options import RunOptions
from textclf_spark.commands.result import Result
from textclf_spark.config import Config, ConfigLike, load
from textclf_spark.context import RunContext, logger
from textclf_spark.core import extras
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.documents import Corpus
from textclf_spark.decision.settings import override_rule
from textclf_spark.drift import traffic
from textclf_spark.drift.verdict import DriftCheck
from textclf_spark.embedding.steps import in_short_tables
from textclf_spark.engine.choice import requested_engine, requested_io
from textclf_spark.errors import InputError
from textclf_spark.model import saving
from textclf_spark.model.prediction_table import Extras
from textclf_spark.model.predictor import Predictor
from textclf_spark.model.training_profile import TrainingProfile
from textclf_spark.prediction import to_label
from textclf_spark.prediction.exports import Export
from textclf_spark.prediction.sheet_cells import MAX_ROWS, Sheet
from textclf_spark.prediction.steps import predict_rows
from textclf_spark.storage.location import Location, PathLike

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_CLASSES_TO_SUGGEST = 3  # In `to_label`, unless predict.top gives a number.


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
    if out is None:
        _refuse_settings_that_write(settings)
    elif settings.output.format == "xlsx":
        extras.require("xlsxwriter", "excel", "output.format = xlsx")
    if settings.predict.drift:
        trained, profile = saving.load_with_profile(folder)
    else:
        trained, profile = saving.load(folder), None
    settings = settings.model_copy(update={"input": settings.input.for_model(trained.analyser)})
    if out is None:
        return _predict_lazily(
            source, _adjust(trained, settings, logger.warning), settings, options
        )
    warnings: list[str] = []
    predictor, saved = _adjust(trained, settings, warnings.append), (folder, trained.analyser)
    with start_run("predict", source, out, settings, overwrite, options, saved) as started:
        context, corpus = started.context, started.corpus
        for warning in warnings:
            context.log.warn(warning)
        documents = _count_rows(context, corpus)
        _write_predictions(context, corpus, predictor, settings, documents)
        if settings.predict.to_label:
            _write_to_label(context, corpus, predictor, settings)
        drift = None
        if settings.predict.drift:  # What the model recorded, it recorded under its own rule.
            drift = _check_drift(context, corpus, trained, profile)
        started.publish(StepResults(settings, documents, applied=folder, drift=drift))
    return Result(started.out)


def _refuse_settings_that_write(config: Config) -> None:
    writes = {
        "predict.drift writes tables and a verdict": config.predict.drift,
        "predict.to_label writes a table": config.predict.to_label,
        "output.format is for files": config.output.format != "parquet",
    }
    for cause in filter(writes.get, writes):
        raise InputError(f"{cause}, so it needs `out`.")


def _adjust(trained: Predictor, config: Config, warn: Callable[[str], None]) -> Predictor:
    """Return the model with the [decision] settings that were given."""
    if any(_extras(config)) and not trained.rule.calibration:
        warn("The model is not calibrated, so its classes' probabilities are good only to rank by.")
    return replace(
        trained, rule=override_rule(trained.rule, config.decision, trained.classes, warn)
    )


def _extras(config: Config) -> Extras:
    return Extras(config.predict.top, config.predict.probabilities)


def _write_predictions(
    context: RunContext, corpus: Corpus, predictor: Predictor, config: Config, rows: DocumentCounts
) -> None:
    kept, n_rows = corpus.passthrough_schema, rows.usable + rows.skipped.get("malformed", 0)
    with context.step("predict", "Writing predictions"):
        docs = in_short_tables(corpus.docs) if predictor.embedding_classifiers else corpus.docs
        answers, schema = predict_rows(docs, kept, predictor, _extras(config))
        top = min(config.predict.top, len(predictor.classes))
        sheet = Sheet(schema, len(schema) - len(kept), top)
        export = Export(context, "predictions", sheet, config.output)
        if export.is_for_excel and config.predict.to_label and n_rows >= MAX_ROWS:
            context.log.warn("The predictions are too many for Excel, so they are only in Parquet.")
            export.write_parquet(answers, context.results / "predictions")
            return
        if export.is_for_excel:
            sheet.check_size(n_rows)  # Before any document is scored.
        export.write(answers)


def _write_to_label(
    context: RunContext, corpus: Corpus, predictor: Predictor, config: Config
) -> None:
    wanted = config.predict.to_label
    top = min(config.predict.top or _CLASSES_TO_SUGGEST, len(predictor.classes))
    names = [*config.input.text_columns, *predictor.analyser.other_columns]
    with context.step("to_label", "Choosing documents to label"):
        chosen = to_label.choose(corpus, predictor, wanted)
        tables, schema, n_own = to_label.table(
            chosen, predictor, top, names, corpus.passthrough_schema
        )
        export = Export(context, "to_label", Sheet(schema, n_own, top), config.output)
        export.write(context.engine.checkpoint_of(tables), shorten=True)
    if (found := sum(map(len, chosen))) < wanted:
        context.log.warn(
            f"to_label has {found:,} of the {wanted:,} documents that were asked for. No others "
            "were found that have text, and are not near-copies of those."
        )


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
    spark = SparkEngine.start(None, located.frame, io=requested_io(options.io))
    docs, passthrough_schema, _ = spark.read_input(located)
    return spark.to_dataframe(*predict_rows(docs, passthrough_schema, predictor, _extras(config)))
