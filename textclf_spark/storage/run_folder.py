"""A run's output folder, in which new results replace old ones only once they are complete.

A run works in a hidden subfolder. To publish, it writes a journal that names that subfolder, and
then moves its results up, the manifest last. If it is killed meanwhile, the journal tells readers
where the results are, and lets the next run finish the move.

Of runs that overlap in time, one publishes. Each first writes a claim, and withdraws if it sees a
claim with a lower name. It waits for one with a higher name to withdraw or to finish.
"""

import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from textclf_spark.errors import InputError, check_version, file_error, listed
from textclf_spark.storage.location import MANIFEST, PRODUCT, Location
from textclf_spark.storage.store import log

FORMAT_VERSION = 1
WORK_PREFIX = "_textclf-"
JOURNAL = f"{WORK_PREFIX}journal.json"
_STARTED_MARKER = "begun"
_CLAIM_SUFFIX = ".claim"
_TIMEOUT_SECONDS = 30


def read_manifest(folder: Location) -> dict[str, Any] | None:
    """Return the manifest of the finished run in `folder`, or None if it holds no such run."""
    if not (folder / MANIFEST).info().is_file:
        return None
    try:
        saved = (folder / MANIFEST).read_json()
    except (FileNotFoundError, ValueError):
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
    if not (folder / JOURNAL).exists():
        return None
    try:
        journal: dict[str, Any] = (folder / JOURNAL).read_json()
    except FileNotFoundError:  # Its run has just finished.
        return None
    check_version(f"The run in {folder}", journal["format_version"], FORMAT_VERSION)
    return journal


def locate_output(folder: Location, name: str) -> Location:
    """Return where the newest output `name` is, even if its run was killed while publishing."""
    journal = _read_journal(folder)
    if journal and (staged := folder / str(journal["from"]) / name).exists():
        return staged
    return resolve_store(folder) / name


def output_names(folder: Location) -> set[str]:
    """Return the names in `folder` that a run wrote, even one that was killed while publishing."""
    journal, manifest = _read_journal(folder) or {}, read_manifest(folder) or {}
    names = {*journal.get("old", []), *journal.get("new", []), *manifest.get("outputs", [])}
    return names | {MANIFEST} if names else set()


class RunFolder:
    """The output folder of a run in progress, which writes to `scratch` and `results`."""

    def __init__(
        self, folder: Location, overwrite: bool, inputs: Iterable[Location], model: Location | None
    ) -> None:
        """Prepare `folder`. Refuse it if the run would overwrite inputs, a model or other files."""
        self.folder = folder
        self._work = folder / f"{WORK_PREFIX}{uuid.uuid4().hex[:12]}"
        self._claim = folder / f"{self._work.name}{_CLAIM_SUFFIX}"
        self.scratch, self.results = self._work / "scratch", self._work / "results"
        self._has_won = False
        _refuse_overlap(folder, inputs, model)
        try:
            self._existed = folder.exists()
            if self._existed and not folder.is_folder():
                raise InputError(f"{folder} is a file. --out names a folder.")
            self._names_at_start = folder.names()
            is_half_published = _check_contents(folder, self._names_at_start, overwrite)
            self._may_replace = overwrite or is_half_published
            self.results.make_folder()
            (self._work / _STARTED_MARKER).write_bytes(b"")
        except OSError as error:
            raise file_error(f"Cannot write to {folder}", error) from error

    def publish(self, description: dict[str, Any]) -> None:
        """Replace the folder's outputs with `results`, and write `description` as the manifest."""
        work_of_others = self._win_claim()
        _finish_publishing(self.folder)
        new, old = self.results.names(), (read_manifest(self.folder) or {}).get("outputs", [])
        if clashes := sorted((set(new) - set(old)) & set(self.folder.names())):
            names = listed(clashes)
            raise InputError(f"{self.folder} holds {names}, which no run wrote. Move that.")
        (self.results / MANIFEST).write_json({"product": PRODUCT, **description, "outputs": new})
        journal = {"from": f"{self._work.name}/results", "new": new, "old": old}
        (self.folder / JOURNAL).write_json({"format_version": FORMAT_VERSION, **journal})
        _finish_publishing(self.folder)
        # The marker goes first, so that a rival knows why its other files vanish.
        markers = [work / _STARTED_MARKER for work in work_of_others]
        for leftover in [*markers, *work_of_others, self._work, self._claim]:
            with suppress(OSError):  # A rival may still be writing there. The run has succeeded.
                leftover.delete()

    def _win_claim(self) -> list[Location]:
        """Become the only run that publishes. Return what killed runs and rivals have written."""
        try:
            self._claim.write_bytes(b"")
        except FileNotFoundError as error:  # A winner has deleted the half-written claim.
            raise self._conflict() from error
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while True:
            ours = self._work.name, self._claim.name, JOURNAL
            others = [n for n in self.folder.names() if n.startswith(WORK_PREFIX) and n not in ours]
            # A claim that is older than this whole run is a killed run's.
            rivals = [
                n for n in others if n.endswith(_CLAIM_SUFFIX) and n not in self._names_at_start
            ]
            is_outranked = any(rival < self._claim.name for rival in rivals)
            if is_outranked or self._has_lost() or (rivals and time.monotonic() > deadline):
                raise self._conflict()
            if not rivals:
                self._has_won = True
                return [self.folder / name for name in others]
            time.sleep(0.05)

    def _has_lost(self) -> bool:
        """Return whether another run has published since this one began."""
        if not (self._work / _STARTED_MARKER).exists():
            return True
        return not self._may_replace and read_manifest(self.folder) is not None

    def _conflict(self) -> InputError:
        return InputError(
            f"Another run wrote to {self.folder} meanwhile, so this one changed nothing. "
            "Choose another --out."
        )

    def discard(self, error: BaseException | None = None) -> None:
        """Delete this run's work, unless a journal shows that it has begun to publish.

        A rival that published first has deleted this run's files, which can cause any `error`.
        In that case, raise an error that names the rival.
        """
        has_lost = False
        with suppress(OSError):  # The next run deletes what is left.
            has_lost = isinstance(error, Exception) and not self._has_won and self._has_lost()
            self._claim.delete()
            if not (_read_journal(self.folder) or {}).get("from", "").startswith(self._work.name):
                self._work.delete()
                if not self._existed and not self.folder.names():
                    self.folder.delete()
        if has_lost:
            raise self._conflict() from error


def _refuse_overlap(folder: Location, inputs: Iterable[Location], model: Location | None) -> None:
    for path in inputs:
        if folder.contains(path) or path.contains(folder):
            raise InputError(f"The output folder {folder} overlaps {path}. Choose another --out.")
    if model and folder.contains(model):
        raise InputError(f"Writing to {folder} would replace the model. Choose another --out.")
    if model and model.contains(folder):
        raise InputError(f"{folder} is inside the model {model}. Choose another --out.")


def _check_contents(folder: Location, names: list[str], overwrite: bool) -> bool:
    """Refuse a folder with files that must stay. Return whether a run has half published there."""
    # In the order in which a rival that is publishing leaves them, so that one of them is seen.
    journal, manifest = _read_journal(folder), read_manifest(folder)
    if log.MARKER in names or (manifest and log.STATE in names):
        raise InputError(f"{folder} belongs to a store. Choose another --out.")
    # A run that was killed while replacing a finished one has already deleted its manifest.
    if (manifest or (journal and journal["old"])) and not overwrite:
        raise InputError(f"{folder} holds a finished run. Pass --overwrite to replace it.")
    others = [name for name in names if not name.startswith((WORK_PREFIX, "."))]
    if others and not (manifest or journal):
        raise InputError(
            f"{folder} holds other files ({listed(others, 3)}), which are never removed. "
            "Choose a new or empty folder for --out."
        )
    return journal is not None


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
    (folder / JOURNAL).delete()
