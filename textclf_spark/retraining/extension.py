"""Add a batch to a store that has a model: measure its drift, fit a challenger, and judge it."""

from dataclasses import dataclass, field, replace

import pyarrow as pa

from textclf_spark.commands import steps
from textclf_spark.commands.result import POOL
from textclf_spark.config import Config, recorded, settings
from textclf_spark.config.policy import policy
from textclf_spark.core.text import counted
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.decision.calibration import LEAST_DOCUMENTS
from textclf_spark.drift import measures
from textclf_spark.errors import InputError, listed
from textclf_spark.model.predictor import Predictor
from textclf_spark.retraining import (
    gate_tests,
    rebuilding,
    recalibration,
    screening,
    stored_rows,
    summed_counts,
    update,
)
from textclf_spark.retraining.gate import Gate
from textclf_spark.retraining.rebuilding import Built
from textclf_spark.retraining.summed_counts import HELD, Sum
from textclf_spark.retraining.update import StoreUpdate
from textclf_spark.selection import steps as selecting


@dataclass
class Extension:
    shop: StoreUpdate
    name: str
    halves: FoldPlan
    staying: list[str]
    """The earlier batches that the new model learns from."""
    force: bool
    tables: dict[str, pa.Table] = field(default_factory=dict)
    """The drift tables. Their folder depends on the verdict."""

    def __post_init__(self) -> None:
        self._serving = self.shop.change.store / self.shop.state.serving.folder
        self.gate = Gate(self.shop, self.shop.load(self._serving), self.halves)

    @property
    def _stopped(self) -> bool:
        return self.gate.failed and not self.force

    def run(self, choose: bool) -> Built | None:
        """The new model, saved in the job's results, unless the batch is rejected."""
        shop, job, current = self.shop, self.shop.job, self.gate.current
        with job.step("screen", "Checking the batch's labels"):
            seen = screening.screen(job.corpus, self.halves, current, shop.state.serving.low_margin)
        errors = gate_tests.errors_of(seen.confusion, shop.state.multilabel)
        self.gate.check_labels(errors)
        # Labels that were forced past the check say nothing of the model's error rate.
        known = gate_tests.added(shop.state.serving.errors, {} if self.gate.failed else errors)
        total = self._add_up(seen.unsure)
        self._require_classes(total.plan)
        if self._stopped:
            return None
        built: Built | None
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
        shop, job, serving = self.shop, self.shop.job, self.shop.state.serving
        analyser = update.counter(self.gate.current.analyser)
        if stale := shop.recount(list(dict.fromkeys([*serving.batches, *self.staying])), analyser):
            self.gate.reasons.append(f"Counted again, as features had changed: {listed(stale, 8)}.")
        min_df = serving.params.get("min_df", 1)
        total = summed_counts.add_up(shop, self.name, self.halves, analyser, self.staying, min_df)
        with job.step("drift", "Measuring drift"):
            changes = screening.moving_terms(job.corpus, total.buckets, total.batch, total.history)
        unsure_share = None if serving.low_margin is None else unsure / self.halves.size
        self.tables |= measures.tables(total.batch, total.history, changes, unsure_share)
        return total

    def _require_classes(self, plan: FoldPlan) -> None:
        if len(plan.classes) < 2 and not plan.layout.multilabel:
            said = f"With this batch, retrain.window holds only one class, {listed(plan.classes)}."
            if self.force:
                raise InputError(f"{said} Widen it.")
            self.gate.fail(said)

    def _why_rebuild(self, choose: bool) -> str | None:
        state, job, current = self.shop.state, self.shop.job, self.gate.current
        old = recorded.pinned(update.settings_of(state, {}), state.serving.params)
        if choose:
            return "the candidate was to be chosen again"
        if changed := recorded.differences(old, job.config):
            return f"settings changed ({', '.join(changed)})"
        if not current.candidate.from_counts or job.config.features.topics:
            return f"counts alone do not give {current.candidate.name}"
        if update.digest(job.analyser) != update.digest(current.analyser):
            return "the text columns or a list of words changed"
        return None

    def _refit(self, total: Sum, errors: gate_tests.Errors) -> Built | None:
        """From counts alone."""
        shop, job, current = self.shop, self.shop.job, self.gate.current
        plan, candidate = total.plan, current.candidate
        selected = selecting.select(job, plan, total.buckets)
        rule = recalibration.carried(current, policy(job.config, plan), plan.classes)
        challenger = None
        if (held := self.gate.unseen()) is not None:
            first = replace(plan, folds=plan.folds[:1])
            challenger = Predictor.fit(replace(selected, plan=first), candidate, rule, job.analyser)
            challenger = replace(challenger, analyser=job.analyser)
        trial = self.gate.duel(challenger, held)
        if self._stopped:
            return None
        low_margin = shop.state.serving.low_margin
        if (pool := self._pool(trial and recalibration.scores_of(trial), plan)) is not None:
            (job.results / POOL).write_table(pool)
            with job.step("calibrate", "Calibrating"):
                fresh = recalibration.refreshed(rule, pool, plan.classes, plan.size)
            if fresh and fresh != rule:
                rule, scores = fresh, counted(len(pool), "held-out score")
                self.gate.reasons.append(f"The decision rule was refitted on {scores}.")
            if len(pool) >= LEAST_DOCUMENTS:
                low_margin = measures.low_margin(pool["margin"].to_numpy())
        steps.record_winner(job, candidate, rule)
        steps.save_model(job, selected, candidate, rule)
        job.facts |= {"training_documents": plan.size, "classes": len(plan.classes)}
        sizes = plan.layout.class_sizes(plan.final.train)
        self.tables["classes"] = pa.table({"label": list(plan.classes), "documents": sizes})
        return Built(shop.load(job.results), errors, low_margin)

    def _pool(self, new: pa.Table | None, plan: FoldPlan) -> pa.Table | None:
        """The latest held-out scores, of this batch and of those before it."""
        parts = [] if new is None else [new]
        if (self._serving / POOL).exists():
            old = (self._serving / POOL).read_table()
            parts.append(recalibration.realigned(old, self.gate.current.classes, plan.classes))
        most = recalibration.most_documents(len(plan.classes))
        return pa.concat_tables(p.cast(parts[0].schema) for p in parts)[:most] if parts else None

    def _rebuild(self) -> Built:
        shop, job = self.shop, self.shop.job
        earlier = shop.rows(self.staying)
        built = rebuilding.build(shop, job.config, shop.corpus([*earlier, *shop.rows([self.name])]))
        challenger = None
        if (held := self.gate.unseen()) is not None:
            learned = shop.scratch("learned")
            stored_rows.write_without(job.corpus, self.halves, HELD, shop.schema, learned)
            winner = _only(job.config, built.predictor)
            challenger = rebuilding.challenger(shop, winner, shop.corpus([*earlier, learned]))
        trial = self.gate.duel(challenger, held)
        if built.low_margin is None and trial and len(trial.given) >= LEAST_DOCUMENTS:
            return built._replace(low_margin=measures.low_margin(trial.margins()))
        return built


def _only(config: Config, winner: Predictor) -> Config:
    narrowed = recorded.pinned(config, winner.candidate.params)
    assert len(settings.grid(narrowed)) == 1
    return narrowed
