"""Decide where each classifier that needs the matrix is fitted, and refuse what is too large."""

from dataclasses import replace
from functools import cached_property, partial

from textclf_spark.commands.job import Job
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.errors import InputError
from textclf_spark.evaluation.held_out import CandidatesByFold, scores_column
from textclf_spark.evaluation.matrix_fits import Fit, MatrixFitter
from textclf_spark.evaluation.vectorised import VectorisedCorpus
from textclf_spark.model.classifier import MatrixClassifier
from textclf_spark.model.fitting import FoldFit
from textclf_spark.model.grid import Candidate
from textclf_spark.selection.selected import SelectedTerms


def check_grid(job: Job, plan: FoldPlan) -> None:
    """What can be refused before any counting."""
    for candidate in job.grid:
        _check_candidate(job, plan, candidate)


def _check_candidate(job: Job, plan: FoldPlan, candidate: Candidate) -> None:
    name, most = candidate.params["kind"], job.config.limits.kernel_documents
    if plan.layout.multilabel and (candidate.rule_sets or not candidate.kind.multilabel):
        unfit = "model.overrides" if candidate.kind.multilabel else f"model.kind = {name}"
        raise InputError(f"{unfit} needs one label per document, and these have lists of labels.")
    if candidate.kind.pairwise and plan.size > most:
        raise InputError(
            f"{name} holds a number for each pair of the {plan.size:,} training documents, and "
            f"limits.kernel_documents is {most:,}. Use svm, or raise that limit."
        )
    for reader in candidate.readers:
        reader.check(plan.classes)


class FitScheduler:
    """Fits each candidate on each fold at most once, when its scores are first needed."""

    def __init__(
        self, job: Job, selected: SelectedTerms, blocks: VectorisedCorpus, saving: bool
    ) -> None:
        self._job, self._selected, self.blocks = job, selected, blocks
        self._fits_one_task = {
            position: self._check(candidate, saving)
            for position, candidate in enumerate(blocks.contest.grid)
            if candidate.needs_matrix
        }
        self._fitted: set[Fit] = set()
        self._scored: set[str] = set()

    @cached_property
    def _learner(self) -> MatrixFitter:
        blocks, config = self.blocks, self._job.config
        places = blocks.parcels.shelf, blocks.corpus.scratch("fitted")
        return MatrixFitter(blocks.contest, *places, config.evaluate.seed, config.limits.iterations)

    def ready_for(self, work: CandidatesByFold) -> VectorisedCorpus:
        """Blocks on which all of `work` can be scored."""
        plan, grid = self._selected.plan, self.blocks.contest.grid
        due = {
            name: (fold, position)
            for fold, positions in work.items()
            for position in positions
            if position in self._fits_one_task and plan.held_size(fold)
            if (name := scores_column(plan, fold, position)) not in self._scored
        }
        if due:
            self._fit([fit for fit in due.values() if not grid[fit[1]].kind.streamed])
            with self._job.step("score", "Scoring held-out documents"):
                scored = self.blocks.parcels.map(
                    partial(self._learner.with_scores, [*due.values()])
                )
                parcels = scored.keep(self._job.corpus.scratch("scored"))
            self.blocks = replace(self.blocks, parcels=parcels)
            self._scored |= due.keys()
        return self.blocks

    def final(self, candidate: Candidate) -> MatrixClassifier | None:
        """The candidate on all training documents, if it needs the matrix."""
        if not candidate.needs_matrix:
            return None
        fit = self._selected.plan.final, self.blocks.contest.grid.index(candidate)
        self._fit([fit])
        return self._learner.learned(fit)

    def _fit(self, fits: list[Fit]) -> None:
        job, fits = self._job, [fit for fit in fits if fit not in self._fitted]
        if not fits:
            return
        with job.step("fit", f"Fitting classifiers: {len(fits)}"):
            small = [fit for fit in fits if self._fits_one_task[fit[1]]]
            unconverged = self._learner.in_tasks(job.corpus, small) if small else []
            for fit in (fit for fit in fits if fit not in small):
                parcels = self.blocks.parcels
                if not self._learner.across_cluster(job.corpus, parcels, self._selected, fit):
                    unconverged.append(fit)
        self._fitted.update(fits)
        for position in sorted({position for _, position in unconverged}):
            warning = (
                f"{self.blocks.contest.grid[position].name} did not converge in "
                f"{job.config.limits.iterations:,} iterations, so it may score too low. "
                "Raise limits.iterations, or lower model.c."
            )
            if warning not in job.warnings:
                job.warn(warning)

    def _check(self, candidate: Candidate, saving: bool) -> bool:
        """Whether its matrix fits one task."""
        fitting = FoldFit(self._selected, self._selected.plan.final, candidate)
        limits, kind, name = self._job.config.limits, candidate.kind, candidate.params["kind"]
        matrix_mb = fitting.matrix_bytes / 1e6
        if matrix_mb > limits.matrix_mb and kind.one_task and (saving or not kind.streamed):
            raise InputError(
                f"{name} needs the whole matrix in one place. That takes {matrix_mb:,.2f} MB, and "
                f"limits.matrix_mb is {limits.matrix_mb:g}. Lower select.k, or raise that limit."
            )
        weights_mb = 8 * len(fitting.columns) * len(fitting.counts.docs) / 1e6
        if weights_mb > limits.vocabulary_mb and not kind.one_task:
            raise InputError(
                f"The weights of {name} can take {weights_mb:,.2f} MB, and limits.vocabulary_mb is "
                f"{limits.vocabulary_mb:g}. Lower select.k, or raise that limit."
            )
        return matrix_mb <= limits.matrix_mb
