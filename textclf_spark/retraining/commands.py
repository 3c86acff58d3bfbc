"""The commands that change a store's model."""

from dataclasses import replace
from typing import Any

from textclf_spark.commands.job import Job, plain_refusals
from textclf_spark.config import Config, ConfigLike, load, recorded, settings
from textclf_spark.core.text import counted
from textclf_spark.errors import InputError, listed
from textclf_spark.formats.located import locate
from textclf_spark.retraining import intake, rebuilding, stored_rows, update
from textclf_spark.retraining.extension import Extension
from textclf_spark.retraining.outcome import Outcome
from textclf_spark.retraining.rebuilding import Built
from textclf_spark.retraining.update import StoreUpdate
from textclf_spark.storage.location import Location, PathLike
from textclf_spark.storage.store import edits
from textclf_spark.storage.store.change import Change, changing
from textclf_spark.storage.store.state import Event, State, Version


def retrain(
    source: object,
    store: PathLike,
    batch: str,
    config: ConfigLike = None,
    *,
    force: bool = False,
    choose: bool = False,
) -> Outcome:
    """Add a batch to a store, and make a new model current if the gate lets it pass.

    `config` goes on top of the settings that the store has recorded. `force` accepts the batch
    whatever the gate says. `choose` evaluates the whole grid again.
    """
    intake.check_name(batch)
    with changing(Location.of(store)) as change, plain_refusals():
        base, given = change.base, recorded.record(load(config))
        asked = update.settings_of(base, given) if base else recorded.overlaid({}, given)
        job = _job(change, asked, choose)
        reader = job.config.input
        if base and base.multilabel:
            reader = reader.model_copy(update={"multilabel": True})
        others = job.analyser.other_columns
        located = locate(source, reader, asked.limits, labelled=True, others=others)
        columns = intake.columns_of(located, change.store, base)
        job.read(located, change.scratch)
        with job.step("digest", "Looking for the batch in the store"):
            digest = stored_rows.digest(job.corpus, list(columns))
        if base and (said := _repeat(base, batch, digest, force)):
            verdict, reasons = said
            if choose or recorded.differences(update.settings_of(base, {}), asked):
                reasons.append("Other settings, and --choose, take effect only with a new batch.")
            event = change.event("retrain", batch, verdict, reasons, base.current)
            return Outcome(change.store, base, event, committed=False)

        shop = StoreUpdate(change, job, base or State(columns, job.corpus.multilabel))
        halves = intake.take_in(shop, batch, digest)
        accepted = [*(base.serving.accepted if base else []), batch]
        window = edits.window(shop.state, accepted, asked.retrain.window)
        job.facts["multilabel"] = shop.state.multilabel
        if not base:
            built = _first(shop, batch)
            _promote(shop, built, asked, accepted, window)
            event = change.event("retrain", batch, "accepted", ["It starts the store."], 1)
            return _commit(shop, event, located.description, {})

        extension = Extension(shop, batch, halves, window[:-1], force)
        gate, verdict = extension.gate, "rejected"
        if new := extension.run(choose):
            _promote(shop, new, asked, accepted, window)
            verdict = "accepted"
            gate.reasons += ["It was forced past the gate."] if gate.failed else []
        else:
            _set_aside(shop, batch)
        for name, table in extension.tables.items():
            (job.results / name).write_table(table)
        event = change.event("retrain", batch, verdict, gate.reasons, shop.state.current)
        return _commit(shop, event, located.description, gate.figures)


def forget(store: PathLike, batch: str) -> Outcome:
    """Delete a batch's rows and counts. If the current model learned from it, make a new one."""
    with changing(Location.of(store)) as change, plain_refusals():
        base = change.required_base()
        last = base.last_event(batch)
        # Forgetting again is no error: it deletes whatever a killed run left.
        if not (last and last.verdict == "forgotten"):
            base.batch(batch)
        state = edits.without_batch(base, batch)
        holders = [v.number for v in state.versions if batch in v.forgotten]
        reasons = ["Its rows and counts are deleted."]
        if holders:
            reasons.append(
                f"Versions that learned from it ({', '.join(map(str, holders))}) can no longer be "
                "made current. They hold its terms until `textclf prune` deletes them."
            )
        if batch not in base.serving.batches:
            event = change.event("forget", batch, "forgotten", reasons, state.current)
            state = change.commit(state, event, change.folder("changes", "forget"))
            return Outcome(change.store, state, event, committed=False)

        asked, accepted = update.settings_of(base, {}), state.serving.accepted
        window = edits.window(state, accepted, asked.retrain.window)
        classes = {label for name in window for label in state.batches[name].classes}
        if len(classes) < (1 if state.multilabel else 2):
            raise InputError(
                f"Without {listed([batch])} the store has too few classes for a model. "
                "Add another batch first, or delete the store."
            )
        shop = StoreUpdate(change, _job(change, asked, choose=False), state)
        shop.job.corpus = shop.corpus(shop.rows(window))
        built = rebuilding.build(shop, shop.job.config, shop.job.corpus)
        _promote(shop, built, asked, accepted, window)
        reasons.append(f"The model was rebuilt from {counted(len(window), 'batch')}.")
        event = change.event("forget", batch, "forgotten", reasons, shop.state.current)
        return _commit(shop, event, str(change.store), {})


def _job(change: Change, asked: Config, choose: bool) -> Job:
    """With the grid narrowed to the store's candidate, and the next version's folder."""
    if asked.evaluate.holdout:
        raise InputError(
            "evaluate.holdout would keep documents out of a store's model. The gate holds some "
            "out by itself: see retrain.holdout."
        )
    base = change.base
    config = recorded.pinned(asked, base.serving.params) if base and not choose else asked
    analyser = settings.analyser(config)
    folder = change.folder("versions", f"{base.versions_made + 1 if base else 1:06}")
    return Job(config, update.reading(base, analyser) if base else analyser, change.store / folder)


def _repeat(state: State, name: str, digest: str, force: bool) -> tuple[str, list[str]] | None:
    """The verdict and its reasons, if the store has these documents and nothing is to change."""
    if name in state.batches and state.batches[name].digest != digest:
        raise InputError(
            f"The store already has a batch {listed([name])}, with other documents. "
            "Give this one another name, or forget the old one first."
        )
    twins = [other for other, batch in state.batches.items() if batch.digest == digest]
    if name in state.batches:
        twins = [name]
    if not twins or (force and name not in state.serving.accepted):
        return None
    twin = next((other for other in twins if other in state.serving.accepted), twins[-1])
    standing, last = state.standing(twin), state.last_event(twin)
    said = f"The store already has these documents, as {listed([twin])} ({standing})."
    hint = [] if name in state.serving.accepted else ["--force adds them anyway."]
    if last and standing == "rejected":
        return "rejected", [said, *last.reasons, *hint]
    return "unchanged", [said, *hint]


def _first(shop: StoreUpdate, name: str) -> Built:
    """The count that evaluates the grid also gives the batch's counts."""
    job, folder = shop.job, shop.counts_folder(name)
    built = rebuilding.build(
        shop, job.config, replace(job.corpus, counts_to=shop.change.store / folder)
    )
    shop.counted(name, folder, job.analyser)
    return built


def _promote(
    shop: StoreUpdate, built: Built, asked: Config, accepted: list[str], window: list[str]
) -> None:
    # Now, so that the next run tokenises only its own batch.
    shop.recount(window, update.counter(built.predictor.analyser))
    state = shop.state
    version = Version(
        number=state.versions_made + 1,
        folder=f"versions/{shop.job.results.name}",
        parent=state.current or None,
        accepted=accepted,
        batches=window,
        params=dict(built.predictor.candidate.params),
        settings=recorded.record(asked),
        errors=built.errors,
        low_margin=built.low_margin,
    )
    shop.state = edits.promoted(state, version)


def _set_aside(shop: StoreUpdate, name: str) -> None:
    """Keep the batch's rows and a report. The commit sweeps away a model that lost."""
    job, folder = shop.job, shop.change.folder("rejected", name)
    job.results = shop.change.store / folder
    job.facts = {key: job.facts[key] for key in ("documents", "skipped", "multilabel")}
    batch = replace(shop.state.batches[name], counts=None, analyser="", rejection=folder)
    shop.state = edits.with_batch(shop.state, name, batch)


def _commit(shop: StoreUpdate, event: Event, source: str, figures: dict[str, Any]) -> Outcome:
    job, change = shop.job, shop.change
    said = {name: getattr(event, name) for name in ("batch", "verdict", "reasons", "version")}
    job.facts["retrain"] = said | figures
    manifest = job.conclude(event.command, source)
    folder = job.results.path.removeprefix((change.store / "").path)
    return Outcome(change.store, change.commit(shop.state, event, folder, manifest), event)
