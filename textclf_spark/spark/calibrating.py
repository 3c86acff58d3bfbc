"""Calibrate and tune candidates on a bounded sample of their out-of-fold scores."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow as pa

from textclf_spark.models import cross_fitting
from textclf_spark.models.cross_fitting import PIECES, WHOLE, Rules
from textclf_spark.models.decision import Policy, Rule
from textclf_spark.models.held_out import Work
from textclf_spark.spark import platform
from textclf_spark.spark.blocks import Contest
from textclf_spark.spark.parcels import Keyed, Tables, summed
from textclf_spark.spark.scoring import Blocks
from textclf_spark.stats import census

_FITS = PIECES + 1

Sampler = Callable[[int, Tables], Keyed]
Fits = Iterator[tuple[int, int, Rule]]
"""A candidate, the piece that was left out, and the rule."""


def fit_rules(blocks: Blocks, candidates: Sequence[int], policy: Policy) -> dict[int, Rules]:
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
    found: dict[int, dict[int, Rule]] = {}
    for candidate, piece, rule in fits:
        found.setdefault(candidate, {})[piece] = rule
    rules = dict.fromkeys(candidates, Rules(Rule(policy)))
    return rules | {
        c: Rules(own[WHOLE], [own[i] for i in range(PIECES)]) for c, own in found.items()
    }


def _fit_here(blocks: Blocks, candidate: int, sample: Sampler, policy: Policy, size: int) -> Fits:
    tables = (table for _, table in sample(1, blocks.parcels.fetch()))
    with ThreadPoolExecutor(2) as threads:
        for whole in summed(tables, partial(cross_fitting.bounded, size)):
            rules = threads.map(partial(cross_fitting.fit_without, policy, whole), range(_FITS))
            yield from ((candidate, piece, rule) for piece, rule in enumerate(rules))


def _fit_spread(blocks: Blocks, count: int, sample: Sampler, policy: Policy, size: int) -> Fits:
    # Cores that would be idle each get a copy of a candidate's sample, and some of its fits.
    copies = max(1, min(_FITS, platform.cores(blocks.corpus.spark) // count))
    fit = partial(_fit, policy, size, copies)
    fitted = blocks.parcels.shuffle(partial(sample, copies), fit, count * copies)
    for table in fitted.keep(blocks.corpus.scratch("rules")).fetch():
        (row,) = table.to_pylist()
        yield row["candidate"], row["piece"], Rule.from_json(json.loads(row["rule"]))


def _sample(contest: Contest, work: Work, share: float, copies: int, blocks: Tables) -> Keyed:
    if share < 1:
        blocks = (block.filter(census.draw(block) < share * 2.0**64) for block in blocks)
    for held, candidate, scored in contest.pieces(work, filter(len, blocks)):
        draw = census.draw(held.docs)
        table = cross_fitting.sample_table(scored, held.truth, draw, held.identity)
        yield from ((candidate * copies + copy, table) for copy in range(copies))


def _fit(policy: Policy, size: int, copies: int, key: int, samples: Tables) -> Tables:
    candidate, copy = divmod(key, copies)
    for sample in summed(samples, partial(cross_fitting.bounded, size)):
        for piece in range(copy, _FITS, copies):
            rule = json.dumps(cross_fitting.fit_without(policy, sample, piece).to_json())
            yield pa.table({"candidate": [candidate], "piece": [piece], "rule": [rule]})
