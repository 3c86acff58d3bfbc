"""A run's folder. New results replace old ones only once they are whole.

A run works in a hidden folder of its own. To publish, it writes a journal that names that folder,
and then moves its results into place, the manifest last. From the journal on, readers and the
next run can finish what a killed run began.
"""

import uuid
from collections.abc import Iterable
from typing import Any

from textclf_spark.errors import InputError, listed, refuse_newer
from textclf_spark.storage.location import MANIFEST, PRODUCT, Location
from textclf_spark.storage.store import log

FORMAT_VERSION = 1
_OURS = "_textclf-"
_JOURNAL = f"{_OURS}journal.json"
_BEGUN = "begun"


def manifest(folder: Location) -> dict[str, Any] | None:
    """The manifest of the finished run in `folder`, if it holds one."""
    if not folder.is_folder() or not (folder / MANIFEST).exists():
        return None
    try:
        found = (folder / MANIFEST).read_json()
    except (OSError, ValueError):
        return None
    if not (isinstance(found, dict) and found.get("product") == PRODUCT):
        return None
    refuse_newer(f"The run in {folder}", found.get("format_version", 0), FORMAT_VERSION)
    return found


def serving(folder: Location) -> Location:
    """Of a store, its current version's folder. Any other folder stands for itself."""
    return folder / log.required(folder).state.serving.folder if log.is_store(folder) else folder


def _journal(folder: Location) -> dict[str, Any] | None:
    if not (folder / _JOURNAL).exists():
        return None
    found: dict[str, Any] = (folder / _JOURNAL).read_json()
    refuse_newer(f"The run in {folder}", found["format_version"], FORMAT_VERSION)
    return found


def current(folder: Location, name: str) -> Location:
    """Where one of the newest results is, also if the run was killed while publishing."""
    if (journal := _journal(folder)) and (waiting := folder / str(journal["from"]) / name).exists():
        return waiting
    return serving(folder) / name


class RunFolder:
    def __init__(
        self, folder: Location, overwrite: bool, inputs: Iterable[Location], model: Location | None
    ) -> None:
        """Refuses a folder that the run would harm."""
        self.folder = folder
        self._work = folder / f"{_OURS}{uuid.uuid4().hex[:12]}"
        self.scratch, self.results = self._work / "scratch", self._work / "results"
        for place in inputs:
            if folder.holds(place) or place.holds(folder):
                raise InputError(
                    f"The output folder {folder} overlaps {place}. Choose another --out."
                )
        if model and folder.holds(model):
            raise InputError(f"Writing to {folder} would replace the model. Choose another --out.")
        if folder.exists() and not folder.is_folder():
            raise InputError(f"{folder} is a file. --out names a folder.")
        self._existed = folder.exists()
        if log.is_store(folder) or (manifest(folder) and (folder / log.STATE).exists()):
            raise InputError(f"{folder} belongs to a store. Choose another --out.")
        # A run that was killed while replacing a finished one has taken its manifest away.
        if (manifest(folder) or (_journal(folder) or {}).get("old")) and not overwrite:
            raise InputError(f"{folder} holds a finished run. Pass --overwrite to replace it.")
        _finish_publishing(folder)
        others = [name for name in folder.names() if not name.startswith((_OURS, "."))]
        if others and not manifest(folder):
            raise InputError(
                f"{folder} holds other files ({listed(others, 3)}), which are never removed. "
                "Choose a new or empty folder for --out."
            )
        try:
            self.results.make_folder()
            (self._work / _BEGUN).make_folder()
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error}") from error

    def publish(self, description: dict[str, Any]) -> None:
        # Another run has cleared this one's files away, and only the later ones are here.
        if not (self._work / _BEGUN).exists():
            raise InputError(f"Another run wrote to {self.folder} meanwhile. Choose another --out.")
        new, old = self.results.names(), (manifest(self.folder) or {}).get("outputs", [])
        if clashes := sorted((set(new) - set(old)) & set(self.folder.names())):
            raise InputError(
                f"{self.folder} holds {listed(clashes)}, which no run wrote. Move that."
            )
        (self.results / MANIFEST).write_json({"product": PRODUCT, **description, "outputs": new})
        journal = {"from": f"{self._work.name}/results", "new": new, "old": old}
        (self.folder / _JOURNAL).write_json({"format_version": FORMAT_VERSION, **journal})
        _finish_publishing(self.folder)
        # This also clears what killed runs left.
        for name in self.folder.names():
            if name.startswith(_OURS):
                (self.folder / name).delete()

    def discard(self) -> None:
        """Leave the folder as it was found."""
        if not (self.folder / _JOURNAL).exists():
            self._work.delete()
            if not self._existed and not self.folder.names():
                self.folder.delete()


def _finish_publishing(folder: Location) -> None:
    """Safe to repeat from any point."""
    if not (journal := _journal(folder)):
        return
    waiting = folder / journal["from"]
    if (waiting / MANIFEST).exists():
        (folder / MANIFEST).delete()
        # Only names that the folder lists, so an edited manifest cannot point outside it.
        for name in set(folder.names()) & (set(journal["old"]) - set(journal["new"])):
            (folder / name).delete()
        for name in [*journal["new"], MANIFEST]:
            if (waiting / name).exists():
                (folder / name).delete()
                (waiting / name).move_to(folder / name)
    (folder / _JOURNAL).delete()
