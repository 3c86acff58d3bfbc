"""Find the input, and refuse any mistake that can be seen before any work starts."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from textclf_spark.errors import InputError, listed
from textclf_spark.formats import in_memory, path_labels, peeking
from textclf_spark.formats.columnar import missing_names_error
from textclf_spark.formats.files import File
from textclf_spark.formats.listing import list_files
from textclf_spark.formats.options import Options
from textclf_spark.formats.registry import FORMATS, ColumnFormat, assign_formats
from textclf_spark.storage.location import Location

if TYPE_CHECKING:
    from textclf_spark.config.input import Input, Limits

_AVRO = "avro"


@dataclass(frozen=True)
class InputSource:
    """The input of a job: files, a catalog table, a DataFrame, or paths for Spark's reader."""

    description: str
    options: Options
    locations: tuple[Location, ...] = ()
    files: tuple[File, ...] = ()
    passthrough_types: tuple[
        pa.DataType, ...
    ] = ()  # the input.keep columns' types, if the input is files
    table: str | None = None
    frame: Any = None
    spark_format: str | None = None  # for spark.read, if `locations` are not for our readers
    has_ids: bool | None = None  # whether the rows bring their own ids; None if that is unknown
    warnings: tuple[str, ...] = ()


def locate(
    source: object,
    settings: Input,
    limits: Limits,
    *,
    labelled: bool,
    others: Sequence[str] = (),
    slices: Sequence[str] = (),
) -> InputSource:
    """Resolve a path, a pattern, a list of those, "table:NAME", a DataFrame or an Arrow table.

    `labelled` is False for prediction. `others` names further columns that the model reads.
    """
    options = Options.from_settings(
        settings, limits, labelled=labelled, others=others, slices=slices
    )
    if hasattr(type(source), "mapInArrow"):
        _refuse_file_settings("A DataFrame", settings, labelled)
        return InputSource("DataFrame", options, frame=source, has_ids=bool(settings.id) or None)
    kind = in_memory.kind_of(source)
    paths = [] if kind else _as_paths(source)
    if any(settings.format == "table" or path.startswith("table:") for path in paths):
        name = paths[0].removeprefix("table:").strip()
        if len(paths) > 1 or not name:
            raise InputError(f"Name one table, as table:NAME, and nothing else: {listed(paths)}.")
        _refuse_file_settings("A table", settings, labelled)
        return InputSource(f"table:{name}", options, table=name, has_ids=bool(settings.id) or None)
    if kind and settings.label_from:
        _refuse_file_settings(f"The {kind}", settings, labelled)
    locations, files = (
        ([], in_memory.as_files(source))
        if kind
        else _list_with_formats(paths, settings.format, options)
    )
    if files[0].format == _AVRO:
        return for_spark_reader(_AVRO, locations, settings, options, labelled)
    # A file may lack a kept column that another has, though not the e-mails that it comes from.
    columns = (replace(c, may_be_absent=c.is_kept and not c.email_column) for c in options.columns)
    options = replace(options, columns=tuple(columns))
    warnings = peeking.check_documents_are_not_tables(files, options)
    if labelled:
        files, options = _prepare_labels(files, settings, options)
        warnings += path_labels.folder_warnings(files) if settings.label_from == "folder" else []
    peeks = peeking.peek(files, options)
    options = peeking.settle_labels(peeks, options)
    if options.class_names and not (settings.label_names or settings.label_map):
        warnings.append(
            f"The labels are numbers, and the input names them: {listed(options.class_names, 8)}. "
            "Set input.label_names = true to use the names."
        )
    kept_types = (peeking.kept_type(c, peeks, files, options) for c in options.columns_for("keep"))
    return InputSource(
        description=kind or ", ".join(str(Location.of(path)) for path in paths),
        options=options,
        locations=tuple(locations),
        files=tuple(files),
        has_ids=any(peek.has_ids for peek in peeks),
        warnings=tuple(warnings),
        passthrough_types=tuple(kept_types),
    )


def for_spark_reader(
    format_name: str, locations: list[Location], settings: Input, options: Options, labelled: bool
) -> InputSource:
    """Describe input that Spark opens as a DataFrame."""
    _refuse_file_settings(f"{format_name.title()} input", settings, labelled)
    description, has_ids = ", ".join(map(str, locations)), bool(settings.id) or None
    return InputSource(
        description, options, (*locations,), spark_format=format_name, has_ids=has_ids
    )


def _refuse_file_settings(source: str, settings: Input, labelled: bool) -> None:
    if labelled and settings.label_from:
        raise InputError(f"{source} has no paths for input.label_from. Use input.label.")
    if labelled and settings.label_names is True:
        raise missing_names_error(source)


def _prepare_labels(
    files: list[File], settings: Input, options: Options
) -> tuple[list[File], Options]:
    """Label the files by their paths, or else prepare to suggest that if they have no labels."""
    if settings.label_names is True:
        for file in files:
            if not isinstance(FORMATS[file.format], ColumnFormat):
                raise missing_names_error(file)
    if settings.label_from:
        return path_labels.label_by_path(files, settings.label_from), options
    # The path is no remedy if the user expects a column, or gave no path.
    if settings.label != "label" or isinstance(files[0].location, in_memory.MemoryLocation):
        return files, options
    return files, replace(options, label_advice=path_labels.missing_label_advice(files))


def _list_with_formats(
    paths: list[str], format_name: str | None, options: Options
) -> tuple[list[Location], list[File]]:
    """List the files and their formats. Hidden Maildir folders count only in e-mail input."""
    may_be_email = options.email and format_name in (None, "email")
    for mail in (True, False) if may_be_email else (False,):
        locations, files = list_files(paths, mail=mail)
        if format_name is None and all(file.extension == _AVRO for file in files):
            return locations, [replace(file, format=_AVRO) for file in files]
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
                'The input must be a path, a list of paths, "table:NAME", an Arrow table, or one '
                "DataFrame of Spark, pandas or Polars, "
                f"not {type(item).__module__.partition('.')[0]}.{type(item).__name__}."
            )
    return [os.fspath(item) for item in items]
