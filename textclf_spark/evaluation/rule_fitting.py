"""Calibrate and tune candidates on a bounded sample of their out-of-fold scores."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from textclf_spark.corpus import label_counts
from textclf_spark.decision import cross_fitting
from textclf_spark.decision.cross_fitting import FULL_SAMPLE, N_SPLITS, CrossFittedRules
from textclf_spark.decision.rule import DecisionPolicy, DecisionRule
from textclf_spark.engine.partitioning import KeyedTables, Tables, reduce_tables
from textclf_spark.evaluation.blocks import ScoringSpec
from textclf_spark.evaluation.held_out import CandidatesByFold
from textclf_spark.evaluation.vectorised import VectorisedCorpus

_FITS = N_SPLITS + 1  # One without each cross-fitting split, and one on the full sample.


def fit_rules(
    vectorised: VectorisedCorpus, candidates: Sequence[int], policy: DecisionPolicy
) -> dict[int, CrossFittedRules]:
    """Return each candidate's decision rules, fitted in the tasks of one shuffle."""
    plan = vectorised.spec.plan
    to_score = dict.fromkeys(plan.first_repeat, candidates)
    size = cross_fitting.sample_size(plan.layout.n_problems * 2 + len(plan.classes))
    fraction = 1.2 * size / sum(map(plan.held_out_size, to_score))
    # One candidate's fits take no longer than the job that would spread them over a cluster.
    source = vectorised.for_quick_pass() if len(candidates) == 1 else vectorised.blocks
    # Cores that would be idle each get a copy of a candidate's sample, and some of its fits.
    copies = max(1, min(_FITS, source.engine.parallelism // len(candidates)))
    sample = partial(_sample_scores, vectorised.spec, to_score, fraction, copies)
    fit = partial(_fit_copy, policy, size, copies)
    fitted: dict[int, dict[int, DecisionRule]] = defaultdict(dict)
    for table in source.shuffle(sample, fit, len(candidates) * copies).collect():
        (row,) = table.to_pylist()
        fitted[row["candidate"]][row["split"]] = DecisionRule.from_json(json.loads(row["rule"]))
    rules = dict.fromkeys(candidates, CrossFittedRules(DecisionRule(policy)))
    for candidate, by_split in fitted.items():
        cross_fitted = [by_split[split] for split in range(N_SPLITS)]
        rules[candidate] = CrossFittedRules(by_split[FULL_SAMPLE], cross_fitted)
    return rules


def _sample_scores(
    spec: ScoringSpec, to_score: CandidatesByFold, fraction: float, copies: int, blocks: Tables
) -> KeyedTables:
    """Yield the scores of a random `fraction` of documents, keyed by candidate and copy."""
    sampled = label_counts.random_fraction(blocks, fraction)
    for held_out, candidate, scored in spec.score(to_score, sampled):
        draw = label_counts.text_hash(held_out.docs)
        table = cross_fitting.sample_table(scored, held_out.truth, draw, held_out.identity)
        yield from ((candidate * copies + copy, table) for copy in range(copies))


def _fit_copy(policy: DecisionPolicy, size: int, copies: int, key: int, samples: Tables) -> Tables:
    """Fit this copy's share of one candidate's rules, and yield each as a row of JSON."""
    candidate, copy = divmod(key, copies)
    for sample in reduce_tables(samples, partial(cross_fitting.truncate_sample, size)):
        for split in range(copy, _FITS, copies):
            rule = json.dumps(cross_fitting.fit_excluding_split(policy, sample, split).to_json())
            yield pa.table({"candidate": [candidate], "split": [split], "rule": [rule]})
