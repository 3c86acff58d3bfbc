"""Turn raw batches, from any source, into the clean tables that every command starts from."""

import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from textclf_spark.core.values import tidy, written
from textclf_spark.errors import InputError, listed
from textclf_spark.formats import cell_values
from textclf_spark.formats.email_files import parsed
from textclf_spark.formats.options import Column, Options
from textclf_spark.formats.records import BATCH_BYTES, BATCH_ROWS, Raw, as_list, unexpected_list

Where = Callable[[int], str]

_WHITE_SPACE = b" \t\n\v\f\r"


def clean_tables(raws: Iterable[Raw], options: Options) -> Iterator[pa.Table]:
    """One row for each record, in order, in tables of at most BATCH_BYTES and BATCH_ROWS."""
    held: list[pa.Table] = []
    room, seats = BATCH_BYTES, BATCH_ROWS
    for raw in raws:
        table = _clean(raw, options)
        sizes = _sizes([table[column.role] for column in options.named("text")])
        if (large := sizes > options.document_bytes).any():
            raise options.too_large(raw.where(int(large.argmax())))
        while len(sizes):
            fit = int(np.searchsorted(np.cumsum(sizes[:seats]), room, side="right"))
            if fit := fit if held else max(fit, 1):
                held.append(table.slice(0, fit))
                room, seats = room - int(sizes[:fit].sum()), seats - fit
                table, sizes = table.slice(fit), sizes[fit:]
            if len(sizes):
                yield pa.concat_tables(held).combine_chunks()
                held, room, seats = [], BATCH_BYTES, BATCH_ROWS
    if held:
        yield pa.concat_tables(held).combine_chunks()


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _sizes(texts: list[pa.ChunkedArray]) -> NDArray[np.int64]:
    lengths = [pc.binary_length(text).fill_null(0).to_numpy() for text in texts]
    return np.asarray(np.sum(lengths, axis=0, dtype=np.int64))


def _clean(raw: Raw, options: Options) -> pa.Table:
    fields, notes = parsed(raw, options)
    given = raw.columns | fields
    columns = notes | {
        column.role: _convert(given[column.role], column, raw.where, options)
        for column in options.columns
        if column.role in given
    }
    texts = [columns[column.role] for column in options.named("text")]
    documents = list(zip(*map(_composed, texts), strict=True))
    ids = columns.pop("id", pa.nulls(len(documents), pa.string()))
    if ids.null_count:
        named = zip(ids.to_pylist(), documents, strict=True)
        ids = pa.array([_digest(parts) if name is None else name for name, parts in named])
    prints = [zlib.crc32(b"".join(parts).translate(None, _WHITE_SPACE)) for parts in documents]
    fingerprints = pa.array(prints, pa.int64())
    if raw.malformed is not None:
        ids, fingerprints = (pc.if_else(raw.malformed, None, made) for made in (ids, fingerprints))
    skip = _skip(columns, texts, raw.malformed)
    _check_assigned(columns, skip, raw.where)
    return pa.table({"id": ids, "fingerprint": fingerprints, "skip": skip, **columns})


def _skip(
    columns: dict[str, pa.Array], texts: list[pa.Array], malformed: pa.Array | None
) -> pa.Array:
    absent = np.all([text.is_null().to_numpy(zero_copy_only=False) for text in texts], axis=0)
    # A later reason overrides an earlier one.
    reasons = {
        "no_time": columns["time"].is_null() if "time" in columns else None,
        "no_text": pa.array(absent),
        "no_label": columns["label"].is_null() if "label" in columns else None,
        "malformed": malformed,
    }
    skip = pa.nulls(len(absent), pa.string())
    for reason, applies in reasons.items():
        if applies is not None:
            skip = pc.if_else(applies, reason, skip)
    return skip


def _check_assigned(columns: dict[str, pa.Array], skip: pa.Array, where: Where) -> None:
    needed = skip.is_null()
    if "split" in columns:
        if (row := pc.index(pc.and_(needed, columns["split"].is_null()), True).as_py()) >= 0:
            raise InputError(
                f'{where(row)} has no value for input.split. Mark each row "train", '
                '"validation" or "test".'
            )
        needed = pc.and_kleene(needed, pc.not_equal(columns["split"], "test"))
    if "fold" in columns:
        row = pc.index(pc.and_(needed, columns["fold"].is_null()), True).as_py()
        if row >= 0:
            raise InputError(
                f"{where(row)} has no value for input.fold. Only test rows may have none."
            )


def _composed(texts: pa.Array) -> list[bytes]:
    return [
        text if text.isascii() else unicodedata.normalize("NFC", text.decode()).encode()
        for text in texts.cast(pa.binary()).fill_null(b"").to_pylist()
    ]


def _digest(parts: tuple[bytes, ...]) -> str:
    # 0xFF occurs in no UTF-8 text, so it marks where a column ends.
    text = b"\xff".join(parts).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return blake2b(text, digest_size=8).hexdigest()


def _convert(array: pa.Array, column: Column, where: Where, options: Options) -> pa.Array:
    if column.setting == "input.keep":
        return array
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if column.role == "label" and (options.multilabel or is_list(array.type)):
        return _label_lists(array, column, where, options)
    if column.role == "time" and pa.types.is_timestamp(array.type):
        ticks = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[array.type.unit]
        return pc.divide(array.cast(pa.int64()).cast(pa.float64(), safe=False), float(ticks))
    strings = as_strings(array, column, where, options)
    if column.setting in ("input.text", "input.id"):
        return strings
    if column.role == "time":
        return _each_distinct(strings, cell_values.seconds, pa.float64(), column, where)
    rule = cell_values.split if column.role == "split" else tidy
    return _each_distinct(strings, rule, pa.string(), column, where)


def as_strings(array: pa.Array, column: Column, where: Where, options: Options) -> pa.Array:
    kind = array.type
    if pa.types.is_nested(kind):
        if not column.required:
            return pa.nulls(len(array), pa.string())
        raise InputError(
            f"{where(0)} has {kind} in the column {listed([column.name])}, "
            f"but {column.purpose} needs one plain value in each row."
        )
    if pa.types.is_integer(kind) or pa.types.is_null(kind):
        return array.cast(pa.string())
    if "binary" in str(kind) and column.role == "id":
        return pa.array([cell and cell.hex() for cell in array.to_pylist()], pa.string())
    if "binary" in str(kind):
        return _decoded(array, options.encoding, column, where)
    if "string" in str(kind):
        try:
            # Neither Spark nor Parquet checks that its strings are UTF-8.
            return array.cast(pa.binary()).cast(pa.string())
        except pa.ArrowInvalid:
            return _decoded(array.cast(pa.binary()), options.encoding, column, where)
    if pa.types.is_float32(kind):  # widened directly, 0.1 would be written 0.10000000149
        array = array.cast(pa.string()).cast(pa.float64())
    return pa.array(map(written, array.to_pylist()), pa.string())


def _decoded(array: pa.Array, encoding: str, column: Column, where: Where) -> pa.Array:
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


def _each_distinct(
    strings: pa.Array,
    rule: Callable[[str], object],
    kind: pa.DataType,
    column: Column,
    where: Where,
) -> pa.Array:
    encoded = strings.dictionary_encode()
    results = []
    for text in encoded.dictionary.to_pylist():
        try:
            results.append(rule(text))
        except ValueError as error:
            row = pc.index(strings, text).as_py()
            raise InputError(
                f"{where(row)} has {listed([text])} for {column.setting}. {error}."
            ) from error
    return pa.array(results, kind).take(encoded.indices)


def _label_lists(array: pa.Array, column: Column, where: Where, options: Options) -> pa.Array:
    if not options.multilabel:
        raise unexpected_list(where(0))
    if not is_list(array.type):
        singles = as_strings(array, column, where, options).to_pylist()
        lists = [
            as_list(tidy(own or "") or "", where(row), options) for row, own in enumerate(singles)
        ]
        return pa.array(lists, pa.list_(pa.string()))
    lengths = pc.list_value_length(array)
    ends = np.cumsum(lengths.fill_null(0).to_numpy())

    def owner(item: int) -> str:
        return where(int(np.searchsorted(ends, item, side="right")))

    strings = as_strings(array.flatten(), column, owner, options)
    flat = _each_distinct(strings, tidy, pa.string(), column, owner).to_pylist()
    lists = [
        None if length is None else list(dict.fromkeys(filter(None, flat[end - length : end])))
        for length, end in zip(lengths.to_pylist(), ends.tolist(), strict=True)
    ]
    return pa.array(lists, pa.list_(pa.string()))
