"""Open a file as bytes or as text, and word what can go wrong with that."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from textclf_spark.errors import InputError
from textclf_spark.formats.files import File
from textclf_spark.formats.options import Options

_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


@contextmanager
def open_bytes(file: File) -> Iterator[pa.NativeFile]:
    system, path = file.place.resolve()
    try:
        with system.open_input_file(path) as stream:
            yield stream
    except _DAMAGE as error:
        raise InputError(f"Cannot read {file} as {file.format or 'text'}: {error}") from error


def _only_member(stream: pa.NativeFile) -> Any:
    archive = zipfile.ZipFile(stream)
    names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
    if len(names) != 1:
        raise zipfile.BadZipFile(f"it holds {len(names)} files, not one. Unpack it.")
    return archive.open(names[0])


_UNPACK: dict[str, Any] = {
    "gz": gzip.open,
    "gzip": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zst": lambda stream: pa.CompressedInputStream(stream, "zstd"),
    "zip": _only_member,
}


@contextmanager
def open_text(file: File, encoding: str) -> Iterator[io.TextIOWrapper]:
    with open_bytes(file) as stream:
        plain = _UNPACK[file.compression](stream) if file.compression else stream
        # newline="" ends lines at CR, LF and CRLF only, and leaves the ends as they are.
        with io.TextIOWrapper(plain, encoding, newline="") as text:
            yield text


def pieces(file: File, options: Options, size: int) -> Iterator[str]:
    """The file's lines with their ends, those over `size` characters in several pieces."""
    number = 1
    with open_text(file, options.encoding) as text:
        try:
            piece = text.readline(size).removeprefix("\ufeff")
            if "\0" in piece[:4]:
                raise UnicodeError("it starts with zero bytes")
            while piece:
                yield piece
                number += piece[-1] in "\r\n"
                piece = text.readline(size)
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


def longest_record(options: Options) -> int:
    """In characters. JSON can take six to write one byte, and other columns need room too."""
    return 6 * options.document_bytes + 1_000_000


def lines(file: File, options: Options) -> Iterator[str]:
    """The file's lines with their ends, in bounded memory even if it has no line ends."""
    longest = longest_record(options)
    for number, line in enumerate(pieces(file, options, longest + 2), 1):
        if len(line) > longest:
            raise options.too_large(f"{file}, line {number},")
        yield line
