"""E-mail: files of messages, mailboxes, and the fields of a column of raw messages."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa

from textclf_spark.errors import InputError, listed
from textclf_spark.features import mail
from textclf_spark.formats import plain_text
from textclf_spark.formats.files import File
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import Raw, Record
from textclf_spark.formats.streams import longest_record, open_text

MAILBOXES = "mbox", "mbx"
_MAILDIR = "cur", "new"
# Python's `mailbox` needs a local file, and starts a message at any line that starts "From ".
_ENVELOPE = re.compile(r"(?:\xef\xbb\xbf)?From \S.{0,300} \w{3} +\d\d? +\d\d?:\d\d.{0,30}\d{4}")
_QUOTED_FROM = re.compile(r"(?m)^>(>*From )")


def label_mail(files: list[File], options: Options) -> list[File]:
    """Mailboxes side by side are a class each. Otherwise a class is a folder, or a Maildir."""
    folders = {file.folder for file in files}
    named = all(f.extension in MAILBOXES or not (f.depth or f.extension) for f in files)
    if named and len(folders) == 1:
        labelled = (replace(f, constants=(("label", _stem(f)), ("id", f.name))) for f in files)
        return list(labelled)
    homes = {folder.rpartition("/")[0] for folder in folders if folder.endswith("/cur")}
    # Beside its messages, a Maildir holds indexes and deliveries that are not yet whole.
    files = [file for file in files if file.folder.removesuffix("/tmp") not in homes]
    inner = _MAILDIR if all(f.folder.rpartition("/")[2] in _MAILDIR for f in files) else ()
    return plain_text.label_by_folder(files, options, inner)


def _stem(file: File) -> str:
    return file.plain_name.rpartition(".")[0] or file.plain_name


def read_messages(file: File, options: Options) -> Iterator[Record]:
    constants = dict(file.constants)
    for number, message in enumerate(_messages(file, options), 1):
        name = f"{constants['id']}#{number}" if number > 1 else constants["id"]
        pick = plain_text.text_picker(replace(file, constants=(("id", name),)), options)
        yield Record(file, f"message {number}", pick([message, constants["label"]]))


def _messages(file: File, options: Options) -> Iterator[bytes]:
    """Each message declares its own encodings. Latin-1 only carries the bytes through."""
    longest = longest_record(options)
    with open_text(file, "latin-1") as text:
        lines = iter(partial(text.readline, longest + 1), "")
        first = next((line for line in lines if not line.isspace()), "")
        is_mailbox = bool(_ENVELOPE.match(first))
        if not first and file.extension in MAILBOXES:
            return

        def whole(parts: list[str]) -> bytes:
            message = "".join(parts)
            return (_QUOTED_FROM.sub(r"\1", message) if is_mailbox else message).encode("latin-1")

        parts, size = [first], len(first)
        for line in lines:
            if is_mailbox and _ENVELOPE.match(line):
                yield whole(parts)
                parts, size = [], 0
            parts.append(line)
            if (size := size + len(line)) > longest:
                raise options.too_large(f"A message in {file}")
        yield whole(parts)


def parsed(raw: Raw, options: Options) -> tuple[dict[str, pa.Array], dict[str, pa.Array]]:
    """By role, the columns that are fields of a message; and the `damaged` column, if any are."""
    wanted = [column for column in options.columns if column.message]
    if not wanted:
        return {}, {}
    try:
        cells = raw.columns[wanted[0].role].to_pylist()
    except UnicodeDecodeError:  # Spark's strings can hold a message's own bytes
        cells = raw.columns[wanted[0].role].cast(pa.large_binary()).to_pylist()
    messages = []
    for row, cell in enumerate(cells):
        if not isinstance(cell, str | bytes | None):
            raise InputError(
                f"{raw.where(row)} has no text in the column {listed([options.email])}, "
                "which input.email names."
            )
        messages.append(
            mail.Parsed({}, False) if cell is None else mail.parse(cell, options.headers)
        )
    fields = {
        column.role: pa.array([m.fields.get(mail.key(column.name)) for m in messages], pa.string())
        for column in wanted
    }
    return fields, {"damaged": pa.array([message.damaged for message in messages], pa.bool_())}
