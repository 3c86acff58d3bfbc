"""Folders whose log says which files are live: Delta, Iceberg and Hudi tables, and stream sinks.

Their other files hold deleted or uncommitted rows. So each is read as its live files, or refused.
"""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from urllib.parse import unquote

from textclf_spark.errors import InputError, is_access_denied
from textclf_spark.formats import delta
from textclf_spark.formats.files import File, partition_columns
from textclf_spark.formats.folders import Folders
from textclf_spark.storage.location import Location

_SINK_LOG = "_spark_metadata"
_LOG_FOLDERS = {"delta": delta.LOG, "hudi": ".hoodie", "stream": _SINK_LOG}
_ICEBERG_METADATA = re.compile(r".*\.metadata\.json(\.gz)?")
_SINK_BATCH = re.compile(r"(\d+)(\.compact)?")


@dataclass(frozen=True)
class Table:
    format: str  # "delta", "iceberg", "hudi" or "stream"
    root: Location

    def covers(self, match: Location, files: list[File]) -> bool:
        """Return False for files of another kind that the user keeps inside the table's folder."""
        if match.contains(self.root) or not files:
            return True
        return any(
            file.extension in ("parquet", "orc", "avro") or file.name.startswith("part-")
            for file in files
        )

    def live_files_under(self, match: Location) -> list[File]:
        """Return the live files that are `match`, or lie under it."""
        return self._live_files_by_path.get(self.root if match.contains(self.root) else match, [])

    @cached_property
    def _live_files_by_path(self) -> dict[Location, list[File]]:
        """The live files, listed under their own location and under each folder above."""
        if self.format == "stream":
            files = _read_sink_log(self.root)
        elif self.format == "delta":
            try:
                files = delta.live_files(self.root)
            except delta.Unsupported as error:
                raise self._refusal(str(error)) from error
        else:
            raise self._refusal("whose files include deleted rows")
        index: dict[Location, list[File]] = {}
        for file in sorted(files, key=lambda file: file.location):
            path: Location | None = file.location
            while path and self.root.contains(path):
                index.setdefault(path, []).append(file)
                path = path.parent
        return index

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"The input has files of the {self.format.title()} table {self.root}, {reason}. "
            "Name it as table:NAME, or pass a DataFrame."
        )


def find_table(folder: Location, folders: Folders) -> Table | None:
    """Return the table whose top folder is `folder`, if there is one."""
    for table_format, log in _LOG_FOLDERS.items():
        if folders.holds(folder, log) and (folder / log).is_folder():
            return Table(table_format, folder)
    if folders.holds(folder, "metadata") and (folder / "metadata").is_folder():
        try:
            if any(map(_ICEBERG_METADATA.fullmatch, folders.names(folder / "metadata"))):
                return Table("iceberg", folder)
        except OSError as error:
            if not is_access_denied(error):  # It may be any folder above the user's own.
                raise
    return None


def _read_sink_log(root: Location) -> list[File]:
    """Return the files that a Structured Streaming query has committed to its output folder."""
    log = root / _SINK_LOG
    batches = {int(m[1]): m[0] for m in map(_SINK_BATCH.fullmatch, log.names()) if m}
    # A compact file repeats all the batches before it.
    first = max((n for n, name in batches.items() if name.endswith(".compact")), default=0)
    files = []
    try:
        for number in range(first, max(batches, default=-1) + 1):
            if number not in batches:
                raise ValueError(f"it lacks batch {number}")
            version, *lines = (log / batches[number]).read_bytes().splitlines()
            if version != b"v1":
                raise ValueError(f"batch {number} is not in version 1 of the format")
            files += [_sink_file(root, **json.loads(line)) for line in lines]
    except (ValueError, TypeError) as error:
        raise InputError(f"Cannot read the stream's log {log}: {error}.") from error
    return files


def _sink_file(root: Location, path: str, size: int, **_: object) -> File:
    # The log has absolute paths, but the folder may have been moved, or mounted elsewhere.
    name, *above = reversed(unquote(path).split("/"))
    partitions = list(takewhile(lambda folder: "=" in folder and folder != root.name, above))
    relative = "/".join([*reversed(partitions), name])
    return File(root / relative, name, size, depth=1, path_columns=partition_columns(relative))
