"""Which documents are copies of one another, and what is wrong with that."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools, Hashes, Ints, as_array

_EXCERPT = 200

SCHEMA = pa.schema(
    {"kind": pa.string(), "group": pa.string(), "size": pa.int64()}
    | dict.fromkeys(["id", "label", "split", "text"], pa.string())
)


def plain_text(docs: pa.Table) -> pa.Array:
    """The text columns as one, in the form that copies share: NFC, with single spaces."""
    columns = [_spaced(docs[name]) for name in docs.column_names if name.startswith("text_")]
    texts = as_array(pc.binary_join_element_wise(*columns, pa.scalar("\n", pa.large_string())))
    others = pc.invert(pc.string_is_ascii(texts))
    composed = [unicodedata.normalize("NFC", text) for text in texts.filter(others).to_pylist()]
    return pc.replace_with_mask(texts, others, pa.array(composed, texts.type))


def _spaced(column: pa.ChunkedArray) -> pa.ChunkedArray:
    texts = pc.ascii_trim_whitespace(column.cast(pa.large_string()).fill_null(""))
    return pc.binary_join(pc.ascii_split_whitespace(texts), pa.scalar(" ", texts.type))


def excerpts(texts: pa.Array, quote: bool) -> pa.Array:
    if not quote:
        return pa.nulls(len(texts), pa.string())
    return pc.utf8_slice_codeunits(texts, 0, _EXCERPT).cast(pa.string())


def one_label(labels: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Lists of labels as strings, so that equal sets are equal."""
    if not pa.types.is_list(labels.type):
        return as_array(labels)
    return pa.array([", ".join(sorted(own)) for own in labels.to_pylist()], pa.string())


def hexadecimal(hashes: Hashes) -> pa.Array:
    digits = np.frombuffer(hashes.astype(">u8").tobytes().hex().encode(), "S16")
    return pa.array(digits, pa.binary(16)).cast(pa.binary()).cast(pa.string())


def findings(docs: pa.Table) -> tuple[pa.Table, dict[str, int]]:
    """The table's rows and their totals, from documents that include all of their `root`."""
    copy, root = docs["copy"].to_numpy(), docs["root"].to_numpy()
    distinct, first, text = np.unique(copy, return_index=True, return_inverse=True)
    _, cluster = np.unique(root, return_inverse=True)
    copies, test = np.bincount(text), np.asarray(pc.equal(as_array(docs["split"]), "test"))
    conflicting, across = (_varies(text, docs[name], len(distinct)) for name in ("label", "split"))
    trained = np.bincount(text, ~test) > 0
    near = np.bincount(cluster[first]) > 1
    kinds: Sequence[tuple[str, Bools, Ints, Hashes]] = [
        ("exact", (copies > 1) & ~conflicting & ~across, text, copy),
        ("conflicting", conflicting, text, copy),
        ("across_splits", across, text, copy),
        ("near", near, cluster, root),
    ]
    tables = []
    for kind, found, group, name in kinds:
        rows = np.flatnonzero(found[group])
        rows = rows[np.argsort(group[rows], kind="stable")]
        own = [pa.repeat(kind, len(rows)), hexadecimal(name[rows]), np.bincount(group)[group[rows]]]
        tables.append(pa.table([*own, *docs.select(SCHEMA.names[3:]).take(rows).columns], SCHEMA))
    totals = {
        "duplicated_texts": (copies > 1).sum(),
        "copies": (copies - 1).sum(),
        "conflicting_texts": conflicting.sum(),
        "test_copies": (test & trained[text]).sum(),
        "near_groups": near.sum(),
        "near_documents": near[cluster].sum(),
    }
    return pa.concat_tables(tables), {name: int(total) for name, total in totals.items()}


def _varies(group: Ints, values: pa.ChunkedArray, groups: int) -> Bools:
    codes = as_array(values).dictionary_encode().indices.to_numpy()
    any_one = np.zeros(groups, codes.dtype)
    any_one[group] = codes
    return np.bincount(group, codes != any_one[group], groups) > 0
