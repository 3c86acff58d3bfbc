"""SHA-256 digests, by which a damaged file is refused and never misread.

They detect accidents, not tampering. Release 0.1.0 recorded none, so a missing one is no error.
"""

import hashlib
import json
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from textclf_spark.errors import InputError, file_error, is_access_denied, is_transient
from textclf_spark.storage.location import Location

_KEY = "sha256"  # In a JSON file: the digest of all its other keys.
_TABLE_FILE = "part-0.parquet"
_DIGEST_FILE = "_sha256"  # Spark and Arrow skip a name that starts with an underscore.
_CHUNK_BYTES = 4 << 20


class DigestMismatch(ValueError):
    """A file differs from what was written. Whoever reads it names the model or store."""

    def __init__(self, file: Location) -> None:
        super().__init__(f"{file} has changed since it was written")


def file_digest(file: Location) -> str:
    """Return the digest of a file of any size."""
    system, path = file.resolve()
    digest = hashlib.sha256()
    with system.open_input_stream(path, compression=None) as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()


def with_digest(content: dict[str, Any]) -> dict[str, Any]:
    """Return the contents of a JSON file, with their own digest added."""
    # JSON turns tuples into lists and keys into text, so digest what a reader will get.
    return {**content, _KEY: _json_digest(json.loads(json.dumps(content)))}


def check_json(saved: dict[str, Any], file: Location) -> None:
    """Check the contents of a JSON file against the digest that `with_digest` added."""
    content = {key: value for key, value in saved.items() if key != _KEY}
    if _KEY in saved and saved[_KEY] != _json_digest(content):
        raise DigestMismatch(file)


def _json_digest(content: dict[str, Any]) -> str:
    """Digest values rather than bytes, so that other line endings or indentation do no harm."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def write_table(table: pa.Table, folder: Location) -> str:
    """Write a table as a folder with one Parquet file, and return that file's digest."""
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    content = sink.getvalue()
    folder.make_folder()
    (folder / _TABLE_FILE).write_bytes(content)
    return hashlib.sha256(content).hexdigest()


def read_table(folder: Location, digest: str | None) -> pa.Table:
    """Read what `write_table` wrote. The bytes are checked before they are decoded."""
    content = (folder / _TABLE_FILE).read_bytes()
    if digest is not None and hashlib.sha256(content).hexdigest() != digest:
        raise DigestMismatch(folder / _TABLE_FILE)
    return pq.ParquetFile(pa.BufferReader(content)).read()


def write_checked_table(table: pa.Table, folder: Location) -> None:
    """Write a small table of a store, and keep its digest beside it."""
    digest = write_table(table, folder)
    (folder / _DIGEST_FILE).write_bytes(digest.encode())


def read_checked_table(folder: Location) -> pa.Table:
    """Read what `write_checked_table` wrote."""
    file = folder / _DIGEST_FILE
    try:
        return read_table(folder, file.read_bytes().decode() if file.exists() else None)
    except (OSError, ValueError, pa.ArrowException) as error:
        if is_transient(error) or is_access_denied(error):
            raise file_error(f"Cannot read the table {folder}", error) from error
        raise InputError(f"The table {folder} is damaged: {error}. Restore it.") from error
