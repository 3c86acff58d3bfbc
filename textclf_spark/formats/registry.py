"""The registry of file formats, and which one each file has."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby

from textclf_spark.errors import InputError, listed
from textclf_spark.formats import email_files, plain_text
from textclf_spark.formats.columnar import read_orc, read_parquet
from textclf_spark.formats.delimited import read_delimited
from textclf_spark.formats.excel import read_excel
from textclf_spark.formats.files import File
from textclf_spark.formats.json_files import read_json
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import Raw, Record, gather
from textclf_spark.formats.streams import pieces


@dataclass(frozen=True)
class RecordFormat:
    """Parsed from the start, a record at a time."""

    extensions: tuple[str, ...]
    read: Callable[[File, Options], Iterator[Record]]
    # Adds the columns that come from paths. It runs on the driver, and sees all the files.
    prepare: Callable[[list[File], Options], list[File]] | None = None


@dataclass(frozen=True)
class ColumnFormat:
    """Typed, and read in parts. When peeking, `read` yields one batch with no rows."""

    extensions: tuple[str, ...]
    read: Callable[[File, Options], Iterator[Raw]]


FORMATS: dict[str, RecordFormat | ColumnFormat] = {
    "parquet": ColumnFormat(("parquet", "parq", "pq"), read_parquet),
    "orc": ColumnFormat(("orc",), read_orc),
    "csv": RecordFormat(("csv",), read_delimited),
    "tsv": RecordFormat(("tsv", "tab"), read_delimited),
    "json": RecordFormat(("json",), read_json),
    "jsonl": RecordFormat(("jsonl", "ndjson"), read_json),
    "excel": RecordFormat(("xlsx", "xlsm"), read_excel),
    "folders": RecordFormat((), plain_text.read_document, plain_text.label_by_folder),
    "lines": RecordFormat((), plain_text.read_lines, plain_text.label_by_name),
    "fasttext": RecordFormat((), plain_text.read_fasttext),
    "email": RecordFormat((), email_files.read_messages, email_files.label_mail),
}

_NOTES = re.compile(r"(readme|licen[cs]e)(\.(md|txt|rst))?", re.IGNORECASE)


def with_formats(files: list[File], given: str | None, options: Options) -> list[File]:
    """The files that hold data, each with its format."""
    known = {end: name for name, entry in FORMATS.items() for end in entry.extensions}
    data = [file for file in files if not (file.depth and _NOTES.fullmatch(file.name))] or files
    if given is None and not any(file.extension in known for file in data):
        given = "email" if options.email else _unmarked_format(data, options)
    if given == "folders":  # inside a class folder, license.txt is a document like any other
        top = max(file.depth for file in files) > 1
        data = [f for f in files if not (top and f.depth == 1 and _NOTES.fullmatch(f.name))]
    if given == "lines" and (doubt := [f for f in set(files) - set(data) if f.name[0] == "l"]):
        raise InputError(f"{doubt[0]} could be a class or a notice. Name the files to read.")
    chosen = []
    for file in data:
        if (name := given or known.get(file.extension)) is None:
            raise _unknown(file)
        chosen.append(replace(file, format=name))
    entry = FORMATS[given] if given else None
    if isinstance(entry, RecordFormat) and entry.prepare:
        return entry.prepare(chosen, options)
    return chosen


def _unmarked_format(files: list[File], options: Options) -> str | None:
    """Only the two that cannot be mistaken. A .txt file may be lines, TSV or one document."""
    with suppress(InputError):  # Not text, or not in this encoding: first ask for the format.
        start = next(filter(str.strip, pieces(files[0], options, 1000)), "")
        if start.lstrip().startswith(plain_text.LABEL_PREFIX):
            return "fasttext"
    if any(file.constants for file in files):  # Folders such as day=1 hold a table's parts.
        return None
    nested = any(file.depth > 1 for file in files)
    beside = all(file.depth for file in files) and len({file.folder for file in files}) > 1
    return "folders" if nested or beside else None


def _unknown(file: File) -> InputError:
    if file.extension in ("xls", "ods", "numbers"):
        return InputError(f"{file} is a kind of workbook that cannot be read. Save it as .xlsx.")
    if file.extension in ("eml", *email_files.MAILBOXES):
        return InputError(f'{file} looks like e-mail. Set input.format = "email".')
    return InputError(
        f"The name of {file} does not tell its format. Set input.format to one of "
        f'{listed(FORMATS)}: "folders" is a document per file, and "lines" a document per line.'
    )


def read_files(files: Iterable[File], options: Options) -> Iterator[Raw]:
    for name, run in groupby(files, key=lambda file: file.format):
        entry = FORMATS[name]
        if isinstance(entry, ColumnFormat):
            for file in run:
                yield from entry.read(file, options)
        else:
            yield from gather(chain.from_iterable(entry.read(f, options) for f in run), options)
