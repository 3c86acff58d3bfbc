"""How a batch differs from the batches before it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Floats, Ints, log_odds, ratio
from textclf_spark.core.tables import table_from_rows
from textclf_spark.counting.counts import Counts
from textclf_spark.selection.term_scores import Cells, chi2

LOW_SHARE = 0.05
_MOVERS = 100
_MEASURES = {"measure": pa.string(), "batch": pa.float64(), "history": pa.float64()}
_CLASSES = {"label": pa.string(), "documents": pa.int64()}
_CLASSES |= dict.fromkeys(["share", "history_share"], pa.float64())
TERMS = {"term": pa.string(), "change": pa.string()}
TERMS |= dict.fromkeys(["share", "history_share", "chi2"], pa.float64())


class Side(NamedTuple):
    """The batch, or its history."""

    documents: int
    classes: Mapping[str, int]
    cells: Floats
    """(cells,): ones where the counts hold each of its documents once."""


def margins(score: Floats, known_terms: Ints) -> Floats:
    """How sure each answer is. Raw log-odds grow with length, whatever the evidence."""
    result: Floats = np.abs(log_odds(score)) / np.sqrt(np.maximum(known_terms, 1))
    return result


def low_margin(held_out: Floats) -> float | None:
    return float(np.quantile(held_out, LOW_SHARE)) if len(held_out) else None


def class_mix(batch: Side, history: Side) -> pa.Table:
    def share(side: Side, label: str) -> float:
        return side.classes.get(label, 0) / side.documents

    rows = [
        (label, batch.classes.get(label, 0), share(batch, label), share(history, label))
        for label in sorted({*batch.classes, *history.classes})
    ]
    return table_from_rows(rows, _CLASSES)


def term_changes(batch: Side, history: Side, counts: Counts) -> pa.Table:
    """Terms by the change in their share of documents, for `movers` to cut down.

    Two rows with no term count the batch's occurrences of `all` terms and of `unknown` ones.
    """
    (tf, df), (_, before) = (counts.weighted_totals(side.cells) for side in (batch, history))
    size = batch.documents + history.documents
    score = chi2(Cells.of(df, df + before, np.array(batch.documents, float), size))
    shares = df / batch.documents, before / history.documents
    totals = {"all": tf.sum(), "unknown": tf[before == 0].sum()}
    parts = [table_from_rows([(None, name, total, 0, 0) for name, total in totals.items()], TERMS)]
    for change, moved in {"rose": shares[0] > shares[1], "fell": shares[0] < shares[1]}.items():
        rows = np.flatnonzero(moved)
        if len(rows) > _MOVERS:
            rows = rows[score[rows] >= np.partition(score[rows], -_MOVERS)[-_MOVERS]]
        columns = [counts.terms.take(rows), pa.repeat(change, len(rows))]
        parts.append(pa.table([*columns, *(v[rows] for v in (*shares, score))], names=[*TERMS]))
    return pa.concat_tables(parts)


def movers(changes: pa.Table) -> pa.Table:
    ranked = changes.sort_by([("chi2", "descending"), ("term", "ascending")])
    totals = [(None, name, _total(changes, name), 0, 0) for name in ("all", "unknown")]
    tops = [ranked.filter(pc.field("change") == change)[:_MOVERS] for change in ("rose", "fell")]
    return pa.concat_tables([table_from_rows(totals, TERMS), *tops])


def tables(
    batch: Side, history: Side, changes: pa.Table, unsure_share: float | None
) -> dict[str, pa.Table]:
    """From what `movers` gives, and the share of the batch whose margin is low."""
    unknown = float(ratio(_total(changes, "unknown"), _total(changes, "all")))
    measures = [
        ("documents", batch.documents, history.documents),
        ("unknown_term_rate", unknown, None),
        ("low_margin_share", unsure_share, None if unsure_share is None else LOW_SHARE),
    ]
    return {
        "drift": table_from_rows(measures, _MEASURES),
        "drift_classes": class_mix(batch, history),
        "drift_terms": changes.filter(changes["term"].is_valid()),
    }


def _total(changes: pa.Table, name: str) -> float:
    return float(changes.filter(pc.field("change") == name)["share"].to_numpy().sum())


def turnover(old: pa.Array, new: pa.Array) -> pa.Table:
    """The terms that entered a model, and those that left it."""
    where = pc.index_in(new, old)
    stayed = np.zeros(len(old), bool)
    stayed[where.drop_null().to_numpy()] = True
    parts = {"entered": new.filter(where.is_null()), "left": old.filter(pa.array(~stayed))}
    return pa.concat_tables(
        pa.table({"term": terms, "change": pa.repeat(change, len(terms))})
        for change, terms in parts.items()
    )
