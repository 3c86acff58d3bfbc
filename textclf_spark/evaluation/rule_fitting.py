"""Calibrate and tune candidates on a bounded sample of their out-of-fold scores."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow as pa

from textclf_spark.corpus import label_counts
from textclf_spark.decision import cross_fitting
from textclf_spark.decision.cross_fitting import PIECES, WHOLE, CrossFittedRules
from textclf_spark.decision.rule import DecisionPolicy, DecisionRule
from textclf_spark.engine.dataset import Keyed, Tables, reduce_tables
from textclf_spark.engine.spark import platform
from textclf_spark.evaluation.blocks import ScoringSpec
from textclf_spark.evaluation.held_out import CandidatesByFold
from textclf_spark.evaluation.vectorised import VectorisedCorpus

_FITS = PIECES + 1

Sampler = Callable[[int, Tables], Keyed]
Fits = Iterator[tuple[int, int, DecisionRule]]
"""A candidate, the piece that was left out, and the rule."""


def fit_rules(
    blocks: VectorisedCorpus, candidates: Sequence[int], policy: DecisionPolicy
) -> dict[int, CrossFittedRules]:
    plan = blocks.contest.plan
    work = dict.fromkeys(plan.first_repeat, candidates)
    size = cross_fitting.sample_size(plan.layout.problems * 2 + len(plan.classes))
    share = 1.2 * size / sum(map(plan.held_size, work))
    sample = partial(_sample, blocks.contest, work, share)
    # One candidate's fits take no longer than the shuffle that would spread them.
    if len(candidates) == 1 and blocks.contest.settled and blocks.parcels.few:
        fits = _fit_here(blocks, candidates[0], sample, policy, size)
    else:
        fits = _fit_spread(blocks, len(candidates), sample, policy, size)
    found: dict[int, dict[int, DecisionRule]] = {}
    for candidate, piece, rule in fits:
        found.setdefault(candidate, {})[piece] = rule
    rules = dict.fromkeys(candidates, CrossFittedRules(DecisionRule(policy)))
    return rules | {
        c: CrossFittedRules(own[WHOLE], [own[i] for i in range(PIECES)]) for c, own in found.items()
    }


def _fit_here(
    blocks: VectorisedCorpus, candidate: int, sample: Sampler, policy: DecisionPolicy, size: int
) -> Fits:
    tables = (table for _, table in sample(1, blocks.parcels.fetch()))
    with ThreadPoolExecutor(2) as threads:
        for whole in reduce_tables(tables, partial(cross_fitting.bounded, size)):
            rules = threads.map(partial(cross_fitting.fit_without, policy, whole), range(_FITS))
            yield from ((candidate, piece, rule) for piece, rule in enumerate(rules))


def _fit_spread(
    blocks: VectorisedCorpus, count: int, sample: Sampler, policy: DecisionPolicy, size: int
) -> Fits:
    # Cores that would be idle each get a copy of a candidate's sample, and some of its fits.
    copies = max(1, min(_FITS, platform.cores(blocks.corpus.spark) // count))
    fit = partial(_fit, policy, size, copies)
    fitted = blocks.parcels.shuffle(partial(sample, copies), fit, count * copies)
    for table in fitted.keep(blocks.corpus.scratch("rules")).fetch():
        (row,) = table.to_pylist()
        yield row["candidate"], row["piece"], DecisionRule.from_json(json.loads(row["rule"]))


def _sample(
    contest: ScoringSpec, work: CandidatesByFold, share: float, copies: int, blocks: Tables
) -> Keyed:
    if share < 1:
        blocks = (block.filter(label_counts.draw(block) < share * 2.0**64) for block in blocks)
    for held, candidate, scored in contest.pieces(work, filter(len, blocks)):
        draw = label_counts.draw(held.docs)
        table = cross_fitting.sample_table(scored, held.truth, draw, held.identity)
        yield from ((candidate * copies + copy, table) for copy in range(copies))


def _fit(policy: DecisionPolicy, size: int, copies: int, key: int, samples: Tables) -> Tables:
    candidate, copy = divmod(key, copies)
    for sample in reduce_tables(samples, partial(cross_fitting.bounded, size)):
        for piece in range(copy, _FITS, copies):
            rule = json.dumps(cross_fitting.fit_without(policy, sample, piece).to_json())
            yield pa.table({"candidate": [candidate], "piece": [piece], "rule": [rule]})
