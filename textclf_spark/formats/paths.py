"""Follow a path such as `meta.label` or `messages.0.content` into nested values.

A step names a key, or an item of a list by its index. Any other step into a list applies to every
item, and gives one flat list of the values found, or null if there are none. JSON values and Arrow
arrays each have a function, and the two agree.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.values import fold_text

_INDEX = re.compile(r"-?[0-9]{1,9}")


def normalise_name(name: str) -> str:
    """Return a column name without its case, stray spaces and stray dots."""
    return fold_text(name.replace("\ufeff", "")).strip(" .")


def is_list(dtype: pa.DataType) -> bool:
    kinds = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    return isinstance(dtype, kinds) and not pa.types.is_map(dtype)


@lru_cache(maxsize=1024)
def first_step(path: str, names: tuple[str, ...]) -> tuple[int, str] | None:
    """Return the index of the name that starts `path`, and the rest. The longest name wins."""
    steps = path.split(".")
    for n_steps in range(len(steps), 0, -1):
        start, rest = ".".join(steps[:n_steps]), ".".join(steps[n_steps:])
        if start in names:
            return names.index(start), rest
        alike = [i for i, name in enumerate(names) if normalise_name(name) == normalise_name(start)]
        if len(alike) == 1:
            return alike[0], rest
    return None


def follow_value(value: Any, path: str) -> Any:
    """Return what `path` names in a JSON value. Raise LookupError if it is not there."""
    if not path:
        return value
    if isinstance(value, dict) and (found := first_step(path, keys := tuple(value))):
        return follow_value(value[keys[found[0]]], found[1])
    if not isinstance(value, list):
        raise KeyError(path)
    step, _, rest = path.partition(".")
    if _INDEX.fullmatch(step):
        return follow_value(value[int(step)], rest)
    values = []
    for item in value:
        try:
            values += flat_values(follow_value(item, path))
        except LookupError:
            continue
    if not values:
        raise KeyError(path)
    return values


def ends_early(value: Any, path: str) -> bool:
    """Return whether `path` leads only to nulls and empty lists, which say nothing of its rest."""
    if isinstance(value, dict):
        found = first_step(path, keys := tuple(value))
        return found is not None and ends_early(value[keys[found[0]]], found[1])
    if not isinstance(value, list):
        return value is None
    step, _, rest = path.partition(".")
    if value and _INDEX.fullmatch(step):
        return -len(value) <= int(step) < len(value) and ends_early(value[int(step)], rest)
    return all(ends_early(item, path) for item in value)


def flat_values(value: Any) -> list[Any]:
    """Return the values in nested lists, end to end and without nulls."""
    if isinstance(value, list):
        return [inner for item in value for inner in flat_values(item)]
    return [] if value is None else [value]


def follow_array(array: pa.Array, path: str) -> pa.Array:
    """Return what `path` names in each row, or null. Raise LookupError if the type lacks it."""
    dtype = array.type
    step, _, rest = path.partition(".")
    if not path or pa.types.is_null(dtype):  # A file with only nulls or [] here has no inner type.
        return array
    if pa.types.is_struct(dtype) and (found := first_step(path, tuple(f.name for f in dtype))):
        return follow_array(array.flatten()[found[0]], found[1])
    if pa.types.is_map(dtype):
        step, rest = (step, rest) if pa.types.is_nested(dtype.item_type) else (path, "")
        try:
            key = pa.scalar(step).cast(dtype.key_type)
        except pa.ArrowException:
            raise KeyError(path) from None
        return follow_array(pc.map_lookup(array, key, "first"), rest)
    if not is_list(dtype):
        raise KeyError(path)
    lengths = _lengths(array)
    if _INDEX.fullmatch(step):
        index = int(step) + (lengths if int(step) < 0 else 0)
        outside = (index < 0) | (index >= lengths)
        items = pa.array(np.cumsum(lengths) - lengths + index, mask=outside)
        return follow_array(array.flatten().take(items), rest)
    lists = flat_lists(with_items(array, follow_array(array.flatten(), path)))
    return null_rows(lists, _lengths(lists) == 0)


def _lengths(lists: pa.Array) -> Any:
    return pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64)


def _from_lengths(lengths: Any, items: pa.Array, is_null: pa.Array) -> pa.Array:
    offsets = pa.array(np.concatenate([[0], np.cumsum(lengths)]), pa.int32())
    return pa.ListArray.from_arrays(offsets, items, mask=is_null)


def with_items(lists: pa.Array, items: pa.Array) -> pa.Array:
    """Return lists of the same lengths, with `items` in place of `lists.flatten()`."""
    return _from_lengths(_lengths(lists), items, lists.is_null())


def flat_lists(lists: pa.Array) -> pa.Array:
    """Apply `flat_values` to each row that is not null."""
    rows, items = np.arange(len(lists)), lists
    while is_list(items.type):
        rows, items = np.repeat(rows, _lengths(items)), items.flatten()
    lengths = np.bincount(rows[np.asarray(items.is_valid())], minlength=len(lists))
    return _from_lengths(lengths, items.drop_null(), lists.is_null())


def null_rows(array: pa.Array, mask: Any) -> pa.Array:
    """Return an array of any type with nulls where the NumPy `mask` is true."""
    return array.take(pa.array(np.arange(len(array)), mask=mask))


def type_at(schema: pa.Schema, path: str) -> pa.DataType | None:
    """Return the type of what `path` names in a table, or None if it names nothing."""
    try:
        return follow_array(pa.nulls(0, pa.struct(list(schema))), path).type
    except LookupError:
        return None


def paths_in_value(value: Any, prefix: str = "") -> Iterator[str]:
    """Yield the paths to the plain values in a JSON value, for messages."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from paths_in_value(inner, f"{prefix}.{key}" if prefix else key)
    elif isinstance(value, list) and value:
        yield from paths_in_value(value[0], prefix)
    else:
        yield prefix


def paths_in_type(dtype: pa.DataType, prefix: str = "") -> Iterator[str]:
    """Yield the paths to the plain values in an Arrow type, for messages."""
    if pa.types.is_struct(dtype):
        for field in dtype:
            yield from paths_in_type(field.type, f"{prefix}.{field.name}" if prefix else field.name)
    elif is_list(dtype):
        yield from paths_in_type(dtype.value_type, prefix)
    else:
        yield prefix
