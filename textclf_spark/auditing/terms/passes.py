"""Write the `terms`, `term_classes` and `top_terms` tables, one bucket at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import pyarrow as pa

from textclf_spark.auditing.terms import tables as term_tables
from textclf_spark.core.arrays import as_array
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting.buckets import TermBuckets
from textclf_spark.counting.counts import Counts
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.partitioning import Tables
from textclf_spark.selection.filters import in_df_range
from textclf_spark.selection.lookup import TermLookup
from textclf_spark.selection.term_groups import TermGroups
from textclf_spark.storage.location import Location

RowBuilder = Callable[[TermGroups, Sequence[str]], pa.Table]
"""Builds a table's rows from one bucket's terms, and the names of the classes."""

_FOLDS, _STRENGTH = pa.field("folds_selected", pa.int32()), pa.field("term_strength", pa.float64())


class AuditedTerms:
    """The terms that pass the loosest of the grid's limits on document frequency."""

    def __init__(self, plan: FoldPlan, min_dfs: Sequence[int], max_dfs: Sequence[float]) -> None:
        self.plan, self.min_df = plan, min(min_dfs)
        self.max_df = max(max_dfs, key=lambda limit: limit * plan.size if limit <= 1 else limit)

    def groups(self, buckets: Tables) -> Iterator[TermGroups]:
        """Yield each bucket's audited terms, sorted, and grouped by their training counts."""
        layout, parts = self.plan.layout, self.plan.final.train
        for bucket in buckets:
            groups = TermGroups.of(Counts.from_table(bucket, layout.docs.size), layout, parts)
            yield groups.filter(in_df_range(groups.by_group, self.min_df, self.max_df))


def write_term_tables(
    buckets: TermBuckets, audited: AuditedTerms, lookups: list[pa.Table], k: int, results: Location
) -> pa.Table:
    """Write the three tables, and return the `term_classes` rows of each class's top `k` terms.

    `lookups` are `TermLookup` tables of `folds_selected` and `term_strength`. Each is optional.
    """
    engine = buckets.tables.engine
    build_rows = partial(_build_rows, audited, engine.broadcast(lookups))
    for name, builder, columns in [
        ("terms", term_tables.term_rows, [_STRENGTH, _FOLDS]),
        ("term_classes", term_tables.term_class_rows, [_FOLDS]),
    ]:
        rows = buckets.tables.map_partitions(partial(build_rows, builder, columns))
        engine.write_table(rows, _schema(builder, audited.plan, columns), results / name)
    top_of_bucket = partial(build_rows, partial(term_tables.top_term_class_rows, k), [_FOLDS])
    top = buckets.tables.aggregate(top_of_bucket, partial(term_tables.top_terms, k))
    top = top or _schema(term_tables.term_class_rows, audited.plan, [_FOLDS]).empty_table()
    (results / "top_terms").write_table(term_tables.top_terms(term_tables.TOP_TERMS, top))
    return top


def _build_rows(
    audited: AuditedTerms,
    broadcast: Broadcast,
    builder: RowBuilder,
    columns: Sequence[pa.Field],
    buckets: Tables,
) -> Tables:
    """Yield each bucket's rows, with `columns` added from the broadcast lookups, or as nulls."""
    tables = {table.column_names[1]: table for table in broadcast.tables()}
    lookups = {
        column: TermLookup(tables[column.name]) for column in columns if column.name in tables
    }
    for groups in audited.groups(buckets):
        rows = builder(groups, audited.plan.classes)
        for column in columns:
            lookup = lookups.get(column)
            values = lookup.values(as_array(rows["term"])) if lookup else pa.nulls(len(rows))
            rows = rows.append_column(column, pa.array(values).cast(column.type))
        yield rows


def _schema(builder: RowBuilder, plan: FoldPlan, columns: Sequence[pa.Field]) -> pa.Schema:
    empty = Counts.empty(plan.layout.docs.size)
    table = builder(TermGroups.of(empty, plan.layout, plan.final.train), plan.classes)
    return pa.schema([*table.schema, *columns])
