"""The weights of a blend: a linear stack of its members' scores (Wolpert, 1992; Breiman, 1996)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from textclf_spark.classifiers.scores import Scores
from textclf_spark.core.arrays import Floats, Ints
from textclf_spark.core.stored import Stored
from textclf_spark.model.grid import Candidate

# Every member's weight if none helps. A blend then still answers, though with no confidence.
_TOKEN_WEIGHT = 1e-3


def length_scale(member: Candidate, scored: Scores) -> Floats:
    """Return the factors (documents, problems) by which a member's scores enter a blend.

    Naive Bayes grows surer with every term, so unscaled it would outvote the rest on long texts.
    """
    if member.kind.is_naive_bayes:
        return 1 / np.sqrt(np.maximum(scored.length, 1))
    return np.ones(scored.length.shape)


def scale_by_length(member: Candidate, scored: Scores) -> Scores:
    return replace(scored, scores=scored.scores * length_scale(member, scored)[:, :, None])


@dataclass(frozen=True)
class BlendWeights:
    """A non-negative weight for each member. Multi-label: `bias` is added to every "yes"."""

    weights: Annotated[Sequence[float], Stored("weights")]
    bias: Annotated[float, Stored("bias")] = 0.0

    @classmethod
    def fit(cls, scores: Floats, truth: Ints, multilabel: bool) -> BlendWeights:
        """Minimise the log loss of the softmax of the weighted sum of held-out scores.

        `scores` is (rows, members, answers), scaled by length, and `truth` is each row's answer.
        A penalty draws the weights towards 1. It matters only where rows are few or all right.
        """
        from scipy.optimize import minimize

        n_members, n_answers = scores.shape[1:]
        if multilabel:  # The bias is the weight of one more member, which always says yes.
            scores = np.append(scores, np.tile([0.0, 1.0], (len(scores), 1, 1)), axis=1)
        # A class that a fold never saw scores -inf. No weight can make its documents right.
        is_possible = np.asarray(np.isfinite(scores).all(axis=1))
        rows = np.flatnonzero((is_possible & (np.arange(n_answers) == truth[:, None])).any(axis=1))
        finite = np.where(is_possible[rows, None], scores[rows], 0)
        true_scores = finite[np.arange(len(rows)), :, truth[rows]]
        # As (members, answers * rows), since NumPy is slow to reduce along a short last axis.
        leads = (finite - true_scores[:, :, None]).transpose(1, 2, 0).reshape(scores.shape[1], -1)
        excluded = np.where(is_possible[rows].T, 0, -np.inf).copy(order="C")
        start, size = np.append(np.ones(n_members), [0.0] * multilabel), max(len(rows), 1)

        def mean_loss(weights: Floats) -> tuple[float, Floats]:
            logits = (weights @ leads).reshape(excluded.shape) + excluded
            largest = logits.max(axis=0)
            odds = np.exp(logits - largest)
            total, shift = odds.sum(axis=0), weights - start
            loss = (largest + np.log(total)).sum() + shift @ shift / 2
            return loss / size, (leads @ (odds / total).ravel() + shift) / size

        bounds = [(0, None)] * n_members + [(None, None)] * multilabel
        options = {"ftol": 1e-10, "gtol": 1e-7}
        best = minimize(mean_loss, start, jac=True, bounds=bounds, options=options).x
        weights = best[:n_members] if best[:n_members].any() else np.full(n_members, _TOKEN_WEIGHT)
        return cls(weights.tolist(), float(best[-1]) if multilabel else 0.0)

    def combine(self, members: Sequence[Scores]) -> Scores:
        """Return the blend's scores, from those of its members after `scale_by_length`."""
        used = [(w, scored) for w, scored in zip(self.weights, members, strict=True) if w]
        scores = np.sum([weight * scored.scores for weight, scored in used], axis=0)
        scores[:, :, -1] += self.bias
        # The scores are already scaled, so calibration needs to know only whether there is any.
        has_evidence = np.any([scored.length > 0 for _, scored in used], axis=0)
        known_terms = np.max([scored.known_terms for _, scored in used], axis=0)
        return Scores(scores, has_evidence.astype(float), known_terms)
