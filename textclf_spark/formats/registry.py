"""The registry of file formats, and the detection of each file's format."""

import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import TypeVar

from textclf_spark.errors import InputError, listed
from textclf_spark.formats import (
    advice,
    columnar,
    delimited,
    email_files,
    excel,
    json_blocks,
    json_files,
    path_labels,
    plain_text,
)
from textclf_spark.formats.files import File, iter_chunks, open_bytes
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import RawBatch, Record, batch_records

T = TypeVar("T")


@dataclass(frozen=True)
class RecordFormat:
    """A format that one task parses from the start, a record at a time."""

    extensions: tuple[str, ...]
    read: Callable[[File, Options], Iterator[Record]]
    # Adds the columns that come from paths. It runs on the driver, and sees all the files.
    prepare: Callable[[list[File], Options], list[File]] | None = None
    # Gives the same rows as `read`, but faster, and can read one part of an uncompressed file.
    read_part: Callable[[File, Options], Iterator[Record | RawBatch]] | None = None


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
    "json": RecordFormat(("json",), json_files.read_json, read_part=json_blocks.read_json_quickly),
    "jsonl": RecordFormat(
        ("jsonl", "ndjson"), json_files.read_json, read_part=json_blocks.read_json_quickly
    ),
    "excel": RecordFormat(("xlsx", "xlsm"), excel.read_excel),
    "folders": RecordFormat((), plain_text.read_document, plain_text.label_by_folder),
    "lines": RecordFormat((), plain_text.read_lines, plain_text.label_by_name),
    "fasttext": RecordFormat((), plain_text.read_fasttext),
    "email": RecordFormat((), email_files.read_messages, email_files.label_email_files),
}

_ARCHIVES = "tar", "tgz", "tbz2", "txz", "7z", "rar"
_NOTICE = re.compile(r"(readme|licen[cs]e)(\.(md|txt|rst))?", re.IGNORECASE)


def assign_formats(files: list[File], format_name: str | None, options: Options) -> list[File]:
    """Return the data files, each with its format: `format_name`, or else a detected one."""
    by_extension = {ext: name for name, entry in FORMATS.items() for ext in entry.extensions}
    data = [file for file in files if not (file.depth and _NOTICE.fullmatch(file.name))] or files
    _refuse_archives(data)
    is_unknown = format_name is None and not any(file.extension in by_extension for file in data)
    if is_unknown:
        format_name = "email" if options.email else _guess_format(data, options)
    if format_name == "lines" or (is_unknown and format_name is None):
        path_labels.refuse_parallel_files(data)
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


def _refuse_archives(files: list[File]) -> None:
    """Refuse an archive of several files, unless it merely lies in a folder of other files."""
    named = [file for file in files if not file.depth]
    suspects = [f for f in named or files if f.extension in _ARCHIVES or f.compression == "zip"]
    for file in suspects[:8] if named or len(suspects) == len(files) else ():
        if file.extension not in _ARCHIVES:
            with open_bytes(file) as stream:
                names = zipfile.ZipFile(stream).namelist()
            if sum(not name.endswith("/") and "__MACOSX" not in name for name in names) < 2:
                continue
        raise InputError(f"{file} is an archive of files. Unpack it, and name what it holds.")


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
    if file.extension == "avro":
        return InputError(f"{file} is Avro, which cannot be mixed with other formats in one input.")
    if file.extension in ("eml", *email_files.MAILBOXES):
        return InputError(f'{file} looks like e-mail. Set input.format = "email".')
    return InputError(
        f"The name of {file} does not tell its format. Set input.format to one of "
        f'{listed(FORMATS)}, if it is one: "folders" is a folder for each class and a file for '
        'each document, and "lines" a file for each class and a line for each document.'
    )


def is_splittable(file: File) -> bool:
    entry = FORMATS[file.format]
    return isinstance(entry, ColumnFormat) or bool(entry.read_part and not file.compression)


def read_files(files: Iterable[File], options: Options) -> Iterator[RawBatch]:
    for name, grouped in groupby(files, key=lambda file: file.format):
        entry, group = FORMATS[name], list(grouped)
        if isinstance(entry, ColumnFormat):
            for file in group:
                yield from entry.read(file, options)
        else:
            read = entry.read_part or entry.read
            records = (with_advice(read(file, options), file, group, options) for file in group)
            yield from batch_records(chain.from_iterable(records), options)


def with_advice(
    records: Iterator[T], file: File, others: Sequence[File], options: Options
) -> Iterator[T]:
    """Pass on a file's records, and give any error in them a remedy that fits."""
    entry = FORMATS[file.format]
    assert isinstance(entry, RecordFormat)
    try:
        yield from records
    except InputError as error:
        raise advice.with_remedy(error, entry.read, file, others, options) from error.__cause__
