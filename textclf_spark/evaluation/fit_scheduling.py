"""Decide where each classifier that needs the matrix is fitted, and refuse what is too large."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from textclf_spark.context import RunContext
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.engine.dataset import Checkpoint
from textclf_spark.errors import InputError
from textclf_spark.evaluation.held_out import CandidatesByFold, scores_column
from textclf_spark.evaluation.matrix_fits import Fit, MatrixFitter
from textclf_spark.evaluation.vectorised import VectorisedCorpus
from textclf_spark.model.classifier import MatrixClassifier
from textclf_spark.model.fitting import FoldFit
from textclf_spark.model.grid import Candidate
from textclf_spark.selection.selected import SelectedTerms

if TYPE_CHECKING:
    from textclf_spark.config import Config


def check_candidate(candidate: Candidate, plan: FoldPlan, config: Config) -> None:
    """Refuse a candidate that cannot be fitted, as far as that is known before counting."""
    name, most = candidate.params["kind"], config.limits.kernel_documents
    if plan.mode.multilabel and (candidate.rule_sets or not candidate.kind.multilabel):
        unfit = "model.overrides" if candidate.kind.multilabel else f"model.kind = {name}"
        raise InputError(f"{unfit} needs one label per document, and these have lists of labels.")
    if candidate.kind.pairwise and plan.size > most:
        raise InputError(
            f"{name} holds a number for each pair of the {plan.size:,} training documents, and "
            f"limits.kernel_documents is {most:,}. Use svm, or raise that limit."
        )
    for reader in candidate.readers:
        reader.check_classes(plan.classes)


class FitScheduler:
    """Fits each candidate on each fold at most once, when its scores are first needed."""

    def __init__(
        self,
        context: RunContext,
        selected: SelectedTerms,
        blocks: VectorisedCorpus,
        config: Config,
        *,
        saving: bool,
    ) -> None:
        """`saving` says that the winner will be saved, so that it must be fitted in one place."""
        self._context, self._limits = context, config.limits
        self._selected, self.blocks = selected, blocks
        self._fits_one_task = {
            position: self._check(candidate, saving)
            for position, candidate in enumerate(blocks.spec.grid)
            if candidate.needs_matrix
        }
        self._scored: set[str] = set()
        if self._fits_one_task:
            assert isinstance(blocks.blocks, Checkpoint)
            reader, seed = blocks.blocks.reader, config.evaluate.seed
            self._fitter = MatrixFitter(blocks.spec, reader, seed, self._limits.iterations)

    def ready_for(self, work: CandidatesByFold) -> VectorisedCorpus:
        """Blocks on which all of `work` can be scored."""
        plan, grid = self._selected.plan, self.blocks.spec.grid
        due = {
            name: (fold, position)
            for fold, positions in work.items()
            for position in positions
            if position in self._fits_one_task and plan.held_size(fold)
            if (name := scores_column(plan, fold, position)) not in self._scored
        }
        if due:
            self._fit([fit for fit in due.values() if not grid[fit[1]].kind.streaming])
            with self._context.step("score", "Scoring held-out documents"):
                add_scores = partial(self._fitter.with_scores, [*due.values()])
                scored = self.blocks.blocks.map_partitions(add_scores).checkpoint()
            self.blocks = replace(self.blocks, blocks=scored)
            self._scored |= due.keys()
        return self.blocks

    def final(self, candidate: Candidate) -> MatrixClassifier | None:
        """The candidate on all training documents, if it needs the matrix."""
        if not candidate.needs_matrix:
            return None
        fit = self._selected.plan.final, self.blocks.spec.grid.index(candidate)
        self._fit([fit])
        return self._fitter.learned(fit)

    def _fit(self, fits: list[Fit]) -> None:
        if not (fits := [fit for fit in fits if fit not in self._fitter.fitted]):
            return
        with self._context.step("fit", f"Fitting classifiers: {len(fits)}"):
            if small := [fit for fit in fits if self._fits_one_task[fit[1]]]:
                self._fitter = self._fitter.fit_in_tasks(self._context.engine, small)
            for fit in (fit for fit in fits if fit not in small):
                self._fitter = self._fitter.fit_distributed(self.blocks.blocks, self._selected, fit)
        for position in sorted({fit[1] for fit in fits if not self._fitter.converged(fit)}):
            self._context.log.warn(
                f"{self.blocks.spec.grid[position].name} did not converge in "
                f"{self._limits.iterations:,} iterations, so it may score too low. "
                "Raise limits.iterations, or lower model.c."
            )

    def _check(self, candidate: Candidate, saving: bool) -> bool:
        """Whether its matrix fits one task."""
        fitting = FoldFit(self._selected, self._selected.plan.final, candidate)
        limits, kind, name = self._limits, candidate.kind, candidate.params["kind"]
        matrix_mb = fitting.matrix_bytes / 1e6
        if matrix_mb > limits.matrix_mb and kind.one_task and (saving or not kind.streaming):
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
