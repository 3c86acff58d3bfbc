"""Cross-fit decision rules, so that no document is evaluated by a rule that it helped to tune."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from textclf_spark.classifiers.scores import Scores
from textclf_spark.core.arrays import Hashes, flat_values
from textclf_spark.decision.calibration import MIN_CALIBRATION_DOCS
from textclf_spark.decision.rule import DecisionPolicy, DecisionRule, Decisions

N_SPLITS = FULL_SAMPLE = (
    5  # Splits are numbered from 0, so excluding number 5 leaves the full sample.
)
_MAX_DOCUMENTS, _MAX_SCORES = 50_000, 4_000_000


def sample_size(scores_per_doc: int) -> int:
    """Return how many documents to tune a rule on, within a fixed budget of scores."""
    return max(2 * MIN_CALIBRATION_DOCS, min(_MAX_DOCUMENTS, _MAX_SCORES // scores_per_doc))


def sample_table(scored: Scores, truth: NDArray[Any], draw: Hashes, identity: Hashes) -> pa.Table:
    """Return out-of-fold scores as one row per document, with the keys that order a sample."""
    truth = np.column_stack([truth])  # A single label becomes one column.
    arrays = {"scores": scored.scores, "length": scored.length, "truth": truth}
    lists = {
        name: pa.FixedSizeListArray.from_arrays(array.ravel(), array[0].size)
        for name, array in arrays.items()
    }
    # Duplicates share a random draw. These keys order them by content, not by arrival.
    score = np.nan_to_num(scored.scores, neginf=0).sum(axis=(1, 2))
    label = truth @ np.arange(1, truth.shape[1] + 1)
    return pa.table({"draw": draw, "identity": identity, "score": score, "label": label, **lists})


def truncate_sample(size: int, sample: pa.Table) -> pa.Table:
    """Return the first `size` rows, in a random order that does not depend on the input's order."""
    order = [(name, "ascending") for name in ("draw", "identity", "score", "label")]
    return sample.take(pc.sort_indices(sample, order)[:size])


def fit_excluding_split(policy: DecisionPolicy, sample: pa.Table, split: int) -> DecisionRule:
    """Fit a rule on all of the sample but one split. FULL_SAMPLE excludes nothing."""
    length, truth = (
        flat_values(sample[name]).reshape(len(sample), -1) for name in ("length", "truth")
    )
    scores = flat_values(sample["scores"]).reshape(*length.shape, -1)
    rows = np.flatnonzero(sample["identity"].to_numpy() % N_SPLITS != split)
    scored = Scores(scores, length, np.zeros(len(sample), int)).take(rows)
    rule = DecisionRule.fit(policy, scored, truth[rows], len(sample) >= MIN_CALIBRATION_DOCS)
    return rule.with_precision_curve(scored, truth[rows]) if split == FULL_SAMPLE else rule


@dataclass(frozen=True)
class CrossFittedRules:
    """A rule for new documents, and rules for the training documents, which are split by hash."""

    final: DecisionRule  # Tuned on the full sample.
    by_split: Sequence[DecisionRule] = ()  # Each tuned without the split that it decides.

    def decide_out_of_fold(self, scored: Scores, identity: Hashes) -> Decisions:
        if not self.by_split:
            return self.final.decide(scored)
        splits = [np.flatnonzero(identity % N_SPLITS == i) for i in range(N_SPLITS)]
        parts = map(DecisionRule.decide, self.by_split, map(scored.take, splits))
        order = np.argsort(np.concatenate(splits))
        return Decisions(*(np.concatenate(field)[order] for field in zip(*parts, strict=True)))
