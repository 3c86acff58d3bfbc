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

_MAX_TERMS = 10_000_000


def _language_model(predictor: Predictor) -> Linear:
    """Return a scorer whose weights are log P(term | class), with no class prior."""
    classifier, multilabel = predictor.classifier, predictor.rule.policy.multilabel
    supported = predictor.candidate.params["kind"] == "multinomial" and not multilabel
    if not (supported and isinstance(classifier, CountClassifier)):
        raise InputError(
            "A language model is a multinomial model on `count` or `binary` values, with one label "
            f"per document. This model is {predictor.candidate.name}."
        )
    scorer, zeros = classifier.scorers[0], np.zeros(len(predictor.classes))
    return Linear(scorer.weights, scorer.weight_offset, zeros, zeros)


def log_likelihood(predictor: Predictor, texts: Sequence[pa.Array]) -> Floats:
    model, by_batch = _language_model(predictor), [np.zeros((0, len(predictor.classes)))]
    for batch in split_batches(texts):
        x = predictor.candidate.weighting.apply(predictor.counts(batch))
        by_batch.append(model.scores(x, x.sum(axis=1)))
    return np.concatenate(by_batch)


def sample(predictor: Predictor, label: str, count: int, length: int, seed: int) -> list[str]:
    model = _language_model(predictor)
    if label not in predictor.classes:
        raise InputError(f"{listed([label])} is not among the classes {listed(predictor.classes)}.")
    if min(count, length) < 0 or count * length > _MAX_TERMS:
        raise InputError(f"count times length must be from 0 to {_MAX_TERMS:,}.")
    if seed < 0:
        raise InputError(f"seed is {seed}. Give 0 or more.")
    position = predictor.classes.index(label)
    p = np.exp(model.weights[:, [position]].toarray().ravel() + model.weight_offset[position])
    samples = np.random.default_rng(seed).choice(len(p), (count, length), p=p / p.sum())
    return [" ".join(predictor.terms.take(row).to_pylist()) for row in samples]
