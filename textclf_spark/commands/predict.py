"""The predict command."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, overload

from textclf_spark.commands.job import job, log
from textclf_spark.commands.result import Result
from textclf_spark.config import Config, ConfigLike, load
from textclf_spark.corpus import label_counts
from textclf_spark.engine.spark.session import session
from textclf_spark.formats.located import locate
from textclf_spark.model import saving
from textclf_spark.model.predictor import Predictor
from textclf_spark.prediction.steps import predictions_frame, write_predictions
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
) -> Result: ...
@overload
def predict(
    source: object, model: PathLike, out: None = None, config: ConfigLike = None
) -> DataFrame: ...
def predict(
    source: object,
    model: PathLike,
    out: PathLike | None = None,
    config: ConfigLike = None,
    *,
    overwrite: bool = False,
) -> Result | DataFrame:
    """Classify every row with a saved model.

    With no `out`, nothing runs and nothing is written: the `predictions` table is returned as a
    lazy DataFrame, which is a stream if `source` is one.
    """
    given, saved = load(config), Location.of(model)
    predictor = saving.load(saved)
    given = given.model_copy(update={"input": given.input.for_model(predictor.analyser)})
    if out is None:
        return _lazy(source, predictor, given)
    with job(
        "predict", source, Location.of(out), given, overwrite, (saved, predictor.analyser)
    ) as this:
        if given.decision.model_fields_set:
            this.warn(_NO_EFFECT)
        with this.step("survey", "Counting rows"):
            found = this.corpus.survey(partial(label_counts.by_hash, 0, 1))
        unread = found.skipped.get("malformed", 0)
        rows = sum(found.splits.values()) + sum(found.skipped.values())
        this.facts |= {
            "documents": rows - unread,
            "skipped": {"malformed": unread} if unread else {},
        }
        this.facts["model"] = str(saved)
        if unread:
            this.warn(f"{unread:,} malformed records have a row of nulls.")
        if blank := found.skipped.get("no_text"):
            this.warn(f"{blank:,} rows have a null text. Their known_terms is 0.")
        with this.step("predict", "Writing predictions"):
            write_predictions(this.corpus, predictor, this.results / "predictions")
    return Result(out)


def _lazy(source: object, predictor: Predictor, config: Config) -> DataFrame:
    others = predictor.analyser.other_columns
    located = locate(source, config.input, config.limits, labelled=False, others=others)
    if config.decision.model_fields_set:
        log.warning(_NO_EFFECT)
    return predictions_frame(session(located.frame, streaming=True), located, predictor)
