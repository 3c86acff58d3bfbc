"""The `forget` command: remove a whole batch, or erase documents from any."""

from textclf_spark.commands.options import RunOptions
from textclf_spark.core.text import pluralise
from textclf_spark.corpus.label_modes import label_mode
from textclf_spark.errors import InputError, listed
from textclf_spark.retraining import traces, versions
from textclf_spark.retraining.erasure import Erasure
from textclf_spark.retraining.erasure_request import ErasureRequest, Ids, Where
from textclf_spark.retraining.outcome import Outcome
from textclf_spark.retraining.rebuilding import rebuild
from textclf_spark.retraining.update import StoreUpdate, narrowed_settings, store_settings
from textclf_spark.storage.location import Location, PathLike
from textclf_spark.storage.store import edits
from textclf_spark.storage.store.change import Change, open_change


def forget(
    store: PathLike,
    batch: str | None = None,
    *,
    ids: Ids | None = None,
    where: Where | None = None,
    dry_run: bool = False,
    engine: str | None = None,
    io: str | None = None,
    scratch: PathLike | None = None,
) -> Outcome:
    """Delete a batch, or erase documents. If the current model learned from them, make a new one.

    `ids` is a file of ids, or a list. `where` is "COLUMN=VALUE" or {column: value}. `dry_run` only
    says what would be deleted.
    """
    options = RunOptions(engine, io, scratch).prepare(None, store)
    if [batch is not None, ids is not None, bool(where)].count(True) != 1:
        raise InputError("Give one of --batch, --ids and --where.")
    with open_change(Location.of(store)) as change:
        base = change.require_base()
        if batch is not None:
            return _forget_batch(change, batch, dry_run, options)
        id_column = store_settings(base, {}).input.id or "id"
        if ids is not None:
            request = ErasureRequest.of_ids(ids, id_column)
        else:
            request = ErasureRequest.of_condition(where or "", id_column)
        request.require_column(base)
        with versions.open_next_version(change, options, None) as context:
            return Erasure(StoreUpdate(change, context, base), request).run(dry_run)


def _forget_batch(change: Change, batch: str, dry_run: bool, options: RunOptions) -> Outcome:
    base = change.require_base()
    last_event = base.last_event(batch)
    # Forgetting again is no error: it deletes whatever a killed run left.
    if not (last_event and last_event.verdict == "forgotten"):
        base.batch(batch)
    state = traces.remove_from_state(edits.drop_batch(base, batch), [batch])
    reasons = ["Its rows and counts are deleted."]
    if affected := [v.number for v in state.versions if batch in v.forgotten]:
        reasons.append(
            f"Versions that learned from it ({', '.join(map(str, affected))}) can no longer be "
            "made current. They hold its terms until `textclf prune` deletes them."
        )
    accepted_as = (e for e in base.events if e.batch == batch and e.verdict == "accepted")
    if any(event.row_counts.get("corrected") for event in accepted_as):
        reasons.append("Its corrections of other batches stay: `textclf rollback` undoes those.")
    if dry_run:
        reasons.insert(0, "This was a dry run. Without --dry-run:")
        event = change.new_event("forget", batch, "unchanged", reasons, base.current)
        return Outcome(change.store, base, event)
    if batch not in base.current_version.batches:
        event = change.new_event("forget", batch, "forgotten", reasons, state.current)
        state = change.commit(state, event, change.folder_name("changes", "forget"))
        return Outcome(change.store, state, event)
    requested, current = store_settings(base, {}), state.current_version
    window = edits.window_batches(state, current.accepted, requested.retrain.window)
    classes = {label for name in window for label in state.batches[name].class_counts}
    if len(classes) < label_mode(state.multilabel).min_classes:
        raise InputError(
            f"Without {listed([batch])} the store has too few classes for a model. "
            "Add another batch first, or delete the store."
        )
    with versions.open_next_version(change, options, None) as context:
        update = StoreUpdate(change, context, state)
        model = rebuild(update, narrowed_settings(base), update.read_rows(window))
        versions.promote(update, model, requested, current.accepted, current.label_map)
        reasons.append(f"The model was rebuilt from {pluralise(len(window), 'batch')}.")
        event = change.new_event("forget", batch, "forgotten", reasons, update.state.current)
        state = versions.commit_run(update, event, str(change.store), model.results, {})
        return Outcome(change.store, state, event)
