"""Look at a new batch: through the current model's eyes, and beside the batches before it."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from textclf_spark.core.sampling import bottom_k
from textclf_spark.core.tables import sum_by_key
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.documents import Corpus, texts, usable
from textclf_spark.corpus.fold_plan import TEST, FoldPlan
from textclf_spark.counting.buckets import TermBuckets
from textclf_spark.counting.counts import Counts
from textclf_spark.drift import measures
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.partitioning import Tables
from textclf_spark.model import saving
from textclf_spark.model.predictor import Predictor
from textclf_spark.retraining.labelled_predictions import LabelledPredictions

_SAMPLE_BYTES = 32 << 20


class Screening(NamedTuple):
    confusion: pa.Table
    unsure: int
    """Documents whose margin is low."""


def screen(
    corpus: Corpus, plan: FoldPlan, current: Predictor, low_margin: float | None
) -> Screening:
    model = corpus.engine.broadcast(saving.to_tables(current))
    parts = partial(_screen, plan, saving.describe(current), model, low_margin or 0.0)
    rows = corpus.docs.aggregate(parts, sum_by_key)
    assert rows is not None
    unsure = np.asarray(rows["label"].is_null()) & np.asarray(rows["predicted"].is_null())
    return Screening(rows.filter(~unsure), int(rows["count"].to_numpy()[unsure].sum()))


def sample(corpus: Corpus, plan: FoldPlan, part: int, most: int) -> pa.Table | None:
    """A part's documents, or a sample that fits the driver, in an order that has no meaning."""
    bytes_each = corpus.docs.nbytes / (plan.size + plan.test_size)
    size = max(1, min(most, int(_SAMPLE_BYTES / bytes_each)))
    own = partial(_drawn, plan, part, 1.2 * size / max(plan.layout.size([part]), 1))
    drawn = corpus.docs.aggregate(own, partial(bottom_k, size, ["draw", "id"]))
    return drawn and drawn.drop_columns("draw")


def moving_terms(buckets: TermBuckets, batch: measures.Side, history: measures.Side) -> pa.Table:
    changes = partial(_changes, batch, history)
    found = buckets.tables.aggregate(changes, measures.movers)
    return pa.schema(measures.TERMS).empty_table() if found is None else found


def _screen(
    plan: FoldPlan,
    description: dict[str, Any],
    model: Broadcast,
    low: float,
    tables: Tables,
) -> Tables:
    """Rows of a confusion table. One with neither label counts the unsure documents."""
    current = saving.restore(description, model.tables())
    for docs in map(usable, tables):
        if len(docs := docs.filter(plan.parts(docs)[0] != TEST)):
            trial = LabelledPredictions.of(current, texts(docs), docs["label"])
            yield (confusion := trial.confusion())
            unsure = {"count": int((trial.margins() < low).sum())}
            yield pa.Table.from_pylist([unsure], confusion.schema)


def _drawn(plan: FoldPlan, part: int, share: float, tables: Tables) -> Tables:
    for docs in map(usable, tables):
        draw = label_counts.draw(docs)
        own = (plan.parts(docs)[0] == part) & (draw <= share * 2.0**64)
        if own.any():
            yield docs.append_column("draw", pa.array(draw)).filter(own)


def _changes(batch: measures.Side, history: measures.Side, tables: Tables) -> Tables:
    for table in tables:
        yield measures.term_changes(batch, history, Counts.from_table(table, len(batch.cells)))
