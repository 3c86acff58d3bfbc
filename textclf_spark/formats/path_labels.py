"""Labels that come from paths, and layouts of files that would be misread as classes."""

import re
from dataclasses import replace

from textclf_spark.errors import InputError, listed
from textclf_spark.formats.files import File
from textclf_spark.formats.options import PATH_LABEL

_LABELS_IN_NAME = re.compile(r"(?<![a-z])(labels?|targets?|y)(?![a-z])")
_WORDS_FOR_TEXT = "text", "texts", "sentences", "data", "docs", "tweets", "input", "seq", "x"


def label_by_path(files: list[File], label_from: str) -> list[File]:
    """Give each file the label that input.label_from asks for."""
    labels = _folder_labels(files) if label_from == "folder" else map(_file_label, files)
    labelled = []
    for file, label in zip(files, labels, strict=True):
        columns = dict(file.path_columns) | {PATH_LABEL: label}
        if file.format in ("folders", "lines", "email"):  # These have a label from the path anyway.
            columns["label"] = label
        labelled.append(replace(file, path_columns=tuple(columns.items())))
    return labelled


def _file_label(file: File) -> str:
    return file.uncompressed_name.rpartition(".")[0] or file.uncompressed_name


def _split_folders(file: File) -> tuple[str, list[str]]:
    """Return the folder that the user named, or else the file's own, and the folders below it."""
    named, *below = file.folder.rsplit("/", max(file.depth - 1, 0))
    return named, [folder for folder in below if "=" not in folder]  # day=1 is a partition.


def _folder_labels(files: list[File]) -> list[str | None]:
    """Each folder named is a class. If only one is named, the folders in it are, if it has any."""
    folders = list(map(_split_folders, files))
    if len({named for named, _ in folders}) == 1 and any(below for _, below in folders):
        return [below[0] if below else None for _, below in folders]
    return [named.rpartition("/")[2] for named, _ in folders]


def folder_warnings(files: list[File]) -> list[str]:
    """Warn if the classes could as well be the folders inside those that the user named."""
    folders = list(map(_split_folders, files))
    names = sorted({named for named, _ in folders})
    if len(names) == 1 or not all(below for _, below in folders):
        return []
    return [
        f"The classes are the folders {listed((name.rpartition('/')[2] for name in names), 8)}. "
        f"If they should be the folders inside, name those, as in '{names[0]}/*'."
    ]


def missing_label_advice(files: list[File]) -> str:
    """Return advice for files that lack the label column, if their paths could be the labels."""
    if len(set(_folder_labels(files)) - {None}) > 1:
        return ' If each folder is a class, set input.label_from = "folder".'
    if len(files) > 1 and not any(re.search(r"\d{3}", file.name) for file in files):  # not shards
        return ' If each file is a class, set input.label_from = "file".'
    return ""


def refuse_parallel_files(files: list[File]) -> None:
    """Refuse a file of texts beside a file of their labels, which would be read as two classes."""
    by_name = {(file.folder, file.name.lower()): file for file in files}
    for (folder, name), labels in by_name.items():
        for word in _WORDS_FOR_TEXT if _LABELS_IN_NAME.search(name) else ():
            if texts := by_name.get((folder, _LABELS_IN_NAME.sub(word, name))):
                raise InputError(
                    f"{texts} and {labels.name} look like parallel files, with the texts in one "
                    "and their labels, line by line, in the other. Join them, as with `paste "
                    f"{labels.name} {texts.name} > joined.tsv`, and read that with input.header = "
                    'false, input.quotes = false, input.label = "1" and input.text = "2".'
                )
