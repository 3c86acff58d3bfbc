"""Add a batch to a store that has a model: measure its drift, fit a challenger, and judge it."""

from dataclasses import dataclass, field, replace

import pyarrow as pa

from textclf_spark.commands.result import POOL
from textclf_spark.config import Config, recorded, settings
from textclf_spark.config.policy import build_policy
from textclf_spark.core.text import pluralise
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting.term_counting import CountedCorpus
from textclf_spark.decision.calibration import MIN_CALIBRATION_DOCS
from textclf_spark.drift import measures
from textclf_spark.errors import InputError, listed
from textclf_spark.model.predictor import Predictor
from textclf_spark.model.steps import save_model, warn_of_weak_rule
from textclf_spark.retraining import (
    gate_tests,
    recalibration,
    screening,
    stored_rows,
    summed_counts,
)
from textclf_spark.retraining.gate import Gate
from textclf_spark.retraining.intake import NewBatch
from textclf_spark.retraining.rebuilding import NewModel, rebuild, train_challenger
from textclf_spark.retraining.summed_counts import HELD, Sum
from textclf_spark.retraining.update import (
    StoreUpdate,
    analyser_digest,
    store_settings,
    without_topics,
)
from textclf_spark.selection.steps import select_terms


@dataclass
class Extension:
    update: StoreUpdate
    batch: NewBatch
    staying: list[str]
    """The earlier batches that the new model learns from."""
    force: bool
    tables: dict[str, pa.Table] = field(default_factory=dict)
    """The drift tables. Their folder depends on the verdict."""

    def __post_init__(self) -> None:
        self._serving = self.update.change.store / self.update.state.current_version.folder
        self.gate = Gate(self.update, self.update.load_model(self._serving), self.batch)
        self._config, self._corpus = self.batch.task.config, self.batch.task.corpus
        self._context = self.update.context

    @property
    def _stopped(self) -> bool:
        return self.gate.failed and not self.force

    def run(self, choose: bool) -> NewModel | None:
        """The new model, saved in the job's results, unless the batch is rejected."""
        update, current = self.update, self.gate.current
        with self._context.step("screen", "Checking the batch's labels"):
            seen = screening.screen(
                self._corpus, self.batch.halves, current, update.state.current_version.low_margin
            )
        errors = gate_tests.errors_of(seen.confusion, self.batch.halves.mode)
        self.gate.check_labels(errors)
        # Labels that were forced past the check say nothing of the model's error rate.
        known = gate_tests.added(
            update.state.current_version.error_counts, {} if self.gate.failed else errors
        )
        total = self._add_up(seen.unsure)
        self._require_classes(total.plan)
        if self._stopped:
            return None
        built: NewModel | None
        if why := self._why_rebuild(choose):
            self.gate.reasons.append(f"Rebuilt from the stored rows, because {why}.")
            built = self._rebuild()
        else:
            built = self._refit(total, known)
        if built:
            self.tables["drift_model"] = measures.turnover(current.terms, built.predictor.terms)
        return None if self._stopped else built

    def _add_up(self, unsure: int) -> Sum:
        """By the current model's analyser, whose counts are at hand."""
        update, serving = self.update, self.update.state.current_version
        analyser = without_topics(self.gate.current.analyser)
        if stale := update.recount(
            list(dict.fromkeys([*serving.batches, *self.staying])), analyser
        ):
            self.gate.reasons.append(f"Counted again, as features had changed: {listed(stale, 8)}.")
        min_df = serving.params.get("min_df", 1)
        total = summed_counts.add_up(update, self.batch, analyser, self.staying, min_df)
        with self._context.step("drift", "Measuring drift"):
            changes = screening.moving_terms(total.buckets, total.batch, total.history)
        unsure_share = None if serving.low_margin is None else unsure / self.batch.halves.size
        self.tables |= measures.tables(total.batch, total.history, changes, unsure_share)
        return total

    def _require_classes(self, plan: FoldPlan) -> None:
        if len(plan.classes) < 2 and not plan.mode.multilabel:
            said = f"With this batch, retrain.window holds only one class, {listed(plan.classes)}."
            if self.force:
                raise InputError(f"{said} Widen it.")
            self.gate.fail(said)

    def _why_rebuild(self, choose: bool) -> str | None:
        state, current = self.update.state, self.gate.current
        old = recorded.narrow_to_candidate(store_settings(state, {}), state.current_version.params)
        if choose:
            return "the candidate was to be chosen again"
        if changed := recorded.changed_settings(old, self._config):
            return f"settings changed ({', '.join(changed)})"
        if not current.candidate.from_counts or self._config.features.topics:
            return f"counts alone do not give {current.candidate.name}"
        if analyser_digest(self.batch.task.analyser) != analyser_digest(current.analyser):
            return "the text columns or a list of words changed"
        return None

    def _refit(self, total: Sum, errors: gate_tests.Errors) -> NewModel | None:
        """From counts alone."""
        update, current = self.update, self.gate.current
        plan, candidate = total.plan, current.candidate
        analyser = self.batch.task.analyser
        counted_corpus = CountedCorpus(self._corpus, plan, analyser, total.buckets)
        selections = [point.selection for point in self.batch.task.grid]
        selected = select_terms(self._context, counted_corpus, selections, self._config)
        rule = recalibration.carried(current, build_policy(self._config, plan), plan.classes)
        challenger = None
        if (held := self.gate.unseen()) is not None:
            first = replace(plan, folds=plan.folds[:1])
            challenger = Predictor.fit(replace(selected, plan=first), candidate, rule, analyser)
            challenger = replace(challenger, analyser=analyser)
        trial = self.gate.duel(challenger, held)
        if self._stopped:
            return None
        low_margin = update.state.current_version.low_margin
        if (pool := self._pool(trial and recalibration.scores_of(trial), plan)) is not None:
            (self._context.results / POOL).write_table(pool)
            with self._context.step("calibrate", "Calibrating"):
                fresh = recalibration.refreshed(rule, pool, plan.classes, plan.size)
            if fresh and fresh != rule:
                rule, scores = fresh, pluralise(len(pool), "held-out score")
                self.gate.reasons.append(f"The decision rule was refitted on {scores}.")
            if len(pool) >= MIN_CALIBRATION_DOCS:
                low_margin = measures.low_margin(pool["margin"].to_numpy())
        warn_of_weak_rule(self._context, candidate, rule)
        trained = save_model(self._context, selected, candidate, rule, analyser)
        self.tables["classes"] = plan.class_table()
        results = self.batch.task.results(plan=plan, trained=trained, from_stored_counts=True)
        return NewModel(update.load_model(self._context.results), errors, low_margin, results)

    def _pool(self, new: pa.Table | None, plan: FoldPlan) -> pa.Table | None:
        """The latest held-out scores, of this batch and of those before it."""
        parts = [] if new is None else [new]
        if (self._serving / POOL).exists():
            old = (self._serving / POOL).read_table()
            parts.append(recalibration.realigned(old, self.gate.current.classes, plan.classes))
        most = recalibration.most_documents(len(plan.classes))
        return pa.concat_tables(p.cast(parts[0].schema) for p in parts)[:most] if parts else None

    def _rebuild(self) -> NewModel:
        update, config = self.update, self._config
        built = rebuild(update, config, update.read_rows([*self.staying, self.batch.name]))
        challenger = None
        if (held := self.gate.unseen()) is not None:
            corpus = stored_rows.without_part(self._corpus, self.batch.halves, HELD, update.schema)
            corpus = replace(corpus, docs=update.read_rows(self.staying).docs.union(corpus.docs))
            challenger = train_challenger(update, _only(config, built.predictor), corpus)
        trial = self.gate.duel(challenger, held)
        if built.low_margin is None and trial and len(trial.given) >= MIN_CALIBRATION_DOCS:
            return built._replace(low_margin=measures.low_margin(trial.margins()))
        return built


def _only(config: Config, winner: Predictor) -> Config:
    narrowed = recorded.narrow_to_candidate(config, winner.candidate.params)
    assert len(settings.expand_grid(narrowed)) == 1
    return narrowed
