"""Counts as a store keeps them: a row for each term and label, with no trace of folds."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from textclf_spark.core.arrays import as_array
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting.counts import Counts
from textclf_spark.engine.partitioning import Tables
from textclf_spark.storage.location import Location

Cells = Mapping[str | None, int]
"""The cell that each label's counts go to. With lists of labels, None is all documents."""


def write(counts: Counts, plan: FoldPlan, parts: Sequence[int], file: Location) -> None:
    """The sum over `parts`."""
    sums = counts.summed(plan.layout, parts)
    label = pa.array(sums.column_of.astype(np.int32), mask=sums.column_of == len(plan.classes))
    rows = {
        "term": counts.terms.take(sums.term_of),
        "label": pa.DictionaryArray.from_arrays(label, pa.array(plan.classes, pa.string())),
        "tf": sums.tf.astype(np.int64),
        "df": sums.df.astype(np.int64),
    }
    sink = pa.BufferOutputStream()
    options = {"compression": "zstd", "write_statistics": False, "store_schema": False}
    pq.write_table(pa.table(rows), sink, use_dictionary=["label", "tf", "df"], **options)
    file.write_bytes(sink.getvalue())


def read(file: tuple[Location, Cells]) -> Tables:
    """Yield a file's rows as (term, cell, tf, df), given the cell of each label."""
    location, cells = file
    table = location.read_table(read_dictionary=["label"], use_threads=False).unify_dictionaries()
    label = as_array(table["label"])
    lookup = np.array([cells[name] for name in label.dictionary.to_pylist()] + [cells.get(None, 0)])
    cell = lookup.astype(np.int32)[label.indices.fill_null(len(lookup) - 1).to_numpy()]
    yield table.set_column(table.column_names.index("label"), "cell", pa.array(cell))


def to_counts(size: int, table: pa.Table) -> Counts:
    """Convert what `read` gave to counts of `size` cells. A term may still have several rows."""
    terms = as_array(table["term"])
    # A term's rows are written together, and one row for each is a third less to shuffle.
    first = np.ones(len(terms), bool)
    first[1:] = pc.not_equal(terms[1:], terms[:-1])
    offsets = np.append(np.flatnonzero(first), len(terms)).astype(np.int32)
    tf, df, cells = (table[name].to_numpy() for name in ("tf", "df", "cell"))
    return Counts.from_arrays(terms.filter(pa.array(first)), tf, df, cells, offsets, size)
