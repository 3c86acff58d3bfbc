"""Read e-mail from message files and mailboxes, and parse columns of raw messages into fields."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa

from textclf_spark.errors import InputError, listed
from textclf_spark.features import mail
from textclf_spark.formats import plain_text
from textclf_spark.formats.files import File, max_record_length, open_text
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import RawBatch, Record, with_original

MAILBOXES = "mbox", "mbx"
_MAILDIR_FOLDERS = "cur", "new"
# Python's `mailbox` needs a local file, and starts a message at any line that starts "From ".
_ENVELOPE = re.compile(r"(?:\xef\xbb\xbf)?From \S.{0,300} \w{3} +\d\d? +\d\d?:\d\d.{0,30}\d{4}")
_QUOTED_FROM = re.compile(r"(?m)^>(>*From )")


def label_email_files(files: list[File], options: Options) -> list[File]:
    """Label mailboxes that share a folder by file name, and other files by folder or Maildir."""
    folders = {file.folder for file in files}
    all_mailboxes = all(f.extension in MAILBOXES or not (f.depth or f.extension) for f in files)
    if all_mailboxes and len(folders) == 1:
        return [replace(f, path_columns=(("label", _stem(f)), ("id", f.name))) for f in files]
    maildirs = {folder.rpartition("/")[0] for folder in folders if folder.endswith("/cur")}
    # Beside its messages, a Maildir holds indexes and unfinished deliveries.
    files = [file for file in files if file.folder.removesuffix("/tmp") not in maildirs]
    all_in_maildirs = all(f.folder.rpartition("/")[2] in _MAILDIR_FOLDERS for f in files)
    return plain_text.label_by_folder(files, options, _MAILDIR_FOLDERS if all_in_maildirs else ())


def _stem(file: File) -> str:
    return file.uncompressed_name.rpartition(".")[0] or file.uncompressed_name


def read_messages(file: File, options: Options) -> Iterator[Record]:
    from_path = dict(file.path_columns)
    for number, (stored, message) in enumerate(_split_messages(file, options), 1):
        name = f"{from_path['id']}#{number}" if number > 1 else from_path["id"]
        select = plain_text.text_row_selector(replace(file, path_columns=(("id", name),)), options)
        position = with_original(f"message {number}", stored, options)
        yield Record(file, position, select([message, from_path["label"]]))


def _split_messages(file: File, options: Options) -> Iterator[tuple[str, bytes]]:
    """Yield each message as it is stored, and its bytes without a mailbox's quoting.

    Latin-1 preserves the bytes, as a message declares its own encoding.
    """
    max_length = max_record_length(options)
    with open_text(file, "latin-1") as text:
        lines = iter(partial(text.readline, max_length + 1), "")
        first = next((line for line in lines if not line.isspace()), "")
        is_mailbox = bool(_ENVELOPE.match(first))
        if not first and file.extension in MAILBOXES:
            return

        def join_message(parts: list[str]) -> tuple[str, bytes]:
            stored = "".join(parts)
            message = _QUOTED_FROM.sub(r"\1", stored) if is_mailbox else stored
            return stored, message.encode("latin-1")

        parts, size = [first], len(first)
        for line in lines:
            if is_mailbox and _ENVELOPE.match(line):
                yield join_message(parts)
                parts, size = [], 0
            parts.append(line)
            if (size := size + len(line)) > max_length:
                raise options.too_large_error(f"A message in {file}")
        yield join_message(parts)


def parse_email_columns(
    raw: RawBatch, options: Options
) -> tuple[dict[str, pa.Array], dict[str, pa.Array]]:
    """Parse a batch's raw e-mails. Return their fields by role, and {"damaged": flags}."""
    columns = [column for column in options.columns if column.email_column]
    if not columns:
        return {}, {}
    try:
        cells = raw.columns[columns[0].role].to_pylist()
    except UnicodeDecodeError:  # Spark's strings can hold a message's own bytes
        cells = raw.columns[columns[0].role].cast(pa.large_binary()).to_pylist()
    messages = []
    for row, cell in enumerate(cells):
        if not isinstance(cell, str | bytes | None):
            raise InputError(
                f"{raw.where(row)} has no text in the column {listed([options.email])}, "
                "which input.email names."
            )
        message = (
            mail.ParsedMessage({}, False) if cell is None else mail.parse(cell, options.headers)
        )
        messages.append(message)
    fields = {
        column.role: pa.array([m.fields.get(mail.key(column.name)) for m in messages], pa.string())
        for column in columns
    }
    return fields, {"damaged": pa.array([message.damaged for message in messages], pa.bool_())}
