"""The commands that train a store's model: `retrain` and `forget`."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from textclf_spark.commands import catalog
from textclf_spark.commands.lifecycle import open_context
from textclf_spark.commands.manifest import StepResults, finish_run
from textclf_spark.commands.options import RunOptions
from textclf_spark.config import Config, ConfigLike, load, recorded, settings
from textclf_spark.context import RunContext
from textclf_spark.core.text import pluralise
from textclf_spark.corpus.documents import read_corpus
from textclf_spark.corpus.label_modes import label_mode
from textclf_spark.engine.choice import locate_output
from textclf_spark.errors import InputError, listed
from textclf_spark.features.analyser import Analyser
from textclf_spark.formats.input_source import InputSource
from textclf_spark.retraining import intake, stored_rows
from textclf_spark.retraining.batch_addition import BatchAddition
from textclf_spark.retraining.intake import NewBatch
from textclf_spark.retraining.outcome import Outcome
from textclf_spark.retraining.rebuilding import NewModel, rebuild
from textclf_spark.retraining.update import (
    StoreUpdate,
    store_analyser,
    store_settings,
    without_topics,
)
from textclf_spark.storage.location import Location, PathLike
from textclf_spark.storage.store import edits
from textclf_spark.storage.store.change import Change, open_change
from textclf_spark.storage.store.state import Event, State, Version


def retrain(
    source: object,
    store: PathLike,
    batch: str,
    config: ConfigLike = None,
    *,
    force: bool = False,
    choose: bool = False,
    engine: str | None = None,
    io: str | None = None,
    scratch: PathLike | None = None,
    tables: str | None = None,
) -> Outcome:
    """Add a batch to a store, and make a new model current if the gate lets it pass.

    `config` goes on top of the settings that the store has recorded. `force` accepts the batch
    whatever the gate says. `choose` evaluates the whole grid again.
    """
    intake.check_name(batch)
    options = RunOptions(engine, io, scratch, tables).prepare(source, store)
    with open_change(locate_output(options.engine, store)) as change:
        base, given = change.base, recorded.explicit_settings(load(config))
        requested = store_settings(base, given) if base else recorded.apply_overrides({}, given)
        narrowed, analyser = _narrow_settings(base, requested, choose)
        reader, others = narrowed.input, analyser.other_columns
        if base and base.multilabel:
            reader = reader.model_copy(update={"multilabel": True})
        located = options.locate_input(source, reader, requested.limits, True, others)
        columns = intake.stored_columns(located, change.store, base)
        with _open_context(change, options, located) as context:
            corpus = read_corpus(context, located, narrowed.limits.classes)
            with context.step("digest", "Looking for the batch in the store"):
                digest = stored_rows.digest(corpus, list(columns))
            if base and (duplicate := _verdict_on_duplicate(base, batch, digest, force)):
                verdict, reasons = duplicate
                if choose or recorded.changed_settings(store_settings(base, {}), requested):
                    reasons.append(
                        "Other settings, and --choose, take effect only with a new batch."
                    )
                event = change.new_event("retrain", batch, verdict, reasons, base.current)
                return Outcome(change.store, base, event, committed=False)
            update = StoreUpdate(change, context, base or State(columns, corpus.mode.multilabel))
            new = intake.store_batch(update, batch, digest, corpus, narrowed, analyser)
            if not base:
                return _start_store(update, new, requested, located.description)
            return _extend_store(update, new, requested, located.description, force, choose)


def _start_store(update: StoreUpdate, new: NewBatch, requested: Config, source: str) -> Outcome:
    """Make version 1. The count that evaluates the grid also gives the batch's stored counts."""
    change, task, folder = update.change, new.task, update.new_counts_folder(new.name)
    model = rebuild(update, task.config, task.corpus, counts_to=change.store / folder)
    update.record_counts(new.name, folder, task.analyser)
    _promote(update, model, requested, [new.name], [new.name])
    event = change.new_event("retrain", new.name, "accepted", ["It starts the store."], 1)
    results = replace(model.results, documents=task.results().documents)
    return _commit(update, event, source, results, {})


def _extend_store(
    update: StoreUpdate, new: NewBatch, requested: Config, source: str, force: bool, choose: bool
) -> Outcome:
    """Put the batch through the gate, and commit either a new version or the rejection."""
    accepted = [*update.state.current_version.accepted, new.name]
    window = edits.window_batches(update.state, accepted, requested.retrain.window)
    addition = BatchAddition(update, new, window[:-1], force)
    gate, results = addition.gate, new.task.results()
    if model := addition.run(choose):
        _promote(update, model, requested, accepted, window)
        results = replace(model.results, documents=results.documents)
        if gate.failed:
            gate.reasons.append("It was forced past the gate.")
    else:
        _keep_rejected(update, new.name)
    for name, table in addition.tables.items():
        (update.context.results / name).write_table(table)
    verdict, version = "accepted" if model else "rejected", update.state.current
    event = update.change.new_event("retrain", new.name, verdict, gate.reasons, version)
    return _commit(update, event, source, results, gate.statistics)


def forget(
    store: PathLike,
    batch: str,
    *,
    engine: str | None = None,
    io: str | None = None,
    scratch: PathLike | None = None,
) -> Outcome:
    """Delete a batch's rows and counts. If the current model learned from it, make a new one."""
    options = RunOptions(engine, io, scratch).prepare(None, store)
    with open_change(Location.of(store)) as change:
        base = change.require_base()
        last_event = base.last_event(batch)
        # Forgetting again is no error: it deletes whatever a killed run left.
        if not (last_event and last_event.verdict == "forgotten"):
            base.batch(batch)
        state = edits.drop_batch(base, batch)
        affected = [v.number for v in state.versions if batch in v.forgotten]
        reasons = ["Its rows and counts are deleted."]
        if affected:
            reasons.append(
                f"Versions that learned from it ({', '.join(map(str, affected))}) can no longer be "
                "made current. They hold its terms until `textclf prune` deletes them."
            )
        if batch not in base.current_version.batches:
            event = change.new_event("forget", batch, "forgotten", reasons, state.current)
            state = change.commit(state, event, change.folder_name("changes", "forget"))
            return Outcome(change.store, state, event, committed=False)
        requested, accepted = store_settings(base, {}), state.current_version.accepted
        window = edits.window_batches(state, accepted, requested.retrain.window)
        classes = {label for name in window for label in state.batches[name].class_counts}
        if len(classes) < label_mode(state.multilabel).min_classes:
            raise InputError(
                f"Without {listed([batch])} the store has too few classes for a model. "
                "Add another batch first, or delete the store."
            )
        narrowed, _ = _narrow_settings(base, requested, choose=False)
        with _open_context(change, options, None) as context:
            update = StoreUpdate(change, context, state)
            model = rebuild(update, narrowed, update.read_rows(window))
            _promote(update, model, requested, accepted, window)
            reasons.append(f"The model was rebuilt from {pluralise(len(window), 'batch')}.")
            event = change.new_event("forget", batch, "forgotten", reasons, update.state.current)
            return _commit(update, event, str(change.store), model.results, {})


def _narrow_settings(base: State | None, config: Config, choose: bool) -> tuple[Config, Analyser]:
    """Return the settings with the grid narrowed to the store's candidate, and their analyser."""
    if config.evaluate.holdout:
        raise InputError(
            "evaluate.holdout would keep documents out of a store's model. The gate holds some "
            "out by itself: see retrain.holdout."
        )
    if base and not choose:
        config = recorded.narrow_to_candidate(config, base.current_version.params)
    return config, store_analyser(base, config) if base else settings.build_analyser(config)


def _open_context(
    change: Change, options: RunOptions, source: InputSource | None
) -> AbstractContextManager[RunContext]:
    """Start the engine, with the next version's folder for the results."""
    number = change.base.versions_made + 1 if change.base else 1
    folder = change.store / change.folder_name("versions", f"{number:06}")
    return open_context(options, source, change.store, change.scratch, folder)


def _verdict_on_duplicate(
    state: State, name: str, digest: str, force: bool
) -> tuple[str, list[str]] | None:
    """Return a verdict and reasons if the store has these documents and nothing is to change."""
    if name in state.batches and state.batches[name].digest != digest:
        raise InputError(
            f"The store already has a batch {listed([name])}, with other documents. "
            "Give this one another name, or forget the old one first."
        )
    copies = [other for other, batch in state.batches.items() if batch.digest == digest]
    accepted = state.current_version.accepted
    if not copies or (force and name not in accepted):
        return None
    best_copy = next((other for other in copies if other in accepted), copies[-1])
    original = name if name in state.batches else best_copy
    status, last_event = state.batch_status(original), state.last_event(original)
    summary = f"The store already has these documents, as {listed([original])} ({status})."
    hint = [] if name in accepted else ["--force adds them anyway."]
    if last_event and status == "rejected":
        return "rejected", [summary, *last_event.reasons, *hint]
    return "unchanged", [summary, *hint]


def _promote(
    update: StoreUpdate, model: NewModel, config: Config, accepted: list[str], window: list[str]
) -> None:
    """Record the model as the next version, and make it current in the uncommitted state."""
    # Count now, so that the next run tokenises only its own batch.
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
    )
    update.state = edits.promote(state, version)


def _keep_rejected(update: StoreUpdate, name: str) -> None:
    """Keep a rejected batch's rows and a report. The commit deletes any model made from it."""
    folder = update.change.folder_name("rejected", name)
    update.context = replace(update.context, results=update.change.store / folder)
    batch = replace(update.state.batches[name], counts=None, analyser_digest="", rejection=folder)
    update.state = edits.put_batch(update.state, name, batch)


def _commit(
    update: StoreUpdate, event: Event, source: str, results: StepResults, statistics: dict[str, Any]
) -> Outcome:
    """Write the run's manifest, with the verdict and the gate's statistics, and commit."""
    context, change = update.context, update.change
    verdict = {"batch": event.batch, "verdict": event.verdict, "reasons": event.reasons}
    results = replace(results, retrain={**verdict, "version": event.version, **statistics})
    manifest = finish_run(context, event.command, source, results)
    if context.table_prefix:
        manifest["catalog_run"] = run = catalog.run_name(event.batch or "", str(change.store))
        catalog.save_tables(context, run)
    folder = context.results.path.removeprefix((change.store / "").path)
    return Outcome(change.store, change.commit(update.state, event, folder, manifest), event)
