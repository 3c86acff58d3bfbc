"""The layout of an input file: all that it takes to write some of its records in the same form."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Protocol

import pyarrow as pa

from textclf_spark.errors import InputError
from textclf_spark.formats import columnar_layouts, text_layouts
from textclf_spark.formats.files import File
from textclf_spark.formats.options import Options


class Layout(Protocol):
    @property
    def may_be_empty(self) -> bool:
        """False if the file is itself a record, so that without that record there is no file."""

    def writer(self, sink: Any) -> AbstractContextManager[Callable[[pa.Table], None]]:
        """Write a file to a binary stream. The block is given a function that appends rows.

        The rows have the columns `original` and `skip`, and `score` if one is to be added.
        """


_WITH_COLUMNS: dict[str, Callable[[File, Options], Layout]] = {
    "parquet": columnar_layouts.parquet_layout,
    "orc": columnar_layouts.orc_layout,
    "csv": text_layouts.delimited_layout,
    "tsv": text_layouts.delimited_layout,
    "json": text_layouts.json_layout,
    "jsonl": text_layouts.json_layout,
}
_LAYOUTS = _WITH_COLUMNS | {
    "lines": text_layouts.lines_layout,
    "fasttext": text_layouts.lines_layout,
    "folders": text_layouts.documents_layout,
    "email": text_layouts.documents_layout,
}


def layout_of(file: File, options: Options) -> Layout:
    """Read a layout from the file's start or footer."""
    return _LAYOUTS[file.format](file, options)


def check_writable(files: Sequence[File], options: Options) -> None:
    """Refuse files that cannot be written back as they are. Only the first is opened."""
    for file in files:
        if file.format not in _LAYOUTS:
            raise InputError(
                f"{file} cannot be written back, since its formulas, styles and other sheets "
                "would be lost. Save the sheet as CSV."
            )
        if file.has_spark_codec:
            raise InputError(
                f"{file} cannot be written back, since only Spark writes that compression. "
                "Compress it with gzip, or pass it as a DataFrame."
            )
        if options.records and file.format in ("json", "jsonl"):
            raise InputError(
                f"{file} cannot be written back, since all but the list that input.records names "
                "would be lost. Save the records as JSON Lines, or as an array."
            )
        if options.score_column and file.format not in _WITH_COLUMNS:
            raise InputError(
                f"{file} has no columns, so --score-column cannot add one. Leave it out: the "
                "table scores has every row's score."
            )
    for file in files[:1]:
        layout_of(file, options)


def compression_of(file: File) -> str | None:
    """Return the compression around a file. Parquet and ORC have theirs inside."""
    return None if file.format in ("parquet", "orc") else file.compression


@contextmanager
def _zip_member(sink: Any, name: str) -> Iterator[Any]:
    member = zipfile.ZipInfo(name)
    member.compress_type = zipfile.ZIP_DEFLATED
    with zipfile.ZipFile(sink, "w") as archive, archive.open(member, "w", force_zip64=True) as file:
        yield file


def _gzip(sink: Any, name: str) -> gzip.GzipFile:
    # On prose, level 4 is over twice as fast as the usual 6, for 5% more bytes.
    # With no time in the header, a rerun gives the same bytes.
    return gzip.GzipFile("", "wb", 4, sink, mtime=0)


COMPRESSORS: dict[str | None, Callable[[Any, str], AbstractContextManager[Any]]] = {
    None: lambda sink, name: nullcontext(sink),
    "gz": _gzip,
    "gzip": _gzip,
    "bz2": lambda sink, name: bz2.BZ2File(sink, "wb"),
    "xz": lambda sink, name: lzma.LZMAFile(sink, "wb"),  # noqa: SIM115
    "zst": lambda sink, name: pa.CompressedOutputStream(sink, "zstd"),
    "zip": _zip_member,
}
"""Each wraps a binary stream, given the name of the file without its compression."""
