"""A run's output folder, in which new results replace old ones only once they are complete.

A run works in a hidden subfolder. To publish, it writes a journal that names that subfolder, and
then moves its results up, the manifest last. If it is killed meanwhile, the journal tells readers
where the results are, and lets the next run finish the move.
"""

import uuid
from collections.abc import Iterable
from typing import Any

from textclf_spark.errors import InputError, check_version, listed
from textclf_spark.storage.location import MANIFEST, PRODUCT, Location
from textclf_spark.storage.store import log

FORMAT_VERSION = 1
_WORK_PREFIX = "_textclf-"
_JOURNAL = f"{_WORK_PREFIX}journal.json"
_STARTED_MARKER = "begun"


def read_manifest(folder: Location) -> dict[str, Any] | None:
    """Return the manifest of the finished run in `folder`, or None if it holds no such run."""
    if not folder.is_folder() or not (folder / MANIFEST).exists():
        return None
    try:
        saved = (folder / MANIFEST).read_json()
    except (OSError, ValueError):
        return None
    if not (isinstance(saved, dict) and saved.get("product") == PRODUCT):
        return None
    check_version(f"The run in {folder}", saved.get("format_version", 0), FORMAT_VERSION)
    return saved


def resolve_store(folder: Location) -> Location:
    """Return the current version's folder if `folder` is a store, and otherwise `folder`."""
    if not log.is_store(folder):
        return folder
    return folder / log.require_head(folder).state.current_version.folder


def _read_journal(folder: Location) -> dict[str, Any] | None:
    if not (folder / _JOURNAL).exists():
        return None
    journal: dict[str, Any] = (folder / _JOURNAL).read_json()
    check_version(f"The run in {folder}", journal["format_version"], FORMAT_VERSION)
    return journal


def locate_output(folder: Location, name: str) -> Location:
    """Return where the newest output `name` is, even if its run was killed while publishing."""
    journal = _read_journal(folder)
    if journal and (staged := folder / str(journal["from"]) / name).exists():
        return staged
    return resolve_store(folder) / name


class RunFolder:
    """The output folder of a run in progress, which writes to `scratch` and `results`."""

    def __init__(
        self, folder: Location, overwrite: bool, inputs: Iterable[Location], model: Location | None
    ) -> None:
        """Prepare `folder`. Refuse it if the run would overwrite inputs, a model or other files."""
        self.folder = folder
        self._work = folder / f"{_WORK_PREFIX}{uuid.uuid4().hex[:12]}"
        self.scratch, self.results = self._work / "scratch", self._work / "results"
        for path in inputs:
            if folder.contains(path) or path.contains(folder):
                cause = f"The output folder {folder} overlaps {path}."
                raise InputError(f"{cause} Choose another --out.")
        if model and folder.contains(model):
            raise InputError(f"Writing to {folder} would replace the model. Choose another --out.")
        if folder.exists() and not folder.is_folder():
            raise InputError(f"{folder} is a file. --out names a folder.")
        self._existed = folder.exists()
        if log.is_store(folder) or (read_manifest(folder) and (folder / log.STATE).exists()):
            raise InputError(f"{folder} belongs to a store. Choose another --out.")
        # A run that was killed while replacing a finished one has already deleted its manifest.
        if (read_manifest(folder) or (_read_journal(folder) or {}).get("old")) and not overwrite:
            raise InputError(f"{folder} holds a finished run. Pass --overwrite to replace it.")
        _finish_publishing(folder)
        others = [name for name in folder.names() if not name.startswith((_WORK_PREFIX, "."))]
        if others and not read_manifest(folder):
            raise InputError(
                f"{folder} holds other files ({listed(others, 3)}), which are never removed. "
                "Choose a new or empty folder for --out."
            )
        try:
            self.results.make_folder()
            (self._work / _STARTED_MARKER).make_folder()
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error}") from error

    def publish(self, description: dict[str, Any]) -> None:
        """Replace the folder's outputs with `results`, and write `description` as the manifest."""
        # If another run has deleted this one's work folder, only the files written since remain.
        if not (self._work / _STARTED_MARKER).exists():
            raise InputError(f"Another run wrote to {self.folder} meanwhile. Choose another --out.")
        new, old = self.results.names(), (read_manifest(self.folder) or {}).get("outputs", [])
        if clashes := sorted((set(new) - set(old)) & set(self.folder.names())):
            names = listed(clashes)
            raise InputError(f"{self.folder} holds {names}, which no run wrote. Move that.")
        (self.results / MANIFEST).write_json({"product": PRODUCT, **description, "outputs": new})
        journal = {"from": f"{self._work.name}/results", "new": new, "old": old}
        (self.folder / _JOURNAL).write_json({"format_version": FORMAT_VERSION, **journal})
        _finish_publishing(self.folder)
        for name in self.folder.names():  # Also deletes the work folders of killed runs.
            if name.startswith(_WORK_PREFIX):
                (self.folder / name).delete()

    def discard(self) -> None:
        """Delete this run's work, unless a journal shows that publishing has begun."""
        if not (self.folder / _JOURNAL).exists():
            self._work.delete()
            if not self._existed and not self.folder.names():
                self.folder.delete()


def _finish_publishing(folder: Location) -> None:
    """Move the outputs that the journal names into `folder`. Safe to repeat from any point."""
    if not (journal := _read_journal(folder)):
        return
    staged = folder / journal["from"]
    if (staged / MANIFEST).exists():
        (folder / MANIFEST).delete()
        # Only names that the folder lists, so an edited manifest cannot point outside it.
        for name in set(folder.names()) & (set(journal["old"]) - set(journal["new"])):
            (folder / name).delete()
        for name in [*journal["new"], MANIFEST]:
            if (staged / name).exists():
                (folder / name).delete()
                (staged / name).move_to(folder / name)
    (folder / _JOURNAL).delete()
