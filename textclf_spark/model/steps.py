"""The last steps of training: check the decision rule, and save the model."""

from textclf_spark.context import RunContext
from textclf_spark.decision.calibration import MIN_CALIBRATION_DOCS
from textclf_spark.decision.rule import DecisionRule
from textclf_spark.decision.thresholds import REJECT_ALL
from textclf_spark.errors import InputError
from textclf_spark.features.analyser import Analyser
from textclf_spark.model import saving
from textclf_spark.model.blend import BlendFit
from textclf_spark.model.classifier import MatrixClassifier
from textclf_spark.model.grid import Candidate
from textclf_spark.model.predictor import Predictor
from textclf_spark.model.training_profile import TrainingProfile
from textclf_spark.selection.selected import SelectedTerms


def warn_of_weak_rule(context: RunContext, candidate: Candidate, rule: DecisionRule) -> None:
    """Warn if the fitted decision rule cannot do what the [decision] section asks."""
    uses_probabilities, posterior = rule.policy.uses_probabilities, candidate.kind.posterior
    if rule.policy.calibrate and not rule.calibration:
        context.log.warn(
            f"Too few held-out documents with known terms to calibrate (it takes "
            f"{MIN_CALIBRATION_DOCS}), so `probability` is null."
            + (" Decisions rest on the raw posterior." if uses_probabilities and posterior else "")
        )
    if uses_probabilities and not (rule.calibration or posterior):
        context.log.warn(
            f"Uncalibrated, the scores of {candidate.params['kind']} are not probabilities, so the "
            "costs, priors and min_probability of [decision] do not mean what they say."
        )
    if rule.policy.target_precision and list(rule.thresholds) == [REJECT_ALL]:
        context.log.warn(
            f"No threshold reaches decision.target_precision = {rule.policy.target_precision} "
            "with 95% confidence, so the model rejects every document."
        )


def save_model(
    context: RunContext,
    selected: SelectedTerms,
    candidate: Candidate,
    rule: DecisionRule,
    analyser: Analyser,
    classifier: MatrixClassifier | BlendFit | None = None,
) -> Predictor:
    """Save the candidate's model. If counts alone cannot fit it, give its fitted `classifier`."""
    with context.step("train", "Fitting the model"):
        predictor = Predictor.fit(selected, candidate, rule, analyser, classifier)
        if candidate.reads_terms and not (len(predictor.terms) or candidate.members):
            raise InputError(
                f"{candidate.name} has no terms. Loosen features.min_df, features.max_df or "
                "select.significance."
            )
        profile = TrainingProfile.of(selected, predictor.terms)
        saving.save(predictor, profile, context.results / "model")
    return predictor
