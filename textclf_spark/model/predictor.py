"""The whole path from text to answer. Spark jobs and `Model` both use it, so they agree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.classifiers.scores import Scores, row_slices
from textclf_spark.core.arrays import Ints
from textclf_spark.decision.rule import DecisionRule, Decisions
from textclf_spark.features.analyser import Analyser, split_batches
from textclf_spark.features.vocabulary import Vocabulary
from textclf_spark.model import prediction_table, rule_outputs
from textclf_spark.model.classifier import CountClassifier, MatrixClassifier, masked
from textclf_spark.model.fitting import own_columns
from textclf_spark.model.grid import Candidate
from textclf_spark.selection.selected import SelectedTerms


@dataclass(frozen=True)
class Predictor:
    analyser: Analyser
    classes: Sequence[str]
    terms: pa.Array
    columns: Sequence[Ints]
    """For each problem, its positions in `terms`."""
    candidate: Candidate
    classifier: CountClassifier | MatrixClassifier | None
    """None if the candidate is a reader."""
    rule: DecisionRule

    @classmethod
    def fit(
        cls,
        selected: SelectedTerms,
        candidate: Candidate,
        rule: DecisionRule,
        analyser: Analyser,
        learned: MatrixClassifier | None = None,
    ) -> Predictor:
        """On all training documents. A candidate that needs the matrix comes already `learned`."""
        plan, classifier = selected.plan, None
        columns = selected.columns(plan.final, candidate.selection)
        if learned:
            columns = [own_columns(selected, plan.final, candidate)]
        elif candidate.reader:
            columns = [columns[0][:0]]
        else:
            problems = selected.problems(selected.training(plan.final), columns)
            classifier = CountClassifier.fit(candidate, problems)
        used = np.unique(np.concatenate(columns))
        return cls(
            _narrowed(analyser, candidate),
            plan.classes,
            selected.counts.terms.take(used),
            [np.searchsorted(used, own).astype(np.int32) for own in columns],
            candidate,
            learned or classifier,
            rule,
        )

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.terms)

    def counts(self, texts: Sequence[pa.Array]) -> sparse.csr_array:
        """(documents, terms), of one batch."""
        return self._vocabulary.vectorise(self.analyser, texts)

    def decide(self, texts: Sequence[pa.Array]) -> Iterator[tuple[Scores, Decisions]]:
        """In order, some documents at a time; once even if there are none."""
        for batch in split_batches(texts) if len(texts[0]) else [texts]:
            x = self.counts(batch) if self.classifier else None
            read = rule_outputs.read([self.candidate], self.analyser, batch)
            runs = row_slices(len(batch[0]), len(self.classes))
            for rows in runs:
                own = {name: reading[rows] for name, reading in read.items()}
                scored = self._score(x if x is None or len(runs) == 1 else x[rows], own)
                scored = rule_outputs.overridden(scored, self.candidate, self.classes, own)
                yield scored, self.rule.decide(scored)

    def table(self, texts: Sequence[pa.Array]) -> pa.Table:
        return pa.concat_tables(
            prediction_table.table(self.candidate, self.rule, self.classes, *part)
            for part in self.decide(texts)
        )

    def _score(self, x: sparse.csr_array | None, read: rule_outputs.Readings) -> Scores:
        if self.classifier:
            return self.classifier.score(masked(x, self.columns))
        assert self.candidate.reader
        return rule_outputs.score(self.candidate.reader, self.classes, read)


def _narrowed(analyser: Analyser, candidate: Candidate) -> Analyser:
    """Without what only other candidates read, so that predicting does not ask for it."""
    if candidate.reader:
        analyser = replace(analyser, families=(), word_ngrams=True)
    else:
        analyser = replace(analyser, max_n=candidate.selection.max_n)
    read = {*candidate.columns, *(name for own in analyser.families for name in own.columns)}
    others = tuple(name for name in analyser.other_columns if name in read)
    return replace(analyser, other_columns=others)
