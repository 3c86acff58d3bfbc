"""A place on any file system: named as Spark's users name it, and reached by pyarrow.fs."""

from __future__ import annotations

import json
import os
import re
import uuid
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from textclf_spark.errors import InputError

PathLike = str | os.PathLike[str]
MANIFEST = "manifest.json"
PRODUCT = "textclf-spark"

# Hadoop also writes hdfs:///path as hdfs:/path.
_URI = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):(?://|(?=/))(.*)", re.DOTALL)
_ARROW_SCHEMES = {"s3a": "s3", "s3n": "s3"}
_RENAMING = ("local", "hdfs")


@cache
def _connect(root: str) -> tuple[fs.FileSystem, str]:
    """Once for each bucket or cluster: a new client looks up its region and credentials again."""
    if root == "hdfs:///":  # Hadoop's configured name node, which pyarrow cannot take from a URI
        return fs.HadoopFileSystem("default", 0), "/"
    system, path = fs.FileSystem.from_uri(root)
    return system, path


@dataclass(frozen=True, order=True)
class Location:
    """An absolute place. `path` is literal: never percent-encoded, never a pattern."""

    scheme: str
    path: str

    @classmethod
    def of(cls, place: str | os.PathLike[str] | Location) -> Location:
        """A path without a scheme is on this machine, whatever Spark's default file system is."""
        if isinstance(place, Location):
            return place
        if not isinstance(place, str | os.PathLike):
            raise InputError(
                f"Give a path, not a {type(place).__name__}. A result has its folder in `.path`."
            )
        text = os.fspath(place)
        if not text.strip():
            raise InputError("A path is empty. Name a file or a folder.")
        if text.startswith("file:"):
            text = unquote(re.sub(r"^file:(//(localhost)?)?", "", text))
        elif uri := _URI.fullmatch(text):
            return cls(uri[1].lower(), uri[2].rstrip("/"))
        return cls("file", Path(text).expanduser().resolve().as_posix())

    def __truediv__(self, name: str) -> Location:
        return Location(self.scheme, f"{self.path.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.path if self.scheme == "file" else f"{self.scheme}://{self.path}"

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def arrow_root(self) -> str:
        """The URI of the bucket, container or cluster, for pyarrow."""
        authority = quote(self.path.partition("/")[0], safe=":@")
        return f"{_ARROW_SCHEMES.get(self.scheme, self.scheme)}://{authority}/"

    def resolve(self) -> tuple[fs.FileSystem, str]:
        """The pyarrow file system, and this place's path on it."""
        if self.scheme == "file":
            return fs.LocalFileSystem(), self.path
        try:
            system, root = _connect(self.arrow_root)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"pyarrow cannot open {self}: {error}") from error
        return system, f"{root.rstrip('/')}/{self.path.partition('/')[2]}".rstrip("/") or "/"

    def holds(self, other: Location) -> bool:
        """Whether `other` is this place or lies under it."""
        ours, theirs = (_ARROW_SCHEMES.get(own.scheme, own.scheme) for own in (self, other))
        return ours == theirs and (other / "").path.startswith((self / "").path)

    def info(self) -> fs.FileInfo:
        system, path = self.resolve()
        return system.get_file_info(path)

    def exists(self) -> bool:
        return bool(self.info().type != fs.FileType.NotFound)

    def is_folder(self) -> bool:
        return bool(self.info().type == fs.FileType.Directory)

    def names(self) -> list[str]:
        """What this folder holds, sorted; nothing if it does not exist."""
        system, path = self.resolve()
        found = system.get_file_info(fs.FileSelector(path, allow_not_found=True))
        return sorted(entry.base_name for entry in found)

    def parquet_files(self) -> list[Location]:
        names = (name for name in self.names() if not name.startswith((".", "_")))
        return [self / name for name in names if name.endswith(".parquet")]

    def make_folder(self) -> None:
        system, path = self.resolve()
        system.create_dir(path)

    def delete(self) -> None:
        system, path = self.resolve()
        if self.is_folder():
            system.delete_dir(path)
        elif self.exists():
            system.delete_file(path)

    def move_to(self, target: Location) -> None:
        """Rename, or on an object store copy. A copy leaves this place as it was."""
        system, path = self.resolve()
        if system.type_name in _RENAMING:
            system.move(path, target.resolve()[1])
        elif self.is_folder():
            target.make_folder()
            for name in self.names():
                (self / name).move_to(target / name)
        else:
            system.copy_file(path, target.resolve()[1])

    def read_bytes(self) -> bytes:
        system, path = self.resolve()
        with system.open_input_stream(path) as stream:
            return bytes(stream.read())

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    def write_bytes(self, content: bytes | pa.Buffer) -> None:
        """Readers see the whole file or none of it, as an object store does by itself."""
        system, path = self.resolve()
        # Two attempts at one Spark task may write the same file at once.
        first = f"{path}.{uuid.uuid4().hex[:8]}.pending" if system.type_name in _RENAMING else path
        with system.open_output_stream(first) as stream:
            stream.write(content)
        if first != path:
            system.move(first, path)

    def write_json(self, value: object) -> None:
        self.write_bytes(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False).encode())

    def read_table(self, **options: Any) -> pa.Table:
        """A Parquet file, or a folder of them."""
        system, path = self.resolve()
        return pq.read_table(path, filesystem=system, partitioning=None, **options)

    def write_table(self, table: pa.Table) -> None:
        """Write `table` as a folder that Spark and pandas both read."""
        self.make_folder()
        system, path = (self / "part-0.parquet").resolve()
        pq.write_table(table, path, filesystem=system)
