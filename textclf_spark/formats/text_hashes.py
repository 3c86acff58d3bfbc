"""Each document's fingerprint and default id. Stores keep both, so neither may ever change."""

import unicodedata
import zlib
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import as_array

_WHITE_SPACE = b" \t\n\v\f\r"


def normalised_columns(texts: list[pa.Array]) -> list[list[bytes]]:
    """Return each text column's documents as NFC bytes. A null is empty."""
    return [_to_nfc_bytes(as_array(column).cast(pa.string()).fill_null("")) for column in texts]


def _to_nfc_bytes(texts: pa.Array) -> list[bytes]:
    # By way of NumPy, which is several times as fast as to_pylist.
    documents: list[bytes] = texts.cast(pa.binary()).to_numpy(zero_copy_only=False).tolist()
    if not documents:
        return documents
    offsets = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)
    data = np.frombuffer(texts.buffers()[2] or b"", np.uint8)[: offsets[-1]]
    filled = np.flatnonzero(np.diff(offsets))
    # Text below U+0300 is always in NFC, and its UTF-8 has no byte from 0xCC up.
    for row in filled[np.maximum.reduceat(data, offsets[filled]) >= 0xCC].tolist():
        if not unicodedata.is_normalized("NFC", text := documents[row].decode()):
            documents[row] = unicodedata.normalize("NFC", text).encode()
    return documents


def fingerprints(columns: list[list[bytes]]) -> pa.Array:
    """Return the CRC-32 of each document's text columns, without their white space."""
    documents = _joined(columns, b"")
    checksums = [zlib.crc32(text.translate(None, _WHITE_SPACE)) for text in documents]
    return pa.array(np.array(checksums, np.int64))


def with_default_ids(ids: pa.Array, columns: list[list[bytes]]) -> pa.Array:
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


def _joined(columns: list[list[bytes]], separator: bytes) -> list[bytes]:
    if len(columns) == 1:
        return columns[0]
    return list(map(separator.join, zip(*columns, strict=True)))
