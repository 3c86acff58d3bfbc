"""Pure functions that return a store's state after each type of change."""

from dataclasses import replace

from textclf_spark.errors import InputError, listed
from textclf_spark.storage.store.state import State, StoredBatch, Version


def window_batches(state: State, accepted: list[str], size: int) -> list[str]:
    """Return the last `size` accepted batches that have stored rows. Size 0 means all."""
    return [name for name in accepted if state.batches[name].rows][-size:]


def put_batch(state: State, name: str, batch: StoredBatch) -> State:
    """Add a batch, or a new edition of one. Versions that had the old edition keep it."""
    old, versions = state.batches.get(name), []
    for version in state.versions:
        editions = dict(version.editions)
        if old and name in version.accepted:
            own = editions.pop(name, old)
            if own.rows != batch.rows:
                editions[name] = replace(own, rejection=None)
        versions.append(replace(version, editions=editions))
    return replace(state, batches=state.batches | {name: batch}, versions=versions)


def substitute_editions(state: State, by_folder: dict[str, StoredBatch]) -> State:
    """Swap editions for others, in every version too. The keys are the folders of the old rows."""

    def swap(batches: dict[str, StoredBatch]) -> dict[str, StoredBatch]:
        return {n: by_folder.get(b.rows.folder, b) if b.rows else b for n, b in batches.items()}

    versions = [replace(version, editions=swap(version.editions)) for version in state.versions]
    return replace(state, batches=swap(state.batches), versions=versions)


def promote(state: State, version: Version) -> State:
    """Add a new version and make it current."""
    versions = [*state.versions, version]
    return replace(state, current=version.number, versions_made=version.number, versions=versions)


def roll_back(state: State, to: int | None) -> State:
    """Make version `to` current, or with None the version that the current one replaced."""
    number = state.current_version.parent if to is None else to
    if number is None:
        raise InputError(f"Version {state.current} is the first, so there is none to go back to.")
    if forgotten := state.version(number).forgotten:
        raise InputError(
            f"Version {number} learned from {listed(forgotten)}, which the store has forgotten. "
            "Choose another with --to."
        )
    for name, edition in state.version(number).editions.items():
        state = put_batch(state, name, edition)
    return replace(state, current=number)


def drop_batch(state: State, name: str) -> State:
    """Remove a batch, and record it as forgotten in every version that was trained on it."""
    versions = []
    for version in state.versions:
        accepted = [other for other in version.accepted if other != name]
        window = [other for other in version.batches if other != name]
        forgotten = version.forgotten + ([name] if name in version.batches else [])
        kept = _without_editions(version, {name})
        versions.append(replace(kept, accepted=accepted, batches=window, forgotten=forgotten))
    batches = {other: batch for other, batch in state.batches.items() if other != name}
    return replace(state, batches=batches, versions=versions)


def prune(state: State, keep: int) -> State:
    """Keep the current version and the newest others, `keep` in all, and the batches they need.

    A batch that came after the oldest of them stays, used or not. A pruned batch keeps its name
    and digest, so that adding it again still changes nothing.
    """
    if keep < 1:
        raise InputError(f"--keep is {keep}, but the current version always stays. Give 1 or more.")
    usable = [version for version in state.versions if not version.forgotten]
    usable.sort(key=lambda version: (version.number == state.current, version.number))
    versions = sorted(usable[-keep:], key=lambda version: version.number)
    oldest_event = [event.version for event in state.events].index(versions[0].number)
    needed = {event.batch for event in state.events[oldest_event:]}
    needed |= {name for version in versions for name in version.batches}
    batches = dict(state.batches)
    for name in (pruned := batches.keys() - needed):
        batches[name] = replace(batches[name], rows=None, counts=None, rejection=None)
    versions = [_without_editions(version, pruned) for version in versions]
    return replace(state, versions=versions, batches=batches)


def _without_editions(version: Version, names: set[str]) -> Version:
    editions = {name: batch for name, batch in version.editions.items() if name not in names}
    return replace(version, editions=editions)
