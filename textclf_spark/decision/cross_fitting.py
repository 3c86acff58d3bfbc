"""Fit decision rules so that no document is judged by a rule that it helped to tune."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from textclf_spark.classifiers.scores import Scores
from textclf_spark.core.arrays import Hashes, flat
from textclf_spark.decision.calibration import LEAST_DOCUMENTS
from textclf_spark.decision.rule import DecisionPolicy, DecisionRule, Decisions

PIECES = WHOLE = 5
_SAMPLE_DOCUMENTS, _SAMPLE_SCORES = 50_000, 4_000_000


def sample_size(classes: int) -> int:
    return max(2 * LEAST_DOCUMENTS, min(_SAMPLE_DOCUMENTS, _SAMPLE_SCORES // classes))


def sample_table(scored: Scores, truth: NDArray[Any], draw: Hashes, identity: Hashes) -> pa.Table:
    """Out-of-fold scores, one row per document."""
    parts = {"scores": scored.scores, "length": scored.length, "truth": truth}
    lists = {
        name: pa.FixedSizeListArray.from_arrays(part.ravel(), part[0].size)
        for name, part in parts.items()
    }
    # Copies share a draw. These order them by what they hold, not by when they arrive.
    score = np.nan_to_num(scored.scores, neginf=0).sum(axis=(1, 2))
    label = truth @ np.arange(1, truth.shape[1] + 1) if truth.ndim == 2 else truth
    return pa.table({"draw": draw, "identity": identity, "score": score, "label": label, **lists})


def bounded(size: int, sample: pa.Table) -> pa.Table:
    """The sample's first rows, in an order that is random and yet the same however rows arrive."""
    order = [(name, "ascending") for name in ("draw", "identity", "score", "label")]
    return sample.take(pc.sort_indices(sample, order)[:size])


def fit_without(policy: DecisionPolicy, sample: pa.Table, piece: int) -> DecisionRule:
    """Tuned on the sample less one piece. WHOLE leaves none out."""
    enough = len(sample) >= LEAST_DOCUMENTS
    length = flat(sample["length"]).reshape(len(sample), -1)
    scores = flat(sample["scores"]).reshape(*length.shape, -1)
    scored, truth = Scores(scores, length, np.zeros(len(sample), int)), flat(sample["truth"])
    truth = truth.reshape(len(sample), -1) if policy.multilabel else truth
    rows = np.flatnonzero(sample["identity"].to_numpy() % PIECES != piece)
    return DecisionRule.fit(policy, scored.take(rows), truth[rows], enough)


@dataclass(frozen=True)
class CrossFittedRules:
    final: DecisionRule
    """For new documents: tuned on the whole sample."""
    without: Sequence[DecisionRule] = ()
    """For training documents, cut into pieces by their identity: tuned without that piece."""

    def decide_out_of_fold(self, scored: Scores, identity: Hashes) -> Decisions:
        if not self.without:
            return self.final.decide(scored)
        rows = [np.flatnonzero(identity % PIECES == i) for i in range(PIECES)]
        pieces = [
            rule.decide(scored.take(own)) for rule, own in zip(self.without, rows, strict=True)
        ]
        back = np.argsort(np.concatenate(rows))
        return Decisions(*(np.concatenate(part)[back] for part in zip(*pieces, strict=True)))
