"""Keep a decision rule up to date from the held-out scores of the latest batches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.classifiers.scores import Scores
from textclf_spark.core import packing
from textclf_spark.core.arrays import Floats, flat_values
from textclf_spark.decision import cross_fitting
from textclf_spark.decision.calibration import MIN_CALIBRATION_DOCS, Calibration
from textclf_spark.decision.rule import DecisionPolicy, DecisionRule
from textclf_spark.decision.thresholds import REJECT_ALL
from textclf_spark.model.predictor import Predictor
from textclf_spark.retraining.labelled_predictions import LabelledPredictions, labels_in

# The scores, no and yes, of a class that a multi-label model did not have yet.
_SURELY_NOT = 0.0, -50.0


def most_documents(classes: int) -> int:
    return min(10_000, cross_fitting.sample_size(3 * classes))


def carried(current: Predictor, policy: DecisionPolicy, classes: Sequence[str]) -> DecisionRule:
    """The current rule, for a model with these classes."""
    rule = replace(current.rule, policy=policy)
    if rule.calibration and rule.calibration.binary and not policy.multilabel:
        # Its map is for the second of exactly these two classes.
        plain = Calibration(rule.calibration.length_power, rule.calibration.temperature)
        return rule if list(classes) == list(current.classes) else replace(rule, calibration=plain)
    if not (policy.multilabel and rule.thresholds):
        return rule
    own = dict(zip(current.classes, rule.thresholds, strict=True))
    return replace(rule, thresholds=[own.get(label, 0.0) for label in classes])


def scores_of(trial: LabelledPredictions) -> pa.Table:
    scored = trial.scored
    lists = {name: packing.ragged(list(getattr(scored, name))) for name in ("scores", "length")}
    return pa.table({"label": trial.given, **lists, "margin": trial.margins()})


def realigned(pool: pa.Table, old: Sequence[str], new: Sequence[str]) -> pa.Table:
    """Scores by a model with the `old` classes, as if by one with the `new`."""
    if list(old) == list(new) or not len(pool):
        return pool
    position = {label: i for i, label in enumerate(old)}
    source = [position.get(label, len(old)) for label in new]
    scores, length = _arrays(pool)
    if pa.types.is_list(pool["label"].type):
        scores = np.append(scores, np.tile(_SURELY_NOT, (len(pool), 1, 1)), axis=1)[:, source]
        length, kept = np.pad(length, [(0, 0), (0, 1)])[:, source], np.ones(len(pool), bool)
    else:
        scores = np.pad(scores, [(0, 0), (0, 0), (0, 1)], constant_values=-np.inf)[:, :, source]
        known = np.asarray(pc.is_in(pool["label"], pa.array(new, pa.string())))
        kept = np.asarray(known & np.isfinite(scores).any(axis=(1, 2)))
    lists = {"scores": packing.ragged(list(scores)), "length": packing.ragged(list(length))}
    return pa.table({"label": pool["label"], **lists, "margin": pool["margin"]}).filter(kept)


def refreshed(
    rule: DecisionRule, pool: pa.Table, classes: Sequence[str], documents: int
) -> DecisionRule | None:
    """None if the pool is too poor to improve on `rule`, for a model of so many documents."""
    policy = rule.policy
    wanted = min(documents // (4 if policy.tunes_threshold else 100), 2000)
    if len(pool) < min(max(wanted, MIN_CALIBRATION_DOCS), most_documents(len(classes))):
        return None
    if not policy.multilabel and len(labels_in(pool["label"], [])) < 2:
        return None
    truth = policy.mode.truth(pool["label"], labels_in(pool["label"], classes))
    fitted = DecisionRule.fit(policy, Scores(*_arrays(pool), np.zeros(len(pool), int)), truth, True)
    # The gate has not seen this rule, so it must not be one that gives up.
    gives_up = list(fitted.thresholds) == [REJECT_ALL] or (
        rule.calibration and not fitted.calibration
    )
    return None if gives_up else fitted


def _arrays(pool: pa.Table) -> tuple[Floats, Floats]:
    length = flat_values(pool["length"]).reshape(len(pool), -1)
    return flat_values(pool["scores"]).reshape(*length.shape, -1), length
