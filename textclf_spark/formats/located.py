"""Find the input, and refuse what can be seen to be wrong before Spark starts."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from textclf_spark.errors import InputError, listed
from textclf_spark.formats.clean import is_list
from textclf_spark.formats.files import File, list_files
from textclf_spark.formats.json_files import KEY_RECORDS
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import BATCH_BYTES
from textclf_spark.formats.registry import FORMATS, ColumnFormat, with_formats
from textclf_spark.storage.location import Location

if TYPE_CHECKING:
    from textclf_spark.config.input import Input, Limits

_PEEKED_FILES = 8


@dataclass(frozen=True)
class InputSource:
    """Files, a catalog table or a DataFrame: exactly one of the three."""

    description: str
    options: Options
    places: tuple[Location, ...] = ()
    files: tuple[File, ...] = ()
    kept: tuple[pa.DataType, ...] = ()  # the types that the files give input.keep
    table: str | None = None
    frame: Any = None


def locate(
    source: object, settings: Input, limits: Limits, *, labelled: bool, others: Sequence[str] = ()
) -> InputSource:
    """`source` is a path, a pattern, a list of those, "table:NAME" or a Spark DataFrame."""
    options = Options.of(settings, limits, labelled=labelled, others=others)
    if hasattr(type(source), "mapInArrow"):
        return InputSource("DataFrame", options, frame=source)
    paths = _paths(source)
    if settings.format == "table" or any(path.startswith("table:") for path in paths):
        name = paths[0].removeprefix("table:").strip()
        if len(paths) > 1 or not name:
            raise InputError(f"Name one table, as table:NAME, and nothing else: {listed(paths)}.")
        return InputSource(f"table:{name}", options, table=name)
    places, files = _listed(paths, settings.format, options)
    step = math.ceil(len(files) / _PEEKED_FILES)
    peeks = [types for file in files[::step] if (types := _peek(file, options))]
    if any(is_list(types["label"]) for types in peeks if "label" in types):
        options = replace(options, multilabel=True)
    kinds = [
        {types[column.role] for types in peeks if not column.message} - {pa.null()}
        for column in options.named("keep")
    ]
    return InputSource(
        description=", ".join(str(Location.of(path)) for path in paths),
        options=options,
        places=tuple(places),
        files=tuple(files),
        kept=tuple(kind.pop() if len(kind) == 1 else pa.string() for kind in kinds),
    )


def _listed(
    paths: list[str], given: str | None, options: Options
) -> tuple[list[Location], list[File]]:
    """Which folders are hidden depends on the format, which may depend on the files."""
    for mail in (True, False) if options.email and given in (None, "email") else (False,):
        places, found = list_files(paths, mail=mail)
        files = with_formats(found, given, options)
        if all(file.format == "email" for file in files):
            break
    return places, files


def _paths(source: object) -> list[str]:
    items: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    if not items:
        raise InputError("The list of inputs is empty.")
    for item in items:
        if not isinstance(item, str | os.PathLike):
            raise InputError(
                'The input must be a path, a list of paths, "table:NAME" or a Spark DataFrame, '
                f"not {type(item).__module__.partition('.')[0]}.{type(item).__name__}."
            )
    return [os.fspath(item) for item in items]


def _peek(file: File, options: Options) -> dict[str, pa.DataType]:
    """The type of each column, from the file's start or footer. Nothing if it has no records."""
    entry = FORMATS[file.format]
    if isinstance(entry, ColumnFormat):
        (raw,) = entry.read(file, replace(options, peeking=True))
        return {role: array.type for role, array in raw.columns.items()}
    if file.size > BATCH_BYTES // 8:
        # A glance can misjudge a large file's quoting, so its records are the executors' to fault.
        options = replace(options, peeking=True, skip_malformed=True)
    types, size = {}, 0
    for record in islice(entry.read(file, options), KEY_RECORDS + 1):
        for role, value in zip(options.roles, record.values or (), strict=False):
            if isinstance(value, list) or role not in types:
                types[role] = pa.list_(pa.string()) if isinstance(value, list) else pa.string()
            size += len(value or "")
        if size > BATCH_BYTES:
            break
    return types
