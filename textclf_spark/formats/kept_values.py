"""Give the values of an `input.keep` column one form, whichever file they come from."""

import json
from dataclasses import replace
from decimal import Decimal

import pyarrow as pa
from pyarrow import types

from textclf_spark.errors import InputError, listed
from textclf_spark.formats import json_types
from textclf_spark.formats.cell_arrays import as_strings
from textclf_spark.formats.json_text import python_values, to_json_array
from textclf_spark.formats.options import Column, Options
from textclf_spark.formats.records import RawBatch

_JSON_TEXT = b"json_text"
_DECODER = json.JSONDecoder(parse_float=Decimal)


def describe(column: Column, dtype: pa.DataType, options: Options) -> pa.Field:
    """Return a kept column's field: its name, its type in Parquet, and how clean tables hold it."""
    if column.email_column:
        return pa.field(column.name, pa.string())
    field = pa.field(column.name if column.name.strip() else "unnamed", dtype)
    return field.with_metadata({_JSON_TEXT: b"1"}) if _stays_json_text(dtype, options) else field


def _stays_json_text(dtype: pa.DataType, options: Options) -> bool:
    return options.keeps_json_text and json_types.is_json_type(dtype)


def holds_json_text(field: pa.Field) -> bool:
    """Return whether clean tables hold this column as JSON text, and not in the field's type."""
    return _JSON_TEXT in (field.metadata or {})


def parse_json_text(texts: pa.Array | pa.ChunkedArray) -> list[object]:
    return [None if text is None else _DECODER.decode(text) for text in texts.to_pylist()]


def from_json_text(texts: pa.Array | pa.ChunkedArray, dtype: pa.DataType) -> pa.Array:
    """Convert a column of JSON text to the type that was found for it."""
    if dtype in (pa.int64(), pa.bool_()):
        return texts.cast(dtype)
    return json_types.to_array(parse_json_text(texts), dtype)


def convert(raw: RawBatch, options: Options, dtypes: list[pa.DataType], is_json: bool) -> RawBatch:
    """Convert a batch's kept columns to `dtypes`, or to JSON text if the options ask for that."""
    columns = dict(raw.columns)
    for column, dtype in zip(options.columns_for("keep"), dtypes, strict=True):
        if column.email_column:
            continue
        array = columns.get(column.role, pa.nulls(len(columns["text_0"])))
        try:
            if _stays_json_text(dtype, options):
                array = array if is_json else to_json_array(array)
            elif is_json and column.as_json:
                array = from_json_text(array, dtype)
            else:
                array = _cast(array, dtype, column, raw, options)
        except pa.ArrowException as error:
            remedy = "" if column.occurrence is None else '. Name it beside "*" to keep it as text.'
            raise InputError(
                f"{raw.where(0)} has {array.type} in the column {listed([column.name])} "
                f"(input.keep), which cannot be written as {dtype}: {error}{remedy}"
            ) from error
        columns[column.role] = array
    return replace(raw, columns=columns)


def _cast(
    array: pa.Array, dtype: pa.DataType, column: Column, raw: RawBatch, options: Options
) -> pa.Array:
    if array.null_count == len(array):  # As in a file that lacks the column.
        return pa.nulls(len(array), dtype)
    is_found_by_wildcard = column.occurrence is not None
    if dtype == pa.string() and not (is_found_by_wildcard and types.is_nested(array.type)):
        return as_strings(array, column, raw.where, options)
    if is_found_by_wildcard and types.is_nested(array.type) and array.type != dtype:
        # Arrow's own cast cannot add a key to a struct, or turn one into text.
        return json_types.to_array(python_values(array), dtype)
    # Spark has no nanoseconds, so those alone may be dropped.
    return array.cast(dtype, safe=not types.is_timestamp(dtype))
