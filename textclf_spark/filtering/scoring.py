"""Score each document for one class, as it is read."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from textclf_spark.classifiers.scores import Scores
from textclf_spark.core.arrays import Floats, as_array
from textclf_spark.core.hashing import hash_strings, mix
from textclf_spark.corpus.documents import texts
from textclf_spark.corpus.label_counts import text_hash
from textclf_spark.engine.base import Broadcast, Engine
from textclf_spark.engine.partitioning import Tables
from textclf_spark.model import saving
from textclf_spark.model.predictor import Predictor

MAX_MARGIN = 1e9  # A rule's answer is certain, and JSON has no infinity.
_DECIMALS = 9  # Equal margins can differ in their last bits, with the order of summation.


def scorer(engine: Engine, predictor: Predictor, label: str) -> Callable[[Tables], Tables]:
    """Return the pass that adds `margin`, `probability` and `draw`, the hash that breaks ties.

    The first two are null in a row that is skipped.
    """
    model = engine.broadcast(saving.to_tables(predictor))
    return partial(_score, saving.describe(predictor), model, list(predictor.classes).index(label))


def margins(scored: Scores, label: int, multilabel: bool) -> Floats:
    """Return the raw log-odds of a class: its score, less the log-sum-exp of the others'."""
    scores, answer = (scored.scores[:, label], 1) if multilabel else (scored.scores[:, 0], label)
    with np.errstate(invalid="ignore"):
        margin = scores[:, answer] - np.logaddexp.reduce(np.delete(scores, answer, 1), axis=1)
    finite: Floats = np.nan_to_num(margin, nan=-MAX_MARGIN).clip(-MAX_MARGIN, MAX_MARGIN)
    return finite.round(_DECIMALS)


def _score(description: dict[str, Any], model: Broadcast, label: int, tables: Tables) -> Tables:
    predictor = saving.restore(description, model.tables())
    multilabel = predictor.rule.policy.multilabel
    for docs in tables:
        chunks = [
            (margins(scored, label, multilabel), np.exp(decided.log_p[:, label]))
            for scored, decided in predictor.decide(texts(docs))
        ]
        is_skipped = docs["skip"].is_valid().to_numpy()
        for name, values in zip(("margin", "probability"), zip(*chunks, strict=True), strict=True):
            docs = docs.append_column(name, pa.array(np.concatenate(values), mask=is_skipped))
        draw = mix(hash_strings(as_array(docs["id"]).fill_null("")) + text_hash(docs))
        yield docs.append_column("draw", pa.array(draw))
