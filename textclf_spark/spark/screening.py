"""Look at a new batch: through the current model's eyes, and beside the batches before it."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from textclf_spark.models import saving
from textclf_spark.models.predictor import Predictor
from textclf_spark.models.trial import Trial
from textclf_spark.spark import platform
from textclf_spark.spark.buckets import Buckets
from textclf_spark.spark.corpus import Corpus, texts, usable
from textclf_spark.spark.parcels import Tables
from textclf_spark.stats import census, drift
from textclf_spark.stats.counts import Counts
from textclf_spark.stats.plan import TEST, Plan
from textclf_spark.stats.tables import add

_SAMPLE_BYTES = 32 << 20


class Screening(NamedTuple):
    confusion: pa.Table
    unsure: int
    """Documents whose margin is low."""


def screen(corpus: Corpus, plan: Plan, current: Predictor, low_margin: float | None) -> Screening:
    model = platform.ship(corpus.spark, saving.to_tables(current))
    parts = partial(_screen, plan, saving.describe(current), model, low_margin or 0.0)
    rows = corpus.docs.total(parts, add, corpus.scratch("screening"))
    assert rows is not None
    unsure = np.asarray(rows["label"].is_null()) & np.asarray(rows["predicted"].is_null())
    return Screening(rows.filter(~unsure), int(rows["count"].to_numpy()[unsure].sum()))


def sample(corpus: Corpus, plan: Plan, part: int, most: int) -> pa.Table | None:
    """A part's documents, or a sample that fits the driver, in an order that has no meaning."""
    bytes_each = corpus.docs.size / (plan.size + plan.test_size)
    size = max(1, min(most, int(_SAMPLE_BYTES / bytes_each)))
    own = partial(_drawn, plan, part, 1.2 * size / max(plan.layout.size([part]), 1))
    return corpus.docs.total(own, partial(_first, size), corpus.scratch("held-out"))


def moving_terms(
    corpus: Corpus, buckets: Buckets, batch: drift.Side, history: drift.Side
) -> pa.Table:
    changes = partial(_changes, batch, history)
    found = buckets.parcels.total(changes, drift.movers, corpus.scratch("drift"))
    return pa.schema(drift.TERMS).empty_table() if found is None else found


def _screen(
    plan: Plan, description: dict[str, Any], model: platform.Shipped, low: float, tables: Tables
) -> Tables:
    """Rows of a confusion table. One with neither label counts the unsure documents."""
    current = saving.restore(description, model.tables())
    for docs in map(usable, tables):
        if len(docs := docs.filter(plan.parts(docs)[0] != TEST)):
            trial = Trial.of(current, texts(docs), docs["label"])
            yield (confusion := trial.confusion())
            unsure = {"count": int((trial.margins() < low).sum())}
            yield pa.Table.from_pylist([unsure], confusion.schema)


def _drawn(plan: Plan, part: int, share: float, tables: Tables) -> Tables:
    for docs in map(usable, tables):
        own = (plan.parts(docs)[0] == part) & (census.draw(docs) <= share * 2.0**64)
        if own.any():
            yield docs.filter(own)


def _first(size: int, docs: pa.Table) -> pa.Table:
    return docs.take(np.lexsort((np.asarray(docs["id"]), census.draw(docs)))[:size])


def _changes(batch: drift.Side, history: drift.Side, tables: Tables) -> Tables:
    for table in tables:
        yield drift.term_changes(batch, history, Counts.from_table(table, len(batch.cells)))
