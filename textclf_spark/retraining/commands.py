"""The `retrain` command: read a batch, and start a store with it or extend one."""

import dataclasses

from textclf_spark.commands.options import RunOptions
from textclf_spark.config import Config, ConfigLike, load, recorded, settings
from textclf_spark.corpus.documents import read_corpus
from textclf_spark.engine.choice import locate_output
from textclf_spark.errors import InputError
from textclf_spark.features.analyser import Analyser
from textclf_spark.retraining import intake, label_maps, stored_rows, versions
from textclf_spark.retraining.extension import Extension, Request
from textclf_spark.retraining.outcome import Outcome
from textclf_spark.retraining.rebuilding import rebuild
from textclf_spark.retraining.update import StoreUpdate, store_analyser, store_settings
from textclf_spark.storage.location import PathLike
from textclf_spark.storage.store.change import open_change
from textclf_spark.storage.store.state import State


def retrain(
    source: object,
    store: PathLike,
    batch: str,
    config: ConfigLike = None,
    *,
    force: bool = False,
    choose: bool = False,
    replace: bool = False,
    engine: str | None = None,
    io: str | None = None,
    scratch: PathLike | None = None,
    tables: str | None = None,
    preset: str | None = None,
) -> Outcome:
    """Add a batch to a store, and make a new model current if the gate lets it pass.

    `config` goes on top of the settings that the store has recorded. `force` accepts the batch
    whatever the gate says. `choose` evaluates the whole grid again. `replace` swaps the stored
    batch of that name for this one, in its old place. `preset` goes beneath all the settings.
    """
    intake.check_name(batch)
    options = RunOptions(engine, io, scratch, tables).prepare(source, store)
    with open_change(locate_output(options.engine, store)) as change:
        base, given = change.base, recorded.explicit_settings(load(config))
        if replace:
            change.require_base().batch(batch)
        if preset:  # Recorded members would hide a new value of an axis that they set.
            given["model"] = {"members": []} | given.get("model", {})
        requested = store_settings(base, given) if base else recorded.apply_overrides({}, given)
        requested = load(requested, preset=preset)
        narrowed, analyser = _narrow_settings(base, requested, choose)
        requested.input.require_labels("retrain")
        reader = narrowed.input.model_copy(update={"label_map": {}})
        if base and base.multilabel:
            reader = reader.model_copy(update={"multilabel": True})
        others = analyser.other_columns
        located = options.locate_input(source, reader, requested.limits, True, others)
        columns = intake.stored_columns(located, change.store, base)
        with versions.open_next_version(change, options, located) as context:
            corpus = read_corpus(context, located, narrowed.limits.classes)
            with context.step("digest", "Looking for the batch in the store"):
                digest = stored_rows.digest(corpus, list(columns))
            label_map = label_maps.for_batch(base, requested)
            corpus = label_maps.rename_in_batch(corpus, label_map)
            request = Request(
                batch, located.description, digest, corpus, requested, narrowed, analyser, label_map
            )
            update = StoreUpdate(change, context, base or State(columns, corpus.mode.multilabel))
            if not base:
                return _start_store(update, request)
            return Extension(update, request, force=force, choose=choose, replace=replace).run()


def _start_store(update: StoreUpdate, request: Request) -> Outcome:
    """Make version 1. The count that evaluates the grid also gives the batch's stored counts."""
    name, change = request.name, update.change
    _, task, _ = request.store(update, request.corpus)
    folder = update.new_folder("counts", name)
    model = rebuild(update, task.config, task.corpus, counts_to=change.store / folder)
    update.record_counts(name, folder, task.analyser)
    versions.promote(update, model, request.requested, [name], request.label_map)
    documents = task.results().documents
    event = change.new_event("retrain", name, "accepted", ["It starts the store."], 1)
    rows = {"new": documents.usable, "unchanged": 0, "corrected": 0}
    event = dataclasses.replace(event, row_counts=rows)
    results = dataclasses.replace(model.results, documents=documents)
    state = versions.commit_run(update, event, request.source, results, {})
    return Outcome(change.store, state, event)


def _narrow_settings(base: State | None, config: Config, choose: bool) -> tuple[Config, Analyser]:
    """Return the settings with the grid narrowed to the store's candidate, and their analyser."""
    if config.evaluate.holdout:
        raise InputError(
            "evaluate.holdout would keep documents out of a store's model. The gate holds some "
            "out by itself: see retrain.holdout."
        )
    if config.model.unlabelled:
        raise InputError(
            "A store keeps only labelled rows, so it cannot use model.unlabelled. Use `train`."
        )
    if base and not choose:
        config = recorded.narrow_to_candidate(config, base.current_version.params)
    return config, store_analyser(base, config) if base else settings.build_analyser(config)
