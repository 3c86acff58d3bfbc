"""What to do after a run: advice, each piece with a complete command that follows it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from textclf_spark.core.text import pluralise
from textclf_spark.report import shell
from textclf_spark.report.run import Run, column

INPUT_PLACEHOLDER = "INPUT"

_ABSOLUTE = r"/|[A-Za-z][A-Za-z0-9+.-]+://"
_MAX_ARGUMENT_BYTES = 60_000  # Linux takes 128 KiB in one argument, and quoting can double it.
_MAIL_HEADERS = {"from", "to", "date", "received", "id", "mime", "lines", "organization"}
_MIN_HEADER_SHARE = 0.8
_TRAINING_ONLY = re.compile(r"label.*|multilabel|multi_hot|exact_labels|fold|group|split|time")


class Step(NamedTuple):
    """A piece of advice. `card` is the key of the card that shows the evidence for it."""

    key: str
    title: str
    reason: str
    command: str
    card: str = ""


def next_steps(run: Run) -> list[Step]:
    """Return the steps that fit this run, the most pressing first."""
    if "retrain" in run.manifest:
        return list(_after_retraining(run))
    if run.manifest["command"] == "predict":
        return list(_after_predicting(run))
    if run.manifest["command"] in ("clean", "filter"):
        return list(_after_rewriting(run))
    stages = _fix_the_data, _use_the_model, _remove_label_errors, _improve_the_model
    return [step for stage in stages for step in stage(run)]


def inputs(run: Run) -> list[str]:
    """Return the run's input as arguments. Data that was in memory gets a placeholder."""
    described = str(run.manifest.get("input", ""))
    if described.startswith("table:"):
        return [described]
    if not re.match(_ABSOLUTE, described):
        return [INPUT_PLACEHOLDER]
    return re.split(f", (?={_ABSOLUTE})", described)


def _given(run: Run, *sections: str) -> dict[str, dict[str, Any]]:
    """Return a copy of the settings that the run was given: all, or those of `sections`."""
    given = run.manifest.get("given_settings", {})
    return {name: dict(given[name]) for name in given if name in sections or not sections}


def _rerun(
    run: Run, name: str, suffix: str, *options: str, settings: shell.Settings | None = None
) -> str:
    """Return the command `name` on the run's input, into a new folder beside the run's."""
    out = f"{run.home}-{suffix}"
    settings = _given(run) if settings is None else settings
    return shell.command(name, *inputs(run), "--out", out, *options, settings=settings)


def _with(settings: shell.Settings, section: str, **values: Any) -> shell.Settings:
    return {**settings, section: {**settings.get(section, {}), **values}}


def apply_model(run: Run, name: str, suffix: str, *options: str) -> str:
    """Return the command `name`, `predict` or `filter`, with the run's model on its input."""
    model = "--model", str(run.home)
    return _rerun(run, name, suffix, *model, *options, settings=_reading_text(run))


def _reading_text(run: Run) -> dict[str, dict[str, Any]]:
    """Return the given settings that it takes to read the input's texts, without their labels."""
    settings = _given(run, "input", "limits")
    given = settings.get("input", {})
    return settings | {"input": {k: given[k] for k in given if not _TRAINING_ONLY.fullmatch(k)}}


def has_model(run: Run) -> bool:
    """Whether the run saved a model that is in use, which that of a rejected batch is not."""
    return "model" in run and run.manifest.get("retrain", {}).get("verdict") != "rejected"


def _fix_the_data(run: Run) -> Iterator[Step]:
    name, found = run.manifest["command"], run.manifest.get("findings", {})
    if text_column := _raw_mail_column(run):
        reason = (
            "Most documents have mail headers, which say how a message travelled and so give its "
            "class away. input.email keeps only the subject, the body and the sender."
        )
        settings = _with(_given(run), "input", email=text_column)
        command = _rerun(run, name, "mail", settings=settings)
        yield Step("mail", "Parse the documents as e-mail", reason, command, "leaks")
    if found.get("leaks"):
        yield _drop_leaks(run)
    settings = _given(run, "input", "audit", "limits")
    if any(found.get(kind) for kind in ("copies", "test_copies", "near_groups")):
        reason = (
            "Writes the corpus again, with one of each group of copies and near-copies, and with "
            "no test document in training. Then run on the new folder's kept/."
        )
        command = _rerun(run, "clean", "clean", settings=settings)
        yield Step("clean", "Remove the duplicates", reason, command, "duplicates")


def _remove_label_errors(run: Run) -> Iterator[Step]:
    if run.manifest.get("findings", {}).get("suspects"):
        reason = (
            "Writes the corpus again without its duplicates and its likely label errors. Read some "
            "first: a hard document looks like a mislabelled one."
        )
        command = _rerun(run, "clean", "clean-labels", "--label-errors")
        yield Step("labels", "Remove the likely label errors", reason, command, "suspects")


def _drop_leaks(run: Run) -> Step:
    rows = run["leaks"].grouped(["-chi2", "term"])
    leaks, terms, size = list(dict.fromkeys(column(rows, "term"))), [], 0
    for term in leaks:
        if size + len(term.encode()) < _MAX_ARGUMENT_BYTES:
            terms.append(term)
            size += len(term.encode()) + len('"",')
    reason = (
        "Runs again without these terms. Take out of the list any that really is about its class. "
        "If the score falls, the old one rested on them."
    )
    if len(terms) < len(leaks):
        reason += f" Only {len(terms):,} fit on a command line."
    dropped = run.manifest["settings"]["features"]["drop"]
    settings = _with(_given(run), "features", drop=[*dropped, *terms])
    command = _rerun(run, run.manifest["command"], "no-leaks", settings=settings)
    return Step("drop", f"Drop {pluralise(len(leaks), 'possible leak')}", reason, command, "leaks")


def _raw_mail_column(run: Run) -> str | None:
    """Return the text column, if most of its documents have the names of mail headers."""
    settings = run.manifest["settings"]["input"]
    if settings["email"] or settings["format"] == "email" or len(settings["text"]) > 1:
        return None
    min_df = _MIN_HEADER_SHARE * (
        run.manifest.get("training_documents") or run.manifest["documents"]
    )
    usual = {term.lower().rstrip(":") for term, df in run.commonest_terms.items() if df >= min_df}
    is_mail = "subject" in usual and len(usual & _MAIL_HEADERS) >= 3
    return str(settings["text"][0]) if is_mail else None


def _use_the_model(run: Run) -> Iterator[Step]:
    if has_model(run):
        reason = "Put your new documents in place of the input. The answers go to a new folder."
        command = apply_model(run, "predict", "predictions")
        yield Step("predict", "Classify new documents", reason, command)
    elif run.manifest["command"] == "evaluate":
        reason = "This run only measured the candidates. This command also saves the best one."
        yield Step("train", "Save the best model", reason, _rerun(run, "train", "model"))
    elif run.manifest["command"] == "audit" and len(run.classes) > 1:
        reason = "Compares classifiers on held-out documents, and saves the best one."
        yield Step("train", "Train a classifier", reason, _rerun(run, "run", "model"))


def _improve_the_model(run: Run) -> Iterator[Step]:
    name, settings = run.manifest["command"], run.manifest["settings"]
    if "winner" not in run.manifest:
        return
    if "metrics" not in run:
        reason = "This model has not been scored. This command tries it on held-out documents."
        yield Step("evaluate", "Measure the model", reason, _rerun(run, "evaluate", "scores"))
    elif run.split == "cv" and not (settings["input"]["fold"] or settings["input"]["split"]):
        reason = "Sets a fifth of the documents aside, and scores the winner on them once."
        command = _rerun(run, name, "tested", settings=_with(_given(run), "evaluate", holdout=0.2))
        yield Step("test", "Score it on a test split", reason, command)
    if not settings["model"].get("members"):
        reason = "Blends several classifiers, in place of this run's. It takes longer."
        given = {key: value for key, value in _given(run).items() if key not in ("model", "select")}
        overrides = _given(run).get("model", {}).get("overrides")
        kept = _with(given, "model", overrides=overrides)
        command = _rerun(run, name, "accurate", "--preset", "accurate", settings=kept)
        yield Step("accurate", "Try for a better score", reason, command)


def _after_predicting(run: Run) -> Iterator[Step]:
    model = "--model", run.manifest["model"]
    if "drift" not in run.manifest:
        reason = "Tests whether these documents differ from those that the model learned from."
        settings = _with(_given(run), "predict", drift=True)
        command = _rerun(run, "predict", "drift", *model, settings=settings)
        yield Step("drift", "Check for drift", reason, command)
    if "to_label" not in run and run.manifest["documents"]:
        reason = (
            "Picks 100 varied documents that the model is unsure of. Label them, and train on them "
            "too: that helps most if the data has changed."
        )
        settings = _with(_given(run), "predict", to_label=100, drift=None)
        command = _rerun(run, "predict", "to-label", *model, settings=settings)
        yield Step("label", "Pick documents to label", reason, command)


def _after_rewriting(run: Run) -> Iterator[Step]:
    """Advise on the rows that `clean` or `filter` kept."""
    name = run.manifest["command"]
    if not run.manifest[name]["kept"]:
        return
    settings = _given(run) if name == "clean" else _reading_text(run)
    if settings.get("input", {}).get("format") == "table":  # Its rows are now in files.
        del settings["input"]["format"]
    kept = str(run.home / "kept")
    if any(column(run["removed"].grouped(["label"]), "label")):  # So the corpus has labels.
        command = shell.command("run", kept, "--out", f"{run.home}-run", settings=settings)
        reason = "With no copies to flatter it, the score may be lower, and is nearer the truth."
        yield Step("train", "Train on the clean corpus", reason, command)
    else:
        unlabelled = _with(settings, "input", labelled=False)
        command = shell.command("audit", kept, "--out", f"{run.home}-audit", settings=unlabelled)
        reason = "Shows the lengths, the duplicates and the boilerplate of the rows that were kept."
        yield Step("audit", "Audit what was kept", reason, command)


def _after_retraining(run: Run) -> Iterator[Step]:
    batch = run.manifest["retrain"]
    if batch["verdict"] == "rejected":
        reason = (
            "The current model has not changed. If you trust the batch, this overrides the gate."
        )
        options = "--store", str(run.home), f"--batch={batch['batch']}", "--force"
        command = shell.command("retrain", *inputs(run), *options, settings=_given(run, "input"))
        yield Step("force", "Check the batch's labels, or force it in", reason, command)
    else:
        yield from _use_the_model(run)
    reason = "Lists the store's batches and versions, with the reasons for each verdict."
    command = shell.command("history", "--store", str(run.home))
    yield Step("history", "See the store's history", reason, command)
