"""Have Spark read files for tasks that cannot open them.

A task saves what Spark hands it as local copies, and parses those as it would the files themselves.
So a file gives the same rows, and the same errors, whoever opens it.
"""

from __future__ import annotations

import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from textclf_spark.engine.dataset import Items
from textclf_spark.engine.spark import frames, uris
from textclf_spark.engine.spark.partitions import Batches, Parts, SparkPartitions
from textclf_spark.errors import InputError
from textclf_spark.storage import spark_paths
from textclf_spark.storage.location import Location

WHOLE_FILE_BYTES = 32 << 20
"""A larger file should go by lines or by rows, since a whole file is one value in the JVM."""
_FEW_FILES, _SMALL_FILE_BYTES = 16, 1 << 20
_MAX_UNLISTED_BYTES = 128 << 20


class Fetch(NamedTuple):
    """A file to read, and the item that its task is given."""

    item: Any
    location: Location
    size: int
    reader: str = "binaryFile"  # Or text, parquet or orc.
    columns: tuple[str, ...] = ()  # For parquet and orc.
    types: str = ""  # Files whose columns differ are never read as one table.
    metadata: dict[bytes, bytes] | None = None  # Of the file's schema, which Spark drops.


Numbered = Mapping[str, tuple[int, Fetch]]  # By path.
Piece = tuple[tuple[str, int], Iterator[pa.RecordBatch]]  # A file's URI and an offset, with rows.


def fetch(spark: SparkSession, files: Sequence[Fetch], parallelism: int) -> SparkPartitions:
    """Return partitions whose items are those of `files`, readable while the task has them."""
    groups: dict[tuple[object, ...], dict[str, tuple[int, Fetch]]] = defaultdict(dict)
    unlisted, repeats = [], Counter[Location]()
    for number, file in enumerate(files):
        authority, _, path = file.location.path.partition("/")
        if _spark_skips(file):
            unlisted.append((number, file))
        else:
            # One DataFrame reads a file only once, so a repeat goes in another.
            repeats[file.location] += 1
            key = file.location.scheme, authority, file.reader, file.types, repeats[file.location]
            groups[key][f"/{path}"] = number, file
    first, *others = [
        *(_read_group(spark, group, parallelism) for group in groups.values()),
        *([_send_from_driver(spark, unlisted)] if unlisted else []),
    ]
    return replace(first, others=others, session_settings=partial(frames.small_batches, spark))


def plan_own_file(item: Any, size: int, columns: Sequence[str] = ()) -> Fetch:
    """Plan to fetch a file that we wrote. `item` is its location, or starts with that."""
    location = item[0] if isinstance(item, tuple) else item
    if size <= WHOLE_FILE_BYTES or not location.name.endswith(".parquet"):
        return Fetch(item, location, size)
    system, path = location.resolve()
    schema = pq.read_schema(path, filesystem=system)
    types = str([(field.name, field.type) for field in schema])
    return Fetch(item, location, size, "parquet", tuple(columns or schema.names), types)


def _spark_skips(file: Fetch) -> bool:
    name = file.location.name
    hidden = name.startswith(("_", ".")) or name.endswith("._COPYING_")
    return hidden or ":" in name or not file.size


def _read_lines(spark: SparkSession, paths: list[str]) -> DataFrame:
    # Lines end only at LF and stay bytes, so that joining them restores the file.
    lines = uris.reader(spark).text(paths, lineSep="\n")
    return lines.select(*_place(), F.col("value").cast("binary").alias("content"))


def _place() -> list[Any]:
    file = F.col("_metadata")
    return [file["file_path"].alias("path"), file["file_block_start"].alias("start")]


def _read_group(spark: SparkSession, files: Numbered, parallelism: int) -> SparkPartitions:
    fetches = [file for _, file in files.values()]
    first, total = fetches[0], sum(file.size for file in fetches)
    paths = [uris.literal_pattern(file.location) for file in fetches]
    tasks = max(parallelism, total // (128 << 20))
    if first.reader == "binaryFile":
        rows = uris.reader(spark).format("binaryFile").load(paths).select(*_place(), "content")
        # Spark would make a task of every 32 small files.
        rows, save = rows.coalesce(tasks), _save_bytes
    elif first.reader == "text":
        # Spark splits a large file, but a record may span lines, so one task must get them all.
        lines = _read_lines(spark, paths).withColumn("line", F.monotonically_increasing_id())
        ordered = lines.repartition(min(len(paths), 4 * tasks), "path").sortWithinPartitions(
            "path", "start", "line"
        )
        rows, save = ordered.select("path", F.lit(0).alias("start"), "content"), _save_bytes
    else:
        table = uris.reader(spark).format(first.reader).load(paths)
        quoted = (f"`{name.replace('`', '``')}`" for name in first.columns)
        columns = (F.col(name).alias(f"c{number}") for number, name in enumerate(quoted))
        rows, save = table.select(*_place(), *columns), _save_rows
    each_alone = len(fetches) <= _FEW_FILES or total >= len(fetches) * _SMALL_FILE_BYTES
    divide = partial(_saved_parts, files, save, each_alone or first.reader != "binaryFile")
    return SparkPartitions(rows, iter, divide=divide)


def _send_from_driver(spark: SparkSession, files: list[tuple[int, Fetch]]) -> SparkPartitions:
    """Send the files that Spark's readers pass over, such as those whose names start with _."""
    for _, file in files:
        if file.size and file.reader != "binaryFile":
            raise _unlisted_error(file)
    if sum(file.size for _, file in files) > _MAX_UNLISTED_BYTES:
        raise _unlisted_error(max((file for _, file in files), key=lambda file: file.size))
    contents = [(number, file, file.location.read_bytes()) for number, file in files]
    return SparkPartitions(spark.range(0, 1, 1, 1), iter, divide=partial(_sent_copies, contents))


def _unlisted_error(file: Fetch) -> InputError:
    return InputError(
        f"Only Spark reaches {file.location}, and it does not read files whose names start with "
        '"_" or ".", or hold ":". Rename the file.'
    )


def _sent_copies(contents: list[tuple[int, Fetch, bytes]], batches: Batches) -> Parts:
    list(batches)  # Spark expects a task to read its input.
    with local_copies() as new_copy:
        for _, file, content in contents:
            with pa.OSFile(new_copy(file), "wb") as sink:
                sink.write(content)
        yield (contents[0][0], 0), (file.item for _, file, _ in contents)


def _saved_parts(
    files: Numbered,
    save: Callable[[Fetch, Batches, str], None],
    each_alone: bool,
    batches: Batches,
) -> Parts:
    """Save a task's files, and yield each as a part, or else all as one if they are small."""

    def part(pieces: Iterable[Piece]) -> Parts:
        with local_copies() as new_copy:
            saved: list[tuple[tuple[int, int], Any]] = []
            for (uri, start), rows in pieces:
                number, file = files[unquote(urlsplit(uri).path)]
                save(file, rows, new_copy(file))
                saved.append(((number, start), file.item))
            saved.sort(key=lambda pair: pair[0])
            items: Items = (item for _, item in saved)
            if saved:
                yield saved[0][0], items

    pieces = _pieces(batches)
    return chain.from_iterable(part([piece]) for piece in pieces) if each_alone else part(pieces)


def _pieces(batches: Batches) -> Iterator[Piece]:
    """Group consecutive rows by the file, and the split of it, that they come from."""

    def slices() -> Iterator[tuple[tuple[str, int], pa.RecordBatch]]:
        for batch in filter(len, batches):
            path, start = batch["path"], batch["start"]
            differs = pc.or_(pc.not_equal(path[1:], path[:-1]), pc.not_equal(start[1:], start[:-1]))
            cuts = [0, *(row + 1 for row in pc.indices_nonzero(differs).to_pylist()), len(batch)]
            for first, end in zip(cuts, cuts[1:], strict=False):  # noqa: RUF007
                yield (path[first].as_py(), start[first].as_py()), batch[first:end]

    for place, group in groupby(slices(), lambda pair: pair[0]):
        yield place, (rows for _, rows in group)


@contextmanager
def local_copies() -> Iterator[Callable[[Fetch], str]]:
    """Yield a function that names a local file to stand for a fetched one until the block ends."""
    with tempfile.TemporaryDirectory(prefix="textclf-") as folder, ExitStack() as undo:

        def new_copy(file: Fetch) -> str:
            key = file.location.scheme, file.location.path
            path = spark_paths.local_copies[key] = f"{folder}/{len(spark_paths.local_copies)}"
            undo.callback(spark_paths.local_copies.pop, key, None)
            return path

        yield new_copy


def _save_bytes(file: Fetch, batches: Batches, path: str) -> None:
    with pa.OSFile(path, "wb") as sink:
        end = b"\n" if file.reader == "text" else b""
        for batch in batches:
            sink.write(end.join(batch["content"].to_pylist()))
            sink.write(end)


def _save_rows(file: Fetch, batches: Batches, path: str) -> None:
    with ExitStack() as closing:
        writer = None
        for batch in batches:
            rows = pa.table(batch.columns[2:], names=file.columns, metadata=file.metadata)
            writer = writer or closing.enter_context(
                pq.ParquetWriter(path, rows.schema, compression="none", write_statistics=False)
            )
            writer.write_table(rows)
