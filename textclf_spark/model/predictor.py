"""The path from text to prediction. The engines' tasks and `Model` share it, so they agree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from textclf_spark.classifiers.scores import Scores, row_slices
from textclf_spark.core.arrays import Ints
from textclf_spark.core.buffers import large_strings
from textclf_spark.decision.rule import DecisionRule, Decisions
from textclf_spark.features.analyser import Analyser, split_batches
from textclf_spark.features.vocabulary import Vocabulary
from textclf_spark.model import prediction_table, rule_outputs
from textclf_spark.model.blend import Blend, BlendFit
from textclf_spark.model.classifier import CountClassifier, MatrixClassifier, select_columns
from textclf_spark.model.embedding import EmbeddingClassifier, encode
from textclf_spark.model.fused_scoring import FusedScorer
from textclf_spark.model.grid import Candidate, without_unused_terms

if TYPE_CHECKING:  # It imports the engine and the file formats, which predicting does not need.
    from textclf_spark.selection.selected import SelectedTerms


@dataclass(frozen=True)
class Predictor:
    """A whole trained model: analyser, vocabulary, classifier and decision rule."""

    analyser: Analyser
    classes: Sequence[str]
    terms: pa.Array
    columns: Sequence[Ints]  # For each problem, or each member, its terms' positions in `terms`.
    candidate: Candidate
    classifier: CountClassifier | MatrixClassifier | Blend | None  # None if it is rule-based.
    rule: DecisionRule

    @classmethod
    def fit(
        cls,
        selected: SelectedTerms,
        candidate: Candidate,
        rule: DecisionRule,
        analyser: Analyser,
        classifier: CountClassifier | MatrixClassifier | BlendFit | None = None,
    ) -> Predictor:
        """Fit on all training documents. Give `classifier` if counts alone cannot fit it."""
        if isinstance(classifier, BlendFit):
            fits = zip(classifier.members, classifier.classifiers, strict=True)
            members = [cls.fit(selected, member, rule, analyser, fit) for member, fit in fits]
            return cls._of_blend(Blend(members, classifier.weights).folded(), candidate, analyser)
        plan = selected.plan
        columns = selected.columns(plan.final, candidate.selection)
        if not candidate.reads_terms:
            columns = [columns[0][:0]]
        elif classifier:  # It has one scorer, which reads the terms of all problems.
            columns = [columns[0] if len(columns) == 1 else np.unique(np.concatenate(columns))]
        else:
            problems = selected.problem_counts(selected.training_counts(plan.final), columns)
            classifier = CountClassifier.fit(candidate, problems)
        used = np.unique(np.concatenate(columns))
        terms, analyser = selected.counts.terms.take(used), _trim_analyser(analyser, candidate)
        columns = [np.searchsorted(used, positions).astype(np.int32) for positions in columns]
        return cls(analyser, plan.classes, terms, columns, candidate, classifier, rule)

    @classmethod
    def _of_blend(cls, blend: Blend, candidate: Candidate, analyser: Analyser) -> Predictor:
        """Give the members one vocabulary, so that a text is analysed once for all of them."""
        first, by_member = blend.members[0], [member.terms for member in blend.members]
        terms = pc.unique(pa.concat_arrays(by_member)).sort()
        columns = [pc.index_in(own, terms).to_numpy() for own in by_member]
        candidate = replace(candidate, members=tuple(m.candidate for m in blend.members))
        analyser = _trim_analyser(analyser, candidate)
        return cls(analyser, first.classes, terms, columns, candidate, blend, first.rule)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.terms)

    def counts(self, texts: Sequence[pa.Array]) -> sparse.csr_array:
        """Return the term counts (documents, terms) of one batch."""
        return self._vocabulary.vectorise(self.analyser, texts)

    @property
    def embedding_classifiers(self) -> list[tuple[EmbeddingClassifier, float]]:
        """The classifier, or the members of its blend, that have an encoder, with their weights."""
        weighted = [(self.classifier, 1.0)]
        if isinstance(blend := self.classifier, Blend):
            weighted = [
                *zip((m.classifier for m in blend.members), blend.weights.weights, strict=True)
            ]
        return [(c, weight) for c, weight in weighted if isinstance(c, EmbeddingClassifier)]

    @cached_property
    def _fused(self) -> FusedScorer | None:
        if not self.candidate.reads_terms:
            return None
        if not self.classifier or isinstance(self.classifier, Blend) or self.candidate.all_rules:
            return None
        return FusedScorer.build(self.analyser, self._vocabulary, self.classifier)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the fields alone, since the kernel's objects cannot be pickled."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def score(self, texts: Sequence[pa.Array]) -> Iterator[Scores]:
        """Yield scores by chunk, in order. No documents give one empty chunk."""
        if len(texts) == 1 and self._fused:
            strings = large_strings(texts[0])
            chunks = row_slices(len(strings), len(self.classes))
            for rows in chunks:
                yield self._fused.score(strings if len(chunks) == 1 else strings[rows])
            return
        for batch in split_batches(texts) if len(texts[0]) else [texts]:
            x = self.counts(batch) if self.classifier else None
            batch_outputs = rule_outputs.compute([self.candidate], self.analyser, batch)
            batch_outputs |= encode(
                [c for c, _ in self.embedding_classifiers], self.analyser, batch
            )
            chunks = row_slices(len(batch[0]), len(self.classes))
            for rows in chunks:
                outputs = {name: values[rows] for name, values in batch_outputs.items()}
                scored = self._score(x if x is None or len(chunks) == 1 else x[rows], outputs)
                yield rule_outputs.apply_overrides(scored, self.candidate, self.classes, outputs)

    def decide(self, texts: Sequence[pa.Array]) -> Iterator[tuple[Scores, Decisions]]:
        """Yield each chunk of `score` with its decisions."""
        return ((scored, self.rule.decide(scored)) for scored in self.score(texts))

    def table(self, texts: Sequence[pa.Array]) -> pa.Table:
        return pa.concat_tables(
            prediction_table.table(self.candidate, self.rule, self.classes, *chunk)
            for chunk in self.decide(texts)
        )

    def _score(self, x: sparse.csr_array | None, outputs: rule_outputs.RuleOutputs) -> Scores:
        if isinstance(self.classifier, Blend):
            members = zip(self.classifier.members, self.columns, strict=True)
            scores = [
                member._score(select_columns(x, [own])[0], outputs) for member, own in members
            ]
            return self.classifier.combine(scores)
        if isinstance(self.classifier, EmbeddingClassifier):
            return self.classifier.score_vectors(outputs[self.classifier.column])
        if self.classifier:
            return self.classifier.score(select_columns(x, self.columns))
        assert self.candidate.rule_classifier
        return rule_outputs.score(self.candidate.rule_classifier, self.classes, outputs)


def _trim_analyser(analyser: Analyser, candidate: Candidate) -> Analyser:
    """Drop the features and columns that only other candidates use, so predicting needs none."""
    if learners := [c for c in candidate.members or [candidate] if c.reads_terms]:
        longest = max(learner.selection.max_n for learner in learners)
        analyser = without_unused_terms(replace(analyser, max_n=longest), learners)
    else:
        analyser = replace(analyser, families=(), word_ngrams=True)
    family_columns = (name for family in analyser.families for name in family.columns)
    needed = {*candidate.rule_columns, *family_columns}
    others = tuple(name for name in analyser.other_columns if name in needed)
    return replace(analyser, other_columns=others)
