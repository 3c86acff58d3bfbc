"""Files and folders on any file system, named as in Spark and accessed through pyarrow.fs."""

from __future__ import annotations

import json
import os
import re
import shutil
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from textclf_spark.errors import InputError, file_error, is_access_denied
from textclf_spark.storage import spark_paths

PathLike = str | os.PathLike[str]
MANIFEST = "manifest.json"
PRODUCT = "textclf-spark"
# In a table of JSON Lines: its first columns again as Parquet, which the report reads far faster.
PARQUET_COPY = "_answers"

# Hadoop also writes hdfs:///path as hdfs:/path.
_URI = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):(?://|(?=/))(.*)", re.DOTALL)
_ARROW_SCHEMES = {"s3a": "s3", "s3n": "s3"}
_SYSTEMS_WITH_RENAME = ("local", "hdfs", spark_paths.HADOOP)
_OBJECT_STORES = ("s3", "gcs", "abfs")
_S3_RETRIES = 10  # The pauses double, and add up to 25 seconds.


@cache
def _connect(root: str) -> tuple[fs.FileSystem, str]:
    """Return a bucket's client and root path. Cached: a client looks up region and credentials."""
    if root == "hdfs:///":  # Hadoop's configured name node, which pyarrow cannot take from a URI
        return fs.HadoopFileSystem("default", 0), "/"
    system, path = fs.FileSystem.from_uri(root)
    if system.type_name == "s3":
        # A URI cannot set the retries, and its client gives up sooner than a server restarts.
        rebuild, (options,) = system.__reduce__()
        retries = int(os.environ.get("AWS_MAX_ATTEMPTS") or _S3_RETRIES)
        system = rebuild(options | {"retry_strategy": fs.AwsDefaultS3RetryStrategy(retries)})
    return system, path


def _absolute_path(text: str) -> str:
    """Return a local path with "~" and its links resolved."""
    try:
        path = Path(os.path.realpath(Path(text).expanduser()))
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{text} is not a valid path: {error}") from error
    # All that `realpath` leaves unresolved is a loop.
    if any(map(os.path.islink, [path, *path.parents])):
        raise InputError(f"{text} leads into a loop of symbolic links. Fix the link, or remove it.")
    return path.as_posix()


@dataclass(frozen=True, order=True)
class Location:
    """An absolute path on some file system. `path` is literal: not percent-encoded, not a glob."""

    scheme: str
    path: str

    @classmethod
    def of(cls, path: PathLike | Location) -> Location:
        """Parse a path or URI. One with no scheme is local, unless it is only where Spark looks."""
        if isinstance(path, Location):
            return path
        if not isinstance(path, str | os.PathLike):
            raise InputError(
                f"Give a path, not a {type(path).__name__}. A result has its folder in `.path`."
            )
        text = os.fspath(path)
        if not text.strip():
            raise InputError("A path is empty. Name a file or a folder.")
        if text.startswith("file:"):
            text = unquote(re.sub(r"^file:(//(localhost)?)?", "", text))
        elif uri := _URI.fullmatch(text):
            return cls(uri[1].lower(), uri[2].rstrip("/"))
        elif remote := spark_paths.as_spark_means_it(text):
            return cls(*remote)
        return cls("file", _absolute_path(text))

    def __truediv__(self, name: str) -> Location:
        return Location(self.scheme, f"{self.path.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.path if self.scheme == "file" else f"{self.scheme}://{self.path}"

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> Location | None:
        """The folder above, or None at the top of a file system or bucket."""
        above, slash, name = self.path.rpartition("/")
        return Location(self.scheme, above or "/") if slash and name else None

    @property
    def arrow_root(self) -> str:
        """The URI of the bucket, container or cluster, for pyarrow."""
        authority = quote(self.path.partition("/")[0], safe=":@")
        return f"{_ARROW_SCHEMES.get(self.scheme, self.scheme)}://{authority}/"

    def resolve(self) -> tuple[fs.FileSystem, str]:
        """Return the pyarrow file system, and this location's path on it."""
        return spark_paths.resolve(self.scheme, self.path, self._resolve_with_arrow)

    def _resolve_with_arrow(self) -> tuple[fs.FileSystem, str]:
        if self.scheme == "file":
            return fs.LocalFileSystem(), self.path
        try:
            system, root = _connect(self.arrow_root)
        except (pa.ArrowException, OSError) as error:
            raise file_error(f"pyarrow cannot open {self}", error) from error
        return system, f"{root.rstrip('/')}/{self.path.partition('/')[2]}".rstrip("/") or "/"

    def contains(self, other: Location) -> bool:
        """Return whether `other` is this location or lies under it."""
        schemes = {_ARROW_SCHEMES.get(scheme, scheme) for scheme in (self.scheme, other.scheme)}
        return len(schemes) == 1 and (other / "").path.startswith((self / "").path)

    def info(self) -> fs.FileInfo:
        system, path = self.resolve()
        try:
            return system.get_file_info(path)
        except OSError as error:
            if system.type_name in _OBJECT_STORES and is_access_denied(error):
                return _info_from_listings(system, path)
            raise

    def exists(self) -> bool:
        return bool(self.info().type != fs.FileType.NotFound)

    def is_folder(self) -> bool:
        return bool(self.info().type == fs.FileType.Directory)

    def names(self) -> list[str]:
        """Return the sorted names of this folder's entries, or [] if it does not exist."""
        system, path = self.resolve()
        entries = system.get_file_info(fs.FileSelector(path, allow_not_found=True))
        return sorted(entry.base_name for entry in entries)

    def parquet_files(self) -> list[Location]:
        """Return the Parquet files of the table in this folder."""
        if PARQUET_COPY in (entries := self.names()):
            return (self / PARQUET_COPY).parquet_files()
        names = (name for name in entries if not name.startswith((".", "_")))
        return [self / name for name in names if name.endswith(".parquet")]

    def make_folder(self) -> None:
        """Make a folder and its parents. On an object store, a folder appears with its files."""
        system, path = self.resolve()
        # There, pyarrow would need rights on the whole bucket, and might create a missing one.
        if system.type_name not in _OBJECT_STORES:
            system.create_dir(path)

    def delete(self) -> None:
        system, path = self.resolve()
        kind = self.info().type
        # Another run may be deleting it too, and an object store's folder may have no marker.
        with suppress(FileNotFoundError):
            if kind == fs.FileType.Directory:
                system.delete_dir(path)
            elif kind != fs.FileType.NotFound:
                system.delete_file(path)

    def move_to(self, target: Location) -> None:
        """Rename this file or folder. On an object store, copy it and leave the original."""
        system, path = self.resolve()
        if system.type_name in _SYSTEMS_WITH_RENAME:
            system.move(path, target.resolve()[1])
        elif self.is_folder():
            target.make_folder()
            for name in self.names():
                (self / name).move_to(target / name)
        elif system.type_name == "abfs":  # pyarrow's copy can fail in a hierarchical namespace.
            with (
                system.open_input_stream(path, compression=None) as source,
                system.open_output_stream(target.resolve()[1], compression=None) as copy,
            ):
                shutil.copyfileobj(source, copy, 8 << 20)
        else:
            system.copy_file(path, target.resolve()[1])

    def read_bytes(self) -> bytes:
        system, path = self.resolve()
        with system.open_input_stream(path) as stream:
            return bytes(stream.read())

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    def write_bytes(self, content: bytes | pa.Buffer) -> None:
        """Write a file atomically: by renaming, or as an object store does by itself."""
        system, path = self.resolve()
        can_rename = system.type_name in _SYSTEMS_WITH_RENAME
        # A random name, since two attempts at one Spark task may write the same file at once.
        pending = f"{path}.{uuid.uuid4().hex[:8]}.pending"
        with system.open_output_stream(pending if can_rename else path) as stream:
            stream.write(content)
        if can_rename:
            system.move(pending, path)

    def write_json(self, value: object) -> None:
        self.write_bytes(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False).encode())

    def read_table(self, **options: Any) -> pa.Table:
        """Read a Parquet file, or a folder of them."""
        system, path = self.resolve()
        return pq.read_table(path, filesystem=system, partitioning=None, **options)

    def write_table(self, table: pa.Table) -> None:
        """Write `table` as a folder that Spark and pandas both read."""
        self.make_folder()
        system, path = (self / "part-0.parquet").resolve()
        pq.write_table(table, path, filesystem=system)


def _info_from_listings(system: fs.FileSystem, path: str) -> fs.FileInfo:
    """Find out what is at `path` on an object store that refuses to say.

    Rights on `run/*` do not cover the key `run`, and S3 may answer 403 for a key that is missing.
    """
    if system.get_file_info(fs.FileSelector(path, allow_not_found=True)):
        return fs.FileInfo(path, fs.FileType.Directory)
    try:
        beside = system.get_file_info(
            fs.FileSelector(path.rpartition("/")[0], allow_not_found=True)
        )
    except OSError as error:
        if not is_access_denied(error):
            raise
        beside = []
    missing = fs.FileInfo(path, fs.FileType.NotFound)
    return next((entry for entry in beside if entry.path == path), missing)
