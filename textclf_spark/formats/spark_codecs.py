"""Let the driver peek at files in Hadoop's framing of snappy, lz4 and deflate, through Spark.

Tasks never come here: Spark hands them such files already decompressed.
"""

import io
from collections.abc import Iterator
from typing import Any

from textclf_spark.storage import spark_paths
from textclf_spark.storage.location import Location

EXTENSIONS = "snappy", "lz4", "deflate"
_FIRST_LINES = 1200


def open_decompressed(location: Location) -> io.BufferedReader:
    if not (spark := spark_paths.active_session()):
        raise spark_paths.NeedsSpark(
            f"Only Spark can decompress {location}. Choose the engine spark or auto, or compress "
            "it with gzip."
        )
    return io.BufferedReader(_Stream(_chunks(spark, location)))


def _chunks(spark: Any, location: Location) -> Iterator[bytes]:
    """Yield the file's start, and then more and more of it: a peek seldom asks twice."""
    pattern = spark_paths.literal_pattern(f"{location.scheme}://{location.path}")
    lines = spark.read.text(pattern, lineSep="\n").selectExpr("cast(value as binary)")
    done, wanted = 0, _FIRST_LINES
    while True:
        try:
            rows = lines.take(wanted)
        except Exception as error:  # Py4J's, Spark's and Connect's exceptions share no class.
            causes = [line for line in str(error).splitlines() if line.startswith("Caused by: ")]
            reason = causes[-1].removeprefix("Caused by: ") if causes else str(error)
            raise OSError(f"Spark cannot decompress it: {reason.splitlines()[0]}") from error
        yield b"".join(line + b"\n" for (line,) in rows[done:])
        if len(rows) < wanted:
            return
        done, wanted = wanted, 4 * wanted


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._chunk = chunks, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (size := self._chunk.readinto(buffer)):
            self._chunk = io.BytesIO(next(self._chunks, b""))
            size = self._chunk.readinto(buffer)
        return size
