"""Compute the digests of files that may be as large as a corpus."""

from collections.abc import Sequence

import pyarrow as pa

from textclf_spark.engine.base import Engine
from textclf_spark.engine.partitioning import Tables
from textclf_spark.storage.digests import file_digest
from textclf_spark.storage.location import Location

_MAX_DRIVER_BYTES = 64 << 20  # The driver digests this much in less time than a job takes.


def digest_files(engine: Engine, files: Sequence[Location]) -> list[str]:
    """Return each file's digest, in order. Large files are read by tasks."""
    sizes = [file.info().size for file in files]
    if sum(sizes) <= _MAX_DRIVER_BYTES:
        return list(map(file_digest, files))
    tables = engine.read_files(list(enumerate(files)), sizes, _digest).collect()
    return list(pa.concat_tables(tables).sort_by("position")["digest"].to_pylist())


def _digest(item: tuple[int, Location]) -> Tables:
    position, file = item
    yield pa.table({"position": [position], "digest": [file_digest(file)]})
