"""What each term of one document adds to the lead of the best class over the next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.classifiers.linear import Linear
from textclf_spark.classifiers.rules import DEFAULT_RULE_NAME, NO_RULE
from textclf_spark.classifiers.scores import Scores
from textclf_spark.core.arrays import Floats, Ints, first_argmax
from textclf_spark.errors import InputError
from textclf_spark.model import rule_outputs
from textclf_spark.model.classifier import CountClassifier, MatrixClassifier, masked
from textclf_spark.model.predictor import Predictor

# Without weights to read off, the document is scored again for each of its terms.
_MOST_TERMS = 3_000


@dataclass(frozen=True)
class Explanation:
    predicted: str | None
    """As in the `predictions` table. Costs and thresholds can make it differ from `label`."""
    probability: float | None
    label: str
    """The class that scores best. Multi-label: the most probable."""
    rival: str | None
    """The class that scores next. Multi-label: None, which stands for the lack of `label`."""
    lead: float
    """The score of `label` less that of `rival`."""
    terms: pa.Table
    """`term, count, contribution`, the largest effect first."""
    base: float | None
    """The lead less all contributions. None if each is the change from leaving its term out."""
    rule: str | None
    """The rule that gave the label, if one did, or `(default)`."""


def explain(predictor: Predictor, texts: Sequence[pa.Array]) -> Explanation:
    ((scored, decided),) = predictor.decide(texts)
    (answer,), classes = predictor.table(texts).to_pylist(), predictor.classes
    if predictor.rule.policy.multilabel:  # The most probable label: "yes" against "no".
        problem, best, rival = int(decided.chosen[0]), 1, 0
        scores, label, rival_label = scored.scores[0, problem], classes[problem], None
    else:
        problem, scores = 0, scored.scores[0, 0]
        best = int(first_argmax(scores))
        rival = max((i for i in range(len(scores)) if i != best), key=scores.__getitem__)
        label, rival_label = classes[best], classes[rival]
    lead, rule = float(scores[best] - scores[rival]), _fired(predictor, texts)
    x = predictor.counts(texts)
    positions, effects, exact = np.zeros(0, int), np.zeros(0), False
    if predictor.classifier and rule is None:
        columns = predictor.columns[problem if len(predictor.columns) > 1 else 0]
        (own,) = masked(x, [columns])
        positions = columns[own.indices]
        effects, exact = _effects(predictor.classifier, own, problem, np.array([best, rival]))
    order = np.argsort(-np.abs(effects), kind="stable")
    terms = {
        "term": predictor.terms.take(positions[order]),
        "count": x.toarray()[0, positions[order]],
        "contribution": effects[order],
    }
    return Explanation(
        answer["predicted"],
        answer["probability"],
        label,
        rival_label,
        lead,
        pa.table(terms),
        lead - float(effects.sum()) if exact else None,
        rule,
    )


def _fired(predictor: Predictor, texts: Sequence[pa.Array]) -> str | None:
    read = rule_outputs.read([predictor.candidate], predictor.analyser, texts)
    for axis in ("overrides", "rules"):
        rules = predictor.candidate.rule_sets.get(axis)
        if rules and (index := read[rule_outputs.column(rules)][0]) != NO_RULE:
            return str(rules.rules[index].name)
    return DEFAULT_RULE_NAME if "rules" in predictor.candidate.rule_sets else None


def _effects(
    classifier: CountClassifier | MatrixClassifier,
    counts: sparse.csr_array,
    problem: int,
    pair: Ints,
) -> tuple[Floats, bool]:
    """For each term of the document, and whether they add up."""
    weighting = classifier.candidate.weighting
    if isinstance(classifier, CountClassifier):
        weights = classifier.scorers[problem].term_weights(counts.indices)[:, pair] @ [1, -1]
        return weighting.apply(counts).data * weights, True
    if type(classifier.scorer) is not Linear:
        return _left_out(classifier, counts, problem, pair), False
    weights = np.zeros((counts.nnz, len(classifier.frame.fixed_scores)))
    weights[:, classifier.frame.contested] = classifier.scorer.term_weights(counts.indices)
    weights = weights[:, problem] if classifier.mode.multilabel else weights[:, pair] @ [1, -1]
    return weighting.apply(counts, classifier.frame.idf).data * weights, True


def _left_out(
    classifier: MatrixClassifier, counts: sparse.csr_array, problem: int, pair: Ints
) -> Floats:
    if (size := counts.nnz) > _MOST_TERMS:
        raise InputError(
            f"The text has {size:,} known terms, and this kind of model explains up to "
            f"{_MOST_TERMS:,}. Give a part of it."
        )
    # The last row is the whole document.
    rows, kept = np.nonzero(~np.eye(size + 1, size, dtype=bool))
    where = rows.astype(np.int32), counts.indices[kept]
    x = sparse.csr_array((counts.data[kept], where), shape=(size + 1, counts.shape[1]))
    scored: Scores = classifier.score([x])
    leads = scored.scores[:, problem, pair] @ [1, -1]
    lost: Floats = leads[-1] - leads[:-1]
    return lost
