"""The gate: check a batch's labels and then the challenger, and give reasons for the verdict."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from textclf_spark.core.stored import to_stored
from textclf_spark.core.text import pluralise
from textclf_spark.errors import listed
from textclf_spark.model.predictor import Predictor
from textclf_spark.retraining import gate_statistics, recalibration, stored_rows
from textclf_spark.retraining.intake import NewBatch
from textclf_spark.retraining.labelled_predictions import LabelledPredictions, list_labels
from textclf_spark.retraining.summed_counts import HELD_OUT
from textclf_spark.retraining.update import StoreUpdate


@dataclass
class Gate:
    update: StoreUpdate
    current: Predictor
    batch: NewBatch
    reasons: list[str] = field(default_factory=list)
    statistics: dict[str, Any] = field(default_factory=dict)  # under the manifest's public keys
    failed: bool = False

    def fail(self, reason: str) -> None:
        self.reasons.append(reason)
        self.failed = True

    def check_labels(self, errors: gate_statistics.ErrorCounts) -> None:
        """Fail if the current model's `errors` on the batch are far above its known error rate."""
        known = self.update.state.current_version.error_counts
        tolerance = self.batch.task.config.retrain.label_tolerance
        result = gate_statistics.check_labels(errors, known, self.current.classes, tolerance)
        self.statistics["labels"] = to_stored(result)
        if new_classes := sorted(set(self.batch.gate_plan.classes) - set(self.current.classes)):
            self.reasons.append(f"New classes: {listed(new_classes, 8)}.")
        if result.expected_rate is None:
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

    def draw_held_out(self) -> pa.Table | None:
        """Sample the held-out documents, and drop those of which either model learned a copy."""
        update, corpus, plan = self.update, self.batch.task.corpus, self.batch.gate_plan
        if HELD_OUT not in plan.final.train:
            return None
        with update.context.step("gate", "Drawing held-out documents"):
            max_size = recalibration.max_held_out(len({*self.current.classes, *plan.classes}))
            docs = stored_rows.sample_part(corpus, plan, HELD_OUT, max_size)
            if docs is None:
                return None
            folders = update.row_folders(update.state.current_version.accepted)
            docs = docs.filter(~stored_rows.have_copies(docs, folders, corpus, plan, HELD_OUT))
        return docs if len(docs) else None

    def check_challenger(
        self, challenger: Predictor | None, held_out: pa.Table | None
    ) -> LabelledPredictions | None:
        """Compare both models on held-out documents, and return the challenger's predictions."""
        if challenger is None or held_out is None:
            self.reasons.append("The models were not compared: too few new documents to hold out.")
            return None
        config, costs = self.batch.task.config, challenger.rule.policy.costs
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
