"""Small routines for Arrow tables."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa


def table_of(rows: Sequence[Sequence[Any]], types: dict[str, pa.DataType]) -> pa.Table:
    """A table from rows of plain values, where NaN is null."""
    columns = [
        pa.array([row[i] for row in rows], kind, from_pandas=True)
        for i, kind in enumerate(types.values())
    ]
    return pa.table(columns, names=list(types))


def add(table: pa.Table) -> pa.Table:
    """Sum the last column over the rows that are equal in all the others."""
    *keys, amount = table.column_names
    sums = table.group_by(keys, use_threads=False).aggregate([(amount, "sum")])
    return sums.select([*keys, f"{amount}_sum"]).rename_columns(table.column_names)
