"""Gather what selections need to know of the whole vocabulary, before any bucket chooses."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from textclf_spark.core.tables import sum_by_key
from textclf_spark.corpus.cell_layout import CellLayout
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting.buckets import TermBuckets
from textclf_spark.counting.counts import Counts
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.partitioning import Tables
from textclf_spark.features.analyser import ngram_length
from textclf_spark.selection.filters import STRENGTH, Evidence, Parts, Selection, eligible
from textclf_spark.selection.lookup import Lookup
from textclf_spark.selection.term_scores import METHODS
from textclf_spark.selection.term_tests import benjamini_hochberg, least_chi2
from textclf_spark.selection.training_sample import Pairing, TrainingSample
from textclf_spark.topics.ownership import permitted

Cuts = Mapping[tuple[Parts, int, Selection], float]


@dataclass(frozen=True)
class Gathered:
    """`Evidence` that is small enough to go with a task."""

    cuts: Cuts
    pairings: Sequence[Pairing]
    broadcast: Broadcast | None

    def open(self, tables: Sequence[pa.Table] | None = None) -> Evidence:
        if tables is None:
            tables = self.broadcast.tables() if self.broadcast else []
        return Evidence(self.cuts, dict(zip(self.pairings, map(Lookup, tables), strict=True)))


def training_sets(plan: FoldPlan) -> list[Parts]:
    return list(dict.fromkeys(fold.train for fold in plan.folds))


def gather(
    plan: FoldPlan,
    buckets: TermBuckets,
    selections: Sequence[Selection],
    sample: TrainingSample | None,
) -> tuple[Evidence, Gathered]:
    """For the driver, and for the executors. Most selections need nothing, and pay nothing."""
    ways = dict.fromkeys((s.sample, s.related) for s in selections if s.method == STRENGTH)
    pairings = [(parts, *way) for parts in training_sets(plan) for way in ways]
    tables = sample.strengths(pairings) if sample and pairings else []
    families = list(dict.fromkeys(s.family for s in selections if s.correction == "bh"))
    cuts = _cuts(plan, buckets, families) if families else {}
    gathered = Gathered(cuts, pairings, buckets.tables.engine.broadcast(tables) if tables else None)
    return gathered.open(tables), gathered


def _cuts(plan: FoldPlan, buckets: TermBuckets, families: Sequence[Selection]) -> Cuts:
    """Terms share their values of chi2 by the thousand, so the distinct ones are few, and exact."""
    layout, trainings = plan.layout, training_sets(plan)
    keys = list(itertools.product(trainings, range(layout.problems), families))
    cuts = dict.fromkeys(keys, np.inf)
    tally = partial(_tally, layout, trainings, families)
    if rows := buckets.tables.aggregate(tally, sum_by_key):
        lists = rows.group_by("key").aggregate([("chi2", "list"), ("terms", "list")])
        for key, *own in zip(
            *lists.select(["key", "chi2_list", "terms_list"]).columns, strict=True
        ):
            parts, _, family = keys[key.as_py()]
            _, classes = plan.mode.score_shape(int(np.count_nonzero(layout.class_sizes(parts))))
            values, terms = (cell.values.to_numpy() for cell in own)
            cuts[keys[key.as_py()]] = benjamini_hochberg(
                values, terms, classes, family.significance
            )
    return cuts


def _tally(
    layout: CellLayout, trainings: Sequence[Parts], families: Sequence[Selection], tables: Tables
) -> Tables:
    for table in tables:
        counts, keys = Counts.from_table(table, layout.docs.size), itertools.count()
        lengths = ngram_length(counts.terms)
        for parts in trainings:
            rows = np.flatnonzero(permitted(counts.terms, layout, parts))
            training = counts.by_class(layout, parts).take(rows)
            kept = [eligible(training, lengths[rows], family) for family in families]
            for index in range(layout.problems):
                scores = METHODS["chi2"](training.problem(index))
                for family, own in zip(families, kept, strict=True):
                    # A term that fails the plain test counts only towards the number of tests.
                    passed = scores[own] * (scores[own] >= least_chi2(family.significance))
                    values, terms = np.unique(passed, return_counts=True)
                    key = np.full(len(values), next(keys))
                    yield pa.table({"key": key, "chi2": values, "terms": terms})
