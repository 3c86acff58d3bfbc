"""Multinomial Naive Bayes as a language model for each class."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from textclf_spark.classifiers.linear import Linear
from textclf_spark.core.arrays import Floats
from textclf_spark.errors import InputError, listed
from textclf_spark.features.analyser import split_batches
from textclf_spark.model.classifier import CountClassifier
from textclf_spark.model.predictor import Predictor

_MOST_TERMS = 10_000_000


def _log_probabilities(predictor: Predictor) -> Linear:
    """Its weights are log P(term | class)."""
    own = predictor.classifier
    multinomial = predictor.candidate.params["kind"] == "multinomial"
    if not (multinomial and isinstance(own, CountClassifier)) or predictor.rule.policy.multilabel:
        raise InputError(
            "A language model is a multinomial model on `count` or `binary` values, with one label "
            f"per document. This model is {predictor.candidate.name}."
        )
    none = np.zeros(len(predictor.classes))
    return Linear(own.scorers[0].weights, own.scorers[0].weight_offset, none, none)


def log_likelihood(predictor: Predictor, texts: Sequence[pa.Array]) -> Floats:
    model, found = _log_probabilities(predictor), [np.zeros((0, len(predictor.classes)))]
    for batch in split_batches(texts):
        x = predictor.candidate.weighting.apply(predictor.counts(batch))
        found.append(model.scores(x, x.sum(axis=1)))
    return np.concatenate(found)


def sample(predictor: Predictor, label: str, count: int, length: int, seed: int) -> list[str]:
    model = _log_probabilities(predictor)
    if label not in predictor.classes:
        raise InputError(f"{listed([label])} is not among the classes {listed(predictor.classes)}.")
    if min(count, length) < 0 or count * length > _MOST_TERMS:
        raise InputError(f"count times length must be from 0 to {_MOST_TERMS:,}.")
    if seed < 0:
        raise InputError(f"seed is {seed}. Give 0 or more.")
    position = predictor.classes.index(label)
    p = np.exp(model.weights[:, [position]].toarray().ravel() + model.weight_offset[position])
    drawn = np.random.default_rng(seed).choice(len(p), (count, length), p=p / p.sum())
    return [" ".join(predictor.terms.take(row).to_pylist()) for row in drawn]
