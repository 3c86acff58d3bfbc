"""The training data of the kinds that read more than the labelled documents' terms."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from textclf_spark.classifiers.training import TrainingBatch
from textclf_spark.core.arrays import Ints, as_array, flat_values
from textclf_spark.core.hashing import hash_strings
from textclf_spark.corpus import label_counts, unlabelled
from textclf_spark.corpus.fold_plan import Fold
from textclf_spark.counting.counts import ClassCounts
from textclf_spark.embedding.encoder import vector_column
from textclf_spark.model.embedding import as_matrix
from textclf_spark.model.fitting import DocsAndCounts, FoldFit
from textclf_spark.model.grid import Candidate
from textclf_spark.selection.selected import SelectedTerms


@dataclass(frozen=True)
class EmbeddingFit(FoldFit):
    """Its matrix is the blocks' column of vectors, which are neither selected nor weighted."""

    dimensions: int

    @cached_property
    def columns(self) -> Ints:
        return np.arange(self.dimensions)

    @cached_property
    def counts(self) -> ClassCounts:
        return self.selected.training_counts(self.fold).take(np.zeros(0, int))

    @property
    def matrix_bytes(self) -> float:
        return super().matrix_bytes + 12 * self.dimensions * self.counts.size

    def matrix(self, docs: pa.Table, counts: sparse.csr_array) -> sparse.csr_array:
        assert self.candidate.encoder
        values = flat_values(docs[vector_column(self.candidate.encoder)])
        return as_matrix(values.reshape(len(docs), self.dimensions))

    def keep_fold_terms(self, counts: sparse.csr_array) -> sparse.csr_array:
        return counts

    def weighted(self, counts: sparse.csr_array) -> sparse.csr_array:
        return counts


class SemiSupervisedFit(FoldFit):
    """Its blocks are of `with_unlabelled_rows`. An unlabelled document's `y` is all false."""

    def training_batches(self, blocks: Iterable[DocsAndCounts]) -> Iterator[TrainingBatch]:
        plan = self.selected.plan
        for docs, counts in blocks:
            if len(rows := np.flatnonzero(unlabelled.in_training(plan, self.fold, docs))):
                docs = docs.select(["id", "fingerprint", "label"]).take(rows)
                truth = pc.index_in(docs["label"], pa.array(plan.classes)).fill_null(-1).to_numpy()
                y = truth[:, None] == self.constants.learned_classes
                hashes = label_counts.text_hash(docs), hash_strings(as_array(docs["id"]))
                yield TrainingBatch(self.weighted(counts[rows]), y, np.column_stack(hashes))


def make_fold_fit(
    selected: SelectedTerms, fold: Fold, candidate: Candidate, dimensions: Mapping[str, int]
) -> FoldFit:
    """Return a candidate's training data. `dimensions` gives the width of each encoder."""
    if candidate.encoder:
        return EmbeddingFit(selected, fold, candidate, dimensions[candidate.encoder])
    return (SemiSupervisedFit if candidate.kind.unlabelled else FoldFit)(selected, fold, candidate)
