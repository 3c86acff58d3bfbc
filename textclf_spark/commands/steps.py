"""The steps that commands share: count, vectorise, and save the model."""

from textclf_spark.commands.job import Job
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting import analysis
from textclf_spark.counting.buckets import TermBuckets
from textclf_spark.counting.term_counting import count_terms
from textclf_spark.decision.calibration import LEAST_DOCUMENTS
from textclf_spark.decision.rule import DecisionRule
from textclf_spark.decision.thresholds import NEVER
from textclf_spark.engine.dataset import Dataset
from textclf_spark.errors import InputError
from textclf_spark.evaluation.fit_scheduling import FitScheduler
from textclf_spark.evaluation.vectorised import VectorisedCorpus
from textclf_spark.model import saving
from textclf_spark.model.classifier import MatrixClassifier
from textclf_spark.model.grid import Candidate
from textclf_spark.model.predictor import Predictor
from textclf_spark.selection.selected import SelectedTerms
from textclf_spark.topics import steps


def analyse(job: Job, plan: FoldPlan, *, vectorising: bool) -> Dataset:
    steps.fit(job, plan)
    if not vectorising:
        return analysis.for_counting(job.corpus, plan, job.analyser)
    with job.step("count", "Finding terms"):
        return analysis.for_contest(job.corpus, job.analyser, job.grid)


def count(job: Job, plan: FoldPlan, analysed: Dataset) -> TermBuckets:
    with job.step("count", "Counting terms"):
        min_df = min(job.config.features.min_df)
        return count_terms(job.corpus, plan, job.analyser, analysed, min_df)


def vectorise(
    job: Job, analysed: Dataset, selected: SelectedTerms, *, saving: bool
) -> FitScheduler:
    grid = job.grid
    with job.step("vectorise", "Vectorising"):
        blocks = VectorisedCorpus.vectorise(job.corpus, analysed, selected, grid)
        once = blocks.can_settle(dict.fromkeys(selected.plan.folds, range(len(grid))))
        once &= not any(point.needs_matrix or point.rule_sets for point in grid)
        if not once or job.config.evaluate.learning_curve:
            blocks = blocks.kept()
            analysed.shelf.place.delete()
    return FitScheduler(job, selected, blocks, saving)


def record_winner(job: Job, candidate: Candidate, rule: DecisionRule) -> None:
    job.facts |= {"winner": candidate.name, "calibrated": rule.calibration is not None}
    weighs, posterior = rule.policy.reads_probabilities, candidate.kind.posterior
    if rule.policy.calibrate and not rule.calibration:
        job.warn(
            f"Too few held-out documents with known terms to calibrate (it takes "
            f"{LEAST_DOCUMENTS}), so `probability` is null."
            + (" Decisions rest on the raw posterior." if weighs and posterior else "")
        )
    if weighs and not (rule.calibration or posterior):
        job.warn(
            f"Uncalibrated, the scores of {candidate.params['kind']} are not probabilities, so the "
            "costs, priors and min_probability of [decision] do not mean what they say."
        )
    if rule.policy.target_precision and list(rule.thresholds) == [NEVER]:
        job.warn(
            f"No threshold reaches decision.target_precision = {rule.policy.target_precision} "
            "with 95% confidence, so the model rejects every document."
        )


def save_model(
    job: Job,
    selected: SelectedTerms,
    candidate: Candidate,
    rule: DecisionRule,
    learned: MatrixClassifier | None = None,
) -> None:
    with job.step("train", "Fitting the model"):
        predictor = Predictor.fit(selected, candidate, rule, job.analyser, learned)
        if predictor.classifier and not len(predictor.terms):
            raise InputError(
                f"{candidate.name} has no terms. Loosen features.min_df, features.max_df or "
                "select.significance."
            )
        saving.save(predictor, job.results / "model")
        job.facts["model_terms"] = len(predictor.terms)
