"""Convert an Arrow column of any type to strings, and parse each distinct string once."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.values import to_text
from textclf_spark.errors import InputError, listed
from textclf_spark.formats import paths
from textclf_spark.formats.options import Column, Options

Locator = Callable[[int], str]  # locates a row, by its index, for an error message
Parser = Callable[[str], object]


def as_strings(array: pa.Array, column: Column, where: Locator, options: Options) -> pa.Array:
    """Convert any flat column to valid UTF-8 strings. A binary id becomes hexadecimal.

    A list of texts becomes one text, with a line for each.
    """
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    dtype = array.type
    if paths.is_list(dtype) and column.setting == "input.text":
        return pc.binary_join(
            as_string_lists(paths.flat_lists(array), column, where, options), "\n"
        )
    if pa.types.is_nested(dtype):
        if not column.required:
            return pa.nulls(len(array), pa.string())
        raise InputError(
            f"{where(0)} has {dtype} in the column {listed([column.name])}, "
            f"but {column.requested_by} needs one plain value in each row."
            + column.path_advice(paths.paths_in_type(dtype, column.name))
        )
    if pa.types.is_integer(dtype) or pa.types.is_null(dtype):
        return array.cast(pa.string())
    if "binary" in str(dtype) and column.role == "id":
        return pa.array([cell and cell.hex() for cell in array.to_pylist()], pa.string())
    if "binary" in str(dtype):
        return _decode(array, options.encoding, column, where)
    if "string" in str(dtype):
        try:
            # Neither Spark nor Parquet checks that its strings are UTF-8.
            return array.cast(pa.binary()).cast(pa.string())
        except pa.ArrowInvalid:
            return _decode(array.cast(pa.binary()), options.encoding, column, where)
    if pa.types.is_float32(dtype):  # Cast straight to float64, 0.1 would print as 0.10000000149.
        array = array.cast(pa.string()).cast(pa.float64())
    return pa.array(map(to_text, array.to_pylist()), pa.string())


def _decode(array: pa.Array, encoding: str, column: Column, where: Locator) -> pa.Array:
    texts: list[str | None] = []
    try:
        for cell in array.to_pylist():
            texts.append(None if cell is None else cell.decode(encoding))
    except UnicodeError as error:
        raise InputError(
            f"{where(len(texts))} has bytes that are not {encoding} text in the column "
            f"{listed([column.name])}. Store it as binary, and set input.encoding to its encoding."
        ) from error
    return pa.array(texts, pa.string())


def map_distinct(
    strings: pa.Array, parse: Parser, dtype: pa.DataType, column: Column, where: Locator
) -> pa.Array:
    """Apply `parse` once per distinct string. A ValueError is reported with its first row."""
    encoded = strings.dictionary_encode()
    results = []
    for text in encoded.dictionary.to_pylist():
        try:
            results.append(parse(text))
        except ValueError as error:
            row = pc.index(strings, text).as_py()
            raise InputError(
                f"{where(row)} has {listed([text])} for {column.setting}. {error}."
            ) from error
    return pa.array(results, dtype).take(encoded.indices)


def as_string_lists(lists: pa.Array, column: Column, where: Locator, options: Options) -> pa.Array:
    """Convert the items of a column of lists to strings."""
    ends = np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy())

    def where_item(item: int) -> str:
        return where(int(np.searchsorted(ends, item, side="right")))

    return paths.with_items(lists, as_strings(lists.flatten(), column, where_item, options))
