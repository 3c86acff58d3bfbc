"""The passes that find the rows to erase. Tasks import this, so it needs no settings."""

import ast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools, as_array
from textclf_spark.core.values import clean_label, to_text
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.partitioning import Tables
from textclf_spark.retraining import identity, stored_rows
from textclf_spark.retraining.erasure_request import WHOLE_NUMBER


def _find(table: pa.Table, column: str, values: Broadcast) -> tuple[np.ndarray, pa.Array]:
    """Return the row and the value of each match. A list may have several."""
    cells, rows = as_array(table[column]), np.arange(len(table))
    if column.startswith(stored_rows.KEPT) and pc.any(pc.starts_with(cells, "[")).as_py():
        cells = pa.array(map(_with_items, cells.to_pylist()), pa.list_(pa.string()))
    if pa.types.is_list(cells.type):
        cells, rows = cells.flatten(), pc.list_parent_indices(cells).to_numpy()
    cells = as_array(pc.utf8_trim_whitespace(cells))
    # Normalise as the values were. That takes Python, and ASCII needs none of it.
    is_other = pc.invert(pc.string_is_ascii(cells)).fill_null(False)
    cleaned = pa.array(map(clean_label, pc.filter(cells, is_other).to_pylist()), pa.string())
    cells = pc.replace_with_mask(cells, is_other, cleaned)
    cells = pc.replace_substring_regex(cells, WHOLE_NUMBER, r"\1")
    is_match: Bools = identity.is_in(cells, values.tables()[0]["value"])
    return rows[is_match], pc.filter(cells, is_match)


def _with_items(cell: str | None) -> list[str | None]:
    """Return a kept value and, if it is a list that was stored as text, its items."""
    try:
        items = ast.literal_eval(cell) if cell and cell.startswith("[") else []
    except (ValueError, SyntaxError, TypeError):
        items = []
    return [cell, *map(to_text, items)]


def count_matches(values: Broadcast, tables: Tables) -> Tables:
    for table in tables:
        rows, found = _find(table, table.column_names[0], values)
        if len(rows):
            starts_row = (np.diff(rows, prepend=-1) > 0).astype(np.int64)
            yield pa.table(
                {"source": table["source"].take(rows), "value": found, "count": starts_row}
            )


def labels_unless_matched(column: str, values: Broadcast, rows: pa.Table) -> pa.Array:
    positions = np.arange(len(rows))
    is_match = np.isin(positions, _find(rows, column, values)[0])
    return as_array(rows["label"]).take(pa.array(positions, mask=is_match))
