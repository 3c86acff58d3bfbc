"""Write values as JSON text: those that the JSON reader parsed, and Arrow's of any type."""

import base64
import math
from collections.abc import Callable
from datetime import date, time, timedelta
from decimal import Decimal
from json.encoder import encode_basestring
from typing import Any

import pyarrow as pa
from pyarrow import types

from textclf_spark.formats import paths


def to_json(value: Any) -> str:
    """Return compact JSON. A decimal keeps its digits. NaN and infinities become null."""
    if isinstance(value, str):
        return encode_basestring(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "null"
    if isinstance(value, int | float | Decimal):
        return str(value)
    if isinstance(value, dict):
        pairs = [f"{encode_basestring(key)}:{to_json(item)}" for key, item in value.items()]
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(to_json, value)) + "]"
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    return encode_basestring(as_text(value))


def as_text(value: object) -> str:
    """Return the string for a value that JSON lacks: bytes in Base64, and times in ISO 8601."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def to_json_array(array: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Return each value's JSON text. A null stays null."""
    if types.is_integer(array.type) or types.is_boolean(array.type):
        return array.cast(pa.string())
    encode: Callable[[Any], str] = encode_basestring if types.is_string(array.type) else to_json
    return pa.array([None if v is None else encode(v) for v in python_values(array)], pa.string())


def python_values(array: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Return what `to_pylist` does, but a map as a dict, and a float32 as it was written."""
    if types.is_float32(array.type):  # Cast straight to float64, 0.1 would be 0.10000000149.
        array = array.cast(pa.string()).cast(pa.float64())
    values: list[Any] = array.to_pylist()
    return [_with_dicts(v, array.type) for v in values] if "map<" in str(array.type) else values


def _with_dicts(value: Any, dtype: pa.DataType) -> Any:
    if value is None:
        return None
    if types.is_map(dtype):
        return {as_text(key): _with_dicts(item, dtype.item_type) for key, item in value}
    if types.is_struct(dtype):
        return {field.name: _with_dicts(value[field.name], field.type) for field in dtype}
    if paths.is_list(dtype):
        return [_with_dicts(item, dtype.value_type) for item in value]
    return value
