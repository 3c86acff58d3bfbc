"""The steps that commands share: count, vectorise, and save the model."""

from __future__ import annotations

from textclf_spark.errors import InputError
from textclf_spark.models import saving
from textclf_spark.models.classifier import Learned
from textclf_spark.models.decision import Rule
from textclf_spark.models.grid import Candidate
from textclf_spark.models.predictor import Predictor
from textclf_spark.models.selected import Selected
from textclf_spark.pipeline import topics
from textclf_spark.pipeline.job import Job
from textclf_spark.pipeline.learning import Learning
from textclf_spark.spark import analysis
from textclf_spark.spark.buckets import Buckets
from textclf_spark.spark.counting import count_terms
from textclf_spark.spark.parcels import Parcels
from textclf_spark.spark.scoring import Blocks
from textclf_spark.stats.calibration import LEAST_DOCUMENTS
from textclf_spark.stats.plan import Plan
from textclf_spark.stats.thresholds import NEVER


def analyse(job: Job, plan: Plan, *, vectorising: bool) -> Parcels:
    topics.fit(job, plan)
    if not vectorising:
        return analysis.for_counting(job.corpus, plan, job.analyser)
    with job.step("count", "Finding terms"):
        return analysis.for_contest(job.corpus, job.analyser, job.grid)


def count(job: Job, plan: Plan, analysed: Parcels) -> Buckets:
    with job.step("count", "Counting terms"):
        min_df = min(job.config.features.min_df)
        return count_terms(job.corpus, plan, job.analyser, analysed, min_df)


def vectorise(job: Job, analysed: Parcels, selected: Selected, *, saving: bool) -> Learning:
    grid = job.grid
    with job.step("vectorise", "Vectorising"):
        blocks = Blocks.vectorise(job.corpus, analysed, selected, grid)
        once = blocks.can_settle(dict.fromkeys(selected.plan.folds, range(len(grid))))
        once &= not any(point.needs_matrix or point.rule_sets for point in grid)
        if not once or job.config.evaluate.learning_curve:
            blocks = blocks.kept()
            analysed.shelf.place.delete()
    return Learning(job, selected, blocks, saving)


def record_winner(job: Job, candidate: Candidate, rule: Rule) -> None:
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
    job: Job, selected: Selected, candidate: Candidate, rule: Rule, learned: Learned | None = None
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
