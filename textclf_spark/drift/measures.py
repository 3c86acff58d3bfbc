"""Measure drift: how a batch differs from its history, which is the batches before it."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Floats, Ints, log_odds, ratio
from textclf_spark.core.tables import table_from_rows
from textclf_spark.counting.buckets import TermBuckets
from textclf_spark.counting.counts import Counts
from textclf_spark.selection.term_scores import ContingencyTable, chi2

LOW_MARGIN_SHARE = 0.05
_TOP_TERMS = 100
_MEASURE_COLUMNS = {"measure": pa.string(), "batch": pa.float64(), "history": pa.float64()}
_CLASS_COLUMNS = {"label": pa.string(), "documents": pa.int64()}
_CLASS_COLUMNS |= dict.fromkeys(["share", "history_share"], pa.float64())
_TERM_COLUMNS = {"term": pa.string(), "change": pa.string()}
_TERM_COLUMNS |= dict.fromkeys(["share", "history_share", "chi2"], pa.float64())


class DocumentSet(NamedTuple):
    """The size and class counts of a batch, or of its history."""

    documents: int
    classes: Mapping[str, int]
    cells: Floats  # (cells,): 1 for the cells that together count each of its documents once


def margins(score: Floats, known_terms: Ints) -> Floats:
    """Return each prediction's |log-odds| over sqrt(known terms), as log-odds grow with length."""
    result: Floats = np.abs(log_odds(score)) / np.sqrt(np.maximum(known_terms, 1))
    return result


def low_margin(held_out: Floats) -> float | None:
    """Return the margin that `LOW_MARGIN_SHARE` of the held-out margins fall below."""
    return float(np.quantile(held_out, LOW_MARGIN_SHARE)) if len(held_out) else None


def _class_shares(batch: DocumentSet, history: DocumentSet) -> pa.Table:
    rows = []
    for label in sorted({*batch.classes, *history.classes}):
        count, earlier = batch.classes.get(label, 0), history.classes.get(label, 0)
        rows.append((label, count, count / batch.documents, earlier / history.documents))
    return table_from_rows(rows, _CLASS_COLUMNS)


def predicted_shares(
    classes: Sequence[str], predicted: Ints, documents: int, history_shares: Sequence[float]
) -> pa.Table:
    """Return `drift_classes` for predictions. A last count, if not 0, is of those with no label."""
    rows = [
        (label, count, count / documents if documents else 0.0, earlier)
        for label, count, earlier in zip_longest(classes, predicted.tolist(), history_shares)
        if label is not None or count
    ]
    return table_from_rows(rows, _CLASS_COLUMNS)


def moving_terms(buckets: TermBuckets, batch: DocumentSet, history: DocumentSet) -> pa.Table:
    """Run the pass that finds the terms whose share of documents rose or fell the most."""
    per_bucket = partial(_term_changes, batch, history)
    changes = buckets.tables.aggregate(partial(map, per_bucket), _top_changes)
    return pa.schema(_TERM_COLUMNS).empty_table() if changes is None else changes


def _term_changes(batch: DocumentSet, history: DocumentSet, bucket: pa.Table) -> pa.Table:
    """Return a bucket's terms whose share of documents changed the most, by chi-squared.

    Two rows with no term count the batch's occurrences of `all` terms and of `unknown` ones.
    """
    counts = Counts.from_table(bucket, len(batch.cells))
    (tf, df), (_, old_df) = (counts.weighted_totals(side.cells) for side in (batch, history))
    totals = {"all": tf.sum(), "unknown": tf[old_df == 0].sum()}
    rows = [(None, name, total, 0, 0) for name, total in totals.items()]
    changes = top_term_changes(counts.terms, (df, batch.documents), (old_df, history.documents))
    return pa.concat_tables([table_from_rows(rows, _TERM_COLUMNS), changes])


def top_term_changes(terms: pa.Array, batch: tuple[Any, int], history: tuple[Any, int]) -> pa.Table:
    """Return the terms that rose and fell the most, given each side's df and documents."""
    (df, size), (old_df, old_size) = batch, history
    df, old_df = np.asarray(df, float), np.asarray(old_df, float)
    cells = ContingencyTable.from_margins(df, df + old_df, np.array(size, float), size + old_size)
    score, shares, parts = chi2(cells), (df / size, old_df / old_size), []
    for change, moved in {"rose": shares[0] > shares[1], "fell": shares[0] < shares[1]}.items():
        rows = np.flatnonzero(moved)
        if len(rows) > _TOP_TERMS:
            rows = rows[score[rows] >= np.partition(score[rows], -_TOP_TERMS)[-_TOP_TERMS]]
        columns = [terms.take(rows), pa.repeat(change, len(rows))]
        columns += [values[rows] for values in (*shares, score)]
        parts.append(pa.table(columns, schema=pa.schema(_TERM_COLUMNS)))
    return _top_each_way(pa.concat_tables(parts))


def _top_each_way(changes: pa.Table) -> pa.Table:
    ranked = changes.sort_by([("chi2", "descending"), ("term", "ascending")])
    tops = [ranked.filter(pc.field("change") == change)[:_TOP_TERMS] for change in ("rose", "fell")]
    return pa.concat_tables(tops)


def _top_changes(changes: pa.Table) -> pa.Table:
    """Merge tables of `_term_changes`: add their totals, and keep the top terms each way."""
    totals = [(None, name, _occurrences(changes, name), 0, 0) for name in ("all", "unknown")]
    return pa.concat_tables([table_from_rows(totals, _TERM_COLUMNS), _top_each_way(changes)])


def measure_table(rows: Sequence[tuple[str, float | None, float | None]]) -> pa.Table:
    """Return the `drift` table, from rows of a measure and its value in the batch and before."""
    return table_from_rows(rows, _MEASURE_COLUMNS)


def drift_tables(
    batch: DocumentSet, history: DocumentSet, changes: pa.Table, low_share: float | None
) -> dict[str, pa.Table]:
    """Return the drift tables by name. `low_share` is the share of the batch with a low margin."""
    unknown = float(ratio(_occurrences(changes, "unknown"), _occurrences(changes, "all")))
    measures = [
        ("documents", batch.documents, history.documents),
        ("unknown_term_rate", unknown, None),
        ("low_margin_share", low_share, None if low_share is None else LOW_MARGIN_SHARE),
    ]
    return {
        "drift": measure_table(measures),
        "drift_classes": _class_shares(batch, history),
        "drift_terms": changes.filter(changes["term"].is_valid()),
    }


def _occurrences(changes: pa.Table, name: str) -> float:
    return float(changes.filter(pc.field("change") == name)["share"].to_numpy().sum())


def vocabulary_changes(old: pa.Array, new: pa.Array) -> pa.Table:
    """Return the terms that entered a model, and those that left it."""
    old_positions = pc.index_in(new, old)
    stayed = np.zeros(len(old), bool)
    stayed[old_positions.drop_null().to_numpy()] = True
    parts = {"entered": new.filter(old_positions.is_null()), "left": old.filter(pa.array(~stayed))}
    return pa.concat_tables(
        pa.table({"term": terms, "change": pa.repeat(change, len(terms))})
        for change, terms in parts.items()
    )
