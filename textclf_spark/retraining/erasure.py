"""Erase documents from every batch of a store, with everything that was derived from them."""

from collections import Counter
from dataclasses import replace
from functools import partial, reduce

import pyarrow as pa

from textclf_spark.context import logger
from textclf_spark.core.tables import sum_by_key
from textclf_spark.core.text import pluralise
from textclf_spark.engine.dataset import Checkpoint
from textclf_spark.errors import listed
from textclf_spark.retraining import (
    erasure_search,
    identity,
    refitting,
    stored_rows,
    traces,
    versions,
)
from textclf_spark.retraining.erasure_request import ErasureRequest
from textclf_spark.retraining.gate import Baseline
from textclf_spark.retraining.outcome import Outcome
from textclf_spark.retraining.revisions import Revision
from textclf_spark.retraining.update import (
    StoreUpdate,
    narrowed_settings,
    store_settings,
    without_topics,
)
from textclf_spark.storage.store import edits
from textclf_spark.storage.store.state import Event, State, StoredBatch, Version


class Erasure:
    """One run of `forget --ids` or `forget --where`. Nothing that it writes names the values."""

    def __init__(self, update: StoreUpdate, request: ErasureRequest) -> None:
        self.update, self.request, self._base = update, request, update.state
        self._values = update.context.engine.broadcast([pa.table({"value": request.values})])
        # Editions go by the folder of their rows, since several versions may share one.
        self._editions = {b.rows.folder: (name, b) for name, b in self._base.editions() if b.rows}
        self._matches, self._values_found = self._search()
        self._doomed = [v.number for v in self._base.versions if self._may_have_learned(v)]

    def run(self, dry_run: bool) -> Outcome:
        update, base, change = self.update, self._base, self.update.change
        reasons = self._describe()
        if dry_run:
            event = self._event("unchanged", [*reasons, "This was a dry run: nothing is deleted."])
            return Outcome(change.store, base, event)
        if self._doomed:
            logger.warning(f"Deleting {_name_versions(self._doomed)}.")
        baseline, model = Baseline.of_current_version(update), None
        self._erase_rows(baseline)
        if base.current in self._doomed:
            current = base.current_version
            refitting.require_classes(update, current.batches, "this erasure")
            model = refitting.refit(update, baseline, narrowed_settings(base), current.batches)
            config = store_settings(base, {})
            versions.promote(update, model, config, current.accepted, current.label_map)
        remaining = [v for v in update.state.versions if v.number not in self._doomed]
        names = {self._editions[folder][0] for folder in self._matches}
        update.state = traces.remove_from_state(replace(update.state, versions=remaining), names)
        # This comes before the commit, so that afterwards only whole files are left to delete.
        traces.remove_from_reports(change.store, update.state, forgetting_now=True)
        # Even if nothing matches, the commit deletes whatever a killed run left.
        event = self._event("erased" if self._matches else "unchanged", reasons)
        if model:
            state = versions.commit_run(update, event, str(change.store), model.results, {})
        else:
            state = change.commit(update.state, event, change.folder_name("changes", "forget"))
        change.purge(state)
        return Outcome(change.store, state, event)

    def _column(self, batch: StoredBatch) -> str:
        column = self.request.stored_column(self._base, batch)
        assert column
        return column

    def _search(self) -> tuple[Counter[str], int]:
        """Return how many rows match in each edition that has any, and how many values do."""
        update, folders = self.update, list(self._editions)
        files = [
            (file, [self._column(batch)], source)
            for source, (_, batch) in enumerate(self._editions.values())
            for file in update.row_files(batch)
        ]
        with update.context.step("search", "Looking for the documents"):
            rows = stored_rows.read_tagged(update.context.engine, files)
            found = rows.aggregate(partial(erasure_search.count_matches, self._values), sum_by_key)
        matches = Counter[str]()
        for row in found.to_pylist() if found else []:
            matches[folders[row["source"]]] += row["count"]
        return matches, len(found["value"].unique()) if found else 0

    def _may_have_learned(self, version: Version) -> bool:
        """The rows of a forgotten batch are gone, so its versions may have learned any."""
        batches = (version.editions.get(n) or self._base.batches[n] for n in version.batches)
        return bool(version.forgotten) or any(
            b.rows and b.rows.folder in self._matches for b in batches
        )

    def _by_batch(self) -> dict[str, int]:
        """Count the documents to erase. A batch's editions mostly hold the same ones."""
        counts: dict[str, int] = {}
        for folder, (name, _) in self._editions.items():
            if count := self._matches[folder]:
                counts[name] = max(count, counts.get(name, 0))
        return counts

    def _describe(self) -> list[str]:
        by_batch, values = self._by_batch(), self.request.values
        reasons = ["No stored document matches."]
        if by_batch:
            documents = pluralise(sum(by_batch.values()), "document")
            reasons = [f"Found {documents} to erase, in {listed(by_batch, 8)}."]
            if missing := len(values) - self._values_found:
                reasons.append(
                    f"{missing:,} of the {len(values):,} values given match no document."
                )
        if self._doomed:
            reasons.append(f"Erasing deletes {_name_versions(self._doomed)}.")
        return reasons

    def _erase_rows(self, baseline: Baseline) -> None:
        """Write each edition again without the documents, and keep tombstones of those."""
        update, analyser = self.update, without_topics(baseline.predictor.analyser)
        needed = _needed_folders(self._base, self._doomed)
        erased, tombstones = {}, []
        for folder in self._matches:
            name, batch = self._editions[folder]
            new_labels = partial(
                erasure_search.labels_unless_matched, self._column(batch), self._values
            )
            revision = Revision.by_row(update, name, batch, new_labels)
            hashes = revision.changed_rows.map_partitions(partial(map, identity.tombstones_of))
            tombstones.append(hashes.checkpoint())
            if folder in needed:
                erased[folder] = replace(revision.apply(update, analyser), rejection=None)
        update.state = edits.substitute_editions(update.state, erased)
        if tombstones:
            change, rows = update.change, reduce(Checkpoint.union, tombstones)
            folder = change.folder_name("erased", "hashes")
            update.context.engine.write_table(rows, identity.TOMBSTONES, change.store / folder)
            tables = [*update.state.tombstones, change.record_table(folder)]
            update.state = replace(update.state, tombstones=tables)

    def _event(self, verdict: str, reasons: list[str]) -> Event:
        update = self.update
        event = update.change.new_event("forget", None, verdict, reasons, update.state.current)
        return replace(event, row_counts={"erased": sum(self._by_batch().values())})


def _name_versions(numbers: list[int]) -> str:
    which = ", ".join(map(str, numbers))
    return f"the versions that learned from them or from a forgotten batch: {which}"


def _needed_folders(state: State, doomed: list[int]) -> set[str]:
    remaining = [version for version in state.versions if version.number not in doomed]
    return replace(state, versions=remaining).referenced_folders()
