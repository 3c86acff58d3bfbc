"""The command line: arguments, and exit status."""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import click

import textclf_spark
from textclf_spark.errors import InputError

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
_JOB = [
    _INPUT,
    click.Option(["--out"], metavar="DIR", required=True, help="The folder for the results."),
    click.Option(["--overwrite"], is_flag=True, help="Replace a finished run in DIR."),
    *_SETTINGS,
]
_MODEL = click.Option(["--model"], metavar="DIR", required=True, help="A run, or a store.")
_STORE = click.Option(["--store"], metavar="DIR", required=True, help="The store's folder.")
_BATCH = click.Option(["--batch"], metavar="NAME", required=True, help="The batch's name.")
_RETRAIN = [
    click.Option(["--force"], is_flag=True, help="Accept the batch whatever the gate says."),
    click.Option(["--choose"], is_flag=True, help="Evaluate the whole grid again."),
    click.Option(["--fail-on-reject"], is_flag=True, help="Exit with 3 if the batch is rejected."),
]
_TO = click.Option(["--to"], type=int, metavar="VERSION", help="Default: the one before.")
_KEEP = click.Option(["--keep"], default=5, show_default=True, help="How many versions stay.")
_RUNS = [click.Argument([name], metavar="DIR") for name in ("first", "second")]

# A command calls the function of its name, in a module of `pipeline`.
_COMMANDS: dict[str, tuple[str, str, Sequence[click.Parameter]]] = {
    "run": ("commands.learning", "Audit, evaluate and train, from one count.", _JOB),
    "audit": ("commands.learning", "Score every term against every class.", _JOB),
    "evaluate": ("commands.learning", "Cross-validate a grid of classifiers.", _JOB),
    "train": (
        "commands.learning",
        "Save a model, picking among candidates if there are several.",
        _JOB,
    ),
    "predict": ("commands.predict", "Classify every row with a saved model.", [_MODEL, *_JOB]),
    "compare": (
        "commands.compare",
        "Test two finished runs against each other.",
        [*_RUNS, *_SETTINGS],
    ),
    "explain": (
        "commands.explain",
        "Show what each term of a text adds to the answer.",
        [click.Argument(["text"], metavar="TEXT...", nargs=-1, required=True), _MODEL],
    ),
    "report": (
        "commands.report",
        "Draw a finished run's report.html again.",
        [click.Argument(["path"], metavar="DIR")],
    ),
    "retrain": (
        "retraining.commands",
        "Add a batch to a store, and promote the new model if it is no worse.",
        [_INPUT, _STORE, _BATCH, *_RETRAIN, *_SETTINGS],
    ),
    "forget": ("retraining.commands", "Remove a batch, and its effect.", [_STORE, _BATCH]),
    "history": ("retraining.maintenance", "List the changes to a store.", [_STORE]),
    "rollback": ("retraining.maintenance", "Make an earlier version current.", [_STORE, _TO]),
    "prune": ("retraining.maintenance", "Delete old versions and unused batches.", [_STORE, _KEEP]),
}


def _calling(module: str, name: str) -> Callable[..., None]:
    def call(fail_on_reject: bool = False, **arguments: Any) -> None:
        # Imported this late so that help, and a mistake in a setting, answer at once.
        from textclf_spark.config import load
        from textclf_spark.terminal import showing_log

        if "config" in arguments:
            arguments["config"] = load(arguments["config"], arguments.pop("assignments"))
        with showing_log():
            result = getattr(import_module(f"textclf_spark.{module}"), name)(**arguments)
        # A scheduler's standard output may not encode every label, and the run has succeeded.
        encoding = sys.stdout.encoding or "utf-8"
        print(str(result).encode(encoding, "backslashreplace").decode(encoding))
        if fail_on_reject and result.verdict == "rejected":
            raise SystemExit(3)

    return call


_TEXTCLF = click.version_option(textclf_spark.__version__)(
    click.Group(
        "textclf",
        [
            click.Command(name, callback=_calling(module, name), params=[*own], help=summary)
            for name, (module, summary, own) in _COMMANDS.items()
        ],
        help="Text classification and feature audits on Spark. INPUT is a file, folder or glob.",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
)


def main(arguments: Sequence[str] | None = None, *, command: str | None = None) -> None:
    """On success this returns: Databricks takes any SystemExit for a failure."""
    words = [*([command] if command else []), *(sys.argv[1:] if arguments is None else arguments)]
    try:
        _TEXTCLF.main(words or ["--help"], "textclf", standalone_mode=False)
    except (InputError, click.ClickException) as error:
        from textclf_spark.core.text import printable

        message = str(error) if isinstance(error, InputError) else error.format_message()
        print(f"textclf: {printable(message)}", file=sys.stderr)
        raise SystemExit(2) from None
    except click.Abort:
        print("textclf: interrupted.", file=sys.stderr)
        raise SystemExit(1) from None
