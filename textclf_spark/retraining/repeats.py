"""Recognise a whole batch that the store has been given before, by its digest."""

from typing import NamedTuple

from textclf_spark.errors import InputError, listed
from textclf_spark.storage.store.state import State


class Repeat(NamedTuple):
    verdict: str
    reasons: list[str]
    is_accepted: bool  # Whether the earlier batch is part of the store.


def find_repeat(state: State, name: str, digest: str, force: bool) -> Repeat | None:
    """Return the verdict on a repeat, or None if the batch is new or is forced in again."""
    if name in state.batches and state.batches[name].digest != digest:
        raise InputError(
            f"The store already has a batch {listed([name])}, with other documents. "
            "Give this one another name, or pass --replace to swap the old one for it."
        )
    copies = [other for other, batch in state.batches.items() if batch.digest == digest]
    accepted = state.current_version.accepted
    if not copies or (force and name not in accepted):
        return None
    best_copy = next((other for other in copies if other in accepted), copies[-1])
    original = name if name in state.batches else best_copy
    status, last_event = state.batch_status(original), state.last_event(original)
    summary = f"The store already has these documents, as {listed([original])} ({status})."
    hint = [] if name in accepted else ["--force adds them anyway."]
    if last_event and status == "rejected":
        return Repeat("rejected", [summary, *last_event.reasons, *hint], False)
    return Repeat("unchanged", [summary, *hint], original in accepted)
