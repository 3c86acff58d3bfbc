"""Formats without columns: a file per document, a file per class, and fastText's lines."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from posixpath import commonpath
from typing import Any

from textclf_spark.errors import InputError
from textclf_spark.formats.files import File
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import Record, picker
from textclf_spark.formats.streams import lines

LABEL_PREFIX = "__label__"
# fastText takes a label anywhere on the line. One left in the text would give the class away.
_LABEL = re.compile(rf"(?<!\S){LABEL_PREFIX}(\S*)[ \t]*")


def label_by_folder(files: list[File], options: Options, inner: Sequence[str] = ()) -> list[File]:
    """A file's class is its folder's name. A file beside the class folders has none.

    Folders named in `inner` are part of the folder that holds them.
    """

    def home(file: File) -> str:
        parent, _, name = file.folder.rpartition("/")
        return parent if name in inner else file.folder

    too_deep = (file for file in files if file.depth - (home(file) != file.folder) > 2)
    if options.named("label") and (deep := next(too_deep, None)):
        raise InputError(
            f"{deep} is more than one folder down, so its class is unclear. Name the folder that "
            "holds the class folders, or several such, or a pattern such as corpus/*/*/*.txt."
        )
    outer = {home(file).rpartition("/")[0] for file in files}
    shared = commonpath([file.folder for file in files])
    labelled = []
    for file in files:
        label = None if home(file) in outer else home(file).rpartition("/")[2]
        name = f"{file.folder}/{file.name}".removeprefix(shared).lstrip("/")
        labelled.append(replace(file, constants=(("label", label), ("id", name))))
    return labelled


def label_by_name(files: list[File], options: Options) -> list[File]:
    """pos.txt and neg.txt differ in their stems; reviews.pos and reviews.neg in their endings."""
    parts = [file.plain_name.rpartition(".") for file in files]
    one_stem = len({stem for stem, _, _ in parts}) == 1
    one_ending = len({file.extension for file in files}) == 1

    def label(file: File) -> str:
        stem, _, ending = file.plain_name.rpartition(".")
        if stem and file.extension == "txt":
            return stem
        return ending if one_stem else (stem or ending) if one_ending else file.plain_name

    return [replace(file, constants=(("label", label(file)),)) for file in files]


def text_picker(file: File, options: Options) -> Callable[[Sequence[Any]], list[Any]]:
    """For rows (text, label). Those have no names here, so they answer to any settings."""
    label = next((c.name for c in options.named("label") if not c.message), "label")
    names = [options.email or options.named("text")[0].name, label]
    options.require([*names, *(name for name, _ in file.constants if name != "label")], file)
    return picker(names, file, options)


def read_document(file: File, options: Options) -> Iterator[Record]:
    label = dict(file.constants)["label"]
    text = None
    # What lies beside the class folders is counted, but may be anything: leave it unread.
    if label is not None or not options.named("label"):
        parts, size = [], 0
        for line in lines(file, options):
            parts.append(line)
            if (size := size + len(line)) > options.document_bytes:
                raise options.too_large(file)
        text = "".join(parts)
    yield Record(file, "", text_picker(file, options)([text, label]))


def _numbered(file: File, options: Options) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(lines(file, options), 1):
        if not line.isspace():
            yield f"line {number}", line.rstrip("\r\n")


def read_lines(file: File, options: Options) -> Iterator[Record]:
    pick, label = text_picker(file, options), dict(file.constants)["label"]
    for position, line in _numbered(file, options):
        yield Record(file, position, pick([line, label]))


def read_fasttext(file: File, options: Options) -> Iterator[Record]:
    pick = text_picker(file, options)
    kept = [at for at, column in enumerate(options.columns) if column.role != "label"]
    for position, line in _numbered(file, options):
        parts = _LABEL.split(line.removeprefix("\ufeff"))
        labels = list(dict.fromkeys(parts[1::2]))
        values = pick(
            ["".join(parts[::2]), labels if len(labels) > 1 else next(iter(labels), None)]
        )
        for at in kept:  # only the label itself may be a list
            if isinstance(values[at], list):
                values[at] = " ".join(values[at])
        yield Record(file, position, values)
