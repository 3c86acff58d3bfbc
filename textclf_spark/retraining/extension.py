"""Give a batch to a store that has a model: rename, correct, add, and commit the verdict."""

import dataclasses
from collections import Counter
from typing import NamedTuple

import pyarrow as pa

from textclf_spark.commands.manifest import DocumentCounts, StepResults
from textclf_spark.config import Config, recorded
from textclf_spark.core.text import pluralise
from textclf_spark.corpus.documents import Corpus
from textclf_spark.corpus.steps import count_labels
from textclf_spark.errors import listed
from textclf_spark.features.analyser import Analyser
from textclf_spark.retraining import (
    corrections,
    intake,
    label_maps,
    refitting,
    stored_rows,
    versions,
)
from textclf_spark.retraining.batch_addition import BatchAddition
from textclf_spark.retraining.gate import Baseline, Gate
from textclf_spark.retraining.matching import MatchedBatch, match_batch
from textclf_spark.retraining.outcome import Outcome
from textclf_spark.retraining.rebuilding import NewModel, rebuild
from textclf_spark.retraining.repeats import find_repeat
from textclf_spark.retraining.update import (
    StoreUpdate,
    narrowed_settings,
    store_settings,
    without_topics,
)
from textclf_spark.storage.store import edits
from textclf_spark.storage.store.state import Event, StoredBatch

_SETTINGS_IGNORED = "Other settings, and --choose, take effect only with new documents."


class Request(NamedTuple):
    """A batch that has been read, and the settings that came with it."""

    name: str
    source: str
    digest: str
    corpus: Corpus
    requested: Config
    narrowed: Config  # The same, but with only the store's candidate, unless it is chosen again.
    analyser: Analyser
    label_map: dict[str, str]  # The store's, followed by any new entries.

    def store(self, update: StoreUpdate, rows: Corpus) -> intake.NewBatch:
        return intake.store_batch(
            update, self.name, self.digest, rows, self.narrowed, self.analyser
        )


class Extension:
    """One run of `retrain` on an existing store. All of it is accepted, or none."""

    def __init__(
        self, update: StoreUpdate, request: Request, *, force: bool, choose: bool, replace: bool
    ) -> None:
        self.update, self.request, self._base = update, request, update.state
        self._force, self._choose, self._replace = force, choose, replace
        accepted = self._base.current_version.accepted
        self._takes_old_place = request.name in accepted
        self._accepted = accepted if self._takes_old_place else [*accepted, request.name]
        self._renames = label_maps.new_entries(self._base, request.requested)
        self._rows: dict[str, int] = {}  # How many are new, unchanged, and so on.
        self._tables: dict[str, pa.Table] = {}

    def run(self) -> Outcome:
        update, request, name = self.update, self.request, self.request.name
        # A new label map may be the remedy for a batch that was rejected.
        repeat = (
            None if self._replace else find_repeat(self._base, name, request.digest, self._force)
        )
        if repeat and not repeat.is_accepted and self._renames:
            repeat = None
        if repeat and not self._renames and (self._takes_old_place or not repeat.is_accepted):
            return self._leave_unchanged(repeat.verdict, repeat.reasons)
        intake.check_mode(request.corpus, self._base)
        counts = count_labels(update.context, request.corpus, request.narrowed)
        documents = DocumentCounts.of(request.corpus, counts)
        gate = Gate(update, Baseline.of_current_version(update), request.narrowed, self._force)
        renamed = self._rename_history(gate)
        matched = None
        if self._replace or not self._takes_old_place:
            matched = match_batch(update, request.corpus, name if self._takes_old_place else None)
            if repeat and not (matched.tally["unchanged"] or matched.tally["corrected"]):
                matched = None  # The same documents again, with no ids to tell so by.
        if matched:
            gate.reasons.insert(0, self._report(matched.tally, documents.usable))
        if matched and self._changes_rows(matched):
            model = self._apply(gate, matched, renamed)
        elif self._renames:
            self._accepted = self._base.current_version.accepted
            model = self._refit(gate, rebuilds=True)
        else:
            earlier = repeat.reasons[: 1 if matched else None] if repeat else []
            return self._leave_unchanged("unchanged", [*earlier, *gate.reasons])
        return self._commit(gate, model, documents)

    def _rename_history(self, gate: Gate) -> bool:
        analyser = without_topics(gate.current.analyser)
        if names := label_maps.rename_in_history(self.update, self._renames, analyser):
            window = self._base.current_version.batches
            refitting.require_classes(self.update, window, "input.label_map")
            gate.reasons.append(f"input.label_map was applied to {listed(names, 8)}.")
        return bool(names)

    def _report(self, tally: Counter[str], size: int) -> str:
        """Record the counts of rows and warn of doubtful ones. Return a summary."""
        warn = self.update.context.log.warn
        self._rows = {kind: tally[kind] for kind in ("new", "unchanged", "corrected")}
        if erased := tally["erased"]:
            self._rows["erased"] = erased
            warn(f"Left out {pluralise(erased, 'document')} that the store had erased.")
        if lookalikes := tally["erased_copies"]:
            warn(
                f"Took as new {pluralise(lookalikes, 'row')} with the text of an erased document "
                "under another id, or with other white space. If they are the same, erase them too."
            )
        if 2 * tally["copies"] > size:
            warn(
                f"The store already has the text of {tally['copies']:,} of these {size:,} rows, "
                "and counts them again. If exports overlap, set input.id to a column of stable ids."
            )
        return f"Rows: {', '.join(f'{count:,} {kind}' for kind, count in self._rows.items())}."

    def _changes_rows(self, matched: MatchedBatch) -> bool:
        if matched.tally["new"] or matched.tally["corrected"]:
            return True
        if not self._takes_old_place:
            return False
        old, columns = self.update.state.batches[self.request.name], self.request.corpus
        has_same_columns = old.optional_columns == list(stored_rows.optional_columns(columns))
        is_same = old.digest == self.request.digest and matched.tally["retained"] == old.documents
        return self._force or not (is_same and has_same_columns)

    def _apply(self, gate: Gate, matched: MatchedBatch, renamed: bool) -> NewModel | None:
        """Test and apply the corrections, then the new rows. Return None if either is rejected."""
        update, request, name = self.update, self.request, self.request.name
        if renamed:
            gate.baseline = self._renamed_baseline()
        revised = [corrections.revise(update, *pair) for pair in matched.corrections.items()]
        corrections.check(gate, revised)
        for revision in revised:
            if revision.name != name and not gate.rejects:
                edition = revision.apply(update, without_topics(gate.current.analyser))
                update.state = edits.put_batch(update.state, revision.name, edition)
        if not matched.to_store.docs.num_rows:
            update.state = edits.put_batch(
                update.state, name, StoredBatch(request.digest, 0, 0, {}, None)
            )
        else:
            new = request.store(update, matched.to_store)
            window = edits.window_batches(
                update.state, self._accepted, request.requested.retrain.window
            )
            if name in window:
                addition = BatchAddition(gate, new, [other for other in window if other != name])
                self._tables = addition.tables
                return addition.run(self._choose)
        return None if gate.rejects else self._refit(gate, rebuilds=bool(self._renames))

    def _renamed_baseline(self) -> Baseline:
        """Train the model that the store would have, had its classes always had their new names."""
        update, window = self.update, self._base.current_version.batches
        decision = self.request.narrowed.decision  # It may name classes.
        config = narrowed_settings(self._base).model_copy(update={"decision": decision})
        aside = dataclasses.replace(update, context=update.in_scratch())
        model = rebuild(aside, config, update.read_rows(window))
        return Baseline(model.predictor, model.errors, model.low_margin, aside.context.results)

    def _refit(self, gate: Gate, rebuilds: bool) -> NewModel:
        """Make the model of the revised batches, where no new document enters it."""
        update = self.update
        if not rebuilds:
            gate.reasons += self._ignored_settings()
            read_by = {"input": recorded.explicit_settings(self.request.requested).get("input")}
            self.request = self.request._replace(requested=store_settings(self._base, read_by))
        window = edits.window_batches(
            update.state, self._accepted, self.request.requested.retrain.window
        )
        refitting.require_classes(update, window, "this batch")
        if rebuilds:
            return rebuild(update, self.request.narrowed, update.read_rows(window))
        model = refitting.refit(update, gate.baseline, narrowed_settings(self._base), window)
        refitting.carry_over_held_out(update, gate.baseline, model)
        return model

    def _ignored_settings(self) -> list[str]:
        changed = recorded.changed_settings(store_settings(self._base, {}), self.request.requested)
        return [_SETTINGS_IGNORED] if self._choose or changed else []

    def _leave_unchanged(self, verdict: str, reasons: list[str]) -> Outcome:
        event = self._event(verdict, [*reasons, *self._ignored_settings()])
        return Outcome(self.update.change.store, self._base, event)

    def _event(self, verdict: str, reasons: list[str]) -> Event:
        change, version = self.update.change, self.update.state.current
        event = change.new_event("retrain", self.request.name, verdict, reasons, version)
        return dataclasses.replace(event, row_counts=self._rows)

    def _commit(self, gate: Gate, model: NewModel | None, documents: DocumentCounts) -> Outcome:
        update, request = self.update, self.request
        if model:
            versions.promote(update, model, request.requested, self._accepted, request.label_map)
            results = dataclasses.replace(model.results, documents=documents)
            if self._replace and self._takes_old_place:
                gate.reasons.append("It replaces the old edition, in its place.")
            if gate.failed:
                gate.reasons.append("It was forced past the gate.")
        else:
            self._keep_rejected()
            results = StepResults(request.narrowed, documents)
        for name, table in self._tables.items():
            (update.context.results / name).write_table(table)
        event = self._event("accepted" if model else "rejected", gate.reasons)
        state = versions.commit_run(update, event, request.source, results, gate.statistics)
        return Outcome(update.change.store, state, event)

    def _keep_rejected(self) -> None:
        """Undo all but the batch's new rows, and keep a report. The commit deletes the rest."""
        update, name = self.update, self.request.name
        folder = update.change.folder_name("rejected", name)
        update.context = dataclasses.replace(update.context, results=update.change.store / folder)
        update.context.results.make_folder()
        batch = dataclasses.replace(update.state.batches[name], counts=None, analyser_digest="")
        batch = self._base.batches[name] if self._takes_old_place else batch
        update.state = edits.put_batch(
            self._base, name, dataclasses.replace(batch, rejection=folder)
        )
