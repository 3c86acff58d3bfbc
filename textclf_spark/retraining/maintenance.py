"""The commands that maintain a store. They run no pass, so `engine` is only validated."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from textclf_spark.core.text import align_columns, pluralise, printable, truncate
from textclf_spark.engine.choice import requested_engine
from textclf_spark.errors import InputError, listed
from textclf_spark.retraining import traces
from textclf_spark.storage.location import Location, PathLike
from textclf_spark.storage.store import edits, log
from textclf_spark.storage.store.change import open_change
from textclf_spark.storage.store.state import Event, State

_MAX_EVENTS_SHOWN = 30
ROW_COUNTS = "new", "unchanged", "corrected", "erased"
_COLUMNS = {
    "events": ("time", "command", "batch", "verdict", "reasons", "version", *ROW_COUNTS),
    "versions": ("version", "current", "parent", "batches", "forgotten", "folder"),
    "batches": ("batch", "documents", "standing", "folder", "rejection"),
}


@dataclass(frozen=True, repr=False)
class History:
    """A store's tables of `events`, `versions` and `batches`."""

    _state: State
    _latest_only: bool = False

    @property
    def version(self) -> int:
        """The number of the current version."""
        return self._state.current

    @property
    def tables(self) -> list[str]:
        return list(_COLUMNS)

    def table(self, name: str = "events") -> pa.Table:
        if name not in self.tables:
            raise InputError(f"A history has no table {name}. It has {listed(self.tables)}.")
        rows = [dict(zip(_COLUMNS[name], row, strict=True)) for row in self._rows(name)]
        return pa.Table.from_pylist(rows)

    def pandas(self, name: str = "events") -> Any:
        return self.table(name).to_pandas()

    def _rows(self, name: str) -> list[tuple[Any, ...]]:
        state = self._state
        if name == "events":
            return [
                (e.time, e.command, e.batch, e.verdict, e.reasons, e.version, *_counts(e, None))
                for e in state.events
            ]
        if name == "versions":
            return [
                (v.number, v.number == state.current, v.parent, v.batches, v.forgotten, v.folder)
                for v in state.versions
            ]
        return [
            (batch, b.documents, state.batch_status(batch), b.rows and b.rows.folder, b.rejection)
            for batch, b in state.batches.items()
        ]

    def __str__(self) -> str:
        state = self._state
        events = state.events[-1 if self._latest_only else -_MAX_EVENTS_SHOWN :]
        rows = [
            (e.time, e.command, truncate(e.batch or "", 40), e.verdict, e.version, *_counts(e, ""))
            for e in events
        ]
        titles = "time", "command", "batch", "verdict", "version", *ROW_COUNTS
        header, *lines = align_columns([titles, *rows])
        output = [header]
        for event, line in zip(events, lines, strict=True):
            explained = event is events[-1] or event.verdict == "rejected"
            output += [line, *(f"      {printable(text)}" for text in event.reasons if explained)]
        if not self._latest_only and len(state.events) > _MAX_EVENTS_SHOWN:
            output.insert(0, f"The last {_MAX_EVENTS_SHOWN} of {len(state.events):,} changes")
        learned = [state.batches[name].training_documents for name in state.current_version.batches]
        current = (
            f"The current version is {state.current}, from {pluralise(sum(learned), 'document')} "
            f"in {pluralise(len(learned), 'batch')}. It is in {state.current_version.folder}."
        )
        return "\n".join([*output, "", current])

    def __repr__(self) -> str:
        return f"<History: version {self.version}, {pluralise(len(self._state.events), 'change')}>"


def _counts(event: Event, absent: str | None) -> list[int | str | None]:
    return [event.row_counts.get(name, absent) for name in ROW_COUNTS]


def history(store: PathLike, *, engine: str | None = None) -> History:
    """Return every change to a store, and what it now holds."""
    requested_engine(engine)
    return History(log.require_head(Location.of(store)).state)


def rollback(store: PathLike, to: int | None = None, *, engine: str | None = None) -> History:
    """Make another version current: by default, the one that the current one replaced."""
    requested_engine(engine)
    with open_change(Location.of(store)) as change:
        base = change.require_base()
        state = edits.roll_back(base, to)
        if state.current == base.current:
            return History(base, True)
        reasons = [f"Version {state.current} replaces version {base.current}."]
        still_accepted = state.current_version.accepted
        if undone := [name for name in base.current_version.accepted if name not in still_accepted]:
            reasons.append(f"No later model will learn from {listed(undone, 8)}, unless forced.")
        if restored := list(base.version(state.current).editions):
            reasons.append(f"Restored as that version had them: {listed(restored, 8)}.")
        event = change.new_event("rollback", None, "rolled back", reasons, state.current)
        return History(change.commit(state, event, change.folder_name("changes", "rollback")), True)


def prune(store: PathLike, keep: int = 5, *, engine: str | None = None) -> History:
    """Delete all but `keep` versions, and the older batches that none of those learned from."""
    requested_engine(engine)
    with open_change(Location.of(store)) as change:
        base = change.require_base()
        state = edits.prune(base, keep)
        versions = pluralise(len(base.versions) - len(state.versions), "version")
        gone = sum(batch.rows != state.batches[name].rows for name, batch in base.batches.items())
        reasons = [f"Deleted {versions}, and the data of {pluralise(gone, 'batch')}."]
        event = change.new_event("prune", None, "pruned", reasons, state.current)
        if has_forgotten := any(earlier.command == "forget" for earlier in base.events):
            traces.remove_from_reports(change.store, state)
        state = change.commit(state, event, change.folder_name("changes", "prune"))
        if has_forgotten:
            change.purge(state)
        return History(state, True)
