"""A store's commit log: it names the newest change, and picks one winner among concurrent runs.

It needs only what every object store offers: a file appears atomically, and a listing shows it.
There is no lock for a killed run to leave behind. Each change has a folder, and commits so:

1. Write a claim: an empty file in log/ that names the folder and is numbered above all others.
2. If the head (the highest claim whose folder has a manifest) has not moved, write the manifest.
3. Mark the claim, so that a manifest lost later is not taken for one that was never written. The
   mark is a second file: on HDFS, a file that is overwritten is missing for a moment.
4. Wait for higher claims: if two runs both pass step 2, the higher one wins.
"""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from textclf_spark.errors import InputError, check_version
from textclf_spark.storage import digests
from textclf_spark.storage.location import MANIFEST, PRODUCT, Location
from textclf_spark.storage.store.state import FORMAT_VERSION, State

MARKER, LOG, STATE = "store.json", "log", "state.json"
_CLAIM = re.compile(r"(\d{10})\.(\w+)\.([\w-]+)")  # number.area.folder
_MARK_SUFFIX = ".committed"
_TIMEOUT_SECONDS = 30


class CommitConflict(InputError):
    """Another run changed the store first."""

    def __init__(self, store: Location) -> None:
        cause = f"Another run changed the store {store} first, so this one changed nothing."
        super().__init__(f"{cause} Run it again.")


class Head(NamedTuple):
    """The newest committed change: its claim's file name, and the state that it wrote."""

    claim: str
    state: State


def is_store(folder: Location) -> bool:
    return (folder / MARKER).exists()


def folder_of(claim: str) -> str:
    """Return the folder that a claim names: 0000000007.versions.x gives versions/x."""
    return "/".join(claim.split(".")[1:])


def list_claims(store: Location) -> list[str]:
    """Return the claims' file names, lowest number first."""
    return [name for name in (store / LOG).names() if _CLAIM.fullmatch(name)]


def delete_claim(store: Location, claim: str) -> None:
    (store / LOG / f"{claim}{_MARK_SUFFIX}").delete()
    (store / LOG / claim).delete()


def _is_marked(store: Location, claim: str) -> bool:
    # Release 0.1 marked a claim by writing into it.
    return (store / LOG / f"{claim}{_MARK_SUFFIX}").exists() or bool(
        (store / LOG / claim).info().size
    )


def is_committed(store: Location, folder: str) -> bool:
    return (store / folder / MANIFEST).exists()


def read_head(store: Location) -> Head | None:
    """Return the newest committed change, or None if there is none."""
    if not is_store(store):
        return None
    with _reporting_damage(store):
        marker = (store / MARKER).read_json()
        check_version(f"The store {store}", marker["format_version"], FORMAT_VERSION)
    return _head_of_log(store)


def _head_of_log(store: Location) -> Head | None:
    """Find the head without the store's marker, which a rival first run may be overwriting."""
    with _reporting_damage(store):
        for claim in reversed(list_claims(store)):
            folder = folder_of(claim)
            # Look at the mark before the manifest, since they are written in the opposite order.
            is_marked = _is_marked(store, claim)
            if is_committed(store, folder):
                saved = (store / folder / STATE).read_json()
                check_version(f"The store {store}", saved["format_version"], FORMAT_VERSION)
                digests.check_json(saved, store / folder / STATE)
                return Head(claim, State.from_json(saved))
            if is_marked:
                cause = f"The store {store} is damaged: it lacks {folder}/{MANIFEST}."
                raise InputError(f"{cause} Restore that folder.")
    return None


@contextmanager
def _reporting_damage(store: Location) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except digests.DigestMismatch as error:
        raise InputError(f"The store {store} is damaged: {error}. Restore that file.") from error
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"The store {store} is damaged: {error!r}") from error


def require_head(store: Location) -> Head:
    if head := read_head(store):
        return head
    raise InputError(f"There is no store with a model at {store}. `textclf retrain` makes one.")


def write_state(folder: Location, state: State) -> None:
    (folder / STATE).write_json(digests.with_digest(state.to_json()))


def commit(
    store: Location, base: Head | None, folder: str, state: State, manifest: dict[str, Any]
) -> bool:
    """Commit `state` as the successor of `base`. Return False if another run did so first."""
    if not is_store(store):
        (store / MARKER).write_json({"product": PRODUCT, "format_version": FORMAT_VERSION})
    (store / folder).make_folder()
    write_state(store / folder, state)
    (store / LOG).make_folder()
    number = 1 + max((int(claim[:10]) for claim in list_claims(store)), default=0)
    claim = f"{number:010}.{folder.replace('/', '.')}"
    (store / LOG / claim).write_bytes(b"")
    try:
        if _head_of_log(store) != base:
            return False
        (store / folder / MANIFEST).write_json(manifest)
    finally:
        if not is_committed(store, folder):
            (store / LOG / claim).delete()
    with suppress(OSError):  # The change is committed even without the mark.
        (store / LOG / f"{claim}{_MARK_SUFFIX}").write_bytes(b"")
    _await_higher_claims(store, claim)
    head = _head_of_log(store)
    return head is not None and state.events[-1] in head.state.events


def _await_higher_claims(store: Location, claim: str) -> None:
    """Wait until each is withdrawn or committed. That takes a moment, unless its run was killed."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while any(c > claim and not is_committed(store, folder_of(c)) for c in list_claims(store)):
        if time.monotonic() > deadline:
            raise InputError(
                f"Another run stalled while committing to {store}, and may yet overrule this one. "
                "Run this again: if its change stands, that changes nothing."
            )
        time.sleep(0.05)
