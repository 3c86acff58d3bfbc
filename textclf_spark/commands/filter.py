"""The filter command."""

from __future__ import annotations

import re
from numbers import Real

from textclf_spark.commands.lifecycle import open_run
from textclf_spark.commands.manifest import DocumentCounts, StepResults
from textclf_spark.commands.options import RunOptions
from textclf_spark.commands.result import Result
from textclf_spark.config import Config, ConfigLike, load
from textclf_spark.context import RunContext
from textclf_spark.core.values import clean_label, to_text
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.documents import Corpus
from textclf_spark.errors import InputError, listed
from textclf_spark.filtering.scoring import scorer
from textclf_spark.filtering.steps import Request, describe_cut, find_cut, write_rows
from textclf_spark.model import saving
from textclf_spark.model.predictor import Predictor
from textclf_spark.rewriting.shards import for_writing_back, read_shards
from textclf_spark.storage.location import Location, PathLike


def filter(
    source: object,
    model: PathLike,
    out: PathLike,
    config: ConfigLike = None,
    *,
    label: str,
    top: float | None = None,
    min_probability: float | None = None,
    dropped: bool = False,
    score_column: str | None = None,
    overwrite: bool = False,
    engine: str | None = None,
    io: str | None = None,
    scratch: PathLike | None = None,
    tables: str | None = None,
) -> Result:
    """Keep the rows that a saved model scores highest for `label`, in the input's own format.

    Give either `top`, the share to keep, or `min_probability`. The rows go to `out`/kept, and with
    `dropped` the others go to `out`/dropped. `score_column` adds the score to each, by that name.
    """
    options = RunOptions(engine, io, scratch, tables).prepare(source, model, out)
    settings, folder = load(config), Location.of(model)
    predictor = saving.load(folder)
    request = _check_request(predictor, label, top, min_probability, score_column)
    settings = settings.model_copy(update={"input": settings.input.for_model(predictor.analyser)})
    others = predictor.analyser.other_columns
    located = options.locate_input(source, settings.input, settings.limits, False, others)
    located = for_writing_back(located, settings.output, score_column)
    with open_run("filter", located, out, overwrite, options, folder) as opened:
        context = opened.context
        _warn_of_rule(context, predictor, settings, request)
        with context.step("score", "Scoring the input"):
            score = scorer(context.engine, predictor, request.label)
            sharded = read_shards(context, located, score)
            documents = _count_rows(context, sharded.corpus)
        cut = find_cut(context, sharded, request, documents.usable)
        write_rows(context, sharded, cut, dropped)
        found = describe_cut(context, sharded, cut, predictor.analyser, settings.audit.examples)
        if not found["kept"]:
            context.log.warn("No document is kept. Raise --top, or lower --min-probability.")
        results = StepResults(settings, documents, applied=folder, filter=request._asdict() | found)
        opened.publish(sharded.corpus, results)
    return Result(opened.out)


def _check_request(
    predictor: Predictor, label: object, top: object, min_probability: object, column: str | None
) -> Request:
    if (name := clean_label(to_text(label) or "")) not in predictor.classes:
        raise InputError(
            f"The model has no class {listed([label])} (--label). "
            f"Its classes are {listed(predictor.classes)}."
        )
    if (top is None) == (min_probability is None):
        raise InputError("Give one of --top, the share to keep, and --min-probability.")
    if column is not None and not re.fullmatch(r"\w+", column, re.ASCII):
        raise InputError(
            f"--score-column is {listed([column])}. Use letters, digits and underscores."
        )
    assert name
    shares = _share("--top", top), _share("--min-probability", min_probability)
    return Request(name, *shares, column)


def _share(option: str, value: object) -> float | None:
    if value is None:
        return None
    if isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= 1:
        return float(value)
    raise InputError(f"{option} is {listed([value])}. Give a number from 0 to 1: 0.1 is 10%.")


def _warn_of_rule(
    context: RunContext, predictor: Predictor, settings: Config, request: Request
) -> None:
    if settings.decision.model_fields_set:
        context.log.warn("[decision] has no effect here: --top or --min-probability decides.")
    if request.min_probability is not None and not predictor.rule.calibration:
        context.log.warn(
            "The model is not calibrated, so its probabilities are likely to be overconfident. "
            "--top does not depend on them."
        )


def _count_rows(context: RunContext, corpus: Corpus) -> DocumentCounts:
    counts = label_counts.count_by(corpus, label_counts.constant_key)
    skipped = ", ".join(f"{count:,} {reason}" for reason, count in counts.skipped.items())
    if not counts.splits:
        raise InputError(f"The input has no usable row. Skipped: {skipped}.")
    if skipped:
        context.log.warn(f"Skipped rows, which have no score and are not kept: {skipped}.")
    return DocumentCounts(counts.training_size, counts.skipped, None)
