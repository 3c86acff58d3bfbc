"""The commands that learn from a corpus, into a folder of results.

`source` is a path, several paths or a DataFrame. `config` is a TOML file, a nested dict or a
`Config`. `engine` is "auto", "spark" or "local", and `io` is "auto", "arrow" or "spark".
`scratch` is a folder for checkpoints, and `tables` is a prefix for catalog tables. Bad input raises
`InputError`, and leaves `out` as it was. `preset` is "accurate", for settings beneath `config`.
"""

from textclf_spark.auditing.slices.steps import survey_slices, write_slices
from textclf_spark.auditing.steps import audit_corpus
from textclf_spark.auditing.unlabelled.steps import audit_unlabelled
from textclf_spark.commands.hints import suggest_unlabelled
from textclf_spark.commands.lifecycle import Run, start_run
from textclf_spark.commands.manifest import DocumentCounts, StepResults
from textclf_spark.commands.options import RunOptions
from textclf_spark.commands.result import Result
from textclf_spark.commands.training import (
    LearningTask,
    count_only,
    cross_validate,
    prepare_task,
    save_winner,
    terms_to_audit,
    train_best,
    train_only_candidate,
)
from textclf_spark.config import ConfigLike, load, settings
from textclf_spark.corpus.steps import plan_without_folds, require_two_classes
from textclf_spark.storage.location import PathLike


def run(
    source: object,
    out: PathLike,
    config: ConfigLike = None,
    *,
    overwrite: bool = False,
    engine: str | None = None,
    io: str | None = None,
    scratch: PathLike | None = None,
    tables: str | None = None,
    preset: str | None = None,
) -> Result:
    """Audit, evaluate and train, from one count."""
    options, config = RunOptions(engine, io, scratch, tables), load(config, preset=preset)
    with start_run("run", source, out, config, overwrite, options) as started:
        context, task = started.context, _prepare_classification(started)
        slices = survey_slices(context, task.corpus, task.config)
        counted, selected, _, evaluation = validated = cross_validate(context, task, saving=True)
        audited = terms_to_audit(task, counted)
        findings = audit_corpus(context, audited, task.config, selected, evaluation)
        write_slices(context, slices, evaluation)
        trained = save_winner(context, validated)
        started.publish(
            task.results(
                plan=counted.plan, evaluation=evaluation, findings=findings, trained=trained
            )
        )
    return Result(started.out)


def audit(
    source: object,
    out: PathLike,
    config: ConfigLike = None,
    *,
    overwrite: bool = False,
    engine: str | None = None,
    io: str | None = None,
    scratch: PathLike | None = None,
    tables: str | None = None,
) -> Result:
    """Score every term against every class, or with input.labelled = false describe the texts."""
    options = RunOptions(engine, io, scratch, tables)
    with start_run("audit", source, out, load(config), overwrite, options) as started:
        audit_input = _audit_classes if started.config.input.labelled else _audit_without_labels
        started.publish(audit_input(started))
    return Result(started.out)


def _audit_classes(started: Run) -> StepResults:
    context = started.context
    task = prepare_task(context, started.corpus, started.config, started.analyser)
    survey_slices(context, task.corpus, task.config)
    plan = plan_without_folds(context, task.label_counts, task.config)
    if 0 < len(plan.classes) < plan.mode.min_classes:
        context.log.warn("There is only one class, so every score but df is 0.")
    findings = audit_corpus(context, count_only(context, task, plan), task.config)
    return task.results(plan=plan, findings=findings)


def _audit_without_labels(started: Run) -> StepResults:
    corpus, config = started.corpus, started.config
    rows, findings = audit_unlabelled(started.context, corpus, started.analyser, config)
    return StepResults(config, DocumentCounts.of(corpus, rows), findings=findings)


def evaluate(
    source: object,
    out: PathLike,
    config: ConfigLike = None,
    *,
    overwrite: bool = False,
    engine: str | None = None,
    io: str | None = None,
    scratch: PathLike | None = None,
    tables: str | None = None,
    preset: str | None = None,
) -> Result:
    """Cross-validate every candidate of the grid, and score the winner on the test split."""
    options, config = RunOptions(engine, io, scratch, tables), load(config, preset=preset)
    with start_run("evaluate", source, out, config, overwrite, options) as started:
        task = _prepare_classification(started)
        slices = survey_slices(started.context, task.corpus, task.config)
        validated = cross_validate(started.context, task, saving=False)
        write_slices(started.context, slices, validated.evaluation)
        started.publish(task.results(plan=validated.counted.plan, evaluation=validated.evaluation))
    return Result(started.out)


def train(
    source: object,
    out: PathLike,
    config: ConfigLike = None,
    *,
    overwrite: bool = False,
    engine: str | None = None,
    io: str | None = None,
    scratch: PathLike | None = None,
    tables: str | None = None,
    preset: str | None = None,
) -> Result:
    """Save a model. With several candidates, evaluate them first."""
    options, config = RunOptions(engine, io, scratch, tables), load(config, preset=preset)
    with start_run("train", source, out, config, overwrite, options) as started:
        task = _prepare_classification(started)
        train_model = train_best if len(task.grid) > 1 else train_only_candidate
        slices = survey_slices(started.context, task.corpus, task.config)
        results = train_model(started.context, task)
        write_slices(started.context, slices, results.evaluation)
        started.publish(results)
    return Result(started.out)


def _prepare_classification(started: Run) -> LearningTask:
    """Warn of settings that have no effect, count the labels, and require two classes."""
    if unused := settings.unused_settings(started.config):
        started.context.log.warn(
            f"No candidate uses {', '.join(unused)}. Check model.kind, model.weighting and "
            "select.method."
        )
    task = prepare_task(started.context, started.corpus, started.config, started.analyser)
    require_two_classes(task.label_counts)
    if not task.config.model.unlabelled:
        suggest_unlabelled(started.context, task.label_counts)
    return task
