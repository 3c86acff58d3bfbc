"""The sequences of steps from a corpus to a model, which `train` and `retrain` share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from textclf_spark.auditing.duplicates.passes import group_near_duplicates
from textclf_spark.commands.hints import warn_of_few_terms
from textclf_spark.commands.manifest import DocumentCounts, StepResults
from textclf_spark.config import Config, settings
from textclf_spark.config.members import member_configs
from textclf_spark.config.policy import build_policy
from textclf_spark.context import RunContext
from textclf_spark.corpus.documents import Corpus
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.corpus.label_counts import LabelCounts
from textclf_spark.corpus.steps import (
    can_make_folds,
    count_labels,
    plan_folds,
    plan_without_folds,
    require_two_classes_after_holdout,
)
from textclf_spark.corpus.text_lengths import count_training_characters
from textclf_spark.counting.analysis import AnalysedCorpus, analyse_for_two_passes
from textclf_spark.counting.dropping import drop_character_ngrams
from textclf_spark.counting.term_counting import CountedCorpus, count_terms
from textclf_spark.decision.calibration import MIN_CALIBRATION_DOCS
from textclf_spark.decision.rule import DecisionPolicy, DecisionRule
from textclf_spark.embedding.encoder import Encoder
from textclf_spark.embedding.steps import encode_corpus, load_encoders
from textclf_spark.evaluation.fit_scheduling import FitScheduler, check_candidate
from textclf_spark.evaluation.steps import Evaluation, evaluate_grid, tune_rules, vectorise
from textclf_spark.evaluation.unlabelled import UnlabelledRows, read_unlabelled
from textclf_spark.evaluation.vectorised import VectorisedCorpus
from textclf_spark.features.analyser import Analyser
from textclf_spark.model import rule_outputs
from textclf_spark.model.grid import Candidate, with_members, without_unused_terms
from textclf_spark.model.predictor import Predictor
from textclf_spark.model.steps import save_model, warn_of_weak_rule
from textclf_spark.selection.selected import SelectedTerms
from textclf_spark.selection.steps import select_terms
from textclf_spark.selection.unlabelled_terms import merge_selections
from textclf_spark.storage.location import Location
from textclf_spark.topics.steps import fit_topics

# In a training matrix: about four distinct n-grams start at each character, at 12 bytes each.
_MATRIX_BYTES_PER_CHARACTER = 48


@dataclass(frozen=True)
class LearningTask:
    """A labelled corpus, and the settings by which to learn from it."""

    corpus: Corpus
    label_counts: LabelCounts
    config: Config
    analyser: Analyser
    grid: list[Candidate]  # Built once, so that editing a file of rules does not change the run.

    def results(self, **steps: Any) -> StepResults:
        return StepResults(self.config, DocumentCounts.of(self.corpus, self.label_counts), **steps)

    @property
    def min_df(self) -> int:
        """The lowest that any candidate uses: rarer terms need not be kept."""
        return min(n for member in member_configs(self.config) for n in member.features.min_df)


class CrossValidation(NamedTuple):
    counted: CountedCorpus
    selected: SelectedTerms
    fits: FitScheduler
    evaluation: Evaluation


def prepare_task(
    context: RunContext, corpus: Corpus, config: Config, analyser: Analyser
) -> LearningTask:
    """Group near-duplicates if the settings ask for it, and count the labels."""
    if config.evaluate.group_near_duplicates:
        with context.step("group", "Grouping near-duplicates"):
            corpus = group_near_duplicates(corpus, config.audit.similarity)
    if corpus.mode.multilabel:
        config = settings.with_multilabel_defaults(config)
    counts = count_labels(context, corpus, config)
    grid = settings.expand_grid(config)
    if config.features.char_limit and not _suits_characters(context, corpus, counts, config):
        grid = settings.expand_grid(config, characters=False) or grid
        analyser = without_unused_terms(analyser, grid)
    return LearningTask(corpus, counts, config, analyser, grid)


def _suits_characters(
    context: RunContext, corpus: Corpus, counts: LabelCounts, config: Config
) -> bool:
    """Return whether the texts are short, and few enough for their n-grams to fit one task."""
    if config.features.drop:  # Character n-grams would spell out the dropped words again.
        return False
    with context.step("survey", "Measuring the texts"):
        characters = count_training_characters(corpus)
    is_short = characters <= (config.features.char_limit or 0) * counts.training_size
    return is_short and characters * _MATRIX_BYTES_PER_CHARACTER <= config.limits.matrix_mb * 1e6


def terms_to_audit(task: LearningTask, counted: CountedCorpus) -> CountedCorpus:
    """Leave out character n-grams that have candidates of their own: they would bury the words."""
    on_words = [c for c in with_members(task.grid) if c.params.get("terms") != "characters"]
    analyser = without_unused_terms(counted.analyser, [c for c in on_words if not c.members])
    if analyser.families == counted.analyser.families:
        return counted
    return replace(counted, analyser=analyser, buckets=drop_character_ngrams(counted.buckets))


def cross_validate(
    context: RunContext, task: LearningTask, *, saving: bool, counts_to: Location | None = None
) -> CrossValidation:
    """Evaluate the whole grid. `saving` says that the winner is to be saved afterwards."""
    plan = plan_folds(context, task.label_counts, task.config)
    decision_policy = _check_plan(task, plan)
    counted, selected, vectorised = _count_and_vectorise(context, task, plan, counts_to)
    fits = FitScheduler(context, selected, vectorised, task.config, saving=saving)
    evaluation = evaluate_grid(context, fits, decision_policy, task.config)
    warn_of_weak_rule(context, evaluation.candidate, evaluation.rule)
    warn_of_few_terms(context, counted, evaluation.candidate)
    return CrossValidation(counted, selected, fits, evaluation)


def save_winner(context: RunContext, validated: CrossValidation) -> Predictor:
    """Fit the winner on all training documents, and save it."""
    counted, selected, fits, evaluation = validated
    winner, rule = evaluation.candidate, evaluation.rule
    return save_model(context, selected, winner, rule, counted.analyser, fits.fit_final(winner))


def train_best(
    context: RunContext, task: LearningTask, counts_to: Location | None = None
) -> StepResults:
    """Cross-validate the grid, and save the winner."""
    validated = cross_validate(context, task, saving=True, counts_to=counts_to)
    trained = save_winner(context, validated)
    plan, evaluation = validated.counted.plan, validated.evaluation
    return task.results(plan=plan, evaluation=evaluation, trained=trained)


def train_only_candidate(
    context: RunContext, task: LearningTask, counts_to: Location | None = None
) -> StepResults:
    """Save the grid's one candidate. Folds are made only to calibrate, tune or blend."""
    (candidate,), config, folded = task.grid, task.config, _needs_folds(task)
    plan = (plan_folds if folded else plan_without_folds)(context, task.label_counts, config)
    rule, classifier = DecisionRule(_check_plan(task, plan)), None
    if folded or candidate.needs_matrix or candidate.members:
        counted, selected, vectorised = _count_and_vectorise(context, task, plan, counts_to)
        fits = FitScheduler(context, selected, vectorised, config, saving=True)
        if folded:
            scored = fits.fit_and_score(dict.fromkeys(plan.first_repeat, (0,)))
            rule = tune_rules(context, scored, [0], rule.policy)[0].final
        classifier = fits.fit_final(candidate)
    else:
        counted = count_only(context, task, plan, counts_to)
        selected = _select(context, task, counted)
    warn_of_weak_rule(context, candidate, rule)
    warn_of_few_terms(context, counted, candidate)
    trained = save_model(context, selected, candidate, rule, counted.analyser, classifier)
    return task.results(plan=counted.plan, trained=trained)


def count_only(
    context: RunContext, task: LearningTask, plan: FoldPlan, counts_to: Location | None = None
) -> CountedCorpus:
    """Count the terms in one pass, where the documents will not be vectorised afterwards."""
    analyser = fit_topics(context, task.corpus, plan, task.analyser)
    return count_terms(context, task.corpus, plan, analyser, task.min_df, save_to=counts_to)


def _count_and_vectorise(
    context: RunContext, task: LearningTask, plan: FoldPlan, counts_to: Location | None
) -> tuple[CountedCorpus, SelectedTerms, VectorisedCorpus]:
    """Make all that the candidates are fitted on: terms, vectors and unlabelled rows."""
    candidates, counts, config = with_members(task.grid), task.label_counts, task.config
    encoders = load_encoders(context, (candidate.encoder for candidate in candidates))
    unlabelled = None
    if learners := [candidate for candidate in candidates if candidate.kind.unlabelled]:
        unlabelled = read_unlabelled(
            context, task.corpus, counts, plan, task.analyser, learners, config
        )
        plan = unlabelled.selected.plan
    counted, analysed = _analyse_and_count(context, task, plan, encoders, counts_to)
    selected = _select(context, task, counted, unlabelled)
    vectorised = vectorise(context, task.corpus, analysed, selected, task.grid, config)
    blocks = unlabelled.vectorise(context, vectorised.spec) if unlabelled else None
    return counted, selected, replace(vectorised, encoders=encoders, unlabelled=blocks)


def _analyse_and_count(
    context: RunContext,
    task: LearningTask,
    plan: FoldPlan,
    encoders: Mapping[str, Encoder],
    counts_to: Location | None,
) -> tuple[CountedCorpus, AnalysedCorpus]:
    """Return the counts, and the analysed documents for vectorising."""
    analyser = fit_topics(context, task.corpus, plan, task.analyser)
    size = sum(task.label_counts.splits.values())
    encoded = encode_corpus(context, task.corpus, size, analyser, encoders)
    apply_rules = partial(rule_outputs.compute, task.grid, analyser)
    analysed = analyse_for_two_passes(context, encoded, plan, analyser, apply_rules)
    counted = count_terms(context, task.corpus, plan, analyser, task.min_df, analysed, counts_to)
    return counted, analysed


def _select(
    context: RunContext,
    task: LearningTask,
    counted: CountedCorpus,
    unlabelled: UnlabelledRows | None = None,
) -> SelectedTerms:
    """Select the terms of each candidate. Semi-supervised ones have theirs in `unlabelled`."""
    candidates = with_members(task.grid)
    selections = [c.selection for c in candidates if not (c.members or c.kind.unlabelled)]
    parts = [select_terms(context, counted, selections, task.config)] if selections else []
    return merge_selections([*parts, unlabelled.selected] if unlabelled else parts)


def _needs_folds(task: LearningTask) -> bool:
    decision, counts = task.config.decision, task.label_counts
    calibrates = decision.calibrate and counts.training_size >= MIN_CALIBRATION_DOCS
    useful = counts.mode.multilabel or calibrates or bool(task.grid[0].members)
    return decision.target_precision is not None or (useful and can_make_folds(counts, task.config))


def _check_plan(task: LearningTask, plan: FoldPlan) -> DecisionPolicy:
    """Refuse settings that do not fit the classes, and return the [decision] section's policy."""
    require_two_classes_after_holdout(plan)
    decision_policy = build_policy(task.config, plan)
    for candidate in with_members(task.grid):
        check_candidate(candidate, plan, task.config)
    return decision_policy
