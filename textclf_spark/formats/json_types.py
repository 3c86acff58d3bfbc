"""Find the Arrow type that holds all of a column's JSON values, and convert the values to it.

Where no one type does, as for a number in one record and an object in the next, it is text: a
string as it is, and anything else as JSON.
"""

from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache, reduce
from typing import Any

import pyarrow as pa
from pyarrow import types

from textclf_spark.formats.json_text import to_json

# An object with more keys is being used as a map, and would make a column of every key.
_MAX_KEYS, _MAX_DEPTH = 200, 20
# Stands for int64 with a value that float64 would round, such as an id. `storable` replaces it.
_LONG = pa.decimal256(19)
_PLAIN = {
    type(None): pa.null(),
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    Decimal: pa.float64(),
    str: pa.string(),
}


def type_of(value: Any) -> pa.DataType:
    """Return the type of one parsed JSON value. Where it is null or empty, a part has no type."""
    return _type_of_shape(_shape(value, _MAX_DEPTH))


def _shape(value: Any, depth: int) -> Any:
    """Return a stand-in for a value's type, which is many times cheaper to make and compare."""
    kind = type(value)
    if kind is dict and depth and len(value) <= _MAX_KEYS:
        return dict, tuple((key, _shape(item, depth - 1)) for key, item in value.items())
    if kind is list and depth:
        return list, tuple(dict.fromkeys(_shape(item, depth - 1) for item in value))
    if kind is int and abs(value) > 2**53:
        return _LONG if abs(value) < 2**63 else str
    return str if kind in (dict, list) else kind


@lru_cache(maxsize=4096)
def _type_of_shape(shape: Any) -> pa.DataType:
    if not isinstance(shape, tuple):
        return _PLAIN.get(shape, shape)
    kind, parts = shape
    if kind is list:
        return pa.list_(reduce(common_type, map(_type_of_shape, parts), pa.null()))
    if not all(key.isprintable() for key, _ in parts):  # Arrow refuses half of a surrogate pair.
        return pa.string()
    return pa.struct([(key, _type_of_shape(part)) for key, part in parts])


def common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    """Return a type for the values of both. Objects get the keys of both."""
    pair = first, second
    if first == second or types.is_null(second):
        return first
    if types.is_null(first):
        return second
    if all(map(types.is_integer, pair)):
        return pa.int64()
    if _LONG in pair and any(map(types.is_integer, pair)):
        return _LONG
    if all(types.is_integer(dtype) or types.is_floating(dtype) for dtype in pair):
        return pa.float64()
    if all(map(types.is_list, pair)):
        return pa.list_(common_type(first.value_type, second.value_type))
    if all(map(types.is_struct, pair)):
        fields = {field.name: field.type for field in first}
        for field in second:
            fields[field.name] = common_type(fields.get(field.name, pa.null()), field.type)
        return pa.struct(list(fields.items())) if len(fields) <= _MAX_KEYS else pa.string()
    return pa.string()


def is_json_type(dtype: pa.DataType) -> bool:
    """Return whether JSON has all values of this type, as it does not have times or bytes."""
    if types.is_list(dtype):
        return is_json_type(dtype.value_type)
    if types.is_struct(dtype):
        return all(is_json_type(field.type) for field in dtype)
    return types.is_integer(dtype) or dtype in _PLAIN.values()


def storable(dtype: pa.DataType) -> pa.DataType:
    """Put text in place of what Parquet or Spark lacks: no type, no key, or keys like "a", "A"."""
    if types.is_list(dtype):
        return pa.list_(dtype.value_field.with_type(storable(dtype.value_type)))
    if types.is_struct(dtype):
        if len({field.name.lower() for field in dtype}) < max(dtype.num_fields, 1):
            return pa.string()
        return pa.struct([field.with_type(storable(field.type)) for field in dtype])
    if dtype == _LONG:
        return pa.int64()
    return pa.string() if types.is_null(dtype) else dtype


def to_array(values: Iterable[Any], dtype: pa.DataType) -> pa.Array:
    """Convert values to a type that `common_type` found for them."""
    convert = _converter(dtype)
    return pa.array([convert(value) for value in values], dtype)


def _converter(dtype: pa.DataType) -> Any:
    if types.is_string(dtype):
        return lambda v: v if v is None or isinstance(v, str) else to_json(v)
    if types.is_floating(dtype):
        return lambda v: None if v is None else float(v)
    if types.is_list(dtype):
        item = _converter(dtype.value_type)
        return lambda v: None if v is None else [item(each) for each in v]
    if types.is_struct(dtype):
        fields = {field.name: _converter(field.type) for field in dtype}
        return lambda v: None if v is None else {k: fields[k](each) for k, each in v.items()}
    return lambda v: v
