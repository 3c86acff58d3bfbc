"""Calibrate and tune candidates on a bounded sample of their out-of-fold scores."""

from __future__ import annotations

import json
from collections.abc import Sequence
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


def fit_rules(blocks: Blocks, candidates: Sequence[int], policy: Policy) -> dict[int, Rules]:
    corpus, plan = blocks.corpus, blocks.contest.plan
    work = dict.fromkeys(plan.first_repeat, candidates)
    size = cross_fitting.sample_size(plan.layout.problems * 2 + len(plan.classes))
    share = 1.2 * size / sum(map(plan.held_size, work))
    # Cores that would be idle each get a copy of a candidate's sample, and some of its fits.
    copies = max(1, min(_FITS, platform.cores(corpus.spark) // len(candidates)))
    sample = partial(_sample, blocks.contest, work, share, copies)
    fit = partial(_fit, policy, size, copies)
    fitted = blocks.parcels.shuffle(sample, fit, len(candidates) * copies)
    found: dict[int, dict[int, Rule]] = {}
    for table in fitted.keep(corpus.scratch("rules")).fetch():
        (row,) = table.to_pylist()
        own = found.setdefault(row["candidate"], {})
        own[row["piece"]] = Rule.from_json(json.loads(row["rule"]))
    rules = dict.fromkeys(candidates, Rules(Rule(policy)))
    return rules | {
        c: Rules(own[WHOLE], [own[i] for i in range(PIECES)]) for c, own in found.items()
    }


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
