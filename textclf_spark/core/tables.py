"""Small routines for Arrow tables."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa


def table_from_rows(rows: Sequence[Sequence[Any]], types: dict[str, pa.DataType]) -> pa.Table:
    """Build a table from rows of Python values and each column's type. NaN becomes null."""
    columns = [
        pa.array([row[i] for row in rows], data_type, from_pandas=True)
        for i, data_type in enumerate(types.values())
    ]
    return pa.table(columns, names=list(types))


def sum_by_key(table: pa.Table) -> pa.Table:
    """Group by every column but the last, and sum the last."""
    *keys, amount = table.column_names
    sums = table.group_by(keys, use_threads=False).aggregate([(amount, "sum")])
    return sums.select([*keys, f"{amount}_sum"]).rename_columns(table.column_names)


def tables_with_column(column: str, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Pick one kind of table from a pass that yields several kinds."""
    return (table for table in tables if column in table.column_names)
