"""Write the term tables, bucket by bucket, on the executors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from textclf_spark.auditing.terms import tables as term_tables
from textclf_spark.core.arrays import as_array
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting.buckets import TermBuckets
from textclf_spark.counting.counts import ClassCounts, Counts
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.partitioning import Tables
from textclf_spark.selection.filters import within
from textclf_spark.selection.lookup import Lookup
from textclf_spark.storage.location import Location
from textclf_spark.topics.ownership import permitted

Make = Callable[[pa.Array, ClassCounts, Sequence[str]], pa.Table]

_FOLDS, _STRENGTH = pa.field("folds_selected", pa.int32()), pa.field("term_strength", pa.float64())


@dataclass(frozen=True)
class AuditedTerms:
    """The terms that the audit is about."""

    plan: FoldPlan
    min_df: int
    max_df: float

    def counts(self, buckets: Tables) -> Iterator[tuple[pa.Array, ClassCounts]]:
        layout, parts = self.plan.layout, self.plan.final.train
        for table in buckets:
            counts = Counts.from_table(table, layout.docs.size)
            training = counts.by_class(layout, parts)
            common = within(training, self.min_df, self.max_df)
            rows = np.flatnonzero(common & permitted(counts.terms, layout, parts))
            yield counts.terms.take(rows), training.take(rows)


def write_term_tables(
    buckets: TermBuckets,
    audited: AuditedTerms,
    extras: Sequence[pa.Table],
    most: int,
    out: Location,
) -> pa.Table:
    """Returns each class's `most` top terms. `extras` are `Lookup` tables for further columns."""
    engine = buckets.tables.engine
    broadcast = engine.broadcast(extras)
    for name, make, columns in [
        ("terms", term_tables.terms, [_STRENGTH, _FOLDS]),
        ("term_classes", term_tables.term_classes, [_FOLDS]),
    ]:
        schema = _empty(make, audited.plan, columns).schema
        table = buckets.tables.map_partitions(partial(_rows, make, audited, columns, broadcast))
        engine.write_table(table, schema, out / name)
    rows = partial(
        _rows, partial(term_tables.strongest_by_class, most), audited, [_FOLDS], broadcast
    )
    top = buckets.tables.aggregate(rows, partial(term_tables.top_terms, most))
    top = top or _empty(term_tables.term_classes, audited.plan, [_FOLDS])
    (out / "top_terms").write_table(term_tables.top_terms(term_tables.TOP_TERMS, top))
    return top


def _rows(
    make: Make,
    audited: AuditedTerms,
    columns: Sequence[pa.Field],
    extras: Broadcast,
    buckets: Tables,
) -> Tables:
    tables = {table.column_names[1]: table for table in extras.tables()}
    lookups = {column: Lookup(tables[column.name]) for column in columns if column.name in tables}
    for names, counts in audited.counts(buckets):
        rows = make(names, counts, audited.plan.classes)
        for column in columns:
            lookup = lookups.get(column)
            values = lookup.values(as_array(rows["term"])) if lookup else pa.nulls(len(rows))
            rows = rows.append_column(column, pa.array(values).cast(column.type))
        yield rows


def _empty(make: Make, plan: FoldPlan, columns: Sequence[pa.Field]) -> pa.Table:
    none = Counts.empty(plan.layout.docs.size)
    table = make(none.terms, none.by_class(plan.layout, plan.final.train), plan.classes)
    return pa.schema([*table.schema, *columns]).empty_table()
