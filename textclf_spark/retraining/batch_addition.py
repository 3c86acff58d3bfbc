"""Add new documents to a store that has a model: measure drift, fit a challenger, run the gate."""

from dataclasses import replace

import pyarrow as pa

from textclf_spark.config import recorded, settings
from textclf_spark.config.policy import build_policy
from textclf_spark.corpus.documents import texts
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.decision.calibration import MIN_CALIBRATION_DOCS
from textclf_spark.drift import measures
from textclf_spark.errors import InputError, listed
from textclf_spark.model.predictor import Predictor
from textclf_spark.model.steps import save_model, warn_of_weak_rule
from textclf_spark.retraining import (
    earlier_documents,
    gate_statistics,
    holding_out,
    rebuilding,
    recalibration,
    untestable,
)
from textclf_spark.retraining import summed_counts as summed
from textclf_spark.retraining.count_arithmetic import Sizes
from textclf_spark.retraining.gate import Gate
from textclf_spark.retraining.intake import NewBatch
from textclf_spark.retraining.labelled_predictions import LabelledPredictions
from textclf_spark.retraining.rebuilding import NewModel
from textclf_spark.retraining.screening import Screening, screen
from textclf_spark.retraining.update import narrowed_settings, without_topics
from textclf_spark.storage import digests


class BatchAddition:
    """The steps between storing a batch and committing the verdict on it."""

    def __init__(self, gate: Gate, batch: NewBatch, in_window: list[str]) -> None:
        self.gate, self.update, self.batch = gate, gate.update, batch
        self.in_window = in_window  # the other batches that the new model learns from
        self.tables: dict[str, pa.Table] = {}  # written later: their folder depends on the verdict
        self._context, self._config = self.update.context, batch.task.config
        self._new_classes = sorted(set(batch.gate_plan.classes) - set(gate.current.classes))
        self._sample = earlier_documents.draw(self.update, in_window, self._config.retrain.holdout)
        self._nearest_classes: dict[str, str] = {}

    def run(self, choose: bool) -> NewModel | None:
        """Return the new model, saved in the run's results, or None if the batch is rejected."""
        gate, baseline = self.gate, self.gate.baseline
        corpus, plan = self.batch.task.corpus, self.batch.gate_plan
        with self._context.step("screen", "Checking the batch's labels"):
            screened = screen(corpus, plan, gate.current, baseline.low_margin)
        unseen, copies = (gate_statistics.count_errors(c, plan.mode) for c in screened[:2])
        if problem := self._reason_untestable(screened):
            gate.fail(problem)
        elif self._new_classes:
            gate.reasons.append(f"New classes: {listed(self._new_classes, 8)}.")
        gate.check_labels(unseen, copies)
        # Labels that were forced past the check say nothing of the model's error rate.
        errors = gate_statistics.add_errors(baseline.errors, {} if gate.failed else unseen)
        reason = rebuilding.rebuild_reason(self.update, gate.current, self._config)
        reason = "the candidate was to be chosen again" if choose else reason
        sums = self._sum_counts(with_sample=not (reason or gate.rejects))
        self._measure_drift(sums, screened.low_margins)
        self._require_classes(sums.plan)
        if gate.rejects:
            return None
        model: NewModel | None
        if reason:
            gate.reasons.append(f"Rebuilt from the stored rows, because {reason}.")
            model = self._rebuild()
        else:
            model = self._fit_from_counts(sums, errors)
        if model:
            old_terms, new_terms = gate.current.terms, model.predictor.terms
            self.tables["drift_model"] = measures.vocabulary_changes(old_terms, new_terms)
        return None if gate.rejects else model

    def _reason_untestable(self, screened: Screening) -> str | None:
        current, plan = self.gate.current, self.batch.gate_plan
        sizes, classes = Sizes.of(plan, plan.final.train), current.classes
        usual_share = None
        if self._sample is not None:
            chunks = current.score(texts(self._sample))
            usual_share = sum((c.known_terms == 0).sum() for c in chunks) / len(self._sample)
        problem = (
            untestable.unique_labels(screened, sizes, classes)
            or untestable.unreadable_texts(screened, plan.size, usual_share)
            or untestable.coded_labels(sizes, classes, plan.mode.multilabel)
        )
        if problem or plan.mode.multilabel:
            return problem
        confusion = pa.concat_tables([screened.unseen, screened.copies])
        self._nearest_classes = untestable.nearest_classes(confusion, classes)
        stored = summed.batch_sizes(self.update, self.update.state.current_version.batches)
        by_class = {label: stored.classes.get(label, 0) for label in classes}
        history, errors = Sizes(sum(by_class.values()), by_class), self.gate.baseline.errors
        tolerance = self._config.retrain.label_tolerance
        return untestable.all_renamed(confusion, sizes, history, errors, tolerance)

    def _sum_counts(self, with_sample: bool) -> summed.SummedCounts:
        update, current = self.update, self.gate.current
        earlier = dict.fromkeys([*update.state.current_version.batches, *self.in_window])
        earlier.pop(self.batch.name, None)
        if stale := update.recount(list(earlier), without_topics(current.analyser)):
            self.gate.reasons.append(f"Counted again, as features had changed: {listed(stale, 8)}.")
        sample = self._sample if with_sample else None
        return summed.sum_counts(update, current, self.in_window, self.batch, sample)

    def _measure_drift(self, sums: summed.SummedCounts, n_low_margins: int) -> None:
        if not sums.history.documents:  # The batch replaces the only one.
            return
        with self._context.step("drift", "Measuring drift"):
            changes = measures.moving_terms(sums.buckets, sums.batch, sums.history)
        size = self.batch.gate_plan.size
        low_share = None if self.gate.baseline.low_margin is None else n_low_margins / size
        self.tables |= measures.drift_tables(sums.batch, sums.history, changes, low_share)

    def _require_classes(self, plan: FoldPlan) -> None:
        if len(plan.classes) < 2 and not plan.mode.multilabel:
            classes = listed(plan.classes)
            problem = f"With this batch, retrain.window holds only one class, {classes}."
            if self.gate.force:
                raise InputError(f"{problem} Widen it.")
            self.gate.fail(problem)

    def _fit_from_counts(
        self, sums: summed.SummedCounts, errors: gate_statistics.ErrorCounts
    ) -> NewModel | None:
        """Fit the challenger from summed counts and, unless it is rejected, the final model."""
        update, gate, current, plan = self.update, self.gate, self.gate.current, sums.plan
        without_sample = [summed.HISTORY_WITHOUT_SAMPLE, summed.CHALLENGER_WITHOUT_SAMPLE]
        folds = [summed.CHALLENGER, *(without_sample if self._sample else []), summed.FINAL]
        selected = sums.select(update, current, self._config, folds)
        policy = build_policy(self._config, plan)
        rule = recalibration.carry_over_rule(current, policy, plan.classes)
        challenger = None
        if (held_out := gate.draw_held_out(self.batch)) is not None:
            challenger = summed.fit_fold(selected, summed.CHALLENGER, current, rule)
        predictions = gate.check_challenger(challenger, held_out)
        if self._sample:
            history, challenger = (
                summed.fit_fold(selected, f, current, rule) for f in without_sample
            )
            self._check_earlier_documents(history, challenger, held_out)
        if gate.rejects:
            return None
        rule, low_margin, note = recalibration.update_rule(
            self._context, rule, plan, predictions, current.classes, gate.baseline.folder
        )
        gate.reasons += [note] if note else []
        warn_of_weak_rule(self._context, current.candidate, rule)
        analyser = self.batch.task.analyser
        trained = save_model(self._context, selected, current.candidate, rule, analyser)
        self.tables["classes"] = plan.class_table()
        results = self.batch.task.results(plan=plan, trained=trained, from_stored_counts=True)
        low_margin = gate.baseline.low_margin if low_margin is None else low_margin
        return NewModel(update.load_model(self._context.results), errors, low_margin, results)

    def _rebuild(self) -> NewModel:
        """Train the final model from stored rows, and then a challenger with the same candidate."""
        update, config, sample = self.update, self._config, self._sample
        window = update.read_rows([*self.in_window, self.batch.name])
        model = rebuilding.rebuild(update, config, window)
        narrowed = recorded.narrow_to_candidate(config, model.predictor.candidate.params)
        assert len(settings.expand_grid(narrowed)) == 1
        batch, earlier = self.batch, update.read_rows(self.in_window)
        new = holding_out.drop_part(
            batch.task.corpus, batch.gate_plan, summed.HELD_OUT, update.schema
        )
        corpus = replace(new, docs=earlier.docs.union(new.docs))
        held_out = self.gate.draw_held_out(batch)
        challenger = rebuilding.train_challenger(update, narrowed, corpus) if held_out else None
        predictions = self.gate.check_challenger(challenger, held_out)
        if sample and not self.gate.failed:
            history = rebuilding.train_without(
                update, narrowed_settings(update.state), earlier, sample
            )
            challenger = rebuilding.train_without(update, narrowed, corpus, sample)
            if history and challenger:
                self._check_earlier_documents(history, challenger, held_out)
        n_held_out = len(predictions.true_labels) if predictions else 0
        if model.low_margin is None and predictions and n_held_out >= MIN_CALIBRATION_DOCS:
            return model._replace(low_margin=measures.low_margin(predictions.margins()))
        return model

    def _check_earlier_documents(
        self, history: Predictor, challenger: Predictor, held_out: pa.Table | None
    ) -> None:
        """Test two models that did not learn the sample. A forced batch resets the record."""
        gate, sample = self.gate, self._sample
        if gate.failed:
            return
        with self._context.step("gate", "Testing the challenger on earlier documents"):
            if not self._new_classes:
                record = earlier_documents.check(gate, sample, history, challenger)
                if not gate.failed:
                    folder = self._context.results / earlier_documents.RECORD
                    digests.write_checked_table(record, folder)
            elif held_out and self._nearest_classes:
                # A new class takes some earlier documents, rightly. It must only be a real one.
                new, old = (LabelledPredictions.predict(challenger, d) for d in (held_out, sample))
                problem = untestable.indistinct_classes(self._nearest_classes, new, old)
                if problem := problem or untestable.placeholder_labels(self._new_classes, new, old):
                    gate.fail(problem)
