"""Convert raw batches from any source into the clean tables that every command starts from.

A clean table has one row per record. Its columns are `id`, `fingerprint` (a checksum of the text
that ignores white space), `skip` (why the row is unusable, or null), and one per `Column.role`.
"""

import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.values import clean_label, to_text
from textclf_spark.errors import InputError, listed
from textclf_spark.formats import cell_values
from textclf_spark.formats.email_files import parse_email_columns
from textclf_spark.formats.options import Column, Options
from textclf_spark.formats.records import BATCH_BYTES, BATCH_ROWS, RawBatch

Locator = Callable[[int], str]  # locates a row, by its index, for an error message
Parser = Callable[[str], object]
_WHITE_SPACE = b" \t\n\v\f\r"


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


def is_list(dtype: pa.DataType) -> bool:
    return isinstance(dtype, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _clean_batch(raw: RawBatch, options: Options) -> pa.Table:
    email_fields, email_flags = parse_email_columns(raw, options)
    inputs = raw.columns | email_fields
    columns = email_flags | {
        column.role: _convert_column(inputs[column.role], column, raw.where, options)
        for column in options.columns
        if column.role in inputs
    }
    texts = [columns[column.role] for column in options.columns_for("text")]
    documents = list(zip(*map(_to_nfc_bytes, texts), strict=True))
    ids = columns.pop("id", pa.nulls(len(documents), pa.string()))
    if ids.null_count:
        pairs = zip(ids.to_pylist(), documents, strict=True)
        ids = pa.array([_default_id(parts) if id_ is None else id_ for id_, parts in pairs])
    unspaced = (b"".join(parts).translate(None, _WHITE_SPACE) for parts in documents)
    fingerprints = pa.array([zlib.crc32(text) for text in unspaced], pa.int64())
    if raw.malformed is not None:
        ids = pc.if_else(raw.malformed, None, ids)
        fingerprints = pc.if_else(raw.malformed, None, fingerprints)
    skip = _skip_reasons(columns, texts, raw.malformed)
    if options.label_map and "label" in columns:
        columns["label"] = rename_labels(columns["label"], dict(options.label_map))
        dropped = pc.and_(skip.is_null(), columns["label"].is_null())
        skip = pc.if_else(dropped, "label_map", skip)
    _check_split_and_fold(columns, skip, raw.where)
    return pa.table({"id": ids, "fingerprint": fingerprints, "skip": skip, **columns})


def rename_labels(labels: pa.Array, new_names: dict[str, str]) -> pa.Array:
    """Apply input.label_map. An empty name makes a label null, or takes it out of its list."""
    if is_list(labels.type):
        lists = [
            old and list(dict.fromkeys(filter(None, (new_names.get(name, name) for name in old))))
            for old in labels.to_pylist()
        ]
        return pa.array(lists, labels.type)
    encoded = labels.dictionary_encode()
    renamed = [new_names.get(name, name) or None for name in encoded.dictionary.to_pylist()]
    return pa.array(renamed, pa.string()).take(encoded.indices)


def _skip_reasons(
    columns: dict[str, pa.Array], texts: list[pa.Array], malformed: pa.Array | None
) -> pa.Array:
    """Return why each row is unusable, or null. A later reason overrides an earlier one."""
    no_text = np.all([text.is_null().to_numpy(zero_copy_only=False) for text in texts], axis=0)
    reasons = {
        "no_time": columns["time"].is_null() if "time" in columns else None,
        "no_text": pa.array(no_text),
        "no_label": columns["label"].is_null() if "label" in columns else None,
        "malformed": malformed,
    }
    skip = pa.nulls(len(no_text), pa.string())
    for reason, applies in reasons.items():
        if applies is not None:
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


def _to_nfc_bytes(texts: pa.Array) -> list[bytes]:
    return [
        text if text.isascii() else unicodedata.normalize("NFC", text.decode()).encode()
        for text in texts.cast(pa.binary()).fill_null(b"").to_pylist()
    ]


def default_ids(texts: list[pa.Array]) -> pa.Array:
    """Return the ids that documents with these text columns get if the input gives them none."""
    documents = zip(*map(_to_nfc_bytes, texts), strict=True)
    return pa.array(map(_default_id, documents), pa.string())


def _default_id(parts: tuple[bytes, ...]) -> str:
    """Hash a document's text columns, joined by 0xFF since that byte never occurs in UTF-8."""
    text = b"\xff".join(parts).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return blake2b(text, digest_size=8).hexdigest()


def _convert_column(array: pa.Array, column: Column, where: Locator, options: Options) -> pa.Array:
    """Convert a column to its role's type: seconds for times, otherwise strings or lists."""
    if column.setting == "input.keep":
        return array
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if column.role == "label" and (options.multilabel or is_list(array.type)):
        return _as_label_lists(array, column, where, options)
    if column.role == "time" and pa.types.is_timestamp(array.type):
        per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[array.type.unit]
        return pc.divide(array.cast(pa.int64()).cast(pa.float64(), safe=False), float(per_second))
    strings = as_strings(array, column, where, options)
    if column.setting in ("input.text", "input.id"):
        return strings
    if column.role == "time":
        return _map_distinct(strings, cell_values.parse_time, pa.float64(), column, where)
    parse = cell_values.parse_split if column.role == "split" else clean_label
    return _map_distinct(strings, parse, pa.string(), column, where)


def as_strings(array: pa.Array, column: Column, where: Locator, options: Options) -> pa.Array:
    """Convert any flat column to valid UTF-8 strings. A binary id becomes hexadecimal."""
    dtype = array.type
    if pa.types.is_nested(dtype):
        if not column.required:
            return pa.nulls(len(array), pa.string())
        raise InputError(
            f"{where(0)} has {dtype} in the column {listed([column.name])}, "
            f"but {column.requested_by} needs one plain value in each row."
        )
    if pa.types.is_integer(dtype) or pa.types.is_null(dtype):
        return array.cast(pa.string())
    if "binary" in str(dtype) and column.role == "id":
        return pa.array([cell and cell.hex() for cell in array.to_pylist()], pa.string())
    if "binary" in str(dtype):
        return _decode(array, options.encoding, column, where)
    if "string" in str(dtype):
        try:
            # Neither Spark nor Parquet checks that its strings are UTF-8.
            return array.cast(pa.binary()).cast(pa.string())
        except pa.ArrowInvalid:
            return _decode(array.cast(pa.binary()), options.encoding, column, where)
    if pa.types.is_float32(dtype):  # Cast straight to float64, 0.1 would print as 0.10000000149.
        array = array.cast(pa.string()).cast(pa.float64())
    return pa.array(map(to_text, array.to_pylist()), pa.string())


def _decode(array: pa.Array, encoding: str, column: Column, where: Locator) -> pa.Array:
    texts: list[str | None] = []
    try:
        for cell in array.to_pylist():
            texts.append(None if cell is None else cell.decode(encoding))
    except UnicodeError as error:
        raise InputError(
            f"{where(len(texts))} has bytes that are not {encoding} text in the column "
            f"{listed([column.name])}. Store it as binary, and set input.encoding to its encoding."
        ) from error
    return pa.array(texts, pa.string())


def _map_distinct(
    strings: pa.Array, parse: Parser, dtype: pa.DataType, column: Column, where: Locator
) -> pa.Array:
    """Apply `parse` once per distinct string. A ValueError is reported with its first row."""
    encoded = strings.dictionary_encode()
    results = []
    for text in encoded.dictionary.to_pylist():
        try:
            results.append(parse(text))
        except ValueError as error:
            row = pc.index(strings, text).as_py()
            raise InputError(
                f"{where(row)} has {listed([text])} for {column.setting}. {error}."
            ) from error
    return pa.array(results, dtype).take(encoded.indices)


def _as_label_lists(array: pa.Array, column: Column, where: Locator, options: Options) -> pa.Array:
    """Convert a label column to lists of distinct, trimmed labels, for a multi-label task."""
    if not options.multilabel:
        raise cell_values.unexpected_list_error(where(0))
    if not is_list(array.type):
        cells = as_strings(array, column, where, options).to_pylist()
        lists = [
            cell_values.as_label_list(clean_label(cell or "") or "", where(row), options)
            for row, cell in enumerate(cells)
        ]
        return pa.array(lists, pa.list_(pa.string()))
    lengths = pc.list_value_length(array)
    ends = np.cumsum(lengths.fill_null(0).to_numpy())

    def where_item(item: int) -> str:
        return where(int(np.searchsorted(ends, item, side="right")))

    strings = as_strings(array.flatten(), column, where_item, options)
    flat = _map_distinct(strings, clean_label, pa.string(), column, where_item).to_pylist()
    lists = [
        None if length is None else list(dict.fromkeys(filter(None, flat[end - length : end])))
        for length, end in zip(lengths.to_pylist(), ends.tolist(), strict=True)
    ]
    return pa.array(lists, pa.list_(pa.string()))
