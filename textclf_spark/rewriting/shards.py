"""Read the input so that it can be written back, and number its rows.

A shard is one input file. A row's position is its index in the whole input, file after file, and is
the same on any engine. A task cannot know it while reading, as it may have the middle of a file. So
each table gets a random tag, and the driver works out where each table's rows start.
"""

from __future__ import annotations

import pickle
import posixpath
import secrets
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from textclf_spark.context import RunContext
from textclf_spark.core.arrays import Ints
from textclf_spark.core.buffers import concat_ranges, offsets_of, run_boundaries, sizes_of
from textclf_spark.corpus.documents import TEXT_PREFIXES, Corpus
from textclf_spark.corpus.label_modes import label_mode
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.errors import InputError
from textclf_spark.formats.files import File
from textclf_spark.formats.input_source import InputSource
from textclf_spark.formats.layouts import Layout, check_writable, compression_of, layout_of

if TYPE_CHECKING:
    from textclf_spark.config.output import Output

_FRAME_SHARD_BYTES = 256 << 20  # A DataFrame has no files, so it is cut into shards of this size.


class Shard(NamedTuple):
    name: str  # Its path below the output folder.
    compression: str | None
    layout: Layout


class Runs(NamedTuple):
    """The input in order, as runs of rows that share a table and a shard."""

    start: Ints  # The first row's position.
    shard: Ints
    nbytes: Ints


@dataclass(frozen=True)
class Positions:
    """Gives rows their positions, and finds the file of a position. Tasks are sent a copy."""

    runs_of_table: dict[int, tuple[Ints, Ints]]  # By tag: each run's start and number of rows.
    shard_starts: Ints
    names: pa.Array

    def add(self, tables: Tables) -> Tables:
        """Add the column `position` to whole tables of the input. Other tables pass through."""
        for docs in tables:
            if "tag" in docs.column_names:
                positions, _ = concat_ranges(*self.runs_of_table[docs["tag"][0].as_py()])
                docs = docs.append_column("position", pa.array(positions))
            yield docs

    def shard(self, positions: Ints) -> Ints:
        return np.searchsorted(self.shard_starts, positions, "right") - 1

    def locate(self, rows: pa.Table) -> pa.Table:
        """Add each row's `file`, and its `row` among the records of that file, from 1."""
        positions = rows["position"].to_numpy()
        shard = self.shard(positions)
        rows = rows.append_column("file", self.names.take(shard))
        return rows.append_column("row", pa.array(positions - self.shard_starts[shard] + 1))


@dataclass(frozen=True)
class ShardedCorpus:
    """A corpus whose tables also have the bulky column `original`."""

    corpus: Corpus
    shards: list[Shard]
    runs: Runs
    positions: Positions

    def numbered(self, tables: Checkpoint) -> Dataset:
        """Return some view of the corpus, with the column `position`."""
        return tables.map_partitions(self.positions.add)


def for_writing_back(
    source: InputSource, output: Output, score_column: str | None = None
) -> InputSource:
    """Ask for the input's whole records, and refuse it if it cannot be written back."""
    columns = tuple(c for c in source.options.columns if c.setting != "input.keep")
    options = replace(source.options, columns=columns, originals=True, score_column=score_column)
    check_writable(source.files, options)
    files = tuple(replace(file, number=number) for number, file in enumerate(source.files))
    warnings = source.warnings
    if output.format != "parquet" or output.compression:
        warnings += ("[output] is for predict. Rows keep the input's format and compression.",)
    return replace(source, options=options, files=files, passthrough_types=(), warnings=warnings)


def read_shards(
    context: RunContext, source: InputSource, analyse: Callable[[Tables], Tables]
) -> ShardedCorpus:
    """Read input from `for_writing_back`. `analyse` may change columns, but must keep all rows."""
    for warning in source.warnings:
        context.log.warn(warning)
    rows = context.engine.read_input(source)
    tagged = rows.docs.map_partitions(analyse).map_partitions(partial(map, _tag))
    docs = tagged.checkpoint(("original", *TEXT_PREFIXES))
    if not docs.num_rows:
        raise InputError("The input has no rows.")
    corpus = Corpus(docs, pa.schema([]), label_mode(rows.multilabel))
    runs = pa.concat_tables(corpus.without_text().map_partitions(partial(map, _runs)).collect())
    tags, shard, n_rows, nbytes = (runs[n].to_numpy() for n in ("tag", "shard", "rows", "bytes"))
    load = cache(pickle.loads)  # Most files share a layout.
    pairs = zip(shard.tolist(), runs["layout"].to_pylist(), strict=True)
    layouts = {number: load(layout) for number, layout in pairs if layout}
    if source.files:
        shards = _file_shards(source, layouts)
    else:
        _, shard = np.unique((nbytes.cumsum() - nbytes) // _FRAME_SHARD_BYTES, return_inverse=True)
        shards = [Shard(f"part-{n:05}.parquet", None, layouts[0]) for n in range(shard[-1] + 1)]
    # A checkpoint keeps each file's tables in order, though Spark may deal out the files in any.
    order = np.argsort(shard, kind="stable")
    start = np.empty(len(order), np.int64)
    start[order] = offsets_of(n_rows[order])[:-1]
    cuts = np.flatnonzero(run_boundaries(tags))[1:-1]
    by_table = zip(np.split(tags, cuts), np.split(start, cuts), np.split(n_rows, cuts), strict=True)
    positions = Positions(
        {int(tag[0]): (starts, sizes) for tag, starts, sizes in by_table},
        offsets_of(np.bincount(shard, n_rows, len(shards)).astype(np.int64))[:-1],
        pa.array([each.name for each in shards], pa.string()),
    )
    return ShardedCorpus(corpus, shards, Runs(start[order], shard[order], nbytes[order]), positions)


def _tag(docs: pa.Table) -> pa.Table:
    """Add the table's tag, and the mean size of its records, for passes that do not read those."""
    docs = docs.append_column("tag", pa.repeat(secrets.randbits(63), len(docs)))
    row_bytes = docs["original"].nbytes // len(docs) + 1
    return docs.append_column("row_bytes", pa.repeat(row_bytes, len(docs)))


def _runs(docs: pa.Table) -> pa.Table:
    bounds = np.flatnonzero(run_boundaries(docs["shard"].to_numpy()))
    runs, n_rows = docs.select(["tag", "shard", "layout"]).take(bounds[:-1]), sizes_of(bounds)
    runs = runs.append_column("rows", pa.array(n_rows))
    return runs.append_column("bytes", pa.array(n_rows * docs["row_bytes"][0].as_py()))


def _file_shards(source: InputSource, layouts: dict[int, Layout]) -> list[Shard]:
    """Describe each file. The driver reads any layout that came with no row."""
    return [
        Shard(
            name, compression_of(file), layouts.get(file.number) or layout_of(file, source.options)
        )
        for file, name in zip(source.files, relative_names(source.files), strict=True)
    ]


def relative_names(files: Sequence[File]) -> list[str]:
    """Return each file's path below the deepest folder that holds all that the user named.

    So class folders and partitions are kept, and files of one name in two folders stay apart.
    """
    paths = [posixpath.normpath(f"/{file.folder.lstrip('/')}/{file.name}") for file in files]
    paths = ["/" + path.lstrip("/") for path in paths]
    root = posixpath.commonpath(list(map(_named_folder, files, paths)))
    names = [path[len(root) :].lstrip("/") for path in paths]
    # Links, or files on two file systems, can still have the same path.
    repeats = Counter(names)
    return [name if repeats[name] == 1 else f"{n}/{name}" for n, name in enumerate(names)]


def _named_folder(file: File, path: str) -> str:
    """Return the folder that the user named, or the file's own, or one above its partitions."""
    folders = path.split("/")[:-1]
    del folders[max(len(folders) - max(file.depth - 1, 0), 1) :]
    partitions = {name for name, _ in file.path_columns}
    for depth, folder in enumerate(folders):
        if "=" in folder and folder.partition("=")[0] in partitions:
            del folders[depth:]
    return "/".join(folders) or "/"
