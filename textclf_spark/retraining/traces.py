"""Remove what a store's reports and history still say about documents that it has deleted."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from textclf_spark.report.page import PAGE, write_report
from textclf_spark.storage.location import MANIFEST, Location
from textclf_spark.storage.store.state import State

_COMPARISONS = "drift_terms", "drift_model", "drift_classes"


def without_quotations(state: State, batches: Collection[str]) -> State:
    """Drop the reasons that quote these batches' labels. In a bad export, they are texts or ids."""
    events = [
        replace(event, reasons=_unquoted(event.reasons)) if event.batch in batches else event
        for event in state.events
    ]
    return replace(state, events=events)


def remove_comparisons(store: Location, state: State, forgetting_now: bool = False) -> None:
    """Delete the drift tables that compare a batch with documents which may have been forgotten.

    Those are from before the last `forget`: of rejections, and of versions whose parent is gone.
    """
    events, numbers = state.events, {version.number for version in state.versions}
    while events and not forgetting_now and events[-1].command != "forget":
        events = events[:-1]
    earlier_changes = tuple(event.id for event in events)
    has_parent = {v.folder for v in state.versions if v.parent in numbers}
    for folder in state.run_folders():
        if folder.endswith(earlier_changes) and folder not in has_parent:
            _remove_from_run(store / folder)


def _remove_from_run(folder: Location) -> None:
    """Take the tables out of a run and its report. After a kill, running it again finishes it."""
    manifest = (folder / MANIFEST).read_json()
    outputs = [name for name in manifest["outputs"] if name not in _COMPARISONS]
    if outputs == manifest["outputs"]:
        return
    manifest["outputs"] = outputs
    manifest["retrain"]["reasons"] = _unquoted(manifest["retrain"]["reasons"])
    for name in folder.names():
        # A kill while the page was being written leaves one with a longer name.
        if name in _COMPARISONS or name.startswith(PAGE):
            (folder / name).delete()
    write_report(folder, manifest)
    (folder / MANIFEST).write_json(manifest)


def _unquoted(sentences: Iterable[str]) -> list[str]:
    """Messages show users' values only through `listed`, which puts them in double quotes."""
    return [sentence for sentence in sentences if '"' not in sentence]
