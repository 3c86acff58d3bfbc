"""List the files that the user's paths and patterns name, and open them as bytes or text."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from textclf_spark.errors import InputError
from textclf_spark.formats.options import Options
from textclf_spark.storage.location import Location

_IO_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
# Hidden files, and markers that systems and writers leave. Other names starting with "_" are data.
_NOT_DATA = re.compile(
    r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini|.*_\$folder\$"
    r"|_(SUCCESS|temporary|(common_|spark_)?metadata|(started|committed)_.*)",
    re.DOTALL,
)
_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class File:
    """An input file, or the part of one that a task reads."""

    location: Location
    name: str  # as the user sees it: `location` has its links resolved
    size: int
    depth: int  # 0 if the user named it, 1 if they named its folder, and so on
    format: str = ""
    path_columns: tuple[tuple[str, str | None], ...] = ()  # (name, value) pairs from the path
    part: int = 0  # which part to read, out of `parts`
    parts: int = 1

    def __str__(self) -> str:
        return str(self.location)

    @property
    def compression(self) -> str | None:
        last = self.name.rpartition(".")[2].lower()
        return last if "." in self.name and last in _DECOMPRESSORS else None

    @property
    def uncompressed_name(self) -> str:
        return self.name.rpartition(".")[0] if self.compression else self.name

    @property
    def extension(self) -> str:
        _, dot, extension = self.uncompressed_name.rpartition(".")
        return extension.lower() if dot else ""

    @property
    def folder(self) -> str:
        return self.location.path.rpartition("/")[0]


def list_files(paths: list[str], *, mail: bool) -> tuple[list[Location], list[File]]:
    """Return the locations that `paths` match, and every data file under them, each once."""
    locations: list[Location] = []
    files: dict[Location, File] = {}
    for path in paths:
        pattern = Location.of(path)
        try:
            matches = list(_expand_pattern(pattern, mail))
            for location, info in matches:
                name = path.rpartition("/")[2] if location == pattern else location.name
                for file in _walk(location, info, name, _fixed_prefix(pattern), mail):
                    files.setdefault(file.location, file)
        except (OSError, UnicodeError) as error:
            raise InputError(f"Cannot list {pattern}: {error}") from error
        if not matches:
            problem = "matches nothing" if _WILDCARD.search(pattern.name) else "does not exist"
            raise InputError(f"The input {pattern} {problem}.")
        locations += [location for location, _ in matches]
    if not files:
        raise InputError(f"The input is empty: there are no files in {', '.join(paths)}.")
    return locations, list(files.values())


def _fixed_prefix(pattern: Location) -> str:
    """Return a pattern's folders before its first wildcard, or all of a plain path."""
    wildcard = _WILDCARD.search(pattern.path)
    if wildcard is None or pattern.exists():
        return pattern.path
    return pattern.path[: wildcard.start()].rpartition("/")[0]


def _expand_pattern(pattern: Location, mail: bool) -> Iterator[tuple[Location, fs.FileInfo]]:
    """Yield a pattern's matches. A path that exists is literal, so names may have brackets."""
    if (info := pattern.info()).type != fs.FileType.NotFound:
        yield pattern, info
    elif _WILDCARD.search(pattern.path) and "/" in pattern.path:
        parent, _, name = pattern.path.rpartition("/")
        recursive = parent.endswith("/**")
        parent_pattern = Location(pattern.scheme, parent.removesuffix("/**") or "/")
        for folder, info in _expand_pattern(parent_pattern, mail):
            if info.type == fs.FileType.Directory:
                for parts, entry in _data_entries(folder, mail, recursive=recursive):
                    if parts[-1] == name or fnmatchcase(parts[-1], name):
                        yield folder / "/".join(parts), entry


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


def _data_entries(
    folder: Location, mail: bool, *, recursive: bool
) -> Iterator[tuple[list[str], fs.FileInfo]]:
    """Yield a folder's entries in order, with their relative path's parts, except _NOT_DATA."""
    _, path = folder.resolve()
    entries = _list_folder(folder, recursive=recursive)
    for entry in sorted(entries, key=lambda entry: entry.path):
        parts = entry.path[len(path) :].strip("/").split("/")
        if parts[-1] in ("_delta_log", ".hoodie"):
            raise InputError(
                f"{folder} holds a Delta or Hudi table, whose files include deleted rows. "
                "Name it as table:NAME, or pass a DataFrame."
            )
        # A Maildir's folders look hidden (.Junk/cur), but hold data.
        in_maildir = mail and parts[-2:-1] in (["cur"], ["new"])
        to_check = parts[:-3] + parts[-1:] if in_maildir else parts
        if not any(map(_NOT_DATA.fullmatch, to_check)):
            yield parts, entry


def _walk(
    location: Location, info: fs.FileInfo, name: str, root: str, mail: bool
) -> Iterator[File]:
    if info.type == fs.FileType.File:
        partitions = _partition_columns(location, root)
        yield File(location, name, info.size, depth=0, path_columns=partitions)
    elif info.type == fs.FileType.NotFound:
        raise InputError(f"{location} is a broken link. Fix the link, or remove it.")
    elif info.type != fs.FileType.Directory:
        raise InputError(f"{location} is neither a file nor a folder. Save the input as a file.")
    else:
        for parts, entry in _data_entries(location, mail, recursive=True):
            child = location / "/".join(parts)
            if entry.type != fs.FileType.Directory:
                for file in _walk(child, entry, parts[-1], root, mail):
                    yield replace(file, depth=len(parts))


def _partition_columns(location: Location, root: str) -> tuple[tuple[str, str | None], ...]:
    """Return the Hive-style partition columns in the folders below `root`, as `label=spam`."""
    folders = location.path[len(root) :].split("/")[:-1]
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return tuple(
        (unquote(name), None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value))
        for name, value in pairs
    )


@contextmanager
def open_bytes(file: File) -> Iterator[pa.NativeFile]:
    system, path = file.location.resolve()
    try:
        with system.open_input_file(path) as stream:
            yield stream
    except _IO_ERRORS as error:
        raise InputError(f"Cannot read {file} as {file.format or 'text'}: {error}") from error


def _open_zip_member(stream: pa.NativeFile) -> Any:
    archive = zipfile.ZipFile(stream)
    names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
    if len(names) != 1:
        raise zipfile.BadZipFile(f"it holds {len(names)} files, not one. Unpack it.")
    return archive.open(names[0])


_DECOMPRESSORS: dict[str, Any] = {
    "gz": gzip.open,
    "gzip": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zst": lambda stream: pa.CompressedInputStream(stream, "zstd"),
    "zip": _open_zip_member,
}


@contextmanager
def open_text(file: File, encoding: str) -> Iterator[io.TextIOWrapper]:
    with open_bytes(file) as stream:
        decompressed = _DECOMPRESSORS[file.compression](stream) if file.compression else stream
        # newline="" ends lines at CR, LF and CRLF only, and leaves the ends as they are.
        with io.TextIOWrapper(decompressed, encoding, newline="") as text:
            yield text


def iter_chunks(file: File, options: Options, size: int) -> Iterator[str]:
    """Yield the file's lines with their ends, splitting those over `size` characters."""
    number = 1
    with open_text(file, options.encoding) as text:
        try:
            chunk = text.readline(size).removeprefix("\ufeff")
            if "\0" in chunk[:4]:
                raise UnicodeError("it starts with zero bytes")
            while chunk:
                yield chunk
                number += chunk[-1] in "\r\n"
                chunk = text.readline(size)
        except UnicodeError as error:
            detail = str(error)
            if isinstance(error, UnicodeDecodeError):
                # Decoding runs a block ahead of the lines that were handed out.
                number += error.object.count(b"\n", 0, error.start)
                detail = f"byte 0x{error.object[error.start]:02x}"
            raise InputError(
                f"{file}, line {number}, is not {options.encoding} text ({detail}). Set "
                'input.encoding to the file\'s encoding, such as "cp1252", "latin-1" or "utf-16".'
            ) from error


def max_record_length(options: Options) -> int:
    """Return a limit in characters. JSON can take six per byte, and other columns need room."""
    return 6 * options.max_document_bytes + 1_000_000


def iter_lines(file: File, options: Options) -> Iterator[str]:
    """Yield the file's lines with their ends, refusing an overlong one to bound memory."""
    max_length = max_record_length(options)
    for number, line in enumerate(iter_chunks(file, options, max_length + 2), 1):
        if len(line) > max_length:
            raise options.too_large_error(f"{file}, line {number},")
        yield line
