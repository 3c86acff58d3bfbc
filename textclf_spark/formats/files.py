"""Turn the paths and patterns that the user named into a list of files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from pyarrow import fs

from textclf_spark.errors import InputError
from textclf_spark.storage.location import Location

COMPRESSIONS = ("gz", "gzip", "bz2", "xz", "zst", "zip")

# What systems and writers leave in folders. Other names that start with "_" are data.
_LITTER = re.compile(
    r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini|.*_\$folder\$"
    r"|_(SUCCESS|temporary|(common_|spark_)?metadata|(started|committed)_.*)",
    re.DOTALL,
)
_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class File:
    place: Location
    name: str  # as the user sees it: `place` has its links resolved
    size: int
    depth: int  # 0: named by the user; 1: in a folder so named; 2: in a folder in that; ...
    format: str = ""
    constants: tuple[tuple[str, str | None], ...] = ()  # columns that the path supplies
    part: int = 0  # which share of the file to read,
    parts: int = 1  # of this many

    def __str__(self) -> str:
        return str(self.place)

    @property
    def compression(self) -> str | None:
        last = self.name.rpartition(".")[2].lower()
        return last if "." in self.name and last in COMPRESSIONS else None

    @property
    def plain_name(self) -> str:
        return self.name.rpartition(".")[0] if self.compression else self.name

    @property
    def extension(self) -> str:
        return self.plain_name.rpartition(".")[2].lower() if "." in self.plain_name else ""

    @property
    def folder(self) -> str:
        return self.place.path.rpartition("/")[0]


def list_files(paths: list[str], *, mail: bool) -> tuple[list[Location], list[File]]:
    """The places that `paths` match, and each file in them, once."""
    places: list[Location] = []
    files: dict[Location, File] = {}
    for path in paths:
        named = Location.of(path)
        try:
            found = list(_matches(named, mail))
            for place, info in found:
                name = path.rpartition("/")[2] if place == named else place.name
                for file in _files(place, info, name, _fixed_part(named), mail):
                    files.setdefault(file.place, file)
        except (OSError, UnicodeError) as error:
            raise InputError(f"Cannot list {named}: {error}") from error
        if not found:
            problem = "matches nothing" if _WILDCARD.search(named.name) else "does not exist"
            raise InputError(f"The input {named} {problem}.")
        places += [place for place, _ in found]
    if not files:
        raise InputError(f"The input is empty: there are no files in {', '.join(paths)}.")
    return places, list(files.values())


def _fixed_part(pattern: Location) -> str:
    wildcard = _WILDCARD.search(pattern.path)
    if wildcard is None or pattern.exists():
        return pattern.path
    return pattern.path[: wildcard.start()].rpartition("/")[0]


def _matches(pattern: Location, mail: bool) -> Iterator[tuple[Location, fs.FileInfo]]:
    """A name that exists is never a pattern, so that folders may have brackets in theirs."""
    if (info := pattern.info()).type != fs.FileType.NotFound:
        yield pattern, info
    elif _WILDCARD.search(pattern.path) and "/" in pattern.path:
        parent, _, name = pattern.path.rpartition("/")
        anywhere = parent.endswith("/**")
        above = Location(pattern.scheme, parent.removesuffix("/**") or "/")
        for folder, info in _matches(above, mail):
            if info.type == fs.FileType.Directory:
                for steps, entry in _entries(folder, mail, recursive=anywhere):
                    if steps[-1] == name or fnmatchcase(steps[-1], name):
                        yield folder / "/".join(steps), entry


def _listing(folder: Location, *, recursive: bool) -> Iterator[fs.FileInfo]:
    system, path = folder.resolve()
    entries = system.get_file_info(fs.FileSelector(path, recursive=recursive))
    yield from entries
    if folder.scheme == "file":
        # Arrow passes over links to nothing, which may be the data on a disk that is not mounted.
        seen = {entry.path for entry in entries}
        inner = [e.path for e in entries if recursive and e.type == fs.FileType.Directory]
        present = (child.as_posix() for each in (path, *inner) for child in Path(each).iterdir())
        yield from (fs.FileInfo(name, fs.FileType.NotFound) for name in present if name not in seen)


def _entries(
    folder: Location, mail: bool, *, recursive: bool
) -> Iterator[tuple[list[str], fs.FileInfo]]:
    _, path = folder.resolve()
    entries = _listing(folder, recursive=recursive)
    for entry in sorted(entries, key=lambda entry: entry.path):
        steps = entry.path[len(path) :].strip("/").split("/")
        if steps[-1] in ("_delta_log", ".hoodie"):
            raise InputError(
                f"{folder} holds a Delta or Hudi table, whose files include deleted rows. "
                "Name it as table:NAME, or pass a DataFrame."
            )
        # A Maildir names its folders as hidden ones: .Junk/cur.
        in_maildir = mail and steps[-2:-1] in (["cur"], ["new"])
        judged = steps[:-3] + steps[-1:] if in_maildir else steps
        if not any(map(_LITTER.fullmatch, judged)):
            yield steps, entry


def _files(place: Location, info: fs.FileInfo, name: str, root: str, mail: bool) -> Iterator[File]:
    if info.type == fs.FileType.File:
        yield File(place, name, info.size, depth=0, constants=_partitions(place, root))
    elif info.type == fs.FileType.NotFound:
        raise InputError(f"{place} is a link to nothing. Mend the link, or remove it.")
    elif info.type != fs.FileType.Directory:
        raise InputError(f"{place} is neither a file nor a folder. Save the input as a file.")
    else:
        for steps, entry in _entries(place, mail, recursive=True):
            inner = place / "/".join(steps)
            if entry.type != fs.FileType.Directory:
                for file in _files(inner, entry, steps[-1], root, mail):
                    yield replace(file, depth=len(steps))


def _partitions(place: Location, root: str) -> tuple[tuple[str, str | None], ...]:
    """The columns that Spark's and Hive's writers move into folder names, as `label=spam`."""
    folders = place.path[len(root) :].split("/")[:-1]
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return tuple(
        (unquote(name), None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value))
        for name, value in pairs
    )
