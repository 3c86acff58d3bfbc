"""Tables in scratch files, which tasks write and read without passing them through the JVM.

Each attempt at a task writes a file of its own, and only the attempts that Spark accepts enter the
index. So a failed or a repeated task can neither lose a table nor add one.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Ints
from textclf_spark.storage.location import Location

Tables = Iterator[pa.Table]
Batches = Iterator[pa.RecordBatch]


def encode(*tables: pa.Table) -> pa.Buffer:
    """One after the other, in a buffer that is measured first, since growing it copies it."""
    ruler = pa.MockOutputStream()
    for table in tables:
        _write(ruler, table)
    sink = pa.FixedSizeBufferWriter(content := pa.allocate_buffer(ruler.size()))
    for table in tables:
        _write(sink, table)
    return content


def decode(source: pa.Buffer | pa.NativeFile) -> pa.Table:
    """The next table."""
    return pa.ipc.open_stream(source).read_all()


def text_names(table: pa.Table) -> list[str]:
    """The columns that a model reads: the texts, then the others."""
    return [name for name in table.column_names if name.startswith(("text_", "other_"))]


def _write(sink: pa.NativeFile, table: pa.Table) -> None:
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)


def put(place: Location, tables: Tables) -> Batches:
    """Write one task's tables, and give a receipt: the file, and its part of the index."""
    name, offsets = f"{uuid.uuid4().hex}.arrow", []
    with ExitStack() as closing:
        sink = None
        for table in tables:
            if sink is None:
                system, path = (place / name).resolve()
                sink = closing.enter_context(system.open_output_stream(path))
            # Text comes last, so that a pass which does not need it does not read it.
            text, start = text_names(table), sink.tell()
            _write(sink, table.drop_columns(text))
            middle = sink.tell()
            if text:
                _write(sink, table.select(text))
            offsets.append((start, middle, sink.tell(), len(table)))
    if offsets:
        yield pa.RecordBatch.from_pydict(
            {"file": [name], "offsets": [np.array(offsets, "<i8").tobytes()]}
        )


@dataclass(frozen=True)
class Shelf:
    place: Location
    files: Sequence[str]
    index: Ints
    """(tables, 5): the file; where the table starts, its text starts and that ends; its rows."""
    with_text: bool = True

    @classmethod
    def of(cls, place: Location, receipts: Sequence[Any]) -> Shelf:
        index = [np.zeros((0, 5), np.int64)]
        for number, (_, content) in enumerate(receipts):
            offsets = np.frombuffer(content, "<i8").reshape(-1, 4)
            index.append(np.insert(offsets, 0, number, axis=1))
        return cls(place, [name for name, _ in receipts], np.concatenate(index))

    @property
    def sizes(self) -> Ints:
        sizes: Ints = self.index[:, 2 + self.with_text] - self.index[:, 1]
        return sizes

    @property
    def rows(self) -> int:
        return int(self.index[:, 4].sum())

    def read(self, run: slice = slice(None)) -> Tables:
        for file, entries in groupby(self.index[run].tolist(), lambda entry: entry[0]):
            system, path = (self.place / self.files[file]).resolve()
            with system.open_input_file(path) as source:
                for _, start, middle, end, _ in entries:
                    source.seek(start)
                    table = decode(source.read_buffer(middle - start))
                    if self.with_text and end > middle:
                        texts = decode(source.read_buffer(end - middle))
                        for name in texts.column_names:
                            table = table.append_column(name, texts[name])
                    yield table
