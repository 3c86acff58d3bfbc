"""What makes two rows the same document, and the hashes by which erased ones are recognised."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools, as_array
from textclf_spark.core.hashing import hash_strings
from textclf_spark.retraining.stored_rows import CONTENT_HASH

TOMBSTONES = pa.schema(dict.fromkeys(["fingerprint", "content", "document"], pa.int64()))
"""Hashes of an erased document's text, and of its text and id: null if it had no id."""


def has_id(rows: pa.Table) -> Bools:
    """Return which rows got their id from the input, and not by default."""
    return np.asarray(pc.not_equal(rows["id"], rows[CONTENT_HASH]))


def document_keys(rows: pa.Table) -> pa.Array:
    """Return strings that are equal for rows with the same id and text."""
    return as_array(pc.binary_join_element_wise(rows[CONTENT_HASH], rows["id"], ""))


def label_keys(labels: pa.ChunkedArray | pa.Array) -> pa.Array:
    """Return strings that are equal for equal labels. The order within a list does not count."""
    if not pa.types.is_list(labels.type):
        return as_array(labels)
    return pa.array(["\0".join(sorted(cell or [])) for cell in labels.to_pylist()], pa.string())


def is_in(values: pa.ChunkedArray | pa.Array, others: pa.ChunkedArray | pa.Array) -> Bools:
    return np.asarray(pc.is_in(values, as_array(others), skip_nulls=True))


def tombstones_of(rows: pa.Table) -> pa.Table:
    content = hash_strings(as_array(rows[CONTENT_HASH])).view(np.int64)
    # The fingerprint ignores white space, which the next export may well trim or wrap.
    keys = pc.binary_join_element_wise(rows["fingerprint"].cast(pa.string()), rows["id"], " ")
    document = pa.array(hash_strings(as_array(keys)).view(np.int64), mask=~has_id(rows))
    return pa.table([rows["fingerprint"], content, document], schema=TOMBSTONES)


def find_erased(rows: pa.Table, tombstones: pa.Table) -> tuple[Bools, Bools]:
    """Return which rows are erased documents, and which have the text of one.

    Where either lacks an id, the exact text alone decides: fingerprints collide too often for that.
    """
    own = tombstones_of(rows)
    same_text = is_in(own["content"], tombstones["content"])
    without_id = tombstones.filter(tombstones["document"].is_null())
    is_erased = is_in(own["document"], tombstones["document"]) | (same_text & ~has_id(rows))
    is_erased |= is_in(own["content"], without_id["content"])
    return is_erased, is_in(own["fingerprint"], tombstones["fingerprint"])
