"""Explain one prediction: what each term adds to the best class's lead over the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from textclf_spark.classifiers.linear import Linear
from textclf_spark.classifiers.rules import DEFAULT_RULE_NAME, NO_RULE
from textclf_spark.core.arrays import Floats, Ints, first_argmax
from textclf_spark.errors import InputError
from textclf_spark.model import rule_outputs
from textclf_spark.model.blend import Blend
from textclf_spark.model.blend_weights import length_scale
from textclf_spark.model.classifier import CountClassifier, MatrixClassifier, select_columns
from textclf_spark.model.predictor import Predictor
from textclf_spark.model.word_effects import with_word_effects

_MAX_TERMS = 3_000  # A non-linear classifier scores the document again for each of its terms.


class _Terms(NamedTuple):
    positions: Ints  # In the model's terms.
    contributions: Floats
    additive: bool


_NO_TERMS = _Terms(np.zeros(0, int), np.zeros(0), False)


@dataclass(frozen=True)
class Explanation:
    """Why a model gave its answer for one document. `Model.explain` returns one.

    `predicted` and `probability` are as in the `predictions` table. `label` and `rival` are the
    two best-scoring classes, and `lead` is the difference of their scores. Costs and thresholds can
    make `predicted` differ from `label`. Multi-label: `label` is the most probable class, and
    `rival` is None, which stands for its absence.

    `terms` has the columns `term`, `count` and `contribution` (to the lead), largest effect first.
    `base` is the lead before any term. It is None for a non-linear classifier, whose contributions
    do not add up: each is the lead that is lost without the term. `rule` names the rule that gave
    the label, if one did, or is `(default)`.
    """

    predicted: str | None
    probability: float | None
    label: str
    rival: str | None
    lead: float
    terms: pa.Table
    base: float | None
    rule: str | None


def explain(predictor: Predictor, texts: Sequence[pa.Array]) -> Explanation:
    """Explain the prediction for the one document in `texts`."""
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
    lead, rule = float(scores[best] - scores[rival]), _deciding_rule(predictor, texts)
    x = predictor.counts(texts)
    positions, contributions, additive = _NO_TERMS
    if rule is None:
        positions, contributions, additive = _of_model(predictor, x, problem, [best, rival])
    order = np.argsort(-np.abs(contributions), kind="stable")
    positions, ranked = positions[order], contributions[order]
    arrays = [predictor.terms.take(positions), x.toarray()[0, positions], ranked]
    terms = pa.table(arrays, names=["term", "count", "contribution"])
    if predictor.embedding_classifiers and rule is None:
        terms, additive = with_word_effects(terms, predictor, texts, problem, [best, rival]), False
    base = lead - float(contributions.sum()) if additive else None
    predicted, probability = answer["predicted"], answer["probability"]
    return Explanation(predicted, probability, label, rival_label, lead, terms, base, rule)


def _deciding_rule(predictor: Predictor, texts: Sequence[pa.Array]) -> str | None:
    """Return the name of the override or rule that labels the document, if one does."""
    outputs = rule_outputs.compute([predictor.candidate], predictor.analyser, texts)
    for axis in ("overrides", "rules"):
        rules = predictor.candidate.rule_sets.get(axis)
        if rules and (index := outputs[rule_outputs.column_name(rules)][0]) != NO_RULE:
            return str(rules.rules[index].name)
    return DEFAULT_RULE_NAME if "rules" in predictor.candidate.rule_sets else None


def _of_model(predictor: Predictor, x: sparse.csr_array, problem: int, pair: list[int]) -> _Terms:
    """Return the contributions of one document's terms, given its counts."""
    if not (classifier := predictor.classifier) or predictor.candidate.encoder:
        return _NO_TERMS
    if isinstance(classifier, Blend):
        return _of_blend(classifier, predictor.columns, x, problem, pair)
    columns = predictor.columns[problem if len(predictor.columns) > 1 else 0]
    (counts,) = select_columns(x, [columns])
    return _Terms(columns[counts.indices], *_contributions(classifier, counts, problem, pair))


def _of_blend(
    blend: Blend, columns: Sequence[Ints], x: sparse.csr_array, problem: int, pair: list[int]
) -> _Terms:
    """Add up the members' contributions, weighted as their scores are. Rules count as the base."""
    parts = [_NO_TERMS._replace(additive=True)]
    for member, own, weight in zip(blend.members, columns, blend.weights.weights, strict=True):
        if (
            isinstance(member.classifier, CountClassifier | MatrixClassifier)
            and member.candidate.reads_terms
        ):
            (counts,) = select_columns(x, [own])
            scored = member.classifier.score(select_columns(counts, member.columns))
            factor = weight * length_scale(member.candidate, scored)[0, problem]
            positions, contributions, additive = _of_model(member, counts, problem, pair)
            parts.append(_Terms(own[positions], factor * contributions, additive))
    by_member, values, are_additive = zip(*parts, strict=True)
    positions, entries = np.unique(np.concatenate(by_member), return_inverse=True)
    sums = np.bincount(entries, np.concatenate(values)).astype(float)
    return _Terms(positions, sums, all(are_additive))


def _contributions(
    classifier: CountClassifier | MatrixClassifier,
    counts: sparse.csr_array,
    problem: int,
    pair: list[int],
) -> tuple[Floats, bool]:
    """Return what each term adds to the lead of pair[0] over pair[1], and whether they add up."""
    weighting = classifier.candidate.weighting
    if isinstance(classifier, CountClassifier):
        weights = classifier.scorers[problem].term_weights(counts.indices)[:, pair] @ [1, -1]
        return weighting.apply(counts).data * weights, True
    if type(classifier.scorer) is not Linear:
        return _leave_one_out(classifier, counts, problem, pair), False
    constants = classifier.constants
    weights = np.zeros((counts.nnz, len(constants.fixed_scores)))
    weights[:, constants.learned_classes] = classifier.scorer.term_weights(counts.indices)
    weights = weights[:, problem] if classifier.mode.multilabel else weights[:, pair] @ [1, -1]
    return weighting.apply(counts, constants.idf).data * weights, True


def _leave_one_out(
    classifier: MatrixClassifier, counts: sparse.csr_array, problem: int, pair: list[int]
) -> Floats:
    """Return the lead that the document loses without each of its terms."""
    if (size := counts.nnz) > _MAX_TERMS:
        raise InputError(
            f"The text has {size:,} known terms, and this kind of model explains up to "
            f"{_MAX_TERMS:,}. Give a shorter text."
        )
    # Row i lacks term i, and the last row is the whole document.
    rows, entries = np.nonzero(~np.eye(size + 1, size, dtype=bool))
    coordinates = rows.astype(np.int32), counts.indices[entries]
    x = sparse.csr_array((counts.data[entries], coordinates), shape=(size + 1, counts.shape[1]))
    leads = classifier.score([x]).scores[:, problem, pair] @ [1, -1]
    lost: Floats = leads[-1] - leads[:-1]
    return lost
