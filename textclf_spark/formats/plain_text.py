"""Read formats without columns: a file per document, a file per class, and fastText's lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from posixpath import commonpath

from textclf_spark.errors import InputError
from textclf_spark.formats.advice import is_decoding_error
from textclf_spark.formats.files import File, iter_lines
from textclf_spark.formats.options import PATH_LABEL, Options
from textclf_spark.formats.records import Record, RowSelector, row_selector, with_original

LABEL_PREFIX = "__label__"
# fastText takes a label anywhere on the line. One left in the text would leak the label.
_LABEL = re.compile(rf"(?<!\S){LABEL_PREFIX}(\S*)[ \t]*")
_COMMA_BETWEEN_LABELS = re.compile(rf"({LABEL_PREFIX}[^\s,]*)[ \t]*,[ \t]*(?={LABEL_PREFIX})")


def label_by_folder(files: list[File], options: Options, ignore: Sequence[str] = ()) -> list[File]:
    """Label each file with its folder's name. A file beside the class folders has no label.

    Folders named in `ignore` count as part of the folder that holds them.
    """

    def class_folder(file: File) -> str:
        parent, _, name = file.folder.rpartition("/")
        return parent if name in ignore else file.folder

    too_deep = (file for file in files if file.depth - (class_folder(file) != file.folder) > 2)
    if options.columns_for("label") and (deep := next(too_deep, None)):
        raise InputError(
            f"{deep} is more than one folder down, so its class is unclear. Name the folder that "
            "holds the class folders, or several such, or a pattern such as corpus/*/*/*.txt."
        )
    parents = {class_folder(file).rpartition("/")[0] for file in files}
    root = commonpath([file.folder for file in files])
    labelled = []
    for file in files:
        label = None if class_folder(file) in parents else class_folder(file).rpartition("/")[2]
        name = f"{file.folder}/{file.name}".removeprefix(root).lstrip("/")
        labelled.append(replace(file, path_columns=(("label", label), ("id", name))))
    return labelled


def label_by_name(files: list[File], options: Options) -> list[File]:
    """Label each file by what sets its name apart: pos.txt and reviews.pos are both "pos"."""
    parts = [file.uncompressed_name.rpartition(".") for file in files]
    same_stem = len({stem for stem, _, _ in parts}) == 1
    same_extension = len({file.extension for file in files}) == 1

    def label(file: File) -> str:
        stem, _, extension = file.uncompressed_name.rpartition(".")
        if stem and file.extension == "txt":
            return stem
        if same_stem:
            return extension
        return (stem or extension) if same_extension else file.uncompressed_name

    return [replace(file, path_columns=(("label", label(file)),)) for file in files]


def text_row_selector(file: File, options: Options) -> RowSelector:
    """Return a selector for (text, label) rows, under whatever names the settings give them."""
    label = next((c.name for c in options.columns_for("label") if not c.email_column), "label")
    if label == PATH_LABEL and file.format == "fasttext":  # The path overrides the line's labels.
        label = "label"
    names = [options.email or options.columns_for("text")[0].name, label]
    options.require([*names, *(name for name, _ in file.path_columns if name != "label")], file)
    return row_selector(names, file, options)


def read_document(file: File, options: Options) -> Iterator[Record]:
    label = dict(file.path_columns)["label"]
    text = None
    # A file beside the class folders is counted as unlabelled, but not read: it may be anything.
    if label is not None or not options.columns_for("label"):
        try:
            text = _read_whole(file, options)
        except InputError as error:
            if not (options.skip_malformed and is_decoding_error(error)):
                raise
            yield Record(file, "", None)
            return
    yield Record(file, "", text_row_selector(file, options)([text, label]))


def _read_whole(file: File, options: Options) -> str:
    parts, size = [], 0
    for line in iter_lines(file, options):
        parts.append(line)
        if (size := size + len(line)) > options.max_document_bytes:
            raise options.too_large_error(file)
    return "".join(parts)


def _non_blank_lines(file: File, options: Options) -> Iterator[tuple[object, str]]:
    for number, line in enumerate(iter_lines(file, options), 1):
        if not line.isspace():
            yield with_original(f"line {number}", line, options), line.rstrip("\r\n")


def read_lines(file: File, options: Options) -> Iterator[Record]:
    select, label = text_row_selector(file, options), dict(file.path_columns)["label"]
    for position, line in _non_blank_lines(file, options):
        yield Record(file, position, select([line, label]))


def read_fasttext(file: File, options: Options) -> Iterator[Record]:
    select = text_row_selector(file, options)
    non_label = [index for index, column in enumerate(options.columns) if column.role != "label"]
    for position, line in _non_blank_lines(file, options):
        if line.count(LABEL_PREFIX) > 1:
            line = _COMMA_BETWEEN_LABELS.sub(r"\1 ", line)
        parts = _LABEL.split(line.removeprefix("\ufeff"))
        labels = list(dict.fromkeys(parts[1::2]))
        label = labels if len(labels) > 1 else next(iter(labels), None)
        values = select(["".join(parts[::2]), label])
        for index in non_label:  # only the label itself may be a list
            if isinstance(values[index], list):
                values[index] = " ".join(values[index])
        yield Record(file, position, values)
