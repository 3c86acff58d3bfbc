"""Find the input, and refuse any mistake that can be seen before any work starts."""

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
from textclf_spark.formats.files import File
from textclf_spark.formats.json_files import KEY_SAMPLE_SIZE
from textclf_spark.formats.listing import list_files
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import BATCH_BYTES
from textclf_spark.formats.registry import FORMATS, ColumnFormat, assign_formats
from textclf_spark.storage.location import Location

if TYPE_CHECKING:
    from textclf_spark.config.input import Input, Limits

_PEEKED_FILES = 8


@dataclass(frozen=True)
class InputSource:
    """The input of a job: exactly one of files, a catalog table and a DataFrame."""

    description: str
    options: Options
    locations: tuple[Location, ...] = ()
    files: tuple[File, ...] = ()
    passthrough_types: tuple[
        pa.DataType, ...
    ] = ()  # the input.keep columns' types, if the input is files
    table: str | None = None
    frame: Any = None


def locate(
    source: object, settings: Input, limits: Limits, *, labelled: bool, others: Sequence[str] = ()
) -> InputSource:
    """Resolve a path, a pattern, a list of those, "table:NAME" or a Spark DataFrame.

    `labelled` is False for prediction. `others` names further columns that the model reads.
    """
    options = Options.from_settings(settings, limits, labelled=labelled, others=others)
    if hasattr(type(source), "mapInArrow"):
        return InputSource("DataFrame", options, frame=source)
    paths = _as_paths(source)
    if settings.format == "table" or any(path.startswith("table:") for path in paths):
        name = paths[0].removeprefix("table:").strip()
        if len(paths) > 1 or not name:
            raise InputError(f"Name one table, as table:NAME, and nothing else: {listed(paths)}.")
        return InputSource(f"table:{name}", options, table=name)
    locations, files = _list_with_formats(paths, settings.format, options)
    step = math.ceil(len(files) / _PEEKED_FILES)
    peeked = [types for file in files[::step] if (types := _peek_types(file, options))]
    if any(is_list(types["label"]) for types in peeked if "label" in types):
        options = replace(options, multilabel=True)
    types_seen = [
        {types[column.role] for types in peeked if not column.email_column} - {pa.null()}
        for column in options.columns_for("keep")
    ]
    return InputSource(
        description=", ".join(str(Location.of(path)) for path in paths),
        options=options,
        locations=tuple(locations),
        files=tuple(files),
        passthrough_types=tuple(
            types.pop() if len(types) == 1 else pa.string() for types in types_seen
        ),
    )


def _list_with_formats(
    paths: list[str], format_name: str | None, options: Options
) -> tuple[list[Location], list[File]]:
    """List the files and their formats. Hidden Maildir folders count only in e-mail input."""
    may_be_email = options.email and format_name in (None, "email")
    for mail in (True, False) if may_be_email else (False,):
        locations, files = list_files(paths, mail=mail)
        files = assign_formats(files, format_name, options)
        if all(file.format == "email" for file in files):
            break
    return locations, files


def _as_paths(source: object) -> list[str]:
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


def _peek_types(file: File, options: Options) -> dict[str, pa.DataType]:
    """Return each role's type, from the file's first records or footer. Empty if it has none."""
    file_format = FORMATS[file.format]
    if isinstance(file_format, ColumnFormat):
        (raw,) = file_format.read(file, replace(options, peeking=True))
        return {role: array.type for role, array in raw.columns.items()}
    if file.size > BATCH_BYTES // 8:
        # A peek can misjudge a large file's quoting, so leave malformed records to the tasks.
        options = replace(options, peeking=True, skip_malformed=True)
    types, size = {}, 0
    for record in islice(file_format.read(file, options), KEY_SAMPLE_SIZE + 1):
        for role, value in zip(options.roles, record.values or (), strict=False):
            if isinstance(value, list) or role not in types:
                types[role] = pa.list_(pa.string()) if isinstance(value, list) else pa.string()
            size += len(value or "")
        if size > BATCH_BYTES:
            break
    return types
