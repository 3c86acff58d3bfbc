"""Remove what a store's reports and history may still say about documents that it has deleted.

Drift tables name their terms. Messages may quote their ids, and their labels, which in a bad export
are texts or ids too.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

from textclf_spark.report.page import PAGE, write_report
from textclf_spark.storage.location import MANIFEST, Location
from textclf_spark.storage.store.state import State

_COMPARISONS = "drift_terms", "drift_model", "drift_classes"


def remove_from_state(state: State, names: Collection[str]) -> State:
    """Drop the labels that are recorded of these batches, and of those with no rows to search."""
    rowless = {n: replace(b, class_counts={}) for n, b in state.batches.items() if not b.rows}
    events = []
    for event in state.events:
        is_suspect = event.batch in names or event.batch in rowless or event.verdict == "rejected"
        events.append(replace(event, reasons=_unquoted(event.reasons)) if is_suspect else event)
    return replace(state, batches=state.batches | rowless, events=events)


def remove_from_reports(store: Location, state: State, forgetting_now: bool = False) -> None:
    """Clean the runs from before the last `forget`.

    A version keeps its drift tables if its parent remains, since they compare it with that one.
    """
    events, numbers = state.events, {version.number for version in state.versions}
    while events and not forgetting_now and events[-1].command != "forget":
        events = events[:-1]
    earlier_changes = tuple(event.id for event in events)
    has_parent = {v.folder for v in state.versions if v.parent in numbers}
    for folder in state.run_folders():
        if folder.endswith(earlier_changes):
            _remove_from_run(store / folder, () if folder in has_parent else _COMPARISONS)


def _remove_from_run(folder: Location, tables: Collection[str]) -> None:
    """Take tables and quotations out of a run. After a kill, running it again finishes it."""
    old = (folder / MANIFEST).read_json()
    manifest = old | {
        "outputs": [name for name in old["outputs"] if name not in tables],
        "warnings": _unquoted(old["warnings"]),
        "retrain": old["retrain"] | {"reasons": _unquoted(old["retrain"]["reasons"])},
    }
    if manifest == old:
        return
    for name in folder.names():
        # A kill while the page was being written leaves one with a longer name.
        if name in tables or name.startswith(PAGE):
            (folder / name).delete()
    write_report(folder, manifest)
    (folder / MANIFEST).write_json(manifest)


def _unquoted(sentences: Iterable[str]) -> list[str]:
    """Messages show users' values only through `listed`, which puts them in double quotes."""
    return [sentence for sentence in sentences if '"' not in sentence]
