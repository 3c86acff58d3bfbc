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

_FITS = N_SPLITS + 1


def fit_rules(
    blocks: VectorisedCorpus, candidates: Sequence[int], policy: DecisionPolicy
) -> dict[int, CrossFittedRules]:
    plan = blocks.spec.plan
    work = dict.fromkeys(plan.first_repeat, candidates)
    size = cross_fitting.sample_size(plan.layout.problems * 2 + len(plan.classes))
    share = 1.2 * size / sum(map(plan.held_size, work))
    # One candidate's fits take no longer than the job that would spread them over a cluster.
    source = blocks.for_quick_pass() if len(candidates) == 1 else blocks.blocks
    # Cores that would be idle each get a copy of a candidate's sample, and some of its fits.
    copies = max(1, min(_FITS, source.engine.parallelism // len(candidates)))
    sample = partial(_sample, blocks.spec, work, share, copies)
    fit = partial(_fit, policy, size, copies)
    fitted: dict[int, dict[int, DecisionRule]] = defaultdict(dict)
    for table in source.shuffle(sample, fit, len(candidates) * copies).collect():
        (row,) = table.to_pylist()
        fitted[row["candidate"]][row["piece"]] = DecisionRule.from_json(json.loads(row["rule"]))
    rules = dict.fromkeys(candidates, CrossFittedRules(DecisionRule(policy)))
    for candidate, by_piece in fitted.items():
        rules[candidate] = CrossFittedRules(
            by_piece[FULL_SAMPLE], [by_piece[i] for i in range(N_SPLITS)]
        )
    return rules


def _sample(
    spec: ScoringSpec, work: CandidatesByFold, share: float, copies: int, blocks: Tables
) -> KeyedTables:
    if share < 1:
        blocks = (block.filter(label_counts.draw(block) < share * 2.0**64) for block in blocks)
    for held, candidate, scored in spec.pieces(work, filter(len, blocks)):
        draw = label_counts.draw(held.docs)
        table = cross_fitting.sample_table(scored, held.truth, draw, held.identity)
        yield from ((candidate * copies + copy, table) for copy in range(copies))


def _fit(policy: DecisionPolicy, size: int, copies: int, key: int, samples: Tables) -> Tables:
    candidate, copy = divmod(key, copies)
    for sample in reduce_tables(samples, partial(cross_fitting.truncate_sample, size)):
        for piece in range(copy, _FITS, copies):
            rule = json.dumps(cross_fitting.fit_excluding_split(policy, sample, piece).to_json())
            yield pa.table({"candidate": [candidate], "piece": [piece], "rule": [rule]})
