"""One run's transaction on a store. It writes only to new folders, whose names end in its id."""

import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timezone
from typing import Any

from textclf_spark.errors import InputError, listed
from textclf_spark.storage.digests import file_digest
from textclf_spark.storage.location import PRODUCT, Location
from textclf_spark.storage.store import log
from textclf_spark.storage.store.state import Event, State, StoredTable

# The top-level folders.
_AREAS = ("rows", "counts", "versions", "rejected", "erased", "changes", "scratch")
_CHANGE_FOLDER = re.compile(r"[\w-]+-[0-9a-f]{12}")


class Change:
    """A change in progress. `base` is the state that it began from, or None in a new store."""

    def __init__(self, store: Location) -> None:
        self.store, self.id = store, uuid.uuid4().hex[:12]
        self._store_existed = store.exists()
        self._base_head = _check_and_read_head(store)
        self.base = self._base_head.state if self._base_head else None
        self.scratch = store / self.folder_name("scratch", "run")
        self._commit_folder: str | None = None  # set while a commit may have succeeded
        self._folders_at_commit: set[str] = set()
        # Once a run has an engine, it puts a function here that reads large files in tasks.
        self.digest_files: Callable[[Sequence[Location]], list[str]] = _digest_each
        self._checked: list[StoredTable] = []

    def require_base(self) -> State:
        return self.base or log.require_head(self.store).state

    def folder_name(self, area: str, label: str) -> str:
        """Return the name, relative to the store, of a folder that belongs to this change."""
        readable = re.sub(r"[^A-Za-z0-9]+", "-", label).strip("-")[:40] or "batch"
        return f"{area}/{readable}-{self.id}"

    def record_table(self, folder: str) -> StoredTable:
        """Return the state's record of a table that this change has written to `folder`."""
        files = (self.store / folder).parquet_files()
        self._checked.append(table := StoredTable(folder, len(files), self.digest_files(files)))
        return table

    def table_files(self, table: StoredTable) -> list[Location]:
        """Return a stored table's files, after checking that none is missing or changed."""
        files = (self.store / table.folder).parquet_files()
        if len(files) != table.file_count:
            raise InputError(
                f"The store {self.store} is damaged: {table.folder} has {len(files)} Parquet "
                f"file(s), not {table.file_count}. Restore it, or forget that batch."
            )
        if table.digests and table not in self._checked:
            pairs = zip(files, self.digest_files(files), table.digests, strict=True)
            if changed := [file.name for file, found, recorded in pairs if found != recorded]:
                raise InputError(
                    f"The store {self.store} is damaged: {table.folder}/{changed[0]} has changed "
                    "since it was written. Restore it, or forget that batch."
                )
            self._checked.append(table)
        return files

    def new_event(
        self, command: str, batch: str | None, verdict: str, reasons: Sequence[str], version: int
    ) -> Event:
        now = datetime.now(timezone.utc).isoformat(timespec="seconds")
        return Event(self.id, now, command, batch, verdict, list(reasons), version)

    def commit(
        self, state: State, event: Event, folder: str, manifest: dict[str, Any] | None = None
    ) -> State:
        """Commit `state` plus `event` in `folder`, then delete what it no longer refers to."""
        state = replace(state, events=[*state.events, event])
        if manifest:
            manifest = {"product": PRODUCT, **manifest, "outputs": (self.store / folder).names()}
        else:  # With no `product`, the folder does not open as a run.
            manifest = {"command": event.command}
        self.scratch.delete()
        # List before committing: a run that is writing to these began too early to commit later.
        folders, claims = set(self._list_folders()), log.list_claims(self.store)
        self._commit_folder, self._folders_at_commit = folder, folders
        if not log.commit(self.store, self._base_head, folder, state, manifest):
            self._commit_folder = None
            raise log.CommitConflict(self.store)
        self._delete_unused(folders, claims, in_use=state.referenced_folders() | {folder})
        return state

    def purge(self, state: State) -> None:
        """After committing `state`, remove what a commit spares: every record of earlier states.

        Unlike a commit's own cleaning, this fails if something cannot be deleted.
        """
        assert self._commit_folder
        in_use = state.referenced_folders() | {self._commit_folder}
        for folder in sorted(self._folders_at_commit - in_use):
            (self.store / folder).delete()
        if self._base_head and log.folder_of(self._base_head.claim) not in in_use:
            log.delete_claim(self.store, self._base_head.claim)
        for folder in set(state.run_folders()) - {self._commit_folder}:
            log.write_state(self.store / folder, state)

    def _delete_unused(self, folders: set[str], claims: list[str], in_use: set[str]) -> None:
        """Delete the folders and claims that the new state does not need."""
        base_folder = log.folder_of(self._base_head.claim) if self._base_head else None
        used_before = self.base.referenced_folders() if self.base else set()
        for folder in sorted(folders - in_use):
            if folder in used_before:
                (self.store / folder).delete()
            elif folder != base_folder:  # A reader may be about to open the base's state.
                with suppress(OSError):  # Another run may still be writing there.
                    (self.store / folder).delete()
        for claim in claims:
            if log.folder_of(claim) not in in_use and log.folder_of(claim) != base_folder:
                log.delete_claim(self.store, claim)

    def _list_folders(self) -> Iterator[str]:
        for area in _AREAS:
            names = (self.store / area).names()
            yield from (f"{area}/{name}" for name in names if _CHANGE_FOLDER.fullmatch(name))

    def has_conflict(self) -> bool:
        """Return whether another run has committed in place of this one."""
        head = log.read_head(self.store)
        is_committed = head and any(event.id == self.id for event in head.state.events)
        return head != self._base_head and not is_committed

    def discard_if_uncommitted(self) -> None:
        if self._commit_folder and log.is_committed(self.store, self._commit_folder):
            return
        for folder in self._list_folders():
            if folder.endswith(self.id):
                (self.store / folder).delete()
        if not self._store_existed and not any((self.store / area).names() for area in _AREAS):
            for name in (*_AREAS, log.LOG, log.MARKER):
                (self.store / name).delete()
            if not self.store.names():
                self.store.delete()


def _digest_each(files: Sequence[Location]) -> list[str]:
    return list(map(file_digest, files))


@contextmanager
def open_change(store: Location) -> Iterator[Change]:
    """Begin a change. Unless the block commits it, the store is left as it was."""
    change = Change(store)
    try:
        yield change
    except Exception as error:
        # A run that committed first has deleted this one's files, which can cause any error.
        if change.has_conflict():
            raise log.CommitConflict(store) from error
        raise
    finally:
        with suppress(OSError):  # The next change deletes what is left.
            change.discard_if_uncommitted()


def _check_and_read_head(store: Location) -> log.Head | None:
    """Return the store's head, or None if a new store can safely start in this folder."""
    if store.exists() and not store.is_folder():
        raise InputError(f"{store} is a file. --store names a folder.")
    versions = (store / "versions").names()
    has_version = any(log.is_committed(store, f"versions/{name}") for name in versions)
    if head := log.read_head(store):
        return head
    if has_version:  # Starting a new store here would delete every batch.
        raise InputError(f"The store {store} is damaged: it lacks {log.MARKER} or {log.LOG}/.")
    visible = [name for name in store.names() if not name.startswith((".", log.MARKER))]
    if others := [name for name in visible if name not in (*_AREAS, log.LOG)]:
        raise InputError(
            f"{store} is not a store, and holds other files ({listed(others, 3)}). "
            "Choose a new or empty folder for --store."
        )
    return None
