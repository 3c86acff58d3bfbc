"""Compute what selections need from the whole vocabulary: critical values and term strengths."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Floats, Ints
from textclf_spark.core.tables import sum_by_key
from textclf_spark.corpus.cell_layout import CellLayout
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.counting.buckets import TermBuckets
from textclf_spark.counting.counts import Counts
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.partitioning import Tables
from textclf_spark.selection import filters
from textclf_spark.selection.filters import STRENGTH, GlobalStatistics, Parts, Selection
from textclf_spark.selection.lookup import TermLookup
from textclf_spark.selection.term_groups import TermGroups
from textclf_spark.selection.term_scores import METHODS, critical_chi2, log_p
from textclf_spark.selection.training_sample import TrainingSample


@dataclass(frozen=True)
class TaskStatistics:
    """`GlobalStatistics` in a form small enough for a task: the large tables are broadcast."""

    critical_values: filters.CriticalValues
    strength_keys: Sequence[filters.StrengthKey]
    broadcast: Broadcast | None

    def load(self, tables: Sequence[pa.Table] | None = None) -> GlobalStatistics:
        if tables is None:
            tables = self.broadcast.tables() if self.broadcast else []
        strengths = dict(zip(self.strength_keys, map(TermLookup, tables), strict=True))
        return GlobalStatistics(self.critical_values, strengths)


def training_sets(plan: FoldPlan) -> list[Parts]:
    return list(dict.fromkeys(fold.train for fold in plan.folds))


def precompute(
    plan: FoldPlan,
    buckets: TermBuckets,
    selections: Sequence[Selection],
    sample: TrainingSample | None,
) -> tuple[GlobalStatistics, TaskStatistics]:
    """Return the statistics for the driver, and a handle for tasks. Most selections need none."""
    settings = dict.fromkeys((s.sample, s.related) for s in selections if s.method == STRENGTH)
    keys = [(parts, *setting) for parts in training_sets(plan) for setting in settings]
    tables = sample.strengths(keys) if sample and keys else []
    families = list(dict.fromkeys(s.test_family for s in selections if s.correction == "bh"))
    critical_values = _critical_values(plan, buckets, families) if families else {}
    broadcast = buckets.tables.engine.broadcast(tables) if tables else None
    handle = TaskStatistics(critical_values, keys, broadcast)
    return handle.load(tables), handle


def benjamini_hochberg(values: Floats, n_terms: Ints, classes: int, level: float) -> float:
    """Return the lowest chi2 that Benjamini-Hochberg (1995) accepts. `n_terms` have each value."""
    order = np.argsort(-values)
    values, rank = values[order], n_terms[order].cumsum()
    # A term's chi2 is its maximum over classes, hence Bonferroni's factor. Two make one test.
    tests = n_terms.sum() * (classes if classes > 2 else 1)
    accepted = values[log_p(values) <= np.log(level * rank / tests)]
    return float(accepted.min(initial=np.inf))


def _critical_values(
    plan: FoldPlan, buckets: TermBuckets, families: Sequence[Selection]
) -> filters.CriticalValues:
    """Run Benjamini-Hochberg on exact histograms of chi2, which are small because most tie."""
    layout, trainings = plan.layout, training_sets(plan)
    keys = list(itertools.product(trainings, range(layout.n_problems), families))
    critical_values = dict.fromkeys(keys, np.inf)
    count_values = partial(_chi2_histograms, layout, trainings, families)
    if rows := buckets.tables.aggregate(count_values, sum_by_key):
        histograms = rows.group_by("key").aggregate([("chi2", "list"), ("terms", "list")])
        for row, index in enumerate(histograms["key"].to_pylist()):
            parts, _, family = key = keys[index]
            _, classes = plan.mode.score_shape(int(np.count_nonzero(layout.class_sizes(parts))))
            values = histograms["chi2_list"][row].values.to_numpy()
            n_terms = histograms["terms_list"][row].values.to_numpy()
            critical_values[key] = benjamini_hochberg(values, n_terms, classes, family.significance)
    return critical_values


def _chi2_histograms(
    layout: CellLayout, trainings: Sequence[Parts], families: Sequence[Selection], tables: Tables
) -> Tables:
    """Count a bucket's terms by chi2. `key` numbers each (training set, problem, family)."""
    for table in tables:
        counts, keys = Counts.from_table(table, layout.docs.size), itertools.count()
        for parts in trainings:
            groups = TermGroups.of(counts, layout, parts)
            eligible = [filters.eligible_terms(groups, family) for family in families]
            for problem in range(layout.n_problems):
                scores = METHODS["chi2"](groups.by_group.problem(problem))[groups.group_of]
                for family, tested in zip(families, eligible, strict=True):
                    # A term that fails the uncorrected test only adds to the number of tests.
                    passes = scores[tested] >= critical_chi2(family.significance)
                    values, n_terms = np.unique(scores[tested] * passes, return_counts=True)
                    key = np.full(len(values), next(keys))
                    yield pa.table({"key": key, "chi2": values, "terms": n_terms})
