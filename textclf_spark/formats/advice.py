"""Choose the remedy for a record that cannot be read, by trying each one on the file.

A remedy that does not fit fails again, or worse, garbles or drops most of the rows.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from textclf_spark.errors import InputError
from textclf_spark.formats.files import File, open_text
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import MalformedRecord, Record

Reader = Callable[[File, Options], Iterator[Record]]
_RECORDS_PAST_FAULT, _MAX_RECORDS = 2_000, 100_000
_SAMPLED_FILES, _SAMPLED_CHARACTERS = 200, 8_000_000
_SKIP = 'set input.on_error = "skip" to skip and count such'
_CSV_REMEDIES: dict[str, dict[str, Any]] = {
    "A backslash escapes its quotes, as Spark writes them. Set input.escape = '\\'.": {
        "escape": "\\"
    },
    "If its quotes are ordinary text, set input.quotes = false.": {"quotes": False},
    'Its fields are in single quotes. Set input.quote = "\'".': {"quote": "'"},
    "Set input.quote = \"'\" and input.escape = '\\'.": {"quote": "'", "escape": "\\"},
}


def with_remedy(
    error: InputError, read: Reader, file: File, others: Sequence[File], options: Options
) -> InputError:
    """Return the error with advice that fits `file`. `others` are files of the same input."""
    if isinstance(error, MalformedRecord):
        whole = replace(file, part=0, parts=1)
        return InputError(f"{error}. {_remedy_for_record(read, whole, options)}")
    if is_decoding_error(error) and options.encoding == "utf-8":
        return _remedy_for_bytes(error, file, others)
    return error


def is_decoding_error(error: InputError) -> bool:
    return isinstance(error.__cause__, UnicodeError)


def _remedy_for_record(read: Reader, file: File, options: Options) -> str:
    n_good, _ = _count_until_error(islice(read(file, options), _MAX_RECORDS))
    size = n_good + _RECORDS_PAST_FAULT
    lenient = islice(read(file, replace(options, skip_malformed=True)), size)
    n_records, n_bad = _count_until_error(lenient)
    if file.format in ("csv", "tsv") and n_good < _MAX_RECORDS:
        for advice, changes in _CSV_REMEDIES.items():
            if _reads_cleanly(islice(read(file, replace(options, **changes)), size), n_bad):
                return advice
    if n_bad == n_records:
        return "No record of the file can be read as it is."
    if n_bad > max(n_records // 5, 2) or 2 * n_bad > n_records:
        return f"Fix the file: {n_bad:,} of its first {n_records:,} records cannot be read."
    return f"Fix it, or {_SKIP} records."


def _count_until_error(records: Iterator[Record]) -> tuple[int, int]:
    """Return the number of records before any error, and the number of those that are malformed."""
    n_records = n_bad = 0
    with suppress(InputError):
        for record in records:
            n_records, n_bad = n_records + 1, n_bad + (record.values is None)
    return n_records, n_bad


def _reads_cleanly(records: Iterator[Record], n_bad: int) -> bool:
    """Return whether all records are read, without leaving many fields in their quotes."""
    try:
        cells = (cell for record in records for cell in record.values or () if cell)
        return sum(len(cell) > 1 and cell[0] == cell[-1] in "\"'" for cell in cells) <= n_bad
    except InputError:
        return False


def _remedy_for_bytes(error: InputError, file: File, others: Sequence[File]) -> InputError:
    """Advise another encoding only if it would not garble text that is good UTF-8."""
    per_document = file.format == "folders"
    sample = {file, *others[:: max(len(others) // _SAMPLED_FILES, 1)]} if per_document else {file}
    counts = [_count_non_ascii(each, _SAMPLED_CHARACTERS // len(sample)) for each in sample]
    n_valid, n_invalid = map(sum, zip(*counts, strict=True))
    is_mixed = n_valid > n_invalid
    problem = str(error).rpartition(" Set input.encoding")[0]
    message = f"{problem} The rest is UTF-8, so fix those bytes." if is_mixed else str(error)
    if per_document and sum(invalid > 0 for _, invalid in counts) <= max(len(sample) // 5, 1):
        message += f" Or {_SKIP} files."
    return InputError(message)


def _count_non_ascii(file: File, size: int) -> tuple[int, int]:
    """Return the numbers of valid non-ASCII characters, and of bytes that are not UTF-8."""
    with open_text(file, "latin-1") as stream:
        text = stream.read(size).encode("latin-1").decode(errors="surrogateescape")
    n_invalid = len(re.findall("[\udc80-\udcff]", text))
    return len(text) - len(text.encode("ascii", "ignore")) - n_invalid, n_invalid
