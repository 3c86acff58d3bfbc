"""The command line: parse arguments, call the command, and set the exit status."""

import atexit
import gc
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import click

import textclf_spark
from textclf_spark.engine.imports import without_garbage_collection
from textclf_spark.engine.local.pool import starting_early
from textclf_spark.errors import InputError
from textclf_spark.failures import describe_failure

_SETTINGS = [
    click.Option(["--config"], metavar="FILE.toml", help="A file of settings."),
    click.Option(
        ["--set", "assignments"],
        metavar="SECTION.KEY=VALUE",
        multiple=True,
        help="One setting, such as input.label=topic or 'model.alpha=[0.1,1]'. Repeatable.",
    ),
]
_INPUT = click.Argument(["source"], metavar="INPUT...", nargs=-1, required=True)
_FILES = [
    click.Option(
        ["--scratch"], metavar="DIR", help="A folder for checkpoints, cleaned afterwards."
    ),
    click.Option(
        ["--io"],
        type=click.Choice(["auto", "arrow", "spark"]),
        help="Who opens files for Spark's tasks. Default: $TEXTCLF_IO, or else auto.",
    ),
]
_TABLES = click.Option(
    ["--tables"],
    metavar="PREFIX",
    help="Also append the results to catalog tables, such as reports.textclf_metrics.",
)
_MLFLOW = click.Option(["--mlflow"], is_flag=True, help="Also log the run to MLflow.")
_COMMON = [
    _INPUT,
    click.Option(["--out"], metavar="DIR", required=True, help="The folder for the results."),
    click.Option(["--overwrite"], is_flag=True, help="Replace a finished run in DIR."),
    *_SETTINGS,
    _TABLES,
    _MLFLOW,
    *_FILES,
]
_PRESET = click.Option(
    ["--preset"],
    type=click.Choice(["accurate"]),
    help="Blend several classifiers. Slower than the defaults. Your settings go on top.",
)
_MODEL = click.Option(["--model"], metavar="DIR", required=True, help="A run, or a store.")
_FAIL_ON_DRIFT = click.Option(
    ["--fail-on-drift"], is_flag=True, help="Test for drift, and exit with 3 if there is any."
)
_DROPPED = click.Option(["--dropped"], is_flag=True, help="Write the other rows to DIR/dropped.")
_FILTER = [
    click.Option(["--label"], metavar="CLASS", required=True, help="The class to score for."),
    click.Option(["--top"], type=float, metavar="SHARE", help="The share to keep, such as 0.1."),
    click.Option(["--min-probability"], type=float, metavar="P", help="Or keep by probability."),
    _DROPPED,
    click.Option(
        ["--score-column"],
        metavar="[NAME]",
        is_flag=False,
        flag_value="score",
        help="Add the score to each row, by default as the column score.",
    ),
]
_LABEL_ERRORS = click.Option(["--label-errors"], is_flag=True, help="Remove likely ones too.")
_STORE = click.Option(["--store"], metavar="DIR", required=True, help="The store's folder.")
_BATCH = click.Option(["--batch"], metavar="NAME", required=True, help="The batch's name.")
_RETRAIN = [
    click.Option(["--force"], is_flag=True, help="Accept the batch whatever the gate says."),
    click.Option(["--replace"], is_flag=True, help="Swap the batch for this edition of it."),
    click.Option(["--choose"], is_flag=True, help="Pick the best candidate again."),
    click.Option(["--fail-on-reject"], is_flag=True, help="Exit with 3 if the batch is rejected."),
]
_FORGET = [
    click.Option(["--batch"], metavar="NAME", help="A batch to remove."),
    click.Option(["--ids"], metavar="FILE", help="A file of the ids of documents to erase."),
    click.Option(
        ["--where"], metavar="COLUMN=VALUE", multiple=True, help="Erase the documents that match."
    ),
    click.Option(["--dry-run"], is_flag=True, help="Only say what would be deleted."),
]
_TO = click.Option(["--to"], type=int, metavar="VERSION", help="Default: the one before.")
_KEEP = click.Option(["--keep"], default=5, show_default=True, help="How many versions stay.")
_RUNS = [click.Argument([name], metavar="DIR") for name in ("first", "second")]

_ENGINE = click.Option(
    ["--engine"],
    type=click.Choice(["auto", "spark", "local"]),
    help="Spark, or this machine's cores with no JVM. Default: $TEXTCLF_ENGINE, or else auto.",
)
_VERBOSE = click.Option(["--verbose"], is_flag=True, help="Show the traceback of a failure.")
_TEXT = click.Argument(["text"], metavar="TEXT...", nargs=-1, required=True)
_PATH = click.Argument(["path"], metavar="DIR")
_PATHS_TO_READ = "config", "model", "store", "path", "first", "second"
# Each command's help and parameters. It calls the Python function of the same name.
_COMMANDS: dict[str, tuple[str, Sequence[click.Parameter]]] = {
    "run": ("Audit, evaluate and train, from one count.", [*_COMMON, _PRESET]),
    "audit": ("Score every term against every class.", _COMMON),
    "evaluate": ("Cross-validate a grid of classifiers.", [*_COMMON, _PRESET]),
    "train": ("Save a model, picking among candidates if there are several.", [*_COMMON, _PRESET]),
    "predict": ("Classify every row with a saved model.", [_MODEL, *_COMMON, _FAIL_ON_DRIFT]),
    "filter": ("Keep the rows that score highest for a class.", [_MODEL, *_FILTER, *_COMMON]),
    "clean": ("Write a corpus back without its duplicates.", [*_COMMON, _LABEL_ERRORS, _DROPPED]),
    "compare": ("Test two finished runs against each other.", [*_RUNS, *_SETTINGS]),
    "explain": ("Show what each term of a text adds to the answer.", [_TEXT, _MODEL]),
    "report": ("Draw a finished run's report.html again.", [_PATH]),
    "retrain": (
        "Add a batch to a store, and promote the new model if it is no worse.",
        [_INPUT, _STORE, _BATCH, *_RETRAIN, *_SETTINGS, _PRESET, _TABLES, _MLFLOW, *_FILES],
    ),
    "forget": ("Remove a batch, or erase documents.", [_STORE, *_FORGET, *_FILES]),
    "history": ("List the changes to a store.", [_STORE]),
    "rollback": ("Make an earlier version current.", [_STORE, _TO]),
    "prune": ("Delete old versions and unused batches.", [_STORE, _KEEP]),
}


@dataclass
class _Job:
    """What `main` and a command's callback tell each other."""

    prefers_spark: bool
    owns_process: bool  # Whether no other program runs in it, and so could notice its tuning.
    verbose: bool = False


def _callback(name: str) -> Callable[..., None]:
    """Return what click calls for a command: load the settings, run it, and print its result."""

    @click.pass_obj
    def call(job: _Job, /, verbose: bool, fail_on_reject: bool = False, **arguments: Any) -> None:
        job.verbose = verbose
        if not job.prefers_spark and arguments["engine"] != "spark":
            click.get_current_context().with_resource(starting_early(arguments.get("source", ())))
        importing = without_garbage_collection if job.owns_process else nullcontext
        # Imported this late so that help, and a mistake in a setting, answer at once.
        with importing():
            from textclf_spark.config import load
            from textclf_spark.engine.choice import requested_engine, start_early
            from textclf_spark.terminal import showing_log

        if fail_on_drift := arguments.pop("fail_on_drift", False):
            arguments["assignments"] += ("predict.drift=true",)
        if job.prefers_spark and requested_engine(arguments["engine"]) == "auto":
            arguments["engine"] = "spark"
        log_run = _mlflow_logger() if arguments.pop("mlflow", False) else None
        with showing_log():
            start_early(arguments["engine"], map(arguments.get, _PATHS_TO_READ), runs=False)
            if "config" in arguments:
                arguments["config"] = load(arguments["config"], arguments.pop("assignments"))
            with importing():
                command = textclf_spark._load(name)
            result = command(**arguments)
        # A scheduler's standard output may not encode every label, and the run has succeeded.
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        print(str(result).encode(encoding, "backslashreplace").decode(encoding))
        if log_run:
            print(f"Logged to MLflow as run {log_run(result)}.")
        if fail_on_reject and result.verdict == "rejected":
            raise SystemExit(3)
        if fail_on_drift:
            _fail_on_drift(result.manifest)

    return call


def _mlflow_logger() -> Callable[[Any], str]:
    """Import MLflow before the run, so that no work is lost if it is missing."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    from textclf_spark.mlflow import log_run

    return log_run


def _fail_on_drift(manifest: dict[str, Any]) -> None:
    drift = manifest["drift"]
    if drift["verdict"] == "drifted":
        raise SystemExit(3)
    # A scheduler must not take a model that cannot be tested for one that passed.
    if drift["verdict"] == "untested" and manifest["documents"]:
        cause = "The predictions are written, but --fail-on-drift could test nothing."
        raise InputError(" ".join([cause, *drift["reasons"]]))


_TEXTCLF = click.version_option(textclf_spark.__version__)(
    click.Group(
        "textclf",
        [
            click.Command(
                name, callback=_callback(name), params=[*params, _ENGINE, _VERBOSE], help=summary
            )
            for name, (summary, params) in _COMMANDS.items()
        ],
        help="Text classification and feature audits. INPUT is a file, folder or glob.",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
)


def main(arguments: Sequence[str] | None = None, *, command: str | None = None) -> None:
    """Run the command line. The scripts in jobs/ give `command`, and for them auto means Spark.

    On success this returns, because Databricks takes any SystemExit for a failure.
    """
    argv = [*([command] if command else []), *(sys.argv[1:] if arguments is None else arguments)]
    if arguments is None:
        atexit.register(gc.freeze)  # A last search for garbage would take a tenth of a second.
    job = _Job(prefers_spark=bool(command), owns_process=arguments is None and not command)
    if job.owns_process:
        # An idle thread of OpenBLAS spins for 2 to this power cycles: by default, for 0.1 s.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    try:
        _TEXTCLF.main(argv or ["--help"], "textclf", standalone_mode=False, obj=job)
    except Exception as error:
        from textclf_spark.core.text import printable

        if isinstance(error, click.ClickException):
            message, status = error.format_message(), 2
        elif isinstance(error, click.Abort):
            message, status = "interrupted.", 1
        else:
            message, status = describe_failure(error)
        if job.verbose:
            print(*map(printable, traceback.format_exc().splitlines()), sep="\n", file=sys.stderr)
        print(f"textclf: {printable(message)}", file=sys.stderr)
        raise SystemExit(status) from None
