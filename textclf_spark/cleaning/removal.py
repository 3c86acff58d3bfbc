"""Decide which documents to remove, from groups of copies and near-copies."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Ints, as_array
from textclf_spark.core.buffers import run_boundaries

_DESCRIBED = ["position", "id", "label", "suggested_label", "split", "text"]
_SPLITS = pa.array(["test", "validation", "train"])  # In order of preference.


def choose_removals(docs: pa.Table) -> pa.Table:
    """Return the documents to remove, each with its `reason` and `duplicate_of`.

    `docs` holds whole groups, which share a `root`. Exact copies share a `node` too. A document
    with a `suggested_label` is a label error. Of the others, each group keeps one: from the test
    split if it can, then with the group's commonest label, and then the first in the input.
    """
    is_error = docs["suggested_label"].is_valid().to_numpy()
    errors, docs = docs.filter(is_error), docs.filter(~is_error)
    root = docs["root"].to_numpy()
    split = pc.index_in(docs["split"].fill_null("train"), _SPLITS).to_numpy()
    order = np.lexsort((docs["position"].to_numpy(), -_votes(docs), split, root))
    is_first = run_boundaries(root[order])[:-1]
    rows, kept = order[~is_first], order[is_first][is_first.cumsum() - 1][~is_first]
    node = docs["node"].to_numpy()
    reasons = np.where(node[rows] == node[kept], "copy", "near_copy")
    reasons = np.where((split[kept] == 0) & (split[rows] != 0), "in_test", reasons)
    copies = with_reason(docs.take(rows), pa.array(reasons, pa.string()), docs.take(kept))
    return pa.concat_tables([copies, with_reason(errors, pa.repeat("label_error", len(errors)))])


def _votes(docs: pa.Table) -> Ints:
    """Count the documents of each one's group that have its label. With no label, that is 0."""
    label = as_array(docs["label"]).dictionary_encode().indices.fill_null(-1).to_numpy()
    _, group = np.unique(docs["root"].to_numpy(), return_inverse=True)
    _, pair = np.unique(group * (len(docs) + 1) + label + 1, return_inverse=True)
    return np.where(label < 0, 0, np.bincount(pair)[pair])


def with_reason(docs: pa.Table, reason: pa.Array, kept: pa.Table | None = None) -> pa.Table:
    """Return rows of `removed`, with `position` in place of `file` and `row`.

    `kept` has, for each document, the one that stays in its place.
    """
    nulls = pa.nulls(len(docs), pa.string())
    rows = docs.select(_DESCRIBED).append_column("reason", reason)
    for name, source in {"duplicate_of": "id", "kept_label": "label", "kept_text": "text"}.items():
        rows = rows.append_column(name, nulls if kept is None else kept[source])
    return rows
