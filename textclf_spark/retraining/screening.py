"""The pass in which the current model classifies a whole batch, before anything is learned."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools
from textclf_spark.core.tables import sum_by_key
from textclf_spark.corpus.documents import Corpus, usable
from textclf_spark.corpus.fold_plan import TEST, FoldPlan
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.partitioning import Tables
from textclf_spark.model import saving
from textclf_spark.model.predictor import Predictor
from textclf_spark.retraining import matching
from textclf_spark.retraining.labelled_predictions import LabelledPredictions, has_label_in

_COLUMNS = pa.schema(
    {"kind": pa.string(), "label": pa.string(), "predicted": pa.string(), "count": pa.int64()}
)


class Screening(NamedTuple):
    """What the current model makes of a batch's training documents."""

    unseen: pa.Table  # The confusion table of the documents whose text the store lacks.
    copies: pa.Table  # That of the new documents whose text it has.
    low_margins: int
    blank: int
    without_known_terms: int  # Only those that are blank, or of a class that the model has.
    labelled_by_id: int  # Documents whose label is their id.
    label_as_text: int  # Documents whose text is the name of a class.


def screen(
    corpus: Corpus, plan: FoldPlan, current: Predictor, low_margin: float | None
) -> Screening:
    model = corpus.engine.broadcast(saving.to_tables(current))
    task = partial(_tally, plan, saving.describe(current), model, low_margin or 0.0)
    rows = corpus.docs.aggregate(task, sum_by_key)
    assert rows is not None
    unseen, copies, *others = (rows.filter(pc.field("kind") == kind) for kind in Screening._fields)
    return Screening(unseen, copies, *(int(other["count"].to_numpy().sum()) for other in others))


def _tally(
    plan: FoldPlan, description: dict[str, Any], model: Broadcast, low_margin: float, tables: Tables
) -> Tables:
    """Yield counts, whose `kind` is the field of `Screening` that they belong to."""
    predictor = saving.restore(description, model.tables())
    new_classes = sorted(set(plan.classes) - set(predictor.classes))
    for docs in map(usable, tables):
        if not len(docs := docs.filter(plan.parts(docs)[0] != TEST)):
            continue
        predictions = LabelledPredictions.predict(predictor, docs)
        of_new_class = has_label_in(docs["label"], new_classes)
        of_new_class &= ~has_label_in(docs["label"], predictor.classes)
        for kind, value in {"unseen": matching.UNSEEN, "copies": matching.COPY}.items():
            # A multi-label model's answers for a topic that it never saw contradict no label.
            counted = (matching.novelty(docs) == value) & ~(of_new_class & plan.mode.multilabel)
            confusion = predictions.confusion(counted)
            kinds = pa.array([kind] * len(confusion), pa.string())
            yield confusion.add_column(0, "kind", kinds).cast(_COLUMNS)
        blank, no_terms = _is_blank(docs), predictions.scored.known_terms == 0
        masks = {
            "low_margins": predictions.margins() < low_margin,
            "blank": blank,
            "without_known_terms": no_terms & (blank | ~of_new_class),
            "label_as_text": np.asarray(pc.is_in(docs["text_0"], pa.array(predictor.classes))),
        }
        if not plan.mode.multilabel:
            masks["labelled_by_id"] = np.asarray(pc.equal(docs["id"], docs["label"]))
        counts = [{"kind": kind, "count": int(mask.sum())} for kind, mask in masks.items()]
        yield pa.Table.from_pylist(counts, _COLUMNS)


def _is_blank(docs: pa.Table) -> Bools:
    texts = (docs[name].fill_null("") for name in docs.column_names if name.startswith("text_"))
    return np.asarray(np.all([pc.equal(pc.utf8_trim_whitespace(t), "") for t in texts], axis=0))
