"""The gate: test a batch's labels, and then the challenger, and say what was found."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from textclf_spark.core.text import pluralise
from textclf_spark.corpus.documents import texts
from textclf_spark.errors import listed
from textclf_spark.model.predictor import Predictor
from textclf_spark.retraining import gate_tests, recalibration, screening, stored_rows
from textclf_spark.retraining.intake import NewBatch
from textclf_spark.retraining.labelled_predictions import LabelledPredictions, labels_in
from textclf_spark.retraining.summed_counts import HELD
from textclf_spark.retraining.update import StoreUpdate


@dataclass
class Gate:
    update: StoreUpdate
    current: Predictor
    batch: NewBatch
    reasons: list[str] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)
    """For the manifest."""
    failed: bool = False

    def fail(self, reason: str) -> None:
        self.reasons.append(reason)
        self.failed = True

    def check_labels(self, errors: gate_tests.Errors) -> None:
        known, tolerance = (
            self.update.state.current_version.error_counts,
            self.batch.task.config.retrain,
        )
        found = gate_tests.check_labels(
            errors, known, self.current.classes, tolerance.label_tolerance
        )
        self.figures["labels"] = found._asdict()
        if new := sorted(set(self.batch.halves.classes) - set(self.current.classes)):
            self.reasons.append(f"New classes: {listed(new, 8)}.")
        if found.expected is None:
            self.reasons.append("The labels were not checked: no error rate is known for them.")
            return
        said = (
            f"The current model contradicts {found.contradicted:,} of "
            f"{pluralise(found.answered, 'label')} ({found.contradicted / found.answered:.1%}), "
            f"and its known error rate is {found.expected:.1%}."
        )
        if found.failed:
            self.fail(f"{said} That is over the limit of {found.limit:.1%}: check the labels.")
        else:
            self.reasons.append(said)

    def unseen(self) -> pa.Table | None:
        """Held-out documents of which neither model learned a copy."""
        update, corpus = self.update, self.batch.task.corpus
        if HELD not in self.batch.halves.final.train:
            return None
        with update.context.step("gate", "Drawing held-out documents"):
            classes = len({*self.current.classes, *self.batch.halves.classes})
            held = screening.sample(
                corpus, self.batch.halves, HELD, recalibration.most_documents(classes)
            )
            if held is None:
                return None
            stored = update.row_folders(update.state.current_version.accepted)
            held = held.filter(
                ~stored_rows.have_copies(held, stored, corpus, self.batch.halves, HELD)
            )
        return held if len(held) else None

    def duel(
        self, challenger: Predictor | None, held: pa.Table | None
    ) -> LabelledPredictions | None:
        """Gives the challenger's answers."""
        if challenger is None or held is None:
            self.reasons.append("The models were not compared: too few new documents to hold out.")
            return None
        config = self.batch.task.config
        with self.update.context.step("gate", "Comparing the challenger with the current model"):
            old, new = (
                LabelledPredictions.of(p, texts(held), held["label"])
                for p in (self.current, challenger)
            )
            others = sorted(set(self.current.classes) - set(challenger.classes))
            labels = labels_in(held["label"], [*challenger.classes, *others])
            metric, margin = config.evaluate.metric, config.retrain.margin
            judge = gate_tests.Judge(
                metric, challenger.rule.policy.costs, config.evaluate.beta, margin
            )
            found = judge.duel(old.outcomes(labels), new.outcomes(labels))
        self.figures["duel"] = {"metric": metric, "documents": len(held), **found._asdict()}
        said = (
            f"On {pluralise(len(held), 'document')} that neither learned from, {metric} is "
            f"{found.challenger:.4f} for the challenger and {found.current:.4f} for the current "
            "model."
        )
        if found.lost:
            self.fail(f"{said} That is worse by more than retrain.margin = {margin:g}.")
        elif found.beyond_margin:
            self.reasons.append(f"{said} That is beyond the margin, but within chance.")
        else:
            self.reasons.append(said)
        return new
