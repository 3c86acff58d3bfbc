"""Stage the input's clean rows once, and survey them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession
from pyspark.sql.types import StructType

from textclf_spark.core.arrays import Floats
from textclf_spark.core.tables import add
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.label_counts import Key, LabelCounts
from textclf_spark.engine.dataset import Batches, Dataset, Tables, text_names
from textclf_spark.engine.spark.sharing import sharing
from textclf_spark.engine.spark.sources import bounded_batches, open_source
from textclf_spark.errors import InputError, listed
from textclf_spark.formats.located import InputSource
from textclf_spark.storage.location import Location


@dataclass(frozen=True)
class Corpus:
    """Every pass reads this one copy, so all see the same rows, even of a random DataFrame."""

    spark: SparkSession
    docs: Dataset
    kept: StructType
    multilabel: bool
    _scratch: Location
    _numbers: Iterator[int] = field(default_factory=itertools.count)
    counts_to: Location | None = None
    """Where counting also leaves the unpruned counts, so that a store needs no count of its own."""

    @classmethod
    def stage(
        cls, spark: SparkSession, located: InputSource, scratch: Location, most_classes: int
    ) -> Corpus:
        source = open_source(spark, located)
        read = sharing(scratch, source.read)
        docs = Dataset(source.frame, partial(_read, read, most_classes))
        with bounded_batches(spark, located):
            docs = docs.keep(scratch / "corpus")
        return cls(spark, docs, source.kept, source.multilabel, scratch)

    def scratch(self, name: str) -> Location:
        """A new place for a step's results."""
        return self._scratch / f"{next(self._numbers)}-{name}"

    def survey(self, key: Key) -> LabelCounts:
        count = partial(map, partial(label_counts.count, key))
        rows = self.docs.without_text().total(count, add, self.scratch("survey"), light=True)
        if rows is None:
            raise InputError("The input has no rows.")
        return LabelCounts(rows, key, self.multilabel)

    def time_edges(self) -> Floats:
        """Times that cut the corpus into a few thousand runs of about equal size."""
        sample = partial(map, label_counts.some_times)
        docs = self.docs.without_text()
        times = docs.total(sample, label_counts.some_times, self.scratch("times"), light=True)
        return np.unique(times["time"].to_numpy() if times else [])


def usable(docs: pa.Table) -> pa.Table:
    return docs if docs["skip"].null_count == len(docs) else docs.filter(docs["skip"].is_null())


def texts(docs: pa.Table) -> list[pa.ChunkedArray]:
    return [docs[name] for name in text_names(docs)]


def check_class_count(labels: set[str], most: int) -> None:
    if len(labels) > most:
        raise InputError(
            f"The labels have over {most:,} distinct values, such as {listed(sorted(labels)[:3])}. "
            "input.label probably names the wrong column. If not, raise limits.classes."
        )


def _read(read: Callable[[Batches], Tables], most_classes: int, batches: Batches) -> Tables:
    seen: set[str] = set()
    for docs in read(batches):
        if "label" in docs.column_names:
            # Here too, so that the wrong column is refused without reading the whole corpus.
            labels = docs["label"]
            labels = pc.list_flatten(labels) if pa.types.is_list(labels.type) else labels
            seen.update(pc.unique(labels).drop_null().to_pylist())
            check_class_count(seen, most_classes)
        if len(docs):
            yield docs
