"""One run's change to a store. It writes only to new folders, whose names end in its own id."""

import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timezone
from typing import Any

from textclf_spark.errors import InputError, listed
from textclf_spark.storage.location import PRODUCT, Location
from textclf_spark.storage.store import log
from textclf_spark.storage.store.state import Data, Event, State

_AREAS = ("rows", "counts", "versions", "rejected", "changes", "scratch")
_OURS = re.compile(r"[\w-]+-[0-9a-f]{12}")


class Change:
    def __init__(self, store: Location) -> None:
        self.store, self.id = store, uuid.uuid4().hex[:12]
        self._existed = store.exists()
        self._base = _checked_head(store)
        self._scratch = self.folder("scratch", "run")
        self.scratch = store / self._scratch
        self._undecided: str | None = None

    @property
    def base(self) -> State | None:
        return self._base.state if self._base else None

    def required_base(self) -> State:
        return (self._base or log.required(self.store)).state

    def folder(self, area: str, label: str) -> str:
        readable = re.sub(r"[^A-Za-z0-9]+", "-", label).strip("-")[:40] or "batch"
        return f"{area}/{readable}-{self.id}"

    def written(self, folder: str) -> Data:
        return Data(folder, len((self.store / folder).parquet_files()))

    def files(self, data: Data) -> list[Location]:
        found = (self.store / data.folder).parquet_files()
        if len(found) != data.files:
            raise InputError(
                f"The store {self.store} is damaged: {data.folder} has {len(found)} Parquet "
                f"file(s), not {data.files}. Restore it, or forget that batch."
            )
        return found

    def event(
        self, command: str, batch: str | None, verdict: str, reasons: Sequence[str], version: int
    ) -> Event:
        now = datetime.now(timezone.utc).isoformat(timespec="seconds")
        return Event(self.id, now, command, batch, verdict, list(reasons), version)

    def commit(
        self, state: State, event: Event, folder: str, manifest: dict[str, Any] | None = None
    ) -> State:
        """Write `folder`'s manifest, and then delete whatever `state` has no use for."""
        state = replace(state, events=[*state.events, event])
        outputs = (self.store / folder).names()
        self.scratch.delete()
        # Listed first: whoever is writing to these began too early to commit after this run.
        folders, claims = set(self._folders()), log.claims(self.store)
        self._undecided = folder
        # A change that made no model is no run, and must not open as one.
        run = manifest and {"product": PRODUCT, **manifest, "outputs": outputs}
        manifest = run or {"command": event.command}
        if not log.commit(self.store, self._base, folder, state, manifest):
            self._undecided = None
            raise log.Overtaken(self.store)
        kept = state.folders() | {folder}
        for unused in sorted(folders - kept):
            self._sweep(unused)
        for claim in claims:
            if log.folder_of(claim) not in kept and not self._is_base(log.folder_of(claim)):
                with suppress(FileNotFoundError):
                    (self.store / log.LOG / claim).delete()
        return state

    def _is_base(self, folder: str) -> bool:
        return self._base is not None and folder == log.folder_of(self._base.claim)

    def _sweep(self, folder: str) -> None:
        if self.base and folder in self.base.folders():
            (self.store / folder).delete()
        elif not self._is_base(folder):  # A reader may be about to open the base's state.
            with suppress(OSError):  # Its run may still be writing there.
                (self.store / folder).delete()

    def _folders(self) -> Iterator[str]:
        for area in _AREAS:
            names = (self.store / area).names()
            yield from (f"{area}/{name}" for name in names if _OURS.fullmatch(name))

    def overtaken(self) -> bool:
        newest = log.head(self.store)
        ours = newest and any(event.id == self.id for event in newest.state.events)
        return newest != self._base and not ours

    def tidy(self) -> None:
        """Unless this change may stand, leave the store as it was found."""
        if self._undecided and log.is_committed(self.store, self._undecided):
            return
        for folder in self._folders():
            if folder.endswith(self.id):
                (self.store / folder).delete()
        if not self._existed and not any((self.store / area).names() for area in _AREAS):
            for name in (*_AREAS, log.LOG, log.MARKER):
                (self.store / name).delete()
            if not self.store.names():
                self.store.delete()


@contextmanager
def changing(store: Location) -> Iterator[Change]:
    change = Change(store)
    try:
        yield change
    except Exception as error:
        # The run that came first has deleted this one's files, which can fail it in any way.
        if change.overtaken():
            raise log.Overtaken(store) from error
        raise
    finally:
        with suppress(OSError):  # The next change sweeps up what is left.
            change.tidy()


def _checked_head(store: Location) -> log.Head | None:
    if store.exists() and not store.is_folder():
        raise InputError(f"{store} is a file. --store names a folder.")
    had_version = any(
        log.is_committed(store, f"versions/{name}") for name in (store / "versions").names()
    )
    if found := log.head(store):
        return found
    if had_version:
        # Starting afresh would sweep away every batch.
        raise InputError(f"The store {store} is damaged: it lacks {log.MARKER} or {log.LOG}/.")
    others = [
        name
        for name in store.names()
        if name not in (*_AREAS, log.LOG) and not name.startswith((".", log.MARKER))
    ]
    if others:
        raise InputError(
            f"{store} is not a store, and holds other files ({listed(others, 3)}). "
            "Choose a new or empty folder for --store."
        )
    return None
