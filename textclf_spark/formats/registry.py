"""The registry of file formats, and the detection of each file's format."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby

from textclf_spark.errors import InputError, listed
from textclf_spark.formats import columnar, delimited, email_files, excel, json_files, plain_text
from textclf_spark.formats.files import File, iter_chunks
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import RawBatch, Record, batch_records


@dataclass(frozen=True)
class RecordFormat:
    """A format that one task parses from the start, a record at a time."""

    extensions: tuple[str, ...]
    read: Callable[[File, Options], Iterator[Record]]
    # Adds the columns that come from paths. It runs on the driver, and sees all the files.
    prepare: Callable[[list[File], Options], list[File]] | None = None


@dataclass(frozen=True)
class ColumnFormat:
    """A typed format that tasks can read in parts. When peeking, it yields one empty batch."""

    extensions: tuple[str, ...]
    read: Callable[[File, Options], Iterator[RawBatch]]


FORMATS: dict[str, RecordFormat | ColumnFormat] = {
    "parquet": ColumnFormat(("parquet", "parq", "pq"), columnar.read_parquet),
    "orc": ColumnFormat(("orc",), columnar.read_orc),
    "csv": RecordFormat(("csv",), delimited.read_delimited),
    "tsv": RecordFormat(("tsv", "tab"), delimited.read_delimited),
    "json": RecordFormat(("json",), json_files.read_json),
    "jsonl": RecordFormat(("jsonl", "ndjson"), json_files.read_json),
    "excel": RecordFormat(("xlsx", "xlsm"), excel.read_excel),
    "folders": RecordFormat((), plain_text.read_document, plain_text.label_by_folder),
    "lines": RecordFormat((), plain_text.read_lines, plain_text.label_by_name),
    "fasttext": RecordFormat((), plain_text.read_fasttext),
    "email": RecordFormat((), email_files.read_messages, email_files.label_email_files),
}

_NOTICE = re.compile(r"(readme|licen[cs]e)(\.(md|txt|rst))?", re.IGNORECASE)


def assign_formats(files: list[File], format_name: str | None, options: Options) -> list[File]:
    """Return the data files, each with its format: `format_name`, or else a detected one."""
    by_extension = {ext: name for name, entry in FORMATS.items() for ext in entry.extensions}
    data = [file for file in files if not (file.depth and _NOTICE.fullmatch(file.name))] or files
    if format_name is None and not any(file.extension in by_extension for file in data):
        format_name = "email" if options.email else _guess_format(data, options)
    if format_name == "folders":  # Inside a class folder, license.txt is an ordinary document.
        nested = max(file.depth for file in files) > 1
        data = [f for f in files if not (nested and f.depth == 1 and _NOTICE.fullmatch(f.name))]
    if format_name == "lines":  # A lower-case license.txt may hold the class "license".
        for file in set(files) - set(data):
            if file.name.startswith("l"):
                raise InputError(f"{file} could be a class or a notice. Name the files to read.")
    assigned = []
    for file in data:
        if (name := format_name or by_extension.get(file.extension)) is None:
            raise _unknown_format_error(file)
        assigned.append(replace(file, format=name))
    entry = FORMATS[format_name] if format_name else None
    if isinstance(entry, RecordFormat) and entry.prepare:
        return entry.prepare(assigned, options)
    return assigned


def _guess_format(files: list[File], options: Options) -> str | None:
    """Recognise fastText or class folders. Never guess for .txt: it may be lines, TSV or text."""
    with suppress(InputError):  # Not text, or not in this encoding: first ask for the format.
        start = next(filter(str.strip, iter_chunks(files[0], options, 1000)), "")
        if start.lstrip().startswith(plain_text.LABEL_PREFIX):
            return "fasttext"
    if any(file.path_columns for file in files):  # Folders such as day=1 hold a table's parts.
        return None
    nested = any(file.depth > 1 for file in files)
    siblings = all(file.depth for file in files) and len({file.folder for file in files}) > 1
    return "folders" if nested or siblings else None


def _unknown_format_error(file: File) -> InputError:
    if file.extension in ("xls", "ods", "numbers"):
        return InputError(f"{file} is a kind of workbook that cannot be read. Save it as .xlsx.")
    if file.extension in ("eml", *email_files.MAILBOXES):
        return InputError(f'{file} looks like e-mail. Set input.format = "email".')
    return InputError(
        f"The name of {file} does not tell its format. Set input.format to one of "
        f'{listed(FORMATS)}: "folders" is a document per file, and "lines" a document per line.'
    )


def read_files(files: Iterable[File], options: Options) -> Iterator[RawBatch]:
    for name, group in groupby(files, key=lambda file: file.format):
        entry = FORMATS[name]
        if isinstance(entry, ColumnFormat):
            for file in group:
                yield from entry.read(file, options)
        else:
            records = chain.from_iterable(entry.read(file, options) for file in group)
            yield from batch_records(records, options)
