"""Bring a table that is in the driver's memory to Spark's tasks, through scratch storage."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.engine.spark.engine import SparkEngine
from textclf_spark.formats.files import File
from textclf_spark.formats.in_memory import MemoryLocation
from textclf_spark.formats.input_source import InputSource

Read = Callable[[Iterable[File]], Tables]


class MemoryInputEngine(SparkEngine):
    """Each task fetches its own share. Otherwise the whole table would travel with every task."""

    def _read_input_files(self, source: InputSource, read: Read) -> Dataset:
        contents = [
            pa.table({"number": [n], "content": pa.array([_place(f).content], pa.large_binary())})
            for n, f in enumerate(source.files)
        ]
        empty_files = [_with_content(file, b"") for file in source.files]
        return self.checkpoint_of(contents).map_partitions(partial(_read, empty_files, read))


def _place(file: File) -> MemoryLocation:
    assert isinstance(file.location, MemoryLocation)
    return file.location


def _with_content(file: File, content: bytes) -> File:
    return replace(file, location=replace(_place(file), content=content))


def _read(files: Sequence[File], read: Read, tables: Tables) -> Tables:
    rows = (row for table in tables for row in table.to_pylist())
    return read(_with_content(files[row["number"]], row["content"]) for row in rows)
