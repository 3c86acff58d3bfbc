"""Read and write a store's count files, which have a row for each term and label, no folds."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from textclf_spark.core.arrays import as_array
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting.counts import Counts
from textclf_spark.engine.partitioning import Tables
from textclf_spark.kernel.structures import CountArrays
from textclf_spark.storage.location import Location

CellOfLabel = Mapping[
    str | None, int
]  # Each label's cell. The label None is the multi-label total.


def encode(counts: Counts, plan: FoldPlan, parts: Sequence[int]) -> pa.Buffer:
    """Return the counts, summed over `parts`, as one Parquet file."""
    sums = counts.sum_parts(plan.layout, parts)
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
    return sink.getvalue()


def read(file: tuple[Location, CellOfLabel]) -> Tables:
    """Yield a file's rows as (term, cell, tf, df), given the cell of each label."""
    location, cells = file
    table = location.read_table(read_dictionary=["label"], use_threads=False).unify_dictionaries()
    label = as_array(table["label"])
    lookup = np.array([cells[name] for name in label.dictionary.to_pylist()] + [cells.get(None, 0)])
    cell = lookup.astype(np.int32)[label.indices.fill_null(len(lookup) - 1).to_numpy()]
    yield table.set_column(table.column_names.index("label"), "cell", pa.array(cell))


def to_arrays(table: pa.Table) -> CountArrays:
    """Convert a table from `read` to a CSR matrix. A term may still have several rows."""
    terms = as_array(table["term"])
    # A term's rows are written together, and one row for each is a third less to shuffle.
    starts_term = np.ones(len(terms), bool)
    starts_term[1:] = pc.not_equal(terms[1:], terms[:-1])
    offsets = np.append(np.flatnonzero(starts_term), len(terms)).astype(np.int32)
    tf, df, cells = (table[name].to_numpy() for name in ("tf", "df", "cell"))
    return CountArrays(terms.filter(pa.array(starts_term)), offsets, cells, tf, df)
