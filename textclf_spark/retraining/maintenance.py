"""The commands that look after a store. They run no pass, so `engine` is only checked."""

from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa

from textclf_spark.core.text import align_columns, pluralise, printable, truncate
from textclf_spark.engine.choice import requested_engine
from textclf_spark.errors import InputError, listed
from textclf_spark.storage.location import Location, PathLike
from textclf_spark.storage.store import edits, log
from textclf_spark.storage.store.change import open_change
from textclf_spark.storage.store.state import State

_SHOWN = 30


@dataclass(frozen=True, repr=False)
class History:
    """A store's `events`, `versions` and `batches`."""

    _state: State
    _latest_only: bool = False

    @property
    def version(self) -> int:
        """The current one."""
        return self._state.current

    @property
    def tables(self) -> list[str]:
        return ["events", "versions", "batches"]

    def table(self, name: str = "events") -> pa.Table:
        if name not in self.tables:
            raise InputError(f"A history has no table {name}. It has {listed(self.tables)}.")
        return pa.Table.from_pylist(self._rows(name))

    def pandas(self, name: str = "events") -> Any:
        return self.table(name).to_pandas()

    def _rows(self, name: str) -> list[dict[str, Any]]:
        state = self._state
        if name == "events":
            return [{k: v for k, v in asdict(e).items() if k != "id"} for e in state.events]
        if name == "versions":
            shown = "parent", "batches", "forgotten", "folder"
            return [
                {"version": version.number, "current": version.number == state.current}
                | {key: getattr(version, key) for key in shown}
                for version in state.versions
            ]
        return [
            {"batch": batch, "documents": own.documents, "standing": state.batch_status(batch)}
            | {"folder": own.rows and own.rows.folder, "rejection": own.rejection}
            for batch, own in state.batches.items()
        ]

    def __str__(self) -> str:
        state = self._state
        events = state.events[-1 if self._latest_only else -_SHOWN :]
        rows = [
            (e.time, e.command, truncate(e.batch or "", 40), e.verdict, e.version) for e in events
        ]
        header, *lines = align_columns([("time", "command", "batch", "verdict", "version"), *rows])
        said = [header]
        for event, line in zip(events, lines, strict=True):
            explained = event is events[-1] or event.verdict == "rejected"
            said += [line, *(f"      {printable(text)}" for text in event.reasons if explained)]
        if not self._latest_only and len(state.events) > _SHOWN:
            said.insert(0, f"The last {_SHOWN} of {len(state.events):,} changes")
        learned = [state.batches[name].training_documents for name in state.current_version.batches]
        current = (
            f"The current version is {state.current}, from {pluralise(sum(learned), 'document')} "
            f"in {pluralise(len(learned), 'batch')}. It is in {state.current_version.folder}."
        )
        return "\n".join([*said, "", current])

    def __repr__(self) -> str:
        return f"<History: version {self.version}, {pluralise(len(self._state.events), 'change')}>"


def history(store: PathLike, *, engine: str | None = None) -> History:
    """Every change to a store, and what it now holds."""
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
        if undone := [
            b for b in base.current_version.accepted if b not in state.current_version.accepted
        ]:
            reasons.append(f"No later model will learn from {listed(undone, 8)}, unless forced.")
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
        return History(change.commit(state, event, change.folder_name("changes", "prune")), True)
