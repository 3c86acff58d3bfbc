"""Decide where each classifier that needs the matrix is fitted, and refuse what is too large."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING

from textclf_spark.context import RunContext
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.engine.dataset import Checkpoint
from textclf_spark.errors import InputError
from textclf_spark.evaluation.blending import fit_blend_weights, weights_table
from textclf_spark.evaluation.held_out import CandidatesByFold, members_of, scores_column
from textclf_spark.evaluation.matrix_fits import Fit, MatrixFitter
from textclf_spark.evaluation.vectorised import VectorisedCorpus
from textclf_spark.model.blend import BlendFit
from textclf_spark.model.classifier import MatrixClassifier
from textclf_spark.model.embedding import EmbeddingClassifier
from textclf_spark.model.grid import Candidate
from textclf_spark.model.special_fits import make_fold_fit
from textclf_spark.selection.selected import SelectedTerms

if TYPE_CHECKING:
    from textclf_spark.config import Config


def check_candidate(candidate: Candidate, plan: FoldPlan, config: Config) -> None:
    """Refuse a candidate that cannot be fitted, as far as that is known before counting."""
    name, max_docs = candidate.params["kind"], config.limits.kernel_documents
    if plan.mode.multilabel and (candidate.rule_sets or not candidate.kind.multilabel):
        setting = "model.overrides" if candidate.kind.multilabel else f"model.kind = {name}"
        setting = "model.unlabelled" if candidate.kind.unlabelled else setting
        raise InputError(f"{setting} needs one label per document, and these have lists of labels.")
    if candidate.kind.pairwise and plan.size > max_docs:
        raise InputError(
            f"{name} holds a number for each pair of the {plan.size:,} training documents, and "
            f"limits.kernel_documents is {max_docs:,}. Use svm, or raise that limit."
        )
    for reader in candidate.all_rules:
        reader.check_classes(plan.classes)


class FitScheduler:
    """Fits each candidate on each fold at most once, when its scores are first needed."""

    def __init__(
        self,
        context: RunContext,
        selected: SelectedTerms,
        vectorised: VectorisedCorpus,
        config: Config,
        *,
        saving: bool,
    ) -> None:
        """Check the size limits. `saving` says that the winner will be saved as a model."""
        self._context, self._limits = context, config.limits
        self._selected, self.vectorised = selected, vectorised
        self._dimensions = {name: e.settings.dimensions for name, e in vectorised.encoders.items()}
        self._fits_one_task = {
            position: self._check_size(candidate, saving)
            for position, candidate in enumerate(vectorised.spec.grid)
            if candidate.needs_matrix
        }
        self._score_columns: set[str] = set()
        if self._fits_one_task:
            assert isinstance(vectorised.blocks, Checkpoint)
            self._blocks, seed = vectorised.blocks, config.evaluate.seed
            self._fitter = MatrixFitter(
                vectorised.spec,
                self._blocks.reader,
                seed,
                config.limits.iterations,
                self._dimensions,
            )

    def fit_and_score(self, to_score: CandidatesByFold) -> VectorisedCorpus:
        """Fit what `to_score` still needs, and return the corpus on which it can be scored."""
        self._fit_and_score_matrix(to_score)
        self._fit_blends()
        return self.vectorised

    def fit_final(self, candidate: Candidate) -> MatrixClassifier | BlendFit | None:
        """Fit the candidate on all training documents. Return None if counts alone can fit it."""
        if not candidate.members:
            return self._fit_final([candidate])[0]
        self._fit_blends()
        spec = self.vectorised.spec
        (weights,) = spec.blends[spec.grid.index(candidate)][spec.plan.final]
        used = list(compress(candidate.members, weights.weights))
        weights = replace(weights, weights=list(filter(None, weights.weights)))
        return BlendFit(used, self._fit_final(used), weights)

    def _fit_final(self, candidates: Sequence[Candidate]) -> list[MatrixClassifier | None]:
        final, grid = self._selected.plan.final, self.vectorised.spec.grid
        fits = [(final, grid.index(c)) if c.needs_matrix else None for c in candidates]
        self._fit(list(filter(None, fits)))
        return [self._load_final(fit) if fit else None for fit in fits]

    def _load_final(self, fit: Fit) -> MatrixClassifier:
        classifier = self._fitter.load_classifier(fit)
        if isinstance(classifier, EmbeddingClassifier) and (name := classifier.candidate.encoder):
            return replace(classifier, encoder=self.vectorised.encoders[name])
        return classifier

    def _fit_blends(self) -> None:
        """Fit the weights of the grid's blends, once, and write the table `blend`."""
        spec = self.vectorised.spec
        positions = [position for position, candidate in enumerate(spec.grid) if candidate.members]
        if spec.blends or not positions:
            return
        self._fit_and_score_matrix(dict.fromkeys(spec.plan.first_repeat, positions))
        with self._context.step("blend", "Weighting the members of the blend"):
            blends = {
                position: fit_blend_weights(self.vectorised, members_of(spec.grid, position))
                for position in positions
            }
        self.vectorised = replace(self.vectorised, spec=replace(spec, blends=blends))
        final = {position: blends[position][spec.plan.final][0] for position in positions}
        (self._context.results / "blend").write_table(weights_table(spec.grid, final))

    def _fit_and_score_matrix(self, to_score: CandidatesByFold) -> None:
        """Write into the blocks the missing scores of candidates, and members, on the matrix."""
        plan, grid = self._selected.plan, self.vectorised.spec.grid
        pending = {
            name: (fold, position)
            for fold, positions in to_score.items()
            for wanted in positions
            for position in members_of(grid, wanted)
            if position in self._fits_one_task and plan.held_out_size(fold)
            if (name := scores_column(plan, fold, position)) not in self._score_columns
        }
        if pending:
            self._fit([fit for fit in pending.values() if not grid[fit[1]].kind.streaming])
            with self._context.step("score", "Scoring held-out documents"):
                fits = [*pending.values()]
                scorer = self._fitter.for_scoring(self._context.engine, fits)
                add_scores = partial(scorer.append_scores, fits)
                scored = self.vectorised.blocks.map_partitions(add_scores).checkpoint()
            self.vectorised = replace(self.vectorised, blocks=scored)
            self._score_columns |= pending.keys()

    def _fit(self, fits: list[Fit]) -> None:
        """Run the new fits: each in one task if its matrix is small, and otherwise distributed."""
        if not (fits := [fit for fit in fits if fit not in self._fitter.fitted]):
            return
        with self._context.step("fit", f"Fitting classifiers: {len(fits)}"):
            small = [fit for fit in fits if self._fits_one_task[fit[1]]]
            for blocks in dict.fromkeys(map(self._training_blocks, small)):
                on_these = [fit for fit in small if self._training_blocks(fit) is blocks]
                self._fitter = self._fitter.fit_in_tasks(blocks, on_these)
            for fit in (fit for fit in fits if fit not in small):
                blocks = self._training_blocks(fit)
                self._fitter = self._fitter.fit_distributed(blocks, self._selected, fit)
        for position in sorted({fit[1] for fit in fits if not self._fitter.converged(fit)}):
            self._context.log.warn(
                f"{self.vectorised.spec.grid[position].name} did not converge in "
                f"{self._limits.iterations:,} iterations, so it may score too low. "
                "Raise limits.iterations, or lower model.c."
            )

    def _training_blocks(self, fit: Fit) -> Checkpoint:
        unlabelled, kind = self.vectorised.unlabelled, self.vectorised.spec.grid[fit[1]].kind
        return unlabelled.blocks if unlabelled and kind.unlabelled else self._blocks

    def _check_size(self, candidate: Candidate, saving: bool) -> bool:
        """Refuse a candidate over the size limits, and return whether its matrix fits one task."""
        final, unlabelled = self._selected.plan.final, self.vectorised.unlabelled
        fold_fit = make_fold_fit(self._selected, final, candidate, self._dimensions)
        limits, kind, name = self._limits, candidate.kind, candidate.params["kind"]
        matrix_mb = fold_fit.matrix_bytes / 1e6
        matrix_mb += unlabelled.matrix_bytes / 1e6 if unlabelled and kind.unlabelled else 0
        if matrix_mb > limits.matrix_mb and kind.one_task and (saving or not kind.streaming):
            raise InputError(
                f"{name} needs the whole matrix in one place. That takes {matrix_mb:,.2f} MB, and "
                f"limits.matrix_mb is {limits.matrix_mb:g}. Lower select.k, or raise that limit."
            )
        weights_mb = 8 * len(fold_fit.columns) * len(fold_fit.counts.docs) / 1e6
        if weights_mb > limits.vocabulary_mb and not kind.one_task:
            raise InputError(
                f"The weights of {name} can take {weights_mb:,.2f} MB, and limits.vocabulary_mb is "
                f"{limits.vocabulary_mb:g}. Lower select.k, or raise that limit."
            )
        return matrix_mb <= limits.matrix_mb
