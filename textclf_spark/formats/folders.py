"""Walk folders and expand patterns, leaving out what is not data."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from pyarrow import fs

from textclf_spark.errors import is_access_denied
from textclf_spark.storage.location import Location
from textclf_spark.storage.run_folder import WORK_PREFIX

# Hidden files, and what systems and writers leave behind. Other names starting with "_" are data.
_NOT_DATA = re.compile(
    r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini|.*_\$folder\$|.*\._COPYING_"
    r"|_(SUCCESS|temporary|(common_|spark_)?metadata|(started|committed)_.*|delta_log)"
    rf"|_((task_)?tmp\..*|SCRATCH[\d.].*|impala_insert_staging|_magic.*)|{WORK_PREFIX}.*",
    re.DOTALL,
)
WILDCARD = re.compile(r"[*?\[]")
_INNERMOST_BRACES = re.compile(r"\{([^{}]*)\}")

Match = tuple[Location, fs.FileInfo]


def expand_braces(pattern: str) -> list[str]:
    """Return the patterns that one with alternatives stands for: a{b,c} gives ab and ac."""
    if not (group := _INNERMOST_BRACES.search(pattern)):
        return [pattern]
    before, after = pattern[: group.start()], pattern[group.end() :]
    choices = (before + choice + after for choice in group[1].split(","))
    return list(dict.fromkeys(each for choice in choices for each in expand_braces(choice)))


class Folders:
    """Lists folders, and remembers their names: on an object store, each question is a request."""

    def __init__(self, *, mail: bool) -> None:
        self._mail = mail
        self._names: dict[Location, set[str]] = {}

    def holds(self, folder: Location, name: str) -> bool:
        """Return whether `folder` has that entry, as far as the user's rights let us see."""
        if folder in self._names:
            return name in self._names[folder]
        try:
            return (folder / name).exists()
        except OSError as error:
            if is_access_denied(error):
                return False
            raise

    def names(self, folder: Location) -> set[str]:
        return self._names[folder] if folder in self._names else set(folder.names())

    def expand(self, pattern: Location) -> Iterator[Match]:
        """Yield a pattern's matches. A path that exists is literal, so names may have brackets."""
        has_wildcard = WILDCARD.search(pattern.path) and "/" in pattern.path
        try:
            info = pattern.info()
        except OSError as error:
            # Read as a literal name, a pattern may lie outside the user's prefix.
            if not (has_wildcard and is_access_denied(error)):
                raise
            info = fs.FileInfo(pattern.path, fs.FileType.NotFound)
        if info.type != fs.FileType.NotFound:
            yield pattern, info
        elif has_wildcard:
            parent, _, name = pattern.path.rpartition("/")
            recursive = parent.endswith("/**")
            for folder, info in self.expand(
                Location(pattern.scheme, parent.removesuffix("/**") or "/")
            ):
                if info.type == fs.FileType.Directory:
                    for parts, entry in self.data_entries(folder, recursive=recursive):
                        if parts[-1] == name or fnmatchcase(parts[-1], name):
                            yield folder / "/".join(parts), entry

    def data_entries(
        self, folder: Location, *, recursive: bool
    ) -> Iterator[tuple[list[str], fs.FileInfo]]:
        """Yield a folder's entries in order, with their relative path's parts, except _NOT_DATA."""
        _, path = folder.resolve()
        entries = sorted(_list_folder(folder, recursive=recursive), key=lambda entry: entry.path)
        paths = [entry.path[len(path) :].strip("/").split("/") for entry in entries]
        for parts in paths:
            parent = folder / "/".join(parts[:-1]) if parts[:-1] else folder
            self._names.setdefault(parent, set()).add(parts[-1])
        for parts, entry in zip(paths, entries, strict=True):
            # A Maildir's folders look hidden (.Junk/cur), but hold data.
            in_maildir = self._mail and parts[-2:-1] in (["cur"], ["new"])
            to_check = parts[:-3] + parts[-1:] if in_maildir else parts
            if not any(map(_NOT_DATA.fullmatch, to_check)):
                yield parts, entry


def _list_folder(folder: Location, *, recursive: bool) -> Iterator[fs.FileInfo]:
    system, path = folder.resolve()
    entries = system.get_file_info(fs.FileSelector(path, recursive=recursive))
    yield from entries
    if folder.scheme == "file":
        # Arrow skips broken links, which may point to data on a disk that is not mounted.
        seen = {entry.path for entry in entries}
        subdirs = [e.path for e in entries if recursive and e.type == fs.FileType.Directory]
        paths = (child.as_posix() for each in (path, *subdirs) for child in Path(each).iterdir())
        yield from (fs.FileInfo(name, fs.FileType.NotFound) for name in paths if name not in seen)
