"""Fit one candidate on one fold, for classifiers that need the term matrix."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.classifiers.training import TrainingBatch, TrainingSet
from textclf_spark.classifiers.weighting import IDF
from textclf_spark.core.arrays import Ints, as_array
from textclf_spark.core.hashing import hash_strings, mix
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.fold_plan import Fold
from textclf_spark.counting.counts import ClassCounts
from textclf_spark.model.classifier import FoldConstants, MatrixClassifier, select_columns
from textclf_spark.model.embedding import classifier_type
from textclf_spark.model.grid import Candidate
from textclf_spark.selection.selected import SelectedTerms

# Documents, and their counts of every selected term.
DocsAndCounts = tuple[pa.Table, sparse.csr_array]
# The score of a class that all documents have. Finite, so that differences of scores are too.
_CERTAIN_SCORE = 50.0


@dataclass(frozen=True)
class FoldFit:
    """The training data of one candidate on one fold, and the means to fit it."""

    selected: SelectedTerms
    fold: Fold
    candidate: Candidate

    @cached_property
    def columns(self) -> Ints:
        """The positions of the terms that the fold selected for any of its problems."""
        columns = self.selected.columns(self.fold, self.candidate.selection)
        return columns[0] if len(columns) == 1 else np.unique(np.concatenate(columns))

    @cached_property
    def counts(self) -> ClassCounts:
        return self.selected.training_counts(self.fold).take(self.columns)

    @cached_property
    def constants(self) -> FoldConstants:
        """The idf, and a fixed score for each class that cannot be learned; NaN for the rest."""
        docs, size = self.counts.docs, self.counts.size
        fixed = np.select([docs == 0, docs == size], [-np.inf, _CERTAIN_SCORE], np.nan)
        if not len(self.columns):  # With no terms to learn from, the other classes get their prior.
            share = np.where(np.isnan(fixed), docs / size, 0.5)
            fixed = np.where(np.isnan(fixed), self.counts.mode.probability_to_score(share), fixed)
        return FoldConstants(IDF[self.candidate.weighting.idf](self.counts.total_df, size), fixed)

    @property
    def matrix_bytes(self) -> float:
        """The size of the training data: 12 bytes per non-zero, and 1 per document and class."""
        return float(12 * self.counts.total_df.sum() + self.counts.size * len(self.counts.docs))

    def keep_fold_terms(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Drop other folds' terms: chosen with this fold's held-out labels, they would leak."""
        return select_columns(counts, [self.columns])[0]

    def matrix(self, docs: pa.Table, counts: sparse.csr_array) -> sparse.csr_array:
        """Return what the candidate reads of some documents, before any weighting."""
        return counts

    def weighted(self, counts: sparse.csr_array) -> sparse.csr_array:
        return self.candidate.weighting.apply(self.keep_fold_terms(counts), self.constants.idf)

    def training_batches(self, blocks: Iterable[DocsAndCounts]) -> Iterator[TrainingBatch]:
        """Yield the fold's training documents from each block, weighted."""
        plan = self.selected.plan
        label_hashes = hash_strings(pa.array(plan.labels))
        for docs, counts in blocks:
            rows = np.flatnonzero(np.isin(plan.parts(docs)[self.fold.repeat], self.fold.train))
            if len(rows):
                x = self.weighted(self.matrix(docs, counts)[rows])
                docs = docs.select(["id", "fingerprint", "label"]).take(rows)
                y = plan.mode.indicator(plan.truth(docs), len(label_hashes))
                # Solvers sort by these keys, so that their results do not depend on partitions.
                content_hashes = mix(label_counts.text_hash(docs) + y @ label_hashes)
                keys = np.column_stack([content_hashes, hash_strings(as_array(docs["id"]))])
                yield TrainingBatch(x, y[:, self.constants.learned_classes], keys)

    def training_set(
        self, blocks: Callable[[], Iterable[DocsAndCounts]], seed: int, iterations: int
    ) -> TrainingSet:
        return TrainingSet(
            lambda: self.training_batches(blocks()),
            len(self.columns),
            self.counts.docs[self.constants.learned_classes],
            self.counts.size,
            self.counts.mode,
            seed,
            iterations,
        )

    def fit(self, data: TrainingSet) -> MatrixClassifier:
        fit = self.candidate.kind.fit
        scorer = fit(data, **self.candidate.arguments) if fit and len(data.docs) else None
        return classifier_type(self.candidate)(self.candidate, data.mode, self.constants, scorer)
