"""Decide whether unlabelled documents have drifted from a model's training data, and say why."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.core.arrays import Floats, Ints
from textclf_spark.core.text import pluralise
from textclf_spark.drift import measures, two_sample
from textclf_spark.drift.traffic import Traffic
from textclf_spark.drift.two_sample import Difference
from textclf_spark.model.grid import with_members
from textclf_spark.model.predictor import Predictor
from textclf_spark.model.training_profile import TrainingProfile

# An alarm takes a difference that is both significant and large. With significance alone, a large
# batch would raise one for a trifle. With size alone, a small batch would raise one by chance.
LEVEL = 0.001
MIN_TERM_DISTANCE = 0.008
MIN_SHORTFALL = 2 / 3
MIN_SHARE_CHANGE = 0.05
# Half that distance, at a looser level, is enough if the model has also become less sure.
SUPPORTED_LEVEL = 0.05
MIN_CONFIDENCE_DROP = 0.01
_FEW_DOCUMENTS = 1_000


@dataclass(frozen=True)
class DriftCheck:
    """Unlabelled documents beside a model's training data. Old models have no `profile`."""

    predictor: Predictor
    profile: TrainingProfile | None
    traffic: Traffic

    @property
    def verdict(self) -> str:
        if self._obstacle:
            return "untested"
        return "drifted" if self._alarms else "stable"

    @property
    def reasons(self) -> list[str]:
        if self._obstacle or self._alarms:
            return [self._obstacle] if self._obstacle else self._alarms
        subject = "terms" if len(self.predictor.terms) else "answers"
        reasons = [f"The {subject} show no clear change from the training data."]
        if (documents := self.traffic.totals.documents) < _FEW_DOCUMENTS:
            reasons.append(f"In {pluralise(documents, 'document')}, only a large one would show.")
        return reasons

    @property
    def estimated_accuracy(self) -> float | None:
        """The mean calibrated probability that an answer is right."""
        totals = self.traffic.totals
        if not (self.predictor.rule.calibration and totals.documents):
            return None
        return round(float(totals.confidence[0]) / totals.documents, 9)

    def to_json(self) -> dict[str, Any]:
        """Return the manifest's `drift` entry."""
        entry = {"verdict": self.verdict, "reasons": self.reasons}
        return entry | {"estimated_accuracy": self.estimated_accuracy}

    def tables(self) -> dict[str, pa.Table]:
        """Return the drift tables by name, with the columns that `retrain` gives them."""
        predictor, profile, totals = self.predictor, self.profile, self.traffic.totals
        n, held_out = totals.documents, predictor.rule.held_out
        earlier_accuracy = held_out.accuracy if held_out and predictor.rule.calibration else None
        rows: list[tuple[str, float | None, float | None]] = [
            ("documents", n, profile.size if profile else None),
            ("estimated_accuracy", self.estimated_accuracy, earlier_accuracy),
        ]
        if n and len(predictor.terms):
            expected = self._shares.sum() if profile else None
            rows.append(("known_terms", totals.df[self._tested].sum() / n, expected))
        if len(predictor.terms) and not self._obstacle:
            rows.append(("term_distance", self._term_distance.size, 0))
            rows.append(("term_distance_p", self._term_distance.p, None))
        shares = (profile.class_sizes / profile.size).tolist() if profile else []
        classes = measures.predicted_shares(predictor.classes, totals.predicted, n, shares)
        tables = {"drift": measures.measure_table(rows), "drift_classes": classes}
        if profile and n:
            sides = (totals.df, n), (profile.df, profile.size)
            tables["drift_terms"] = measures.top_term_changes(predictor.terms, *sides)
        return tables

    @cached_property
    def _obstacle(self) -> str | None:
        """Why there can be no test, if there can be none."""
        if not self.profile:
            return (
                "The model is from a release that kept no counts of its training data to compare "
                "with. Train it again, or add a batch to its store."
            )
        if not (len(self.predictor.terms) or self.predictor.rule.held_out):
            return (
                "The model has no terms, and no held-out answers to compare with. Train it on 100 "
                "documents or more, with decision.calibrate on."
            )
        return None if self.traffic.totals.documents else "There are no documents."

    @cached_property
    def _alarms(self) -> list[str]:
        return list(self._term_alarms() if len(self.predictor.terms) else self._answer_alarms())

    @cached_property
    def _tested(self) -> Ints:
        """The positions of the terms that the tests read.

        A semi-supervised model has many terms from unlabelled rows, which the profile does not
        count. They would all seem new, so only those that labelled documents share are tested.
        """
        candidates = with_members([self.predictor.candidate])
        if self.profile and any(not c.members and c.kind.unlabelled for c in candidates):
            return np.flatnonzero(self.profile.df >= 2)
        return np.arange(len(self.predictor.terms))

    @cached_property
    def _sample(self) -> sparse.csr_array:
        return self.traffic.sample[:, self._tested]

    @cached_property
    def _shares(self) -> Floats:
        assert self.profile
        return two_sample.expected_shares(self.profile.df[self._tested], self.profile.size)

    @cached_property
    def _term_distance(self) -> Difference:
        assert self.profile
        return two_sample.term_distance(self._sample, self._shares, self.profile.size)

    def _term_alarms(self) -> Iterator[str]:
        if _is_alarming(distance := self._term_distance, MIN_TERM_DISTANCE):
            yield (
                f"The mix of terms has changed: its distance from the training data is "
                f"{distance.size:.3f}, over the limit of {MIN_TERM_DISTANCE}. See drift_terms."
            )
        elif drop := self._supporting_drop(distance):
            yield (
                f"The mix of terms has changed, and the model is less sure: its answers' mean "
                f"probability is {100 * drop:.1f} percentage points lower. See drift_terms."
            )
        known_terms, expected = np.diff(self._sample.indptr), self._shares.sum()
        if _is_alarming(two_sample.shortfall(known_terms, expected), MIN_SHORTFALL):
            yield (
                f"The model knows {known_terms.mean():.1f} terms of a document, where it should "
                f"know {expected:.1f}. Check input.text, and the language."
            )

    def _supporting_drop(self, distance: Difference) -> float | None:
        """Return the drop in confidence, if it makes a doubtful change of terms a clear one.

        A new topic causes both. The drop alone is not trusted, since a store's held-out answers
        may be those of an earlier version.
        """
        rule, totals = self.predictor.rule, self.traffic.totals
        held_out, classes = rule.held_out, self.predictor.classes
        if not (rule.calibration and held_out and len(held_out.chosen) == len(classes)):
            return None
        earlier = held_out.accuracy, sum(held_out.chosen)
        drop = two_sample.confidence_drop(totals.confidence, totals.documents, *earlier)
        terms_moved = distance.p < SUPPORTED_LEVEL and distance.size >= MIN_TERM_DISTANCE / 2
        both = Difference(drop.size, two_sample.combined_p(distance.p, drop.p))
        return drop.size if terms_moved and _is_alarming(both, MIN_CONFIDENCE_DROP) else None

    def _answer_alarms(self) -> Iterator[str]:
        """Rules and encoders have no terms, so all that can be compared is what they answer."""
        held_out = self.predictor.rule.held_out
        assert held_out
        earlier = np.array(held_out.chosen)
        change = two_sample.largest_share_change(self.traffic.totals.chosen, earlier)
        if _is_alarming(change, MIN_SHARE_CHANGE):
            yield (
                f"The mix of answers has changed: one class's share is {100 * change.size:.0f} "
                "percentage points from what it was in training."
            )


def _is_alarming(difference: Difference, min_size: float) -> bool:
    return difference.p < LEVEL and difference.size >= min_size
