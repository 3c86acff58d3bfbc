"""Keep a decision rule up to date from the held-out scores of the latest batches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.classifiers.scores import Scores
from textclf_spark.context import RunContext
from textclf_spark.core import packing
from textclf_spark.core.arrays import Floats, flat_values
from textclf_spark.core.text import pluralise
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.decision import cross_fitting
from textclf_spark.decision.calibration import MIN_CALIBRATION_DOCS, Calibration
from textclf_spark.decision.rule import DecisionPolicy, DecisionRule
from textclf_spark.decision.thresholds import REJECT_ALL
from textclf_spark.drift import measures
from textclf_spark.model.predictor import Predictor
from textclf_spark.retraining.labelled_predictions import LabelledPredictions, list_labels
from textclf_spark.storage import digests
from textclf_spark.storage.location import Location

HELD_OUT_SCORES = "held_out"  # A version's table of the latest held-out scores.
# The scores, no and yes, of a class that a multi-label model did not have yet.
_NEW_CLASS_SCORES = 0.0, -50.0


def max_held_out(n_classes: int) -> int:
    """Return how many held-out documents to score and store, at most."""
    return min(10_000, cross_fitting.sample_size(3 * n_classes))


def carry_over_rule(
    current: Predictor, policy: DecisionPolicy, classes: Sequence[str]
) -> DecisionRule:
    """Adapt the current model's decision rule to a model with these classes."""
    rule = replace(current.rule, policy=policy)
    if rule.calibration and rule.calibration.binary and not policy.multilabel:
        # Its map is for the second of exactly these two classes.
        plain = Calibration(rule.calibration.length_power, rule.calibration.temperature)
        return rule if list(classes) == list(current.classes) else replace(rule, calibration=plain)
    if not (policy.multilabel and rule.thresholds):
        return rule
    thresholds = dict(zip(current.classes, rule.thresholds, strict=True))
    return replace(rule, thresholds=[thresholds.get(label, 0.0) for label in classes])


def update_rule(
    context: RunContext,
    rule: DecisionRule,
    plan: FoldPlan,
    predictions: LabelledPredictions | None,
    old_classes: Sequence[str],
    old_folder: Location,
) -> tuple[DecisionRule, float | None, str | None]:
    """Store the latest held-out scores: a batch's, then an earlier version's. Refit `rule` on them.

    Return the rule, the low margin if there are scores enough, and a note if the rule changed.
    """
    parts = [score_table(predictions)] if predictions else []
    if (old_folder / HELD_OUT_SCORES).exists():
        old = digests.read_checked_table(old_folder / HELD_OUT_SCORES)
        parts.append(realign_scores(old, old_classes, plan.classes))
    if not parts:
        return rule, None, None
    scores = pa.concat_tables(part.cast(parts[0].schema) for part in parts)
    scores, note = scores[: max_held_out(len(plan.classes))], None
    digests.write_checked_table(scores, context.results / HELD_OUT_SCORES)
    with context.step("calibrate", "Calibrating"):
        refitted = refit_rule(rule, scores, plan.classes, plan.size)
    if refitted and refitted != rule:
        note = f"The decision rule was refitted on {pluralise(len(scores), 'held-out score')}."
    has_enough = len(scores) >= MIN_CALIBRATION_DOCS
    low_margin = measures.low_margin(scores["margin"].to_numpy()) if has_enough else None
    return refitted or rule, low_margin, note


def score_table(predictions: LabelledPredictions) -> pa.Table:
    """Return held-out predictions as the table of scores that a version stores."""
    scored = predictions.scored
    return _to_table(predictions.true_labels, scored.scores, scored.length, predictions.margins())


def realign_scores(held_out: pa.Table, old: Sequence[str], new: Sequence[str]) -> pa.Table:
    """Reorder stored scores from `old` classes to `new`, and drop rows that no longer apply."""
    if list(old) == list(new) or not len(held_out):
        return held_out
    position = {label: i for i, label in enumerate(old)}
    source = [position.get(label, len(old)) for label in new]
    scores, length = _score_arrays(held_out)
    if pa.types.is_list(held_out["label"].type):
        filler = np.tile(_NEW_CLASS_SCORES, (len(held_out), 1, 1))
        scores = np.append(scores, filler, axis=1)[:, source]
        length, usable = np.pad(length, [(0, 0), (0, 1)])[:, source], np.ones(len(scores), bool)
    else:
        scores = np.pad(scores, [(0, 0), (0, 0), (0, 1)], constant_values=-np.inf)[:, :, source]
        known = np.asarray(pc.is_in(held_out["label"], pa.array(new, pa.string())))
        usable = np.asarray(known & np.isfinite(scores).any(axis=(1, 2)))
    return _to_table(held_out["label"], scores, length, held_out["margin"]).filter(usable)


def refit_rule(
    rule: DecisionRule, held_out: pa.Table, classes: Sequence[str], documents: int
) -> DecisionRule | None:
    """Refit `rule` for a model of so many documents. Return None if the scores are too poor."""
    policy = rule.policy
    min_size = min(documents // (4 if policy.tunes_threshold else 100), 2000)
    if len(held_out) < min(max(min_size, MIN_CALIBRATION_DOCS), max_held_out(len(classes))):
        return None
    if not policy.multilabel and len(list_labels(held_out["label"], [])) < 2:
        return None
    truth = policy.mode.truth(held_out["label"], list_labels(held_out["label"], classes))
    scored = Scores(*_score_arrays(held_out), np.zeros(len(held_out), int))
    fitted = DecisionRule.fit(policy, scored, truth, enough_data=True)
    # The gate has not seen this rule, so it must not be a degenerate one.
    rejects_all = list(fitted.thresholds) == [REJECT_ALL]
    loses_calibration = rule.calibration and not fitted.calibration
    return None if rejects_all or loses_calibration else fitted.with_precision_curve(scored, truth)


def _to_table(labels: pa.ChunkedArray, scores: Floats, length: Floats, margins: Floats) -> pa.Table:
    lists = {"scores": packing.ragged(list(scores)), "length": packing.ragged(list(length))}
    return pa.table({"label": labels, **lists, "margin": margins})


def _score_arrays(held_out: pa.Table) -> tuple[Floats, Floats]:
    length = flat_values(held_out["length"]).reshape(len(held_out), -1)
    return flat_values(held_out["scores"]).reshape(*length.shape, -1), length
