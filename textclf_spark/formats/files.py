"""An input file, and opening it as bytes or text."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from textclf_spark.errors import InputError, file_error
from textclf_spark.formats import spark_codecs
from textclf_spark.formats.options import Options
from textclf_spark.storage.location import Location

_IO_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
_READ_BYTES = 4 << 20


@dataclass(frozen=True)
class File:
    """An input file, or the part of one that a task reads."""

    location: Location
    name: str  # as the user sees it: `location` has its links resolved
    size: int
    depth: int  # 0 if the user named it, 1 if they named its folder, and so on
    format: str = ""
    path_columns: tuple[tuple[str, str | None], ...] = ()  # (name, value) pairs from the path
    part: int = 0  # which part to read, out of `parts`
    parts: int = 1
    number: int = 0  # its index among the input's files, if they are to be written back

    def __str__(self) -> str:
        return str(self.location)

    @property
    def compression(self) -> str | None:
        last = self.name.rpartition(".")[2].lower()
        is_known = last in _DECOMPRESSORS or last in spark_codecs.EXTENSIONS
        return last if "." in self.name and is_known else None

    @property
    def has_spark_codec(self) -> bool:
        return self.compression in spark_codecs.EXTENSIONS

    @property
    def uncompressed_name(self) -> str:
        return self.name.rpartition(".")[0] if self.compression else self.name

    @property
    def extension(self) -> str:
        _, dot, extension = self.uncompressed_name.rpartition(".")
        return extension.lower() if dot else ""

    @property
    def folder(self) -> str:
        return self.location.path.rpartition("/")[0]


def partition_columns(relative_path: str) -> tuple[tuple[str, str | None], ...]:
    """Return the Hive-style partition columns in a path's folders, such as `label=spam`."""
    pairs = (folder.split("=", 1) for folder in relative_path.split("/")[:-1] if "=" in folder)
    return tuple(
        (unquote(name), None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value))
        for name, value in pairs
    )


@contextmanager
def open_bytes(file: File) -> Iterator[pa.NativeFile]:
    system, path = file.location.resolve()
    try:
        with system.open_input_file(path) as stream:
            yield stream
    except _IO_ERRORS as error:
        raise file_error(f"Cannot read {file} as {file.format or 'text'}", error) from error


def _open_zip_member(stream: pa.NativeFile) -> Any:
    archive = zipfile.ZipFile(stream)
    names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
    if len(names) != 1:
        raise zipfile.BadZipFile(f"it holds {len(names)} files, not one. Unpack it.")
    return archive.open(names[0])


_DECOMPRESSORS: dict[str, Any] = {
    "gz": gzip.open,
    "gzip": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zst": lambda stream: pa.CompressedInputStream(stream, "zstd"),
    "zip": _open_zip_member,
}


@contextmanager
def open_text(file: File, encoding: str) -> Iterator[io.TextIOWrapper]:
    with open_bytes(file) as raw:
        # Text is read 8 kB at a time, and on an object store each read is a request.
        stream = io.BufferedReader(raw, min(file.size + io.DEFAULT_BUFFER_SIZE, _READ_BYTES))
        if file.has_spark_codec:
            decompressed = spark_codecs.open_decompressed(file.location)
        else:
            decompressed = _DECOMPRESSORS[file.compression](stream) if file.compression else stream
        # newline="" ends lines at CR, LF and CRLF only, and leaves the ends as they are.
        with io.TextIOWrapper(decompressed, encoding, newline="") as text:
            yield text


def iter_chunks(file: File, options: Options, size: int) -> Iterator[str]:
    """Yield the file's lines with their ends, splitting those over `size` characters."""
    number = 1
    with open_text(file, options.encoding) as text:
        try:
            chunk = text.readline(size).removeprefix("\ufeff")
            if "\0" in chunk[:4]:
                raise UnicodeError("it starts with zero bytes")
            while chunk:
                yield chunk
                number += chunk[-1] in "\r\n"
                chunk = text.readline(size)
        except UnicodeError as error:
            detail = str(error)
            if isinstance(error, UnicodeDecodeError):
                # Decoding runs a block ahead of the lines that were handed out.
                number += error.object.count(b"\n", 0, error.start)
                detail = f"byte 0x{error.object[error.start]:02x}"
            raise InputError(
                f"{file}, line {number}, is not {options.encoding} text ({detail}). Set "
                'input.encoding to the file\'s encoding, such as "cp1252", "latin-1" or "utf-16".'
            ) from error


def max_record_length(options: Options) -> int:
    """Return a limit in characters. JSON can take six per byte, and other columns need room."""
    return 6 * options.max_document_bytes + 1_000_000


def iter_lines(file: File, options: Options) -> Iterator[str]:
    """Yield the file's lines with their ends, refusing an overlong one to bound memory."""
    max_length = max_record_length(options)
    for number, line in enumerate(iter_chunks(file, options, max_length + 2), 1):
        if len(line) > max_length:
            raise options.too_large_error(f"{file}, line {number},")
        yield line
