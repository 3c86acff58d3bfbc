"""Convert raw batches from any source into the clean tables that every command starts from.

A clean table has one row per record. Its columns are `id`, `fingerprint` (a checksum of the text
that ignores white space), `skip` (why the row is unusable, or null), and `Options.clean_columns`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools
from textclf_spark.core.values import clean_label
from textclf_spark.errors import InputError
from textclf_spark.formats import cell_values, paths, text_hashes
from textclf_spark.formats.cell_arrays import Locator, as_string_lists, as_strings, map_distinct
from textclf_spark.formats.email_files import parse_email_columns
from textclf_spark.formats.labels import read_labels
from textclf_spark.formats.options import Column, Options
from textclf_spark.formats.records import BATCH_BYTES, BATCH_ROWS, RawBatch

# In order. 0xFF never occurs in UTF-8, so it can stand for a backslash that is itself escaped.
_UNESCAPES = (rb"\\", b"\xff"), (rb"\r\n", b"\n"), (rb"\n", b"\n"), (b"\xff", b"\\")


def clean_tables(batches: Iterable[RawBatch], options: Options) -> Iterator[pa.Table]:
    """Yield clean tables, in record order, of at most BATCH_BYTES of text and BATCH_ROWS rows."""
    pending: list[pa.Table] = []
    free_bytes, free_rows = BATCH_BYTES, BATCH_ROWS
    for raw in batches:
        table = _clean_batch(raw, options)
        texts = [table[column.role] for column in options.columns_for("text")]
        lengths = [pc.binary_length(text).fill_null(0).to_numpy() for text in texts]
        sizes = np.asarray(np.sum(lengths, axis=0, dtype=np.int64))
        if (oversized := sizes > options.max_document_bytes).any():
            raise options.too_large_error(raw.where(int(oversized.argmax())))
        while len(sizes):
            n_rows = int(np.searchsorted(np.cumsum(sizes[:free_rows]), free_bytes, side="right"))
            if not pending:  # A document over BATCH_BYTES gets a table to itself.
                n_rows = max(n_rows, 1)
            if n_rows:
                pending.append(table.slice(0, n_rows))
                free_bytes, free_rows = free_bytes - int(sizes[:n_rows].sum()), free_rows - n_rows
                table, sizes = table.slice(n_rows), sizes[n_rows:]
            if len(sizes):
                yield pa.concat_tables(pending).combine_chunks()
                pending, free_bytes, free_rows = [], BATCH_BYTES, BATCH_ROWS
    if pending:
        yield pa.concat_tables(pending).combine_chunks()


def _clean_batch(raw: RawBatch, options: Options) -> pa.Table:
    email_fields, columns = parse_email_columns(raw, options)
    raw = replace(raw, columns=raw.columns | email_fields)
    reasons = {"malformed": raw.malformed}
    if options.where:
        # Rows that are left out lose their cells, so that no fault in those stops the run.
        left_out = ~matches_where(raw, options)
        reasons["where"] = pa.array(left_out)
        raw = replace(raw, columns={r: _blank(a, left_out) for r, a in raw.columns.items()})
    for column in options.clean_columns:
        if column.role == "label":
            labels = read_labels(raw, options)
            reasons["no_label"] = labels.is_null()
            new_names = dict(options.label_map)
            columns["label"] = rename_labels(labels, new_names) if new_names else labels
        elif column.role in raw.columns:
            array = raw.columns[column.role]
            columns[column.role] = _convert_column(array, column, raw.where, options)
    texts = [columns[column.role] for column in options.columns_for("text")]
    documents = text_hashes.normalised_columns(texts)
    ids = columns.pop("id", pa.nulls(len(texts[0]), pa.string()))
    ids, fingerprints = (
        text_hashes.with_default_ids(ids, documents),
        text_hashes.fingerprints(documents),
    )
    for unread in (raw.malformed, reasons.get("where")):
        if unread is not None and unread.true_count:
            ids, fingerprints = (
                pc.if_else(unread, None, ids),
                pc.if_else(unread, None, fingerprints),
            )
    reasons["no_text"] = pa.array(np.all([np.asarray(text.is_null()) for text in texts], axis=0))
    reasons["no_time"] = columns["time"].is_null() if "time" in columns else None
    reasons["label_map"] = columns["label"].is_null() if "label" in columns else None
    skip = _first_reason(reasons, len(ids))
    _check_split_and_fold(columns, skip, raw.where)
    return pa.table({"id": ids, "fingerprint": fingerprints, "skip": skip, **columns})


def rename_labels(labels: pa.Array, new_names: dict[str, str]) -> pa.Array:
    """Apply input.label_map. An empty name makes a label null, or takes it out of its list."""
    if paths.is_list(labels.type):
        lists = [
            old and list(dict.fromkeys(filter(None, (new_names.get(name, name) for name in old))))
            for old in labels.to_pylist()
        ]
        return pa.array(lists, labels.type)
    encoded = labels.dictionary_encode()
    renamed = [new_names.get(name, name) or None for name in encoded.dictionary.to_pylist()]
    return pa.array(renamed, pa.string()).take(encoded.indices)


def default_ids(texts: list[pa.Array]) -> pa.Array:
    """Return the ids that documents with these text columns get if the input gives them none."""
    no_ids = pa.nulls(len(texts[0]), pa.string())
    return text_hashes.with_default_ids(no_ids, text_hashes.normalised_columns(texts))


def matches_where(raw: RawBatch, options: Options) -> Bools:
    """Return which rows meet every condition of input.where. A list does if any item does."""
    matches = []
    for column, values in zip(options.columns_for("where"), options.where, strict=True):
        array = raw.columns[column.role]
        rows = np.arange(n_rows := len(array))
        if paths.is_list(array.type):
            lists = as_string_lists(paths.flat_lists(array), column, raw.where, options)
            rows, array = pc.list_parent_indices(lists).to_numpy(), lists.flatten()
        strings = as_strings(array, column, raw.where, options).fill_null("")
        found = map_distinct(strings, cell_values.comparable, pa.string(), column, raw.where)
        wanted = pa.array(map(cell_values.comparable, values), pa.string())
        matches.append(np.bincount(rows[np.asarray(pc.is_in(found, wanted))], minlength=n_rows) > 0)
    return np.asarray(np.all(matches, axis=0))


def _blank(cells: pa.Array, mask: Bools) -> pa.Array:
    if isinstance(cells, list):
        return [None if blank else cell for cell, blank in zip(cells, mask, strict=True)]
    return paths.null_rows(cells, mask)


def _first_reason(reasons: dict[str, pa.Array | None], n_rows: int) -> pa.Array:
    """Return the first reason that makes each row unusable, or null."""
    skip = pa.nulls(n_rows, pa.string())
    for reason, applies in reversed(reasons.items()):
        if applies is not None and applies.true_count:
            skip = pc.if_else(applies, reason, skip)
    return skip


def _check_split_and_fold(columns: dict[str, pa.Array], skip: pa.Array, where: Locator) -> None:
    """Refuse a usable row with no split, or with no fold unless it is a test row."""
    required = skip.is_null()
    if "split" in columns:
        if (row := pc.index(pc.and_(required, columns["split"].is_null()), True).as_py()) >= 0:
            raise InputError(
                f'{where(row)} has no value for input.split. Mark each row "train", '
                '"validation" or "test".'
            )
        required = pc.and_kleene(required, pc.not_equal(columns["split"], "test"))
    if "fold" in columns:
        row = pc.index(pc.and_(required, columns["fold"].is_null()), True).as_py()
        if row >= 0:
            raise InputError(
                f"{where(row)} has no value for input.fold. Only test rows may have none."
            )


def _convert_column(array: pa.Array, column: Column, where: Locator, options: Options) -> pa.Array:
    """Convert a column to its role's type: seconds for times, otherwise strings."""
    if column.setting == "input.keep":
        return array
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if column.role == "time" and pa.types.is_timestamp(array.type):
        per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[array.type.unit]
        return pc.divide(array.cast(pa.int64()).cast(pa.float64(), safe=False), float(per_second))
    strings = as_strings(array, column, where, options)
    if column.setting == "input.text" and options.unescape:
        return _unescape(strings)
    if column.setting in ("input.text", "input.id"):
        return strings
    if column.role == "time":
        return map_distinct(strings, cell_values.parse_time, pa.float64(), column, where)
    parse = cell_values.parse_split if column.role == "split" else clean_label
    return map_distinct(strings, parse, pa.string(), column, where)


def _unescape(texts: pa.Array) -> pa.Array:
    data = texts.cast(pa.binary())
    for written, meant in _UNESCAPES:
        data = pc.replace_substring(data, written, meant)
    return data.cast(pa.string())
