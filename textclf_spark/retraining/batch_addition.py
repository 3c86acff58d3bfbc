"""Add a batch to a store that has a model: measure drift, fit a challenger, and run the gate."""

from dataclasses import replace

import pyarrow as pa

from textclf_spark.commands.result import HELD_OUT_SCORES
from textclf_spark.config import recorded, settings
from textclf_spark.config.policy import build_policy
from textclf_spark.core.text import pluralise
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting.term_counting import CountedCorpus
from textclf_spark.decision.calibration import MIN_CALIBRATION_DOCS
from textclf_spark.drift import measures
from textclf_spark.errors import InputError, listed
from textclf_spark.model.predictor import Predictor
from textclf_spark.model.steps import save_model, warn_of_weak_rule
from textclf_spark.retraining import gate_statistics, recalibration, stored_rows
from textclf_spark.retraining.gate import Gate
from textclf_spark.retraining.intake import NewBatch
from textclf_spark.retraining.labelled_predictions import score_batch
from textclf_spark.retraining.rebuilding import NewModel, rebuild, train_challenger
from textclf_spark.retraining.summed_counts import HELD_OUT, SummedCounts, sum_counts
from textclf_spark.retraining.update import (
    StoreUpdate,
    analyser_digest,
    store_settings,
    without_topics,
)
from textclf_spark.selection.steps import select_terms
from textclf_spark.storage import digests


class BatchAddition:
    """The steps between storing a batch and committing the verdict on it."""

    def __init__(self, update: StoreUpdate, batch: NewBatch, in_window: list[str], force: bool):
        self.update, self.batch, self.force = update, batch, force
        self.in_window = in_window  # the earlier batches that the new model learns from
        self.tables: dict[str, pa.Table] = {}  # written later: their folder depends on the verdict
        self._version, self._context = update.state.current_version, update.context
        self._config, self._corpus = batch.task.config, batch.task.corpus
        self._current_folder = update.change.store / self._version.folder
        self.gate = Gate(update, update.load_model(self._current_folder), batch)

    @property
    def _rejected(self) -> bool:
        return self.gate.failed and not self.force

    def run(self, choose: bool) -> NewModel | None:
        """Return the new model, saved in the run's results, or None if the batch is rejected."""
        current, plan = self.gate.current, self.batch.gate_plan
        with self._context.step("screen", "Checking the batch's labels"):
            confusion, n_low = score_batch(self._corpus, plan, current, self._version.low_margin)
        batch_errors = gate_statistics.count_errors(confusion, plan.mode)
        self.gate.check_labels(batch_errors)
        # Labels that were forced past the check say nothing of the model's error rate.
        trusted_errors = {} if self.gate.failed else batch_errors
        errors = gate_statistics.add_errors(self._version.error_counts, trusted_errors)
        sums = self._sum_counts()
        self._measure_drift(sums, n_low)
        self._require_classes(sums.plan)
        if self._rejected:
            return None
        model: NewModel | None
        if reason := self._rebuild_reason(choose):
            self.gate.reasons.append(f"Rebuilt from the stored rows, because {reason}.")
            model = self._rebuild()
        else:
            model = self._fit_from_counts(sums, errors)
        if model:
            old_terms, new_terms = current.terms, model.predictor.terms
            self.tables["drift_model"] = measures.vocabulary_changes(old_terms, new_terms)
        return None if self._rejected else model

    def _sum_counts(self) -> SummedCounts:
        """Sum the counts by the current model's analyser, which made the stored ones."""
        analyser = without_topics(self.gate.current.analyser)
        earlier = list(dict.fromkeys([*self._version.batches, *self.in_window]))
        if stale := self.update.recount(earlier, analyser):
            self.gate.reasons.append(f"Counted again, as features had changed: {listed(stale, 8)}.")
        min_df = self._version.params.get("min_df", 1)
        return sum_counts(self.update, self.batch, analyser, self.in_window, min_df)

    def _measure_drift(self, sums: SummedCounts, n_low_margins: int) -> None:
        with self._context.step("drift", "Measuring drift"):
            changes = measures.moving_terms(sums.buckets, sums.batch, sums.history)
        size = self.batch.gate_plan.size
        low_share = None if self._version.low_margin is None else n_low_margins / size
        self.tables |= measures.drift_tables(sums.batch, sums.history, changes, low_share)

    def _require_classes(self, plan: FoldPlan) -> None:
        if len(plan.classes) < 2 and not plan.mode.multilabel:
            classes = listed(plan.classes)
            problem = f"With this batch, retrain.window holds only one class, {classes}."
            if self.force:
                raise InputError(f"{problem} Widen it.")
            self.gate.fail(problem)

    def _rebuild_reason(self, choose: bool) -> str | None:
        """Return why the model must be trained from rows, or None if the summed counts suffice."""
        state, current = self.update.state, self.gate.current
        old = recorded.narrow_to_candidate(store_settings(state, {}), self._version.params)
        if choose:
            return "the candidate was to be chosen again"
        if changed := recorded.changed_settings(old, self._config):
            return f"settings changed ({', '.join(changed)})"
        if not current.candidate.needs_only_counts or self._config.features.topics:
            return f"counts alone do not give {current.candidate.name}"
        if analyser_digest(self.batch.task.analyser) != analyser_digest(current.analyser):
            return "the text columns or a list of words changed"
        return None

    def _fit_from_counts(
        self, sums: SummedCounts, errors: gate_statistics.ErrorCounts
    ) -> NewModel | None:
        """Fit the challenger from summed counts and, unless it is rejected, the final model."""
        update, current = self.update, self.gate.current
        plan, candidate = sums.plan, current.candidate
        analyser = self.batch.task.analyser
        counted_corpus = CountedCorpus(self._corpus, plan, analyser, sums.buckets)
        selections = [point.selection for point in self.batch.task.grid]
        selected = select_terms(self._context, counted_corpus, selections, self._config)
        policy = build_policy(self._config, plan)
        rule = recalibration.carry_over_rule(current, policy, plan.classes)
        challenger = None
        if (held_out := self.gate.draw_held_out()) is not None:
            first_fold = replace(selected, plan=replace(plan, folds=plan.folds[:1]))
            challenger = Predictor.fit(first_fold, candidate, rule, analyser)
            challenger = replace(challenger, analyser=analyser)
        predictions = self.gate.check_challenger(challenger, held_out)
        if self._rejected:
            return None
        low_margin = self._version.low_margin
        scores = self._latest_scores(predictions and recalibration.score_table(predictions), plan)
        if scores is not None:
            digests.write_checked_table(scores, self._context.results / HELD_OUT_SCORES)
            with self._context.step("calibrate", "Calibrating"):
                refitted = recalibration.refit_rule(rule, scores, plan.classes, plan.size)
            if refitted and refitted != rule:
                rule, how_many = refitted, pluralise(len(scores), "held-out score")
                self.gate.reasons.append(f"The decision rule was refitted on {how_many}.")
            if len(scores) >= MIN_CALIBRATION_DOCS:
                low_margin = measures.low_margin(scores["margin"].to_numpy())
        warn_of_weak_rule(self._context, candidate, rule)
        trained = save_model(self._context, selected, candidate, rule, analyser)
        self.tables["classes"] = plan.class_table()
        results = self.batch.task.results(plan=plan, trained=trained, from_stored_counts=True)
        return NewModel(update.load_model(self._context.results), errors, low_margin, results)

    def _latest_scores(self, new: pa.Table | None, plan: FoldPlan) -> pa.Table | None:
        """Return the latest held-out scores: this batch's, and then the current version's."""
        parts = [] if new is None else [new]
        if (self._current_folder / HELD_OUT_SCORES).exists():
            old = digests.read_checked_table(self._current_folder / HELD_OUT_SCORES)
            parts.append(recalibration.realign_scores(old, self.gate.current.classes, plan.classes))
        limit = recalibration.max_held_out(len(plan.classes))
        return pa.concat_tables(p.cast(parts[0].schema) for p in parts)[:limit] if parts else None

    def _rebuild(self) -> NewModel:
        """Train the final model from stored rows, and then a challenger with the same candidate."""
        update, config = self.update, self._config
        model = rebuild(update, config, update.read_rows([*self.in_window, self.batch.name]))
        challenger = None
        if (held_out := self.gate.draw_held_out()) is not None:
            new = stored_rows.drop_part(self._corpus, self.batch.gate_plan, HELD_OUT, update.schema)
            corpus = replace(new, docs=update.read_rows(self.in_window).docs.union(new.docs))
            narrowed = recorded.narrow_to_candidate(config, model.predictor.candidate.params)
            assert len(settings.expand_grid(narrowed)) == 1
            challenger = train_challenger(update, narrowed, corpus)
        predictions = self.gate.check_challenger(challenger, held_out)
        n_held_out = len(predictions.true_labels) if predictions else 0
        if model.low_margin is None and predictions and n_held_out >= MIN_CALIBRATION_DOCS:
            return model._replace(low_margin=measures.low_margin(predictions.margins()))
        return model
