"""Keep each training set to the terms of its own topic model, though all models' are counted."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools
from textclf_spark.corpus.cell_layout import CellLayout
from textclf_spark.features.marks import FOLD_TOPIC, topic_prefix


def topic_model_key(layout: CellLayout, parts: Sequence[int]) -> tuple[int, ...] | None:
    """Return the key of a training set's topic model: its parts, or None if it has them all."""
    total = layout.size(range(len(layout.docs)))
    return None if layout.size(parts) * layout.repeats == total else tuple(map(int, parts))


def permitted_terms(terms: pa.Array, layout: CellLayout, parts: Sequence[int]) -> Bools:
    """Mark all terms but other training sets' topics, whose models saw held-out documents."""
    topics = np.flatnonzero(_starts_with(terms, "topic"))
    allowed = np.ones(len(terms), bool)
    topic_terms = terms.take(topics)
    fitted = _starts_with(topic_terms, FOLD_TOPIC) | _starts_with(topic_terms, topic_prefix(None))
    if fitted.any():
        allowed[topics] = ~fitted | _starts_with(
            topic_terms, topic_prefix(topic_model_key(layout, parts))
        )
    return allowed


def _starts_with(terms: pa.Array, prefix: str) -> Bools:
    return np.asarray(pc.starts_with(terms, prefix), bool)
