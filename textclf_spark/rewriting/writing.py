"""Write the kept rows back, and optionally the dropped ones: shard for shard, and in order.

One task writes a whole shard, though several may have read it. So the rows are shuffled, in
segments of a few MB whose keys ascend with their positions.
"""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from textclf_spark.context import RunContext
from textclf_spark.core.arrays import Ints
from textclf_spark.core.buffers import run_boundaries
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.output_files import piece
from textclf_spark.engine.partitioning import KeyedTables, Tables, task_slices
from textclf_spark.formats.layouts import COMPRESSORS
from textclf_spark.rewriting.shards import Positions, Shard, ShardedCorpus

KEPT, DROPPED = "kept", "dropped"
_COLUMNS = "position", "kept", "original", "skip", "score"
_SEGMENT_BYTES, _PIECE_BYTES = 8 << 20, 4 << 20
_MAX_KEY = 2**31 - 1


def write_back(context: RunContext, sharded: ShardedCorpus, rows: Dataset, dropped: bool) -> None:
    """Write the folder `kept`, and if `dropped` that folder too.

    `rows` are the corpus's tables with `position`, and with `score` if one is to be added. A row is
    kept unless its column `kept` is false, or a table with no `original` lists its position.
    """
    engine, results, shards = context.engine, context.results, sharded.shards
    folders = [KEPT, DROPPED] if dropped else [KEPT]
    segments = _Segments.plan(sharded, engine.parallelism)
    partition, merge = partial(_partition, segments, dropped), partial(_merge, sharded.positions)
    ordered = rows.shuffle(partition, merge, segments.n_tasks)
    pieces = ordered.map_partitions(partial(_encode, shards, folders))
    written = set(engine.write_files(pieces, results))
    empty = [
        (folder, shard)
        for folder in folders
        for shard in shards
        if shard.layout.may_be_empty and f"{folder}/{shard.name}" not in written
    ]
    if empty:
        engine.write_files(engine.parallelize([empty], _encode_empty), results)
    for folder in folders:
        (results / folder).make_folder()


@dataclass(frozen=True)
class _Segments:
    starts: Ints  # The first position of each.
    keys: Ints
    n_tasks: int

    @classmethod
    def plan(cls, sharded: ShardedCorpus, parallelism: int) -> _Segments:
        runs = sharded.runs
        shares = task_slices(np.bincount(runs.shard, runs.nbytes).astype(np.int64), parallelism)
        share = np.searchsorted([each.start for each in shares], runs.shard, "right") - 1
        block = (runs.nbytes.cumsum() - runs.nbytes) // _SEGMENT_BYTES
        first_runs = np.flatnonzero((run_boundaries(share) | run_boundaries(block))[:-1])
        n_tasks = min(len(shares), _MAX_KEY // len(first_runs))
        task = share[first_runs] * n_tasks // len(shares)
        return cls(runs.start[first_runs], np.arange(len(task)) * n_tasks + task, n_tasks)


def _partition(segments: _Segments, dropped: bool, tables: Tables) -> KeyedTables:
    for rows in tables:
        if "original" not in rows.column_names:
            rows = rows.select(["position"]).sort_by("position")
        rows = rows.select([name for name in _COLUMNS if name in rows.column_names])
        if "kept" in rows.column_names and not dropped:
            rows = rows.filter(rows["kept"])
        segment = np.searchsorted(segments.starts, rows["position"].to_numpy(), "right") - 1
        for number, part in _split(rows, segment):
            yield int(segments.keys[number]), part


def _split(rows: pa.Table, groups: Ints) -> list[tuple[int, pa.Table]]:
    """Cut a table wherever `groups` changes, and return each part with its group."""
    bounds = np.flatnonzero(run_boundaries(groups)).tolist()
    return [(int(groups[start]), rows[start:end]) for start, end in pairwise(bounds)]


def _merge(positions: Positions, key: int, tables: Tables) -> Tables:
    """Yield a segment's rows in order, in tables of one `shard` each, with `kept` settled."""
    received = list(tables)
    listed = [t["position"].to_numpy() for t in received if "original" not in t.column_names]
    removed = np.concatenate([np.zeros(0, np.int64), *listed])
    parts = []
    for rows in (table for table in received if "original" in table.column_names):
        position = rows["position"].to_numpy()
        if "kept" not in rows.column_names:
            rows = rows.append_column("kept", pa.array(~np.isin(position, removed)))
        shard = positions.shard(position)
        parts += [part for _, part in _split(rows.append_column("shard", pa.array(shard)), shard)]
    yield from sorted(parts, key=lambda part: part["position"][0].as_py())


def _encode(shards: Sequence[Shard], folders: Sequence[str], tables: Tables) -> Tables:
    for number, parts in groupby(tables, lambda rows: rows["shard"][0].as_py()):
        files: dict[str, _OutputFile] = {}
        for rows in parts:
            is_kept = rows["kept"].to_numpy()
            for folder, wanted in zip(folders, (is_kept, ~is_kept), strict=False):
                if wanted.any():
                    if folder not in files:
                        files[folder] = _OutputFile(folder, shards[number])
                    yield from files[folder].append(rows if wanted.all() else rows.filter(wanted))
        yield from (file.finish() for file in files.values())


def _encode_empty(files: Iterable[tuple[str, Shard]]) -> Tables:
    return (_OutputFile(folder, shard).finish() for folder, shard in files)


class _Buffer(io.RawIOBase):
    """A stream that holds what is written to it until that is taken, also after it is closed."""

    def __init__(self) -> None:
        self.content = bytearray()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.content.extend(view := memoryview(data))
        return view.nbytes

    def take(self) -> bytes:
        taken, self.content = bytes(self.content), bytearray()
        return taken


class _OutputFile:
    """Encodes and compresses the rows of one file, and hands its bytes over in pieces."""

    def __init__(self, folder: str, shard: Shard) -> None:
        self._name, self._buffer, self._open = f"{folder}/{shard.name}", _Buffer(), ExitStack()
        inner_name = shard.name.rpartition("/")[2].rpartition(".")[0]
        stream = self._open.enter_context(COMPRESSORS[shard.compression](self._buffer, inner_name))
        self._append = self._open.enter_context(shard.layout.writer(stream))

    def append(self, rows: pa.Table) -> Tables:
        self._append(rows)
        if len(self._buffer.content) >= _PIECE_BYTES:
            yield piece(self._name, self._buffer.take(), last=False)

    def finish(self) -> pa.Table:
        self._open.close()
        return piece(self._name, self._buffer.take(), last=True)
