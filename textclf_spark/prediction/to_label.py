"""The `to_label` table: documents that the model is unsure of, and that differ from one another.

A pass keeps the documents with the smallest margins, several times as many as are wanted. The
driver then chooses a varied few of those.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Floats, as_array, log_odds
from textclf_spark.corpus.documents import Corpus, text_names, texts, usable
from textclf_spark.corpus.label_counts import text_hash
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.partitioning import Tables
from textclf_spark.model import prediction_table, saving
from textclf_spark.model.prediction_table import Extras
from textclf_spark.model.predictor import Predictor
from textclf_spark.prediction import variety
from textclf_spark.prediction.steps import predictions_schema

# With fewer candidates for each place the choice is less varied, and with more, less uncertain.
_CANDIDATES_EACH, _MAX_CANDIDATES, _MAX_TEXT_BYTES = 15, 5_000, 64 << 20
_MAX_PASSES, _MAX_EACH_PASS = 10, 1_000
_ORDER = [(name, "ascending") for name in ("margin", "draw", "id")]


def choose(corpus: Corpus, predictor: Predictor, count: int) -> list[pa.Table]:
    """Return up to `count` documents, the most useful first, as tables of the corpus's rows.

    If one pass gives too few, as when near-copies crowd it, the next finds more unlike those.
    """
    engine, size = corpus.engine, min(_CANDIDATES_EACH * count, _MAX_CANDIDATES)
    model, chosen = engine.broadcast(saving.to_tables(predictor)), list[pa.Table]()
    for _ in range(_MAX_PASSES):
        earlier = [pa.table({"text": _whole_texts(docs)}) for docs in chosen]
        unlike = engine.broadcast(earlier) if earlier else None
        with_margins = partial(_with_margins, saving.describe(predictor), model, unlike)
        candidates = corpus.docs.aggregate(with_margins, partial(_least_sure, size))
        if candidates is None:
            break
        weights = 1 - candidates["margin"].to_numpy()
        missing = count - sum(map(len, chosen))
        rows = variety.choose_varied(
            _whole_texts(candidates), weights, min(missing, _MAX_EACH_PASS)
        )
        chosen.append(candidates.take(rows))
        if len(rows) == missing:
            break
    return chosen


def table(
    chosen: Sequence[pa.Table],
    predictor: Predictor,
    top: int,
    text_columns: Sequence[str],
    passthrough: pa.Schema,
) -> tuple[list[pa.Table], pa.Schema, int]:
    """Return the table's rows, its schema, and how many of its columns are not kept ones."""
    extras = Extras(top)
    own = [pa.field(name, pa.string()) for name in (*text_columns, "label")]
    own += extras.fields(predictor.classes)
    kept = {f"keep_{i}": f for i, f in enumerate(passthrough) if f.name not in text_columns}
    tables = []
    for docs in chosen:
        answers = prediction_table.answers(predictor, texts(docs), extras)
        rows = docs.select(["id", *text_names(docs)])
        rows = rows.append_column("label", pa.nulls(len(docs), pa.string()))
        for source, names in (answers, answers.column_names[-2:]), (docs, list(kept)):
            for name in names:
                rows = rows.append_column(name, source[name])
        tables.append(rows)
    return tables, predictions_schema(own, pa.schema(kept.values())), 1 + len(own)


def _with_margins(
    description: dict[str, Any], model: Broadcast, unlike: Broadcast | None, tables: Tables
) -> Tables:
    predictor = saving.restore(description, model.tables())
    earlier = unlike and as_array(pa.concat_tables(unlike.tables())["text"])
    for docs in filter(len, map(usable, tables)):
        whole = _whole_texts(docs)
        is_wanted = np.asarray(pc.match_substring_regex(whole, r"[\pL\pN\pS]"))
        if earlier is not None:
            is_wanted = is_wanted & ~variety.near_copies(whole, earlier)
        if len(docs := docs.filter(pa.array(is_wanted))):
            # Rounded, so that the order does not depend on the last bits of a sum.
            margins = _margins(predictor, docs).round(9)
            docs = docs.append_column("margin", pa.array(margins))
            yield docs.append_column("draw", pa.array(text_hash(docs)))


def _margins(predictor: Predictor, docs: pa.Table) -> Floats:
    """Return each document's lead of its likeliest class over the next, from 0 to 1.

    Multi-label: the same between yes and no, measured from its threshold, for the closest class.
    """
    rule, margins = predictor.rule, []
    for _, decided in predictor.decide(texts(docs)):
        if rule.policy.multilabel:
            distance = np.abs(log_odds(decided.log_p) - np.array(rule.thresholds or 0.0))
            margins.append(np.tanh(distance.min(axis=1) / 2))
        else:
            second, first = np.exp(np.partition(decided.log_p, -2, axis=1)[:, -2:].T)
            margins.append(first - second)
    return np.concatenate(margins)


def _least_sure(size: int, docs: pa.Table) -> pa.Table:
    """Keep one copy each of the `size` texts with the smallest margins, or as many as fit."""
    ranked = pc.sort_indices(docs, _ORDER).to_numpy()
    _, first_copies = np.unique(docs["fingerprint"].to_numpy()[ranked], return_index=True)
    docs = docs.take(ranked[np.sort(first_copies)[:size]])
    sizes = sum(pc.binary_length(text).fill_null(0).to_numpy() for text in texts(docs))
    return docs[: int((np.cumsum(sizes) - sizes <= _MAX_TEXT_BYTES).sum())]


def _whole_texts(docs: pa.Table) -> pa.Array:
    columns = [docs[name].fill_null("") for name in docs.column_names if name.startswith("text_")]
    return as_array(pc.binary_join_element_wise(*columns, "\n"))
