"""Each training set has a topic model of its own. All are counted, but it may use only that one."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools
from textclf_spark.corpus.cell_layout import CellLayout
from textclf_spark.features.marks import FOLD_TOPIC, topic_prefix


def owner(layout: CellLayout, parts: Sequence[int]) -> tuple[int, ...] | None:
    """What names a training set's topic model. None if it is all the training documents."""
    everything = layout.size(range(len(layout.docs)))
    return None if layout.size(parts) * layout.repeats == everything else tuple(map(int, parts))


def permitted(terms: pa.Array, layout: CellLayout, parts: Sequence[int]) -> Bools:
    """All terms but the topics of other training sets, whose models saw held-out documents."""
    topics = np.flatnonzero(_start(terms, "topic"))
    allowed = np.ones(len(terms), bool)
    named = terms.take(topics)
    if (fitted := _start(named, FOLD_TOPIC) | _start(named, topic_prefix(None))).any():
        allowed[topics] = ~fitted | _start(named, topic_prefix(owner(layout, parts)))
    return allowed


def _start(terms: pa.Array, prefix: str) -> Bools:
    return np.asarray(pc.starts_with(terms, prefix), bool)
