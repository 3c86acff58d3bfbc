"""Normalise texts so that copies are equal, and build the rows of the `duplicates` table."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools, Hashes, Ints, as_array
from textclf_spark.core.buffers import large_strings
from textclf_spark.formats.text_hashes import to_nfc
from textclf_spark.kernel import library, native_white_space

SCHEMA = pa.schema(
    {"kind": pa.string(), "group": pa.string(), "size": pa.int64()}
    | dict.fromkeys(["id", "label", "split", "text"], pa.string())
)


class Totals(NamedTuple):
    """The numbers of findings. The field names are keys in the manifest."""

    duplicated_texts: int = 0
    copies: int = 0
    conflicting_texts: int = 0
    test_copies: int = 0
    near_groups: int = 0
    near_documents: int = 0


def normalised_text(docs: pa.Table) -> pa.Array:
    """Join the text columns into one, in Unicode NFC and with single spaces."""
    columns = [_single_space(docs[name]) for name in docs.column_names if name.startswith("text_")]
    if len(columns) == 1:
        return to_nfc(columns[0])
    return to_nfc(pc.binary_join_element_wise(*columns, pa.scalar("\n", pa.large_string())))


def _single_space(column: pa.ChunkedArray) -> pa.Array:
    texts = large_strings(column)
    if library.load():
        return native_white_space.single_space(texts)
    words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(texts))
    return pc.binary_join(words, pa.scalar(" ", texts.type))


def join_labels(labels: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Join each list of labels into a string, sorted so that equal sets give equal strings."""
    if not pa.types.is_list(labels.type):
        return as_array(labels)
    return pa.array([", ".join(sorted(names)) for names in labels.to_pylist()], pa.string())


def to_hex(hashes: Hashes) -> pa.Array:
    digits = np.frombuffer(hashes.astype(">u8").tobytes().hex().encode(), "S16")
    return pa.array(digits, pa.binary(16)).cast(pa.binary()).cast(pa.string())


def list_duplicates(docs: pa.Table) -> tuple[pa.Table, Totals]:
    """Return the rows of `duplicates` and their totals. `docs` holds whole clusters."""
    node, root = docs["node"].to_numpy(), docs["root"].to_numpy()
    _, first_copy, text_id = np.unique(node, return_index=True, return_inverse=True)
    _, cluster_id = np.unique(root, return_inverse=True)
    n_copies, is_test = np.bincount(text_id), np.asarray(pc.equal(as_array(docs["split"]), "test"))
    conflicting = _varies_within(text_id, docs["label"], len(n_copies))
    across_splits = _varies_within(text_id, docs["split"], len(n_copies))
    in_training = np.bincount(text_id, ~is_test) > 0
    near = np.bincount(cluster_id[first_copy]) > 1
    tables = [
        _rows("exact", docs, (n_copies > 1) & ~conflicting & ~across_splits, text_id, node),
        _rows("conflicting", docs, conflicting, text_id, node),
        _rows("across_splits", docs, across_splits, text_id, node),
        _rows("near", docs, near, cluster_id, root),
    ]
    totals = Totals(
        duplicated_texts=int((n_copies > 1).sum()),
        copies=int((n_copies - 1).sum()),
        conflicting_texts=int(conflicting.sum()),
        test_copies=int((is_test & in_training[text_id]).sum()),
        near_groups=int(near.sum()),
        near_documents=int(near[cluster_id].sum()),
    )
    return pa.concat_tables(tables), totals


def _rows(kind: str, docs: pa.Table, flagged: Bools, group: Ints, group_hash: Hashes) -> pa.Table:
    """Return a row for each document whose group is flagged. `flagged` is indexed by group."""
    rows = np.flatnonzero(flagged[group])
    rows = rows[np.argsort(group[rows], kind="stable")]
    names, sizes = to_hex(group_hash[rows]), np.bincount(group)[group[rows]]
    doc_columns = docs.select(SCHEMA.names[3:]).take(rows).columns
    return pa.table([pa.repeat(kind, len(rows)), names, sizes, *doc_columns], SCHEMA)


def _varies_within(group: Ints, values: pa.ChunkedArray, n_groups: int) -> Bools:
    """Return, for each group, whether its documents have more than one of the `values`."""
    codes = as_array(values).dictionary_encode(null_encoding="encode").indices.to_numpy()
    example = np.zeros(n_groups, codes.dtype)
    example[group] = codes
    return np.bincount(group, codes != example[group], n_groups) > 0
