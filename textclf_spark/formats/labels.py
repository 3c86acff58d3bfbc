"""Convert a batch's label cells, of any form, to a column of labels or of lists of labels."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.errors import InputError
from textclf_spark.formats import label_cells, paths
from textclf_spark.formats.cell_arrays import as_string_lists, as_strings
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import RawBatch

_BETWEEN_COLUMNS = "\x1f"


def read_labels(raw: RawBatch, options: Options) -> pa.Array:
    """Return each row's label or list of labels, or null. Each distinct cell is parsed once."""
    cells, indices = distinct_cells(raw, options)
    labels = []
    for index, cell in enumerate(cells):
        try:
            parsed = label_cells.parse_cell(cell, options)
            labels.append(label_cells.labels_in(parsed, options, raw.class_names))
        except ValueError as error:
            row = pc.index(indices, index).as_py()
            raise InputError(f"{raw.where(row)} has {error}.") from error
    dtype = pa.list_(pa.string()) if options.multilabel else pa.string()
    return pa.array(labels, dtype).take(indices)


def distinct_cells(raw: RawBatch, options: Options) -> tuple[list[Any], pa.Array]:
    """Return the distinct label cells as Python values, and each row's index among them.

    Several label columns give one object for each row, with the columns' names as its keys.
    """
    columns = options.columns_for("label")
    if columns[0].role != "label":
        flags = [as_strings(raw.columns[c.role], c, raw.where, options) for c in columns]
        joined = pc.binary_join_element_wise(*flags, _BETWEEN_COLUMNS, null_handling="replace")
        encoded, names = joined.dictionary_encode(), [column.name for column in columns]
        rows = (
            row.split(_BETWEEN_COLUMNS, len(names) - 1) for row in encoded.dictionary.to_pylist()
        )
        return [dict(zip(names, row, strict=True)) for row in rows], encoded.indices
    array = raw.columns["label"]
    if isinstance(array, list):
        values = array
    elif paths.is_list(array.type):
        lists = paths.flat_lists(array) if paths.is_list(array.type.value_type) else array
        values = as_string_lists(lists, columns[0], raw.where, options).to_pylist()
    elif pa.types.is_map(array.type):
        values = [pairs and {str(k): flag for k, flag in pairs} for pairs in array.to_pylist()]
        values = [value or None for value in values]
    elif pa.types.is_struct(array.type):
        values = array.to_pylist()
    else:
        encoded = as_strings(array, columns[0], raw.where, options).dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices
    keys = list(map(repr, values))
    distinct = dict(zip(keys, values, strict=True))
    index_of = {key: index for index, key in enumerate(distinct)}
    return list(distinct.values()), pa.array([index_of[key] for key in keys], pa.int32())
