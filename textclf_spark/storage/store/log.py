"""Which change to a store is the newest, and how one of several at once comes to stand.

This takes only what every object store gives: a file appears whole, and a listing shows it. There
is no lock for a killed run to leave behind.

Each change has a folder. To commit, a run makes a claim, which is an empty file in log/ that names
its folder and is numbered above all others. If the newest change is still the one that the run
began from, it then writes its folder's manifest. The newest change is that of the highest claim
with a manifest. Of two runs that both get this far, the lower sees the higher's claim, and waits
to learn whether it was overruled. Last, a run marks its claim, so that a manifest which is lost
later is not taken for one that a killed run never wrote.
"""

import re
import time
from contextlib import suppress
from typing import Any, NamedTuple

from textclf_spark.errors import InputError, refuse_newer
from textclf_spark.storage.location import MANIFEST, PRODUCT, Location
from textclf_spark.storage.store.state import FORMAT_VERSION, State

MARKER, LOG, STATE = "store.json", "log", "state.json"
_CLAIM = re.compile(r"(\d{10})\.(\w+)\.([\w-]+)")
_PATIENCE_SECONDS = 30


class Overtaken(InputError):
    """Another run changed the store first."""

    def __init__(self, store: Location) -> None:
        super().__init__(
            f"Another run changed the store {store} first, so this one changed nothing. "
            "Run it again."
        )


class Head(NamedTuple):
    claim: str
    state: State


def is_store(place: Location) -> bool:
    return (place / MARKER).exists()


def folder_of(claim: str) -> str:
    return "/".join(claim.split(".")[1:])


def claims(store: Location) -> list[str]:
    """Lowest first."""
    return [name for name in (store / LOG).names() if _CLAIM.fullmatch(name)]


def is_committed(store: Location, folder: str) -> bool:
    return (store / folder / MANIFEST).exists()


def head(store: Location) -> Head | None:
    if not is_store(store):
        return None
    try:
        _check_format(store, (store / MARKER).read_json())
        for claim in reversed(claims(store)):
            # In this order, since the manifest is written before the claim is marked.
            stood = (store / LOG / claim).info().size
            if is_committed(store, folder_of(claim)):
                saved = (store / folder_of(claim) / STATE).read_json()
                _check_format(store, saved)
                return Head(claim, State.from_json(saved))
            if stood:
                raise InputError(
                    f"The store {store} is damaged: it lacks {folder_of(claim)}/{MANIFEST}. "
                    "Restore that folder."
                )
    except InputError:
        raise
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"The store {store} is damaged: {error!r}") from error
    return None


def required(store: Location) -> Head:
    if found := head(store):
        return found
    raise InputError(f"There is no store with a model at {store}. `textclf retrain` makes one.")


def _check_format(store: Location, saved: dict[str, Any]) -> None:
    refuse_newer(f"The store {store}", saved["format_version"], FORMAT_VERSION)


def commit(
    store: Location, base: Head | None, folder: str, state: State, manifest: dict[str, Any]
) -> bool:
    """Make `state` the successor of `base`, unless another run has made one."""
    if not is_store(store):
        (store / MARKER).write_json({"product": PRODUCT, "format_version": FORMAT_VERSION})
    (store / folder).make_folder()
    (store / folder / STATE).write_json(state.to_json())
    (store / LOG).make_folder()
    number = 1 + max((int(claim[:10]) for claim in claims(store)), default=0)
    mine = f"{number:010}.{folder.replace('/', '.')}"
    (store / LOG / mine).write_bytes(b"")
    try:
        if head(store) != base:
            return False
        (store / folder / MANIFEST).write_json(manifest)
    finally:
        if not is_committed(store, folder):
            (store / LOG / mine).delete()
    with suppress(OSError):  # The change stands without it.
        (store / LOG / mine).write_bytes(b"committed")
    _await_higher_claims(store, mine)
    return state.events[-1] in required(store).state.events


def _await_higher_claims(store: Location, mine: str) -> None:
    """Each is withdrawn or committed within a moment, unless its run was killed in that moment."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while any(c > mine and not is_committed(store, folder_of(c)) for c in claims(store)):
        if time.monotonic() > deadline:
            raise InputError(
                f"Another run stalled while committing to {store}, and may yet overrule this one. "
                "Run this again: if its change stands, that changes nothing."
            )
        time.sleep(0.05)
