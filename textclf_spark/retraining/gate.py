"""The gate: check a batch's labels and then the challenger, and give reasons for the verdict."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa

from textclf_spark.config import Config
from textclf_spark.core.stored import to_stored
from textclf_spark.core.text import pluralise
from textclf_spark.model.predictor import Predictor
from textclf_spark.retraining import gate_statistics, holding_out, matching, recalibration
from textclf_spark.retraining.intake import NewBatch
from textclf_spark.retraining.labelled_predictions import LabelledPredictions, list_labels
from textclf_spark.retraining.summed_counts import HELD_OUT
from textclf_spark.retraining.update import StoreUpdate
from textclf_spark.storage.location import Location


class Baseline(NamedTuple):
    """The model that a batch is judged against, and what is known of its mistakes."""

    predictor: Predictor
    errors: gate_statistics.ErrorCounts
    low_margin: float | None
    folder: Location  # It has the tables of held-out documents.

    @classmethod
    def of_current_version(cls, update: StoreUpdate) -> "Baseline":
        version = update.state.current_version
        folder = update.change.store / version.folder
        return cls(update.load_model(folder), version.error_counts, version.low_margin, folder)


@dataclass
class Gate:
    update: StoreUpdate
    baseline: Baseline
    config: Config
    force: bool
    reasons: list[str] = field(default_factory=list)
    statistics: dict[str, Any] = field(default_factory=dict)  # under the manifest's public keys
    failed: bool = False

    @property
    def current(self) -> Predictor:
        return self.baseline.predictor

    @property
    def rejects(self) -> bool:
        return self.failed and not self.force

    def fail(self, reason: str) -> None:
        self.reasons.append(reason)
        self.failed = True

    def check_labels(
        self, unseen: gate_statistics.ErrorCounts, copies: gate_statistics.ErrorCounts
    ) -> None:
        """Fail if the current model's errors on the batch are far above its known error rate.

        Copies of learned documents are tested apart, or they would hide the errors on the rest.
        """
        known, tolerance = self.baseline.errors, self.config.retrain.label_tolerance
        result, on_copies = (
            gate_statistics.check_labels(errors, known, self.current.classes, tolerance)
            for errors in (unseen, copies)
        )
        # A few mislabelled copies in a large batch are within its tolerance.
        are_many = on_copies.contradicted > tolerance * (result.answered + on_copies.answered)
        if (on_copies.failed and are_many) or not result.answered:
            result = on_copies
        self.statistics["labels"] = to_stored(result)
        if result.expected_rate is None:
            if not self.failed:
                self.reasons.append("The labels were not checked: no error rate is known for them.")
            return
        summary = (
            f"The current model contradicts {result.contradicted:,} of "
            f"{pluralise(result.answered, 'label')} ({result.contradicted / result.answered:.1%}), "
            f"and its known error rate is {result.expected_rate:.1%}."
        )
        if result.failed:
            self.fail(
                f"{summary} That is over the limit of {result.max_rate:.1%}: check the labels."
            )
        else:
            self.reasons.append(summary)

    def draw_held_out(self, batch: NewBatch) -> pa.Table | None:
        """Sample the held-out documents, and drop those of which either model learned a copy."""
        update, corpus, plan = self.update, batch.task.corpus, batch.gate_plan
        if HELD_OUT not in plan.final.train:
            return None
        with update.context.step("gate", "Drawing held-out documents"):
            max_size = recalibration.max_held_out(len({*self.current.classes, *plan.classes}))
            docs = holding_out.sample_part(corpus, plan, HELD_OUT, max_size)
            if docs is None:
                return None
            is_unseen = matching.novelty(docs) == matching.UNSEEN
            docs = docs.filter(is_unseen & ~holding_out.have_copies(docs, corpus, plan, HELD_OUT))
        return docs if len(docs) else None

    def check_challenger(
        self, challenger: Predictor | None, held_out: pa.Table | None
    ) -> LabelledPredictions | None:
        """Compare both models on held-out documents, and return the challenger's predictions."""
        if challenger is None or held_out is None:
            self.reasons.append("The models were not compared: too few new documents to hold out.")
            return None
        config, costs = self.config, challenger.rule.policy.costs
        metric, margin = config.evaluate.metric, config.retrain.margin
        comparison = gate_statistics.ModelComparison(metric, costs, config.evaluate.beta, margin)
        with self.update.context.step("gate", "Comparing the challenger with the current model"):
            old, new = (
                LabelledPredictions.predict(p, held_out) for p in (self.current, challenger)
            )
            dropped_classes = sorted(set(self.current.classes) - set(challenger.classes))
            labels = list_labels(held_out["label"], [*challenger.classes, *dropped_classes])
            result = comparison.compare(old.outcomes(labels), new.outcomes(labels))
        self.statistics["duel"] = {"metric": metric, "documents": len(held_out)} | to_stored(result)
        summary = (
            f"On {pluralise(len(held_out), 'document')} that neither learned from, {metric} is "
            f"{result.challenger_score:.4f} for the challenger and "
            f"{result.current_score:.4f} for the current model."
        )
        if result.failed:
            self.fail(f"{summary} That is worse by more than retrain.margin = {margin:g}.")
        elif result.beyond_margin:
            self.reasons.append(f"{summary} That is beyond the margin, but within chance.")
        else:
            self.reasons.append(summary)
        return new
