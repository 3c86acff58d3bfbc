"""The state that each kind of change leads to."""

from dataclasses import replace

from textclf_spark.errors import InputError, listed
from textclf_spark.storage.store.state import State, StoredBatch, Version


def window(state: State, accepted: list[str], size: int) -> list[str]:
    """The last `size` batches, or with 0 all, among those that have not been pruned."""
    return [name for name in accepted if state.batches[name].rows][-size:]


def with_batch(state: State, name: str, batch: StoredBatch) -> State:
    return replace(state, batches=state.batches | {name: batch})


def promoted(state: State, version: Version) -> State:
    versions = [*state.versions, version]
    return replace(state, current=version.number, versions_made=version.number, versions=versions)


def rolled_back(state: State, to: int | None) -> State:
    number = state.serving.parent if to is None else to
    if number is None:
        raise InputError(f"Version {state.current} is the first, so there is none to go back to.")
    if forgotten := state.version(number).forgotten:
        raise InputError(
            f"Version {number} learned from {listed(forgotten)}, which the store has forgotten. "
            "Choose another with --to."
        )
    return replace(state, current=number)


def without_batch(state: State, name: str) -> State:
    def purged(version: Version) -> Version:
        forgotten = version.forgotten + ([name] if name in version.batches else [])
        accepted, batches = (
            [other for other in names if other != name]
            for names in (version.accepted, version.batches)
        )
        return replace(version, accepted=accepted, batches=batches, forgotten=forgotten)

    batches = {other: batch for other, batch in state.batches.items() if other != name}
    return replace(state, batches=batches, versions=[purged(v) for v in state.versions])


def pruned(state: State, keep: int) -> State:
    """With the current version and the newest others, `keep` in all, and the batches they need.

    A batch that came after the oldest of them stays, used or not. A pruned one keeps its name and
    digest, so that giving it again still changes nothing.
    """
    if keep < 1:
        raise InputError(f"--keep is {keep}, but the current version always stays. Give 1 or more.")
    usable = [version for version in reversed(state.versions) if not version.forgotten]
    usable.sort(key=lambda version: version.number != state.current)
    versions = sorted(usable[:keep], key=lambda version: version.number)
    made = next(i for i, event in enumerate(state.events) if event.version == versions[0].number)
    needed = {event.batch for event in state.events[made:]}
    needed |= {name for version in versions for name in version.batches}
    batches = {
        name: batch if name in needed else replace(batch, rows=None, counts=None, rejection=None)
        for name, batch in state.batches.items()
    }
    return replace(state, versions=versions, batches=batches)
