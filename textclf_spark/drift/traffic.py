"""The pass that summarises unlabelled documents, as a model sees them."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from textclf_spark.core import arrays, packing
from textclf_spark.core.arrays import Floats, Ints
from textclf_spark.core.hashing import hash_strings, mix
from textclf_spark.core.sampling import bottom_k
from textclf_spark.core.stored import Stored
from textclf_spark.corpus.documents import texts
from textclf_spark.corpus.label_counts import text_hash
from textclf_spark.decision.costs import NO_LABEL
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.model import saving
from textclf_spark.model.predictor import Predictor

SAMPLE_DOCUMENTS = 2_000  # The test of terms takes time and memory in the square of this.
_SAMPLE_ENTRIES = 4_000_000  # Fewer documents are sampled if they have more terms than this.


@dataclass(frozen=True)
class Totals:
    """Sums over all documents."""

    df: Annotated[Ints, Stored("df")]  # (terms,)
    chosen: Annotated[Ints, Stored("chosen")]  # (classes,): by their class before any rejection
    predicted: Annotated[Ints, Stored("predicted")]  # (classes + 1,): the last have no label
    # (2,): the sum, and the sum of squares, of the probabilities that the answers are right
    confidence: Annotated[Floats, Stored("confidence")]

    @classmethod
    def zero(cls, predictor: Predictor) -> "Totals":
        sizes = len(predictor.terms), len(predictor.classes), len(predictor.classes) + 1
        df, chosen, predicted = (np.zeros(size, np.int64) for size in sizes)
        return cls(df, chosen, predicted, np.zeros(2))

    @property
    def documents(self) -> int:
        return int(self.chosen.sum())


class Traffic(NamedTuple):
    """The totals of some unlabelled documents, and which terms a random sample of them have."""

    totals: Totals
    sample: sparse.csr_array  # (documents, terms), 0 or 1


def summarise(docs: Dataset, predictor: Predictor) -> Traffic:
    """Run the pass. A record that could not be read is left out."""
    model = docs.engine.broadcast(saving.to_tables(predictor))
    summary = docs.aggregate(partial(_summarise, saving.describe(predictor), model), _combine)
    if summary is None:
        return Traffic(Totals.zero(predictor), sparse.csr_array((0, len(predictor.terms))))
    (totals,) = packing.unpack(Totals, summary)
    terms = _sample_of(summary)["terms"]
    ones = np.ones(len(arrays.flat_values(terms)))
    return Traffic(totals, arrays.lists_to_csr(ones, terms, len(predictor.terms)))


def _summarise(description: dict[str, Any], model: Broadcast, tables: Tables) -> Tables:
    predictor = saving.restore(description, model.tables())
    totals, samples = Totals.zero(predictor), list[pa.Table]()
    for table in tables:
        docs = table.filter(pc.not_equal(table["skip"], "malformed").fill_null(True))
        if not len(docs):
            continue
        _add_decisions(totals, predictor, docs)
        x = predictor.counts(texts(docs)) if predictor.classifier else _no_terms(len(docs))
        totals.df[:] += np.bincount(x.indices, minlength=len(totals.df))
        # With the id in the hash, copies of a text are drawn independently.
        ids = arrays.as_array(docs["id"]).fill_null("")
        draw = mix(hash_strings(ids) + text_hash(docs))
        terms = pa.ListArray.from_arrays(x.indptr.astype(np.int32), x.indices.astype(np.int32))
        samples = [_truncate([*samples, pa.table({"draw": draw, "terms": terms})])]
    yield from (_to_row(totals, sample) for sample in samples)


def _no_terms(documents: int) -> sparse.csr_array:
    return sparse.csr_array((documents, 1))


def _add_decisions(totals: Totals, predictor: Predictor, docs: pa.Table) -> None:
    n_classes = len(predictor.classes)
    for _, decided in predictor.decide(texts(docs)):
        totals.chosen[:] += np.bincount(decided.chosen, minlength=n_classes)
        p = decided.probability_correct
        totals.confidence[:] += p.sum(), p @ p
        if predictor.rule.policy.multilabel:
            unlabelled = ~decided.predicted.any(axis=1)
            totals.predicted[:] += np.append(decided.predicted.sum(axis=0), unlabelled.sum())
        else:
            answers = np.where(decided.predicted == NO_LABEL, n_classes, decided.predicted)
            totals.predicted[:] += np.bincount(answers, minlength=n_classes + 1)


def _truncate(samples: list[pa.Table]) -> pa.Table:
    """Keep the documents with the lowest draws, and as many as fit the driver."""
    sample = bottom_k(SAMPLE_DOCUMENTS, ["draw"], pa.concat_tables(samples))
    sizes = pc.list_value_length(sample["terms"]).to_numpy()
    entries_before = sizes.cumsum() - sizes
    return sample[: int((entries_before <= _SAMPLE_ENTRIES).sum())]


def _to_row(totals: Totals, sample: pa.Table) -> pa.Table:
    """Pack the totals and the whole sample into one row."""
    row = packing.pack([totals])
    for name in sample.column_names:
        values = arrays.as_array(sample[name])
        row = row.append_column(name, pa.LargeListArray.from_arrays([0, len(values)], values))
    return row


def _sample_of(rows: pa.Table) -> pa.Table:
    return pa.table({name: pc.list_flatten(rows[name]) for name in ("draw", "terms")})


def _combine(rows: pa.Table) -> pa.Table:
    fields = zip(*(vars(part).values() for part in packing.unpack(Totals, rows)), strict=True)
    totals = Totals(*(np.sum(values, axis=0) for values in fields))
    return _to_row(totals, _truncate([_sample_of(rows)]))
