"""Apply rule-based classifiers and overrides to documents, and turn their outputs into scores."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from textclf_spark.classifiers.kinds import RuleBasedClassifier
from textclf_spark.classifiers.scores import Scores
from textclf_spark.core.arrays import as_array, log
from textclf_spark.features.analyser import Analyser
from textclf_spark.model.grid import Candidate

RuleOutputs = Mapping[str, Any]  # One number per document, by `column_name`. A block also fits.


def column_name(rules: RuleBasedClassifier) -> str:
    return f"reading_{rules.name}"


def compute(
    candidates: Iterable[Candidate], analyser: Analyser, columns: Sequence[pa.Array]
) -> dict[str, Any]:
    """Apply each distinct rule-based classifier of the candidates to the analyser's columns."""
    distinct = {column_name(rules): rules for point in candidates for rules in point.all_rules}
    if not distinct:
        return {}
    arrays, others = [as_array(array) for array in columns], analyser.other_columns
    clean = analyser.options.without_joiners
    texts = [clean(array) for array in arrays[: len(arrays) - len(others)]]
    by_name = dict(zip(analyser.text_columns, texts, strict=False))
    by_name |= zip(others, arrays[len(texts) :], strict=True)
    return {name: rules.apply(texts, by_name) for name, rules in distinct.items()}


def score(rules: RuleBasedClassifier, classes: Sequence[str], outputs: RuleOutputs) -> Scores:
    scores, has_evidence = rules.scores(np.asarray(outputs[column_name(rules)]), classes)
    return Scores(scores[:, None], np.ones((len(scores), 1)), has_evidence.astype(int))


def apply_overrides(
    scored: Scores, candidate: Candidate, classes: Sequence[str], outputs: RuleOutputs
) -> Scores:
    """Make an override's label certain where it fires. Length 0 exempts it from calibration."""
    if (rules := candidate.rule_sets.get("overrides")) is None:
        return scored
    overrides = score(rules, classes, outputs)
    fired = overrides.known_terms[:, None] > 0
    scores = np.where(fired[:, :, None], log(overrides.scores), scored.scores)
    known_terms = np.maximum(scored.known_terms, overrides.known_terms)
    return Scores(scores, np.where(fired, 0, scored.length), known_terms)
