"""Settle the names and types of the `input.keep` columns before any task reads the files."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.parquet import portable_type
from textclf_spark.formats import json_types, kept_columns, kept_values
from textclf_spark.formats.files import File
from textclf_spark.formats.input_source import InputSource
from textclf_spark.formats.kept_columns import ColumnTypes, is_json
from textclf_spark.formats.options import Options

ReadFiles = Callable[[InputSource, Callable[[Iterable[File]], Iterator[Any]]], Dataset]


def settle_kept_columns(source: InputSource, read_files: ReadFiles) -> tuple[Options, pa.Schema]:
    """Return the options to read the files with, and the kept columns' fields."""
    options, found = source.options, ColumnTypes()
    names = (column.name for column in options.columns_for("keep"))
    named = dict(zip(names, map(portable_type, source.passthrough_types), strict=True))
    if kept_columns.keeps_all(options):
        found = _find_columns(source, read_files)
        options = kept_columns.expand(options, found)
        if source.files[0].format == "email":
            options = kept_columns.with_email_fields(options)
    keeps_text = options.keeps_json_text and any(map(is_json, source.files))
    options = replace(options, keeps_json_text=keeps_text)
    columns, fields = list(options.columns), []
    for index, column in enumerate(columns):
        if not column.is_kept:
            continue
        if column.occurrence is None:
            dtype = named.get(column.name, pa.string())
        else:
            dtype = found[column.name, column.occurrence]
        # The JSON reader's plain text is already right for a column of strings.
        as_json = not column.email_column and (keeps_text or dtype != pa.string())
        columns[index] = replace(column, as_json=as_json)
        fields.append(kept_values.describe(column, dtype, options))
    return replace(options, columns=tuple(columns)), pa.schema(fields)


def _find_columns(source: InputSource, read_files: ReadFiles) -> ColumnTypes:
    options, json_files = source.options, tuple(filter(is_json, source.files))
    headers = kept_columns.read_headers([f for f in source.files if not is_json(f)], options)
    by_file = [{key: portable_type(dtype) for key, dtype in each.items()} for each in headers]
    if json_files:
        scan = partial(kept_columns.scan_json, options)
        scanned = read_files(replace(source, files=json_files), scan)
        by_file += scanned.run(kept_columns.merge)
    return {key: json_types.storable(dtype) for key, dtype in kept_columns.merge(by_file).items()}
