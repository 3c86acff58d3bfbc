"""The live files of a Delta table, from its log. Tasks then read them as any Parquet files."""

import re
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from textclf_spark.errors import listed
from textclf_spark.formats.files import File
from textclf_spark.storage.location import Location

LOG = "_delta_log"
_LAST_CHECKPOINT, _SIDECARS = "_last_checkpoint", "_sidecars"
_LOG_FILE = re.compile(r"(\d{20})\.(json|checkpoint\..*)")
# With these, a live file still holds the table's rows. The last two are checked for actual use.
_KNOWN_FEATURES = {
    *("timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"),
    *("columnMapping", "deletionVectors"),
}


class Unsupported(Exception):
    """The table cannot be read as a list of files. The message continues "the table T, ..."."""


def live_files(root: Location) -> list[File]:
    """Return the files of the table's newest version, with their partition columns."""
    if find_spec("deltalake") is None:
        raise Unsupported('which needs the module deltalake: pip install "textclf-spark[delta]"')
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    # From a copy, deltalake needs no credentials of its own, and any file system will do.
    with TemporaryDirectory() as copy:
        _copy_log(root / LOG, Path(copy, LOG))
        try:
            table = DeltaTable(copy)
            actions = pa.table(table.get_add_actions())
            _check_features(table, actions)
        except DeltaError as error:
            raise Unsupported(f"whose log cannot be read ({error})") from error
        names = table.metadata().partition_columns
    if not len(actions):
        return []
    partitions = actions["partition"].combine_chunks() if names else pa.array([{}])
    values = [partitions.field(name).cast(pa.string()).to_pylist() for name in names]
    files = []
    paths, sizes = actions["path"].to_pylist(), actions["size_bytes"].to_pylist()
    for path, size, *partition in zip(paths, sizes, *values, strict=True):
        if re.match(r"/|\w+:/", path):
            raise Unsupported("which refers to files elsewhere, as a shallow clone does")
        location = root / unquote(path)
        columns = tuple(zip(names, partition, strict=True))
        files.append(File(location, location.name, size, depth=1, path_columns=columns))
    return files


def _copy_log(log: Location, copy: Path) -> None:
    """Copy the last checkpoint, and the commits since."""
    names, first = log.names(), 0
    if _LAST_CHECKPOINT in names:
        try:
            first = int((log / _LAST_CHECKPOINT).read_json()["version"])
        except (ValueError, KeyError, TypeError):  # It is only a hint, and may be half written.
            first = 0
    wanted = [m[0] for m in map(_LOG_FILE.fullmatch, names) if m and int(m[1]) >= first]
    if _SIDECARS in names:
        wanted += [f"{_SIDECARS}/{name}" for name in (log / _SIDECARS).names()]
    (copy / _SIDECARS).mkdir(parents=True)
    for name in wanted:
        (copy / name).write_bytes((log / name).read_bytes())


def _check_features(table: Any, actions: pa.Table) -> None:
    protocol = table.protocol()
    features = set(protocol.reader_features or ())
    if protocol.min_reader_version > 3:
        raise Unsupported(f"which needs a reader of version {protocol.min_reader_version}")
    if unknown := features - _KNOWN_FEATURES:
        raise Unsupported(f"which uses the features {listed(sorted(unknown))}")
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        raise Unsupported("which uses column mapping")
    if "deletion_vector" in actions.column_names:
        has_vectors = actions["deletion_vector"].null_count < len(actions)
    else:  # An older deltalake cannot show that no row is deleted.
        has_vectors = "deletionVectors" in features
    if has_vectors:
        raise Unsupported("which uses deletion vectors")
