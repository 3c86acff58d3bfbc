"""Start the work on a store's next version, make it current, and commit the run."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from textclf_spark.commands import catalog
from textclf_spark.commands.lifecycle import open_context
from textclf_spark.commands.manifest import StepResults, finish_run
from textclf_spark.commands.options import RunOptions
from textclf_spark.config import Config, recorded
from textclf_spark.context import RunContext
from textclf_spark.formats.input_source import InputSource
from textclf_spark.retraining.rebuilding import NewModel
from textclf_spark.retraining.update import StoreUpdate, without_topics
from textclf_spark.storage.store import edits
from textclf_spark.storage.store.change import Change
from textclf_spark.storage.store.state import Event, State, Version


def open_next_version(
    change: Change, options: RunOptions, source: InputSource | None
) -> AbstractContextManager[RunContext]:
    """Start the engine, with the next version's folder for the results."""
    number = change.base.versions_made + 1 if change.base else 1
    folder = change.store / change.folder_name("versions", f"{number:06}")
    return open_context(options, source, change.store, change.scratch, folder)


def promote(
    update: StoreUpdate,
    model: NewModel,
    config: Config,
    accepted: list[str],
    label_map: dict[str, str],
) -> None:
    """Record the model as the next version, and make it current in the uncommitted state."""
    window = edits.window_batches(update.state, accepted, config.retrain.window)
    # Count now, so that the next run need not.
    update.recount(window, without_topics(model.predictor.analyser))
    state = update.state
    version = Version(
        number=state.versions_made + 1,
        folder=f"versions/{update.context.results.name}",
        parent=state.current or None,
        accepted=accepted,
        batches=window,
        params=dict(model.predictor.candidate.params),
        settings=recorded.explicit_settings(config),
        error_counts=model.errors,
        low_margin=model.low_margin,
        label_map=label_map,
    )
    update.state = edits.promote(state, version)


def commit_run(
    update: StoreUpdate, event: Event, source: str, results: StepResults, statistics: dict[str, Any]
) -> State:
    """Write the run's manifest, with the verdict and the gate's statistics, and commit."""
    context, change = update.context, update.change
    verdict = {"batch": event.batch, "verdict": event.verdict, "reasons": event.reasons}
    entry = {**verdict, "version": event.version, **event.row_counts, **statistics}
    manifest = finish_run(context, event.command, source, replace(results, retrain=entry))
    if context.table_prefix:
        manifest["catalog_run"] = run = catalog.run_name(event.batch or "", str(change.store))
        catalog.save_tables(context, run)
    folder = context.results.path.removeprefix((change.store / "").path)
    return change.commit(update.state, event, folder, manifest)
