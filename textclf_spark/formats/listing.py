"""List the data files that the user's paths and patterns name."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

from pyarrow import fs

from textclf_spark.errors import InputError, file_error
from textclf_spark.formats.files import File, partition_columns
from textclf_spark.formats.folders import WILDCARD, Folders, Match, expand_braces
from textclf_spark.formats.table_formats import Table, find_table
from textclf_spark.storage import run_folder
from textclf_spark.storage.location import MANIFEST, PRODUCT, Location
from textclf_spark.storage.store import log

logger = logging.getLogger("textclf_spark")

_WILDCARD_OR_BRACE = re.compile(r"[*?\[{]")
# The names that Spark and Hive give to the files of a table.
_PART_FILE = re.compile(r"part-\d+.*|\d{6}_\d+.*|.*\.(parquet|orc)", re.DOTALL)


def list_files(paths: list[str], *, mail: bool) -> tuple[list[Location], list[File]]:
    """Return the locations that `paths` match, and every data file under them, each once.

    Of a Delta table or a streaming sink, only the live files count. Our own results count only if
    a path names them.
    """
    listing = _Listing(Folders(mail=mail))
    for path in paths:
        pattern = Location.of(path)
        try:
            listing.add(pattern, path.rpartition("/")[2])
        except (OSError, UnicodeError) as error:
            raise file_error(f"Cannot list {pattern}", error) from error
    if not listing.files:
        notes = "".join(f" {note}" for note in list(listing.notes)[:3])
        raise InputError(f"The input is empty: there are no files in {', '.join(paths)}.{notes}")
    for note in listing.notes:
        logger.warning(note)
    return listing.locations, list(listing.files.values())


class _Listing:
    """The files found so far, and notes on those that were left out."""

    def __init__(self, folders: Folders) -> None:
        self.locations: list[Location] = []
        self.files: dict[Location, File] = {}
        self.notes: dict[str, None] = {}  # an ordered set
        self._folders = folders
        self._table_of = cache(self._find_table)
        self._outputs_in = cache(self._find_outputs)

    def add(self, pattern: Location, typed_name: str) -> None:
        matches = self._match(pattern)
        is_literal = matches[0][0] == pattern
        root = pattern.path if is_literal else _fixed_prefix(pattern)
        below_root = expand_braces(pattern.path[len(root) :])
        typed_parts = {part for path in below_root for part in path.split("/")}
        for location, info in matches:
            found = list(self._walk(location, info, typed_name if is_literal else "", root))
            wanted = [file for file in found if not self._is_our_output(file, root, typed_parts)]
            if wanted or not found:
                self.locations.append(location)
            for file in self._live_files(location, wanted):
                if not self._is_temporary(file, root, typed_parts):
                    self.files.setdefault(file.location, file)

    def _match(self, pattern: Location) -> list[Match]:
        choices = [Location(pattern.scheme, path) for path in expand_braces(pattern.path)]
        if choices == [pattern]:
            matches = list(self._folders.expand(pattern))
        else:
            matches = []
            with suppress(OSError):  # As a literal name, it may be too long or out of bounds.
                matches = list(self._folders.expand(pattern))
            for choice in [] if matches else choices:
                if not (found := list(self._folders.expand(choice))):
                    self.notes[f"{choice} matches nothing."] = None
                matches += found
        if not matches:
            is_pattern = WILDCARD.search(pattern.name) or len(choices) > 1
            problem = "matches nothing" if is_pattern else "does not exist"
            raise InputError(f"The input {pattern} {problem}.")
        return matches

    def _walk(self, location: Location, info: fs.FileInfo, name: str, root: str) -> Iterator[File]:
        if info.type == fs.FileType.File:
            partitions = partition_columns(location.path[len(root) :])
            yield File(location, name or location.name, info.size, 0, path_columns=partitions)
        elif info.type == fs.FileType.NotFound:
            raise InputError(f"{location} is a broken link. Fix the link, or remove it.")
        elif info.type != fs.FileType.Directory:
            raise InputError(
                f"{location} is neither a file nor a folder. Save the input as a file."
            )
        else:
            for parts, entry in self._folders.data_entries(location, recursive=True):
                if entry.type != fs.FileType.Directory:
                    for file in self._walk(location / "/".join(parts), entry, "", root):
                        yield replace(file, depth=len(parts))

    def _find_table(self, folder: Location | None) -> Table | None:
        """Return the table that `folder` is, or is a part of."""
        if folder is None:
            return None
        return find_table(folder, self._folders) or self._table_of(folder.parent)

    def _live_files(self, match: Location, files: list[File]) -> Iterator[File]:
        """Yield the files found at `match`, with those of each table replaced by its live ones."""
        by_table: dict[Table | None, list[File]] = {}
        for file in files:
            by_table.setdefault(self._table_of(file.location.parent), []).append(file)
        if not files and match.is_folder():  # Its log may list files that are missing.
            by_table[self._table_of(match)] = []
        for table, found in by_table.items():
            if table is None or not table.covers(match, found):
                yield from found
                continue
            live = table.live_files_under(match)
            if {file.location for file in found} - {file.location for file in live}:
                self.notes[f"Left out files that are not live in the table {table.root}."] = None
            # Keep the columns of the folders between the user's path and the table.
            above = partition_columns(f"{table.root.path[len(match.path) :]}/")
            yield from (replace(file, path_columns=above + file.path_columns) for file in live)

    def _find_outputs(self, folder: Location) -> set[str]:
        """Return the names in `folder` that one of our commands wrote."""
        if self._folders.holds(folder, log.MARKER):
            with suppress(ValueError, AttributeError):  # The user's own file of that name
                if (folder / log.MARKER).read_json().get("product") == PRODUCT:
                    return self._folders.names(folder)
        if any(self._folders.holds(folder, name) for name in (MANIFEST, run_folder.JOURNAL)):
            return run_folder.output_names(folder)
        return set()

    def _is_our_output(self, file: File, root: str, typed_parts: set[str]) -> bool:
        """Return whether the file is one of our results, which the user's path does not name."""
        entry = file.location
        while (folder := entry.parent) and len(folder.path) >= len(root):
            if entry.name not in typed_parts and entry.name in self._outputs_in(folder):
                self.notes[f"Left out the results of textclf in {folder}."] = None
                return True
            entry = folder
        return False

    def _is_temporary(self, file: File, root: str, typed_parts: set[str]) -> bool:
        """Return whether it is a table's file in a folder such as _staging, which Spark skips."""
        if "/_" not in file.location.path or not _PART_FILE.fullmatch(file.name):
            return False
        for name in file.location.path[len(root) :].split("/")[:-1]:
            if name.startswith("_") and "=" not in name and name not in typed_parts:
                self.notes[f"Left out the folder {name} under {root}, as Spark would."] = None
                return True
        return False


def _fixed_prefix(pattern: Location) -> str:
    """Return a pattern's folders before its first wildcard."""
    return _WILDCARD_OR_BRACE.split(pattern.path)[0].rpartition("/")[0]
