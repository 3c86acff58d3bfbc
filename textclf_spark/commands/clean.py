"""The clean command."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial

from textclf_spark.cleaning.label_errors import corpus_to_evaluate, locate_label_errors
from textclf_spark.cleaning.steps import add_signatures, find_removals, write_clean_corpus
from textclf_spark.commands.lifecycle import open_run
from textclf_spark.commands.manifest import DocumentCounts, StepResults
from textclf_spark.commands.options import RunOptions
from textclf_spark.commands.result import Result
from textclf_spark.commands.training import cross_validate, prepare_task
from textclf_spark.config import Config, ConfigLike, load, settings
from textclf_spark.context import RunContext
from textclf_spark.corpus.steps import require_two_classes
from textclf_spark.engine.dataset import Checkpoint
from textclf_spark.errors import InputError
from textclf_spark.features.analyser import Analyser
from textclf_spark.formats.input_source import InputSource
from textclf_spark.rewriting.shards import ShardedCorpus, for_writing_back, read_shards
from textclf_spark.storage.location import PathLike


def clean(
    source: object,
    out: PathLike,
    config: ConfigLike = None,
    *,
    label_errors: bool = False,
    dropped: bool = False,
    overwrite: bool = False,
    engine: str | None = None,
    io: str | None = None,
    scratch: PathLike | None = None,
    tables: str | None = None,
) -> Result:
    """Write the corpus back to `out`/kept, in its own format, without copies and near-copies.

    Training rows that the test split holds go too, and with `label_errors` so do likely label
    errors. With `dropped`, the removed rows are written to `out`/dropped.
    """
    loaded, options = load(config), RunOptions(engine, io, scratch, tables).prepare(source, out)
    analyser = settings.build_analyser(loaded) if label_errors else None
    located = for_writing_back(_locate(source, loaded, options, analyser), loaded.output)
    with open_run("clean", located, out, overwrite, options) as opened:
        context = opened.context
        with context.step("read", "Reading the input"):
            sign = partial(add_signatures, loaded.audit.examples, label_errors)
            sharded = read_shards(context, located, sign)
        errors = _find_label_errors(context, sharded, loaded, analyser) if analyser else None
        removals = find_removals(context, sharded, loaded.audit.similarity, errors)
        found = write_clean_corpus(context, sharded, removals, dropped)
        documents = DocumentCounts(sharded.corpus.docs.num_rows, {}, None)
        results = StepResults(loaded, documents, clean=found | {"label_errors": label_errors})
        opened.publish(sharded.corpus, results)
    return Result(opened.out)


def _locate(
    source: object, config: Config, options: RunOptions, analyser: Analyser | None
) -> InputSource:
    """Find the input. Labels are read if it has them, and required only if they were asked for."""
    given, others = config.input, analyser.other_columns if analyser else ()
    find = partial(options.locate_input, source, limits=config.limits, labelled=True, others=others)
    if analyser:
        given.require_labels("clean --label-errors")
    if analyser or any("label" in name for name in given.model_fields_set):
        return find(given)
    with suppress(InputError):  # Any fault but in the labels is raised again below.
        located = find(given)
        if located.files or given.label in getattr(located.frame, "columns", ()):
            return located
    return find(given.model_copy(update={"labelled": False}))


def _find_label_errors(
    context: RunContext, sharded: ShardedCorpus, config: Config, analyser: Analyser
) -> Checkpoint:
    """Evaluate the grid as `run` does, in a folder whose tables are then deleted."""
    evaluating = replace(context, results=context.results / "_evaluation")
    task = prepare_task(evaluating, corpus_to_evaluate(sharded), config, analyser)
    require_two_classes(task.label_counts)
    evaluation = cross_validate(evaluating, task, saving=False).evaluation
    with context.step("suspects", "Looking for label errors"):
        errors = locate_label_errors(evaluation.winner)
    evaluating.results.delete()
    return errors
