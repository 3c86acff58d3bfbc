"""One candidate on one fold, for classifiers that need the matrix."""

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
from textclf_spark.model.classifier import FoldConstants, MatrixClassifier, masked
from textclf_spark.model.grid import Candidate
from textclf_spark.selection.selected import SelectedTerms

Rows = tuple[pa.Table, sparse.csr_array]
"""Documents, and their counts of every selected term."""

# Finite, so that it can be set against a rival's.
_CERTAIN = 50.0


def own_columns(selected: SelectedTerms, fold: Fold, candidate: Candidate) -> Ints:
    """The terms that the fold selected for any of its problems."""
    columns = selected.columns(fold, candidate.selection)
    return columns[0] if len(columns) == 1 else np.unique(np.concatenate(columns))


@dataclass(frozen=True)
class FoldFit:
    selected: SelectedTerms
    fold: Fold
    candidate: Candidate

    @cached_property
    def columns(self) -> Ints:
        return own_columns(self.selected, self.fold, self.candidate)

    @cached_property
    def counts(self) -> ClassCounts:
        return self.selected.training(self.fold).take(self.columns)

    @cached_property
    def frame(self) -> FoldConstants:
        docs, size = self.counts.docs, self.counts.size
        settled = np.select([docs == 0, docs == size], [-np.inf, _CERTAIN], np.nan)
        if not len(self.columns):
            share = np.where(np.isnan(settled), docs / size, 0.5)
            prior = self.counts.mode.probability_to_score(share)
            settled = np.where(np.isnan(settled), prior, settled)
        return FoldConstants(IDF[self.candidate.weighting.idf](self.counts.total_df, size), settled)

    @property
    def matrix_bytes(self) -> float:
        return float(12 * self.counts.total_df.sum() + self.counts.size * len(self.counts.docs))

    def own(self, counts: sparse.csr_array) -> sparse.csr_array:
        # Other folds chose their terms with these documents' labels, so those stay unseen.
        return masked(counts, [self.columns])[0]

    def weighted(self, counts: sparse.csr_array) -> sparse.csr_array:
        return self.candidate.weighting.apply(self.own(counts), self.frame.idf)

    def batches(self, blocks: Iterable[Rows]) -> Iterator[TrainingBatch]:
        """The fold's training documents."""
        plan = self.selected.plan
        labels = hash_strings(pa.array(plan.labels))
        for docs, counts in blocks:
            rows = np.flatnonzero(np.isin(plan.parts(docs)[self.fold.repeat], self.fold.train))
            if len(rows):
                docs = docs.select(["id", "fingerprint", "label"]).take(rows)
                y = plan.mode.indicator(plan.truth(docs), len(labels))
                keys = mix(label_counts.draw(docs) + y @ labels), hash_strings(as_array(docs["id"]))
                x = self.weighted(counts[rows])
                yield TrainingBatch(x, y[:, self.frame.contested], np.column_stack(keys))

    def training(
        self, blocks: Callable[[], Iterable[Rows]], seed: int, iterations: int
    ) -> TrainingSet:
        return TrainingSet(
            lambda: self.batches(blocks()),
            len(self.columns),
            self.counts.docs[self.frame.contested],
            self.counts.size,
            self.counts.mode,
            seed,
            iterations,
        )

    def learn(self, data: TrainingSet) -> MatrixClassifier:
        fit = self.candidate.kind.fit
        scorer = fit(data, **self.candidate.arguments) if fit and len(data.docs) else None
        return MatrixClassifier(self.candidate, data.mode, self.frame, scorer)
