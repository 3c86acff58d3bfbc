"""Each document's fingerprint and default id. Stores keep both, so neither may ever change."""

import unicodedata
import zlib
from hashlib import blake2b
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.buffers import concat_strings, large_strings, string_buffers
from textclf_spark.kernel import library, native_white_space

_WHITE_SPACE = b" \t\n\v\f\r"


def normalised_columns(texts: list[pa.Array]) -> list[pa.Array]:
    """Return each text column as large strings in NFC. A null is empty."""
    return [to_nfc(large_strings(column)) for column in texts]


def to_nfc(texts: pa.Array) -> pa.Array:
    """Normalise non-null strings to Unicode NFC. They are copied only if one of them changes."""
    offsets, data = string_buffers(texts)
    filled = np.flatnonzero(np.diff(offsets))
    # Text below U+0300 is always in NFC, and its UTF-8 has no byte from 0xCC up.
    rows = filled[np.maximum.reduceat(data, offsets[filled]) >= 0xCC]
    changes, normalised = np.zeros(len(texts), bool), []
    for row, text in zip(rows.tolist(), _to_list(texts.take(rows)), strict=True):
        if not unicodedata.is_normalized("NFC", text):
            changes[row] = True
            normalised.append(unicodedata.normalize("NFC", text))
    if not normalised:
        return texts
    return pc.replace_with_mask(texts, pa.array(changes), pa.array(normalised, texts.type))


def fingerprints(columns: list[pa.Array]) -> pa.Array:
    """Return the CRC-32 of each document's text columns, without their white space."""
    texts = columns[0] if len(columns) == 1 else concat_strings(*columns)
    if library.load():
        return pa.array(native_white_space.fingerprints(texts))
    checksums = [zlib.crc32(text.translate(None, _WHITE_SPACE)) for text in _to_bytes(texts)]
    return pa.array(np.array(checksums, np.int64))


def with_default_ids(ids: pa.Array, columns: list[pa.Array]) -> pa.Array:
    """Replace each null id by a hash of the document, whatever its line ends."""
    if not ids.null_count:
        return ids
    empty, digests = blake2b(digest_size=8), []
    for text in _joined(columns, b"\xff"):  # That byte never occurs in UTF-8.
        digest = empty.copy()  # Twice as fast as a new one.
        digest.update(text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if 13 in text else text)
        digests.append(digest.digest())
    hexadecimal = pa.py_buffer(b"".join(digests).hex().encode())
    offsets = pa.py_buffer(np.arange(len(ids) + 1, dtype=np.int32) * 16)
    return pc.coalesce(ids, pa.StringArray.from_buffers(len(ids), offsets, hexadecimal))


def _joined(columns: list[pa.Array], separator: bytes) -> list[bytes]:
    if len(columns) == 1:
        return _to_bytes(columns[0])
    return list(map(separator.join, zip(*map(_to_bytes, columns), strict=True)))


def _to_bytes(texts: pa.Array) -> list[bytes]:
    return _to_list(texts.view(pa.large_binary()))


def _to_list(values: pa.Array) -> list[Any]:
    # By way of NumPy, which is several times as fast as to_pylist.
    items: list[Any] = values.to_numpy(zero_copy_only=False).tolist()
    return items
